// Numbers, times and class colours, written the same way everywhere.

import { el } from "./dom.js";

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

export function duration(seconds) {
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
let classes = new Map();

/** The reported classes, which get colours that differ; all others are grey. */
export function setClasses(names) {
  classes = new Map(names.map((name, index) => [name, index]));
}

export const classNames = () => [...classes.keys()];

export function colour(name) {
  if (!classes.has(name)) return NEUTRAL;
  const index = classes.get(name);
  const round = Math.floor(index / HUES.length);
  return `oklch(${[0.68, 0.56, 0.79][round % 3]} 0.15 ${HUES[index % HUES.length] + round * 13})`;
}

export function className(name) {
  const text = name === "unknown" ? "Unknown sound" : name;
  return el("span.class", { title: text, style: { "--class": colour(name) } }, text);
}

export function meter(share, name) {
  return el("span.meter", { style: { "--share": percent(share), "--class": colour(name) } });
}
