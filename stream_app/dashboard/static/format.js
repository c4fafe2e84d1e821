// Numbers, times and class colours, written the same way everywhere.

import { server } from "./api.js";
import { html } from "./view.js";

const formatter = (options) => new Intl.DateTimeFormat(undefined, options).format;
export const clock = formatter({ timeStyle: "medium", hourCycle: "h23" });
export const date = formatter({ dateStyle: "medium" });
export const weekday = formatter({ weekday: "short", day: "numeric", month: "short" });

export const percent = (share) => `${Math.round(share * 100)}%`;
export const counted = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;

/** A time of day, with its date unless that is today. */
export function moment(ms) {
  return date(ms) === date(Date.now()) ? clock(ms) : `${date(ms)}, ${clock(ms)}`;
}

/** A place in a recording, such as 1:02.5. */
export function offset(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export function duration(seconds) {
  if (seconds < 0.1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/** A local time as an `<input type="datetime-local">` holds it. */
export function localInput(time) {
  return new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

const HUES = [155, 55, 255, 350, 100, 300, 205, 25];
const NEUTRAL = "#8a948f";

/** The reported classes get colours that differ; all others are grey. */
export function colour(name) {
  const index = server.labels.indexOf(name);
  if (index < 0) return NEUTRAL;
  const round = Math.floor(index / HUES.length);
  return `oklch(${[0.68, 0.56, 0.79][round % 3]} 0.15 ${HUES[index % HUES.length] + round * 13})`;
}

/** A detection of no class is an alarm. */
export const title = (name) => (name === "unknown" ? "Alarm" : name);

// The content policy forbids the style attribute, so styles are set as a property.
export const className = (name, text = title(name)) =>
  html`<span class="class" title=${text} .style=${`--class: ${colour(name)}`}>${text}</span>`;

export const meter = (share, name) =>
  html`<span class="meter" .style=${`--share: ${percent(share)}; --class: ${colour(name)}`}></span>`;
