// How a sound is described in a list.

import { get, poll } from "./api.js";
import { el, emptyState, fill, link } from "./dom.js";
import { className, classNames, duration, moment, percent } from "./format.js";

export function reviewTag(sound) {
  if (!sound.reviewed) return null;
  if (sound.label === sound.predicted) return el("span.tag.good", {}, "Confirmed");
  return el(
    "span.tag",
    { title: `The model said ${sound.predicted}` },
    sound.kind === "background" ? "Background" : "Relabelled",
  );
}

export function when(sound) {
  return `${sound.timed ? "" : "received "}${moment(sound.start_ms)}`;
}

export const length = (sound) => duration((sound.end_ms - sound.start_ms) / 1000);

/** The model's confidence, which says nothing of another label or of an unknown sound. */
export function confidence(sound) {
  return sound.kind === "detection" && sound.label === sound.predicted && percent(sound.confidence);
}

export function soundRow(sound) {
  const name = className(sound.kind === "background" ? sound.predicted : sound.label);
  name.classList.toggle("struck", sound.kind === "background");
  const extent = `${length(sound)}${sound.continues ? " more" : ""}`;
  return [
    el("span.line", {}, name, reviewTag(sound), el("b", {}, confidence(sound))),
    el(
      "span.line.muted",
      {},
      el("span.where", {}, sound.station),
      el("span.when", {}, `${when(sound)} · ${extent}`),
    ),
  ];
}

/** A card that keeps itself up to date; without a station, for all of them. */
export function latestDetections(station, signal) {
  const rows = el("div.rows");
  const row = (sound) =>
    el("a.row", { href: link("detections", { station, sound: sound.id }) }, soundRow(sound));
  let listed;
  async function refresh() {
    const { sounds } = await get("sounds", { station, limit: 9 }, signal);
    const looks = JSON.stringify([sounds, classNames()]);
    if (looks !== listed) fill(rows, sounds.length ? sounds.map(row) : emptyState("None yet"));
    listed = looks;
  }
  poll(refresh, 2000, signal);
  return el("section.card.recent", {}, el("h2", {}, "Latest detections"), rows);
}
