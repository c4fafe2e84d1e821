// Every station at a glance.

import { get, poll } from "./api.js";
import { className, date, duration, meter, percent } from "./format.js";
import { latestDetections } from "./rows.js";
import { draw, emptyState, html, link, repeat } from "./view.js";
import { REASONS } from "./why.js";

const STATES = {
  live: "Live",
  behind: "Behind",
  replay: "Replay",
  stalled: "No results",
  silent: "Silent",
};
const TILES = [
  ["Stations", () => true],
  ["Hearing something", (station) => station.hears.length > 0],
  ["Behind", (station) => station.state === "behind"],
  ["Silent or faulty", (station) => station.state === "silent" || station.cause],
];
const CLASSES_SHOWN = 3;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export const stateBadge = ({ state }) =>
  html`<span class="state" data-state=${state}>${STATES[state]}</span>`;

export function delayText(station, now) {
  if (!station.has_results) return "No result yet";
  if (["silent", "stalled"].includes(station.state)) {
    return `Last result ${duration(Math.max(now - station.heard_ms, 1000) / 1000)} ago`;
  }
  if (station.behind_s === null) return "No clock, so the delay is not known";
  if (station.state === "replay") {
    return `Recorded ${date(station.heard_ms - station.behind_s * 1000)}`;
  }
  if (station.behind_s < -2) return `Clock is ${duration(-station.behind_s)} ahead`;
  return station.behind_s < 0.1 ? "Under 0.1 s behind" : `${duration(station.behind_s)} behind`;
}

export const whyUnknown = ({ reason }) => REASONS[reason] ?? "No known class";

/** What is amiss with a station: its fault, the channels it lacks, and its alarm. */
export function remarks({ cause, missing, departure, departing }) {
  const alarm = `Alarm: ${departure?.toFixed(1)} times the threshold`;
  return [
    departure >= 1 && (departing.length ? `${alarm}, in ${departing.join(", ")}` : alarm),
    cause ?? (missing.length && `Judged without ${missing.join(", ")}`),
  ].map((text) => (text ? html`<p class="remark">${text}</p>` : null));
}

function hearing(station) {
  const { state, hears } = station;
  if (state === "stalled" || (station.departure >= 1 && !hears.length)) return null;
  if (state === "silent") return html`<p class="muted">Not reporting</p>`;
  if (!hears.length) return html`<p class="muted">${whyUnknown(station)}</p>`;
  const one = ([name, share]) =>
    html`<p>${className(name)}<b>${percent(share)}</b></p>${meter(share, name)}`;
  const rest = hears.length - CLASSES_SHOWN;
  return html`${hears.slice(0, CLASSES_SHOWN).map(one)}${rest > 0 ? `and ${rest} more` : null}`;
}

const card = (station, now) => html`
  <a class="card station" href=${link("station", { name: station.name })}>
    <header><h2 title=${station.name}>${station.name}</h2>${stateBadge(station)}</header>
    <div class="hears">${hearing(station)}${remarks(station)}</div>
    <p class="muted delay">${delayText(station, now)}</p>
  </a>`;

const gettingStarted = () =>
  emptyState(
    "Waiting for the first station",
    "A station appears here with its first result. With Kafka, start a worker and send it sound:",
    html`<pre>${"stridula worker MODEL --broker BROKER\nstridula send SOURCE --broker BROKER"}</pre>`,
  );

export function stationsPage(_, signal) {
  const recent = latestDetections(undefined, signal);
  let [latest, chosen, sought] = [undefined, 0, ""];

  async function refresh() {
    latest = await get("stations", {}, signal);
    latest.stations.sort((a, b) => byName(a.name, b.name));
  }

  function isWanted(station) {
    const names = [station.name, ...station.hears.map(([name]) => name)];
    return TILES[chosen][1](station) && names.some((name) => name.toLowerCase().includes(sought));
  }

  function view() {
    const { stations = [], now } = latest ?? {};
    const wanted = stations.filter(isWanted);
    const tile = ([title, test], index) => html`
      <button class="card tile" aria-pressed=${index === chosen} @click=${() => ((chosen = index), draw())}>
        <b>${stations.filter(test).length.toLocaleString()}</b><span>${title}</span>
      </button>`;
    const search = ({ target }) => ((sought = target.value.trim().toLowerCase()), draw());
    const absence = stations.length ? emptyState("No station matches") : gettingStarted();
    const find = "Find a station or class";
    return html`
      <div class="heading">
        <h1>Stations</h1>
        <input type="search" placeholder=${find} aria-label=${find} @input=${search}>
      </div>
      <div class="live">
        <div class="overview">
          <div class="tiles">${TILES.map(tile)}</div>
          <div class="stations">${repeat(wanted, ({ name }) => name, (each) => card(each, now))}</div>
          ${latest && !wanted.length ? absence : null}
        </div>
        ${recent()}
      </div>`;
  }

  poll(refresh, 1000, signal);
  return { view };
}
