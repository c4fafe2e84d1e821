// Shows the page that the address names, under a header that tells what is wrong.

import { activityPage } from "./activity.js";
import { get, pause, poll, server } from "./api.js";
import { detectionsPage } from "./detections.js";
import { counted } from "./format.js";
import { precisionPage } from "./precision.js";
import { reviewTrouble } from "./reviews.js";
import { stationPage } from "./station.js";
import { stationsPage } from "./stations.js";
import { draw, html, nothing, repeat, setView } from "./view.js";

// A page is `{ view, update }`. One without `update` starts afresh when its address changes.
const OF_STATIONS = [
  { name: "stations", tab: "Stations", open: stationsPage },
  { name: "station", under: "stations", open: stationPage },
  { name: "detections", tab: "Detections", open: detectionsPage },
  { name: "activity", tab: "Activity", open: activityPage },
];
const OF_FILES = [
  { name: "detections", tab: "Detections", open: detectionsPage },
  { name: "precision", tab: "Precision", open: precisionPage },
];
const pages = () => (server.of_files ? OF_FILES : OF_STATIONS);

let shown;

function route() {
  const [name, text] = location.hash.slice(1).split("?");
  const page = pages().find((page) => page.name === name) ?? pages()[0];
  const parameters = Object.fromEntries(new URLSearchParams(text));
  if (page.name === shown?.name && shown.update) shown.update(parameters);
  else {
    shown?.life.abort();
    const life = new AbortController();
    shown = { ...page, life, ...page.open(parameters, life.signal) };
  }
  draw();
}

function view() {
  const tab = ({ name, tab }) => {
    const current = name === (shown?.under ?? shown?.name) ? "page" : nothing;
    return tab && html`<a href="#${name}" aria-current=${current}>${tab}</a>`;
  };
  const problems = [reviewTrouble(), server.problem].filter(Boolean).join(" ");
  const state = problems ? "silent" : server.alive ? "live" : "idle";
  const health = problems ? "Trouble" : `${counted(server.alive ?? 0, "station")} reporting`;
  const page = (page) => html`<div class="page">${page.view()}</div>`;
  return html`
    <div class="pinned">
      <header class="top">
        <a class="brand" href="#"><img src="/static/icon.svg" alt=""><span>Stridula</span></a>
        <nav aria-label="Pages">${pages().map(tab)}</nav>
        <span id="health" class="state" data-state=${state} ?hidden=${server.of_files}>${health}</span>
      </header>
      <p class="problem" role="alert" ?hidden=${!problems}>${problems}</p>
    </div>
    <main>${repeat(shown ? [shown] : [], (page) => page, page)}</main>`;
}

async function refresh() {
  const problem = "Stridula does not answer. What you see may be out of date.";
  Object.assign(server, await get("status").catch(() => ({ problem })));
}

setView(view);
for (await refresh(); !("of_files" in server); await refresh()) {
  draw();
  await pause(1000);
}
addEventListener("hashchange", route);
route();
poll(refresh, 2000);

// What is pinned grows with the banner, and nothing may scroll to beneath it.
new ResizeObserver(([{ target }]) =>
  document.documentElement.style.setProperty("--pinned", `${target.offsetHeight}px`),
).observe(document.querySelector(".pinned"));
