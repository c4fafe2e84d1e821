// Why the model named a sound: each feature's vote beside the class's template.

import { el } from "./dom.js";
import { className, colour, meter, percent } from "./format.js";

const LEAST_NAMED = 0.08;

/** A vote as one bar, divided among the classes, with the decided class first. */
function voteBar(degrees, label) {
  const own = new Map(Object.entries(degrees)).get(label) ?? 0;
  const others = Object.entries(degrees).filter(([name]) => name !== label);
  const parts = [[label, own], ...others.sort((a, b) => b[1] - a[1])].map(([name, degree]) => {
    const style = { width: `${degree * 100}%`, background: colour(name) };
    return el("span", { title: `${name}: ${percent(degree)}`, style });
  });
  return el("div.vote", {}, el("span.parts", {}, parts), el("b", {}, percent(own)));
}

function votes(label, profile, template) {
  const named = new Set([label]);
  for (const degrees of [...Object.values(profile), ...Object.values(template)]) {
    for (const [name, degree] of Object.entries(degrees))
      if (degree >= LEAST_NAMED) named.add(name);
  }
  const row = ([feature, degrees]) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, feature.replaceAll("_", " ")),
      el("td", {}, voteBar(degrees, label)),
      el("td", {}, template[feature] ? voteBar(template[feature], label) : "–"),
    );
  const titles = ["Feature", "This sound", "Class template"].map((title) => el("th", {}, title));
  return [
    el("h3", {}, "Why this class"),
    el(
      "p.muted",
      {},
      "Each feature votes among the classes. The template is how it usually votes on this class.",
    ),
    el(
      "table",
      {},
      el("thead", {}, el("tr", {}, titles)),
      el("tbody", {}, Object.entries(profile).map(row)),
    ),
    el("p.legend", {}, [...named].map(className)),
  ];
}

function nearest(memberships) {
  const ranked = Object.entries(memberships)
    .sort((a, b) => b[1] - a[1])
    .slice(0, 4);
  return [
    el("h3", {}, "Nearest classes"),
    el(
      "p.muted",
      {},
      "Memberships always sum to 100%, even when the sound is not close enough to any class.",
    ),
    ...ranked.map(([name, degree]) =>
      el("div.near", {}, className(name), meter(degree, name), el("b", {}, percent(degree))),
    ),
  ];
}

export function explain(label, { profile, template }) {
  return label === "unknown" ? nearest(profile.memberships) : votes(label, profile, template);
}
