// The controls that choose which sounds a page shows. Their values live in the address.

import { get } from "./api.js";
import { el, link } from "./dom.js";
import { classNames } from "./format.js";

const SHOW = [
  ["", "All detections"],
  ["unreviewed", "Not yet reviewed"],
  ["unknown", "Unknown sounds"],
  ["reviewed", "Reviewed"],
];

/** The address's parameters as the server takes them. */
export function asFilter({ show, station, label, from, to }) {
  const ms = (text) => (text ? new Date(text).getTime() : undefined);
  return { show, station, label, since: ms(from), until: ms(to) };
}

export async function filterBar(page, parameters, names, signal) {
  const stations = await get("station-names", {}, signal);
  const choose = (name, value) => {
    location.hash = link(page, { ...parameters, sound: null, [name]: value });
  };

  function select(name, options) {
    const value = parameters[name] ?? "";
    if (!options.some(([option]) => option === value)) options = [...options, [value, value]];
    const nodes = options.map(
      ([option, text]) => new Option(text, option, false, option === value),
    );
    return el("select", { name, onchange: (event) => choose(name, event.target.value) }, nodes);
  }

  // A half-typed year is already a change, so a time counts once it is left or entered.
  function time(name) {
    const value = parameters[name] ?? "";
    const input = el("input", { name, value, type: "datetime-local", max: "9999-12-31T00:00" });
    input.addEventListener("blur", () => input.value !== value && choose(name, input.value));
    input.addEventListener("keydown", ({ key }) => key === "Enter" && input.blur());
    return input;
  }

  const among = (all, choices) => [["", all], ...choices.map((choice) => [choice, choice])];
  const controls = {
    show: ["Show", select("show", SHOW)],
    label: ["Class", select("label", among("All classes", classNames()))],
    station: ["Station", select("station", among("All stations", stations))],
    from: ["From", time("from")],
    to: ["Until", time("to")],
  };
  const fields = names.map((name) => el("label.field", {}, ...controls[name]));
  const bar = el("div.filters", {}, fields);
  // On a phone a long bar would fill the screen, so its rest stays folded while it is not in use.
  if (names.length > 2 && !names.slice(1).some((name) => parameters[name])) {
    bar.classList.add("folded");
    bar.append(el("button.unfold", { onclick: () => bar.classList.remove("folded") }, "Filters"));
  }
  return bar;
}
