// The controls that choose which sounds a page shows. Their values live in the address.

import { get, poll, server } from "./api.js";
import { title } from "./format.js";
import { draw, go, html, link, live, repeat } from "./view.js";

const SHOW = [
  ["", "All detections"],
  ["unreviewed", "Not yet reviewed"],
  ["unknown", "Unknown sounds"],
  ["reviewed", "Reviewed"],
];
const ORDER = [
  ["", "Best first"],
  ["unsure", "Least sure first"],
  ["random", "At random"],
];
const TIMES = { from: "From", to: "Until" };

/** `2026-06-01` or `2026-06-01T21:30` as a local time, or else undefined. */
export function localTime(text = "", withoutTime = "00:00") {
  const time = new Date(text.includes("T") ? text : `${text}T${withoutTime}`);
  return /^[1-9]\d{3}-\d\d-\d\d(T|$)/.test(text) && !isNaN(time) ? time : undefined;
}

/** The address's parameters as the server takes them. A date without a time counts whole. */
export function asFilter({ show, station, label, from, to, order, least }) {
  const among = (options, value) => options.find(([option]) => option === value)?.[0];
  return {
    station,
    label,
    show: among(SHOW, show),
    since: localTime(from)?.getTime(),
    until: localTime(to, "23:59:59.999")?.getTime(),
    least: parseFloat(least) || undefined,
    order: server.of_files ? among(ORDER, order) || "best" : undefined,
  };
}

/** Gives the view, which takes the address's parameters. */
export function filterBar(page, names, signal) {
  let [stations, isUnfolded] = [[], false];
  if (names.includes("station")) {
    poll(async () => (stations = await get("station-names", {}, signal)), 15_000, signal);
  }

  return (parameters) => {
    const choose = (name, value, replace) =>
      go(link(page, { ...parameters, sound: null, [name]: value }), { replace });

    function select(caption, name, options) {
      const value = parameters[name] ?? "";
      const isName = name === "label" || name === "station";
      if (isName && !options.some(([option]) => option === value)) options.push([value, value]);
      const option = ([key, text]) =>
        html`<option value=${key} .selected=${key === value}>${text}</option>`;
      return html`
        <label class="field">${caption}
          <select name=${name} @change=${({ target }) => choose(name, target.value)}>
            ${repeat(options, ([key]) => key, option)}
          </select>
        </label>`;
    }

    // These count as they are typed, so the list never changes because one is left.
    function time(name) {
      const [day = "", hour = ""] = (parameters[name] ?? "").split("T");
      const set = (day, hour) => choose(name, hour ? `${day}T${hour}` : day, true);
      const isWrong = parameters[name] && !localTime(parameters[name]);
      return html`
        <div class="field time" role="group">
          <span>${TIMES[name]}${isWrong ? html`<em>: not used until it has a date</em>` : null}</span>
          <input type="date" aria-label="${TIMES[name]} date" max="9999-12-31"
            .value=${live(/^\d{4}-\d\d-\d\d$/.test(day) ? day : "")}
            @input=${({ target }) => set(target.value, hour)}>
          <input type="time" aria-label="${TIMES[name]} time"
            .value=${live(/^\d\d:\d\d/.test(hour) ? hour : "")}
            @input=${({ target }) => set(day, target.value)}>
        </div>`;
    }

    const among = (all, names, text) => [["", all], ...names.map((name) => [name, text(name)])];
    const shows = SHOW.filter(([show]) => show !== "unknown" || !server.of_files);
    const place = server.of_files ? ["Recording", "All recordings"] : ["Station", "All stations"];
    const controls = {
      show: () => select("Show", "show", shows),
      order: () => select("Order", "order", ORDER),
      label: () => select("Class", "label", among("All classes", server.labels, title)),
      station: () => select(place[0], "station", among(place[1], stations, String)),
      from: () => time("from"),
      to: () => time("to"),
      least: () => html`
        <label class="field">Confidence from, %
          <input type="number" min="0" max="100" step="any"
            .value=${parameters.least ? +(parameters.least * 100).toFixed(4) : ""}
            @change=${({ target }) => choose("least", +(target.value / 100).toFixed(6) || null)}>
        </label>`,
    };
    // On a phone a long bar would fill the screen, so its rest stays folded until it is in use.
    isUnfolded ||= names.length < 3 || names.slice(1).some((name) => parameters[name]);
    const unfold = () => ((isUnfolded = true), draw());
    return html`
      <div class="filters ${isUnfolded ? "" : "folded"}">
        ${names.map((name) => controls[name]())}
        <button class="unfold" @click=${unfold}>Filters</button>
      </div>`;
  };
}
