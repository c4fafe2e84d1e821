// Every station at a glance.

import { get, poll } from "./api.js";
import { el, emptyState, fill, link, setText } from "./dom.js";
import { className, colour, date, duration, meter, percent } from "./format.js";
import { latestDetections } from "./rows.js";

const STATES = { live: "Live", behind: "Behind", replay: "Replay", silent: "Silent" };
const TILES = [
  ["Stations", () => true],
  ["Hearing something", (station) => station.hears.length > 0],
  ["Behind", (station) => station.state === "behind"],
  ["Silent", (station) => station.state === "silent"],
];
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export function stateBadge(station) {
  const badge = el("span.state", {}, STATES[station.state]);
  badge.dataset.state = station.state;
  return badge;
}

export function delayText(station, now) {
  if (station.state === "silent") {
    return `Last result ${duration(Math.max(now - station.heard_ms, 0) / 1000)} ago`;
  }
  if (station.behind_s === null) return "No clock, so the delay is not known";
  if (station.state === "replay") {
    return `Recorded ${date(station.heard_ms - station.behind_s * 1000)}`;
  }
  if (station.behind_s < -2) return `Clock is ${duration(-station.behind_s)} ahead`;
  return station.behind_s < 0.1 ? "Under 0.1 s behind" : `${duration(station.behind_s)} behind`;
}

function hearing(station) {
  if (station.state === "silent") return el("p.muted", {}, "Not reporting");
  if (!station.hears.length) return el("p.muted", {}, "No known class");
  const [[name, confidence], ...others] = station.hears;
  const more = others.length > 0 && el("span.muted", {}, `+${others.length}`);
  const share = el("b", {}, percent(confidence));
  return [el("p", {}, className(name), more, share), meter(confidence, name)];
}

/** A station's card, which touches the document only where something has changed. */
class Card {
  constructor(name) {
    this.badge = el("span");
    this.hears = el("div.hears");
    this.delay = el("p.muted.delay");
    const title = el("header", {}, el("h2", { title: name }, name), this.badge);
    const href = link("station", { name });
    this.node = el("a.card.station", { href }, title, this.hears, this.delay);
  }

  update(station, now) {
    const hears = station.hears.map(([name, share]) => [name, percent(share), colour(name)]);
    const looks = JSON.stringify([station.state, hears]);
    if (looks !== this.looks) {
      this.looks = looks;
      fill(this.badge, stateBadge(station));
      fill(this.hears, hearing(station));
    }
    setText(this.delay, delayText(station, now));
  }
}

function gettingStarted() {
  const commands = "stridula worker MODEL --broker BROKER\nstridula send SOURCE --broker BROKER";
  return emptyState(
    "Waiting for the first station",
    el(
      "p",
      {},
      "A station appears here with its first result. Start a worker, then send it sound:",
    ),
    el("pre", {}, commands),
  );
}

export function showStations(root, _, signal) {
  const cards = new Map();
  let [latest, chosen] = [{ stations: [] }, 0];
  const grid = el("div.stations");
  const notice = el("div");
  const find = "Find a station or class";
  const search = el("input", { type: "search", placeholder: find, ariaLabel: find, oninput: draw });
  const tiles = TILES.map(([title], index) => {
    const onclick = () => {
      chosen = index;
      draw();
    };
    return el("button.card.tile", { onclick }, el("b", {}, "0"), el("span", {}, title));
  });
  const heading = el("div.heading", {}, el("h1", {}, "Stations"), search);
  const overview = el("div.overview", {}, el("div.tiles", {}, tiles), grid, notice);
  fill(root, heading, el("div.live", {}, overview, latestDetections(undefined, signal)));

  function isWanted(station) {
    const names = [station.name, ...station.hears.map(([name]) => name)];
    const text = search.value.trim().toLowerCase();
    return TILES[chosen][1](station) && names.some((name) => name.toLowerCase().includes(text));
  }

  function draw() {
    const { stations, now } = latest;
    tiles.forEach((tile, index) => {
      setText(tile.firstChild, stations.filter(TILES[index][1]).length.toLocaleString());
      tile.ariaPressed = index === chosen;
    });
    const nodes = stations.filter(isWanted).map((station) => {
      if (!cards.has(station.name)) cards.set(station.name, new Card(station.name));
      cards.get(station.name).update(station, now);
      return cards.get(station.name).node;
    });
    const isSame = (node, index) => grid.children[index] === node;
    if (nodes.length !== grid.children.length || !nodes.every(isSame)) fill(grid, nodes);
    const absence = stations.length ? emptyState("No station matches") : gettingStarted();
    if (nodes.length) fill(notice);
    else if (notice.textContent !== absence.textContent) fill(notice, absence);
  }

  async function refresh() {
    latest = await get("stations", {}, signal);
    latest.stations.sort((a, b) => byName(a.name, b.name));
    draw();
  }

  poll(refresh, 1000, signal);
}
