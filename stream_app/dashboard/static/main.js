// Shows the page that the address names, and keeps the header true.

import { showActivity } from "./activity.js";
import { get, poll } from "./api.js";
import { showDetections } from "./detections.js";
import { el, emptyState, fill, setText } from "./dom.js";
import { counted, setClasses } from "./format.js";
import { showStation } from "./station.js";
import { showStations } from "./stations.js";

const PAGES = new Map([
  ["stations", { show: showStations, tab: "#stations" }],
  ["station", { show: showStation, tab: "#stations" }],
  ["detections", { show: showDetections, tab: "#detections" }],
  ["activity", { show: showActivity, tab: "#activity" }],
]);

let shown = new AbortController();

async function route() {
  shown.abort();
  shown = new AbortController();
  const { signal } = shown;
  const [name, text] = location.hash.slice(1).split("?");
  const page = PAGES.get(name) ?? PAGES.get("stations");
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === page.tab ? "page" : null;
  }
  const root = el("div.page");
  fill(document.querySelector("main"), root);
  try {
    await page.show(root, Object.fromEntries(new URLSearchParams(text)), signal);
  } catch (error) {
    fill(root, emptyState("This page could not be loaded", el("p", {}, error.message)));
  }
}

async function refreshHeader() {
  const status = await get("status").catch(() => ({
    problem: "stridula watch does not answer. What you see may be out of date.",
  }));
  if (status.labels) setClasses(status.labels);
  const problem = document.getElementById("problem");
  problem.hidden = !status.problem;
  setText(problem, status.problem ?? "");
  const health = document.getElementById("health");
  health.dataset.state = status.problem ? "silent" : status.alive ? "live" : "idle";
  setText(health, status.problem ? "Trouble" : `${counted(status.alive, "station")} reporting`);
}

await refreshHeader();
addEventListener("hashchange", route);
route();
poll(refreshHeader, 2000);
