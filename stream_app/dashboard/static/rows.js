// How a sound is described in a list.

import { get, poll, server } from "./api.js";
import { className, duration, moment, offset, percent } from "./format.js";
import { emptyState, html, link, repeat } from "./view.js";

const BACKGROUND = /^(noise|background|other|silence|unknown)$/i;

/** Picked up by the page itself, because the model had no name for it. */
export const isSampled = (sound) => sound.uid.startsWith("unknown-");

const isChanged = (sound) => sound.label !== sound.predicted;
const isRejected = (sound) => isChanged(sound) && sound.label.startsWith("-");
const isStruck = (sound) => isRejected(sound) || (isChanged(sound) && BACKGROUND.test(sound.label));

/** The class that is shown, and that Confirm keeps. A sampled sound has none until it is named. */
export function shownClass(sound) {
  const name = isStruck(sound) ? sound.predicted : sound.label;
  return name === "unknown" && isSampled(sound) ? null : name;
}

/** The class, with what the reviewer made of it. That is told only once it is stored. */
export function named(sound) {
  const name = shownClass(sound);
  const verdict = isRejected(sound) ? "Rejected" : isStruck(sound) ? "Background" : "Relabelled";
  const tag = sound.saving ? "Saving…" : isChanged(sound) ? verdict : "Confirmed";
  return html`
    <span class="name ${isStruck(sound) ? "struck" : ""}">
      ${name === null ? className(null, "Unknown sound") : className(name)}
    </span>
    ${sound.saving || sound.reviewed ? html`<span class="tag" data-tag=${tag}>${tag}</span>` : null}`;
}

export function when(sound) {
  if (sound.timed) return moment(sound.start_ms);
  return server.of_files ? `at ${offset(sound.start_ms / 1000)}` : `received ${moment(sound.start_ms)}`;
}

export const length = (sound) => duration((sound.end_ms - sound.start_ms) / 1000);

/** The model's confidence says nothing of another label, and Audacity's tables hold none. */
export function confidence(sound) {
  return isChanged(sound) || isSampled(sound) || !sound.confidence ? "" : percent(sound.confidence);
}

/** Of a recording's path, the end tells most. */
const place = ({ station }) => (server.of_files ? station.split(/[\\/]/).at(-1) : station);

export const soundRow = (sound) => html`
  <span class="line">${named(sound)}<b>${confidence(sound)}</b></span>
  <span class="line muted">
    <span class="where" title=${sound.station}>${place(sound)}</span>
    <span class="when">${when(sound)} · ${length(sound)}${sound.continues ? " more" : ""}</span>
  </span>`;

/** The view of a card that keeps itself up to date; without a station, for all of them. */
export function latestDetections(station, signal) {
  let sounds;
  poll(async () => ({ sounds } = await get("sounds", { station, limit: 9 }, signal)), 2000, signal);
  const row = (sound) =>
    html`<a class="row" href=${link("detections", { station, sound: sound.id })}>${soundRow(sound)}</a>`;
  return () => html`
    <section class="card recent">
      <h2>Latest detections</h2>
      ${sounds?.length === 0 ? emptyState("None yet") : repeat(sounds ?? [], ({ id }) => id, row)}
    </section>`;
}
