// One station, live: its samples above its memberships, on one time axis.

import { get, poll } from "./api.js";
import { el, fill, link } from "./dom.js";
import { className, clock, colour, percent } from "./format.js";
import { Plot, drawPictures, placed } from "./plot.js";
import { latestDetections } from "./rows.js";
import { delayText, stateBadge } from "./stations.js";

const SECONDS = 20;
const LANES = 5;

/** What has come from a station lately. Runs, which each count from zero, are laid end to end. */
class Timeline {
  pictures = [];
  results = [];
  shifts = new Map();
  end = 0;
  span = SECONDS;

  shift({ run, start_s }) {
    if (!this.shifts.has(run)) this.shifts.set(run, this.end - start_s);
    return this.shifts.get(run);
  }

  add(picture, results) {
    if (picture) this.pictures.push(placed(picture, this.shift(picture)));
    // Results of an earlier run have no place beneath these samples.
    const isPlaced = ({ run }) =>
      this.shifts.has(run) || (!this.pictures.length && run === results.at(-1).run);
    for (const result of results.filter(isPlaced)) {
      const shift = this.shift(result);
      this.results.push({ ...result, from: result.start_s + shift, to: result.end_s + shift });
    }
    const [newestPicture, newest] = [this.pictures.at(-1), this.results.at(-1)];
    if (newest) this.span = Math.max(SECONDS, 8 * (newest.to - newest.from));
    this.end = Math.max(newestPicture?.to ?? -Infinity, newest?.to ?? -Infinity);
    if (!Number.isFinite(this.end)) this.end = 0;
    const isInView = ({ from, to }) => to > this.end - this.span - 1 && from <= this.end;
    this.pictures = this.pictures.filter(isInView);
    this.results = this.results.filter(isInView);
  }

  /** The classes with the most membership in view, in an order that does not jump about. */
  leaders() {
    const totals = new Map();
    for (const { memberships, present } of this.results) {
      for (const [name, degree] of memberships) {
        totals.set(name, (totals.get(name) ?? 0) + degree * (present.includes(name) ? 1 : 0.1));
      }
    }
    const ranked = [...totals].sort((a, b) => b[1] - a[1]);
    return ranked
      .slice(0, LANES)
      .map(([name]) => name)
      .sort();
  }
}

const degreeOf = (result, name) => new Map(result.memberships).get(name) ?? 0;

/** One class's membership as bars: in its colour where the class was present, else grey. */
function drawLane(plot, results, name) {
  plot.inside(() => {
    plot.pen.fillStyle = plot.rule;
    plot.pen.fillRect(0, 0, plot.width, plot.height);
    results.forEach((result, index) => {
      const hop = Math.min(
        result.to - (results[index - 1]?.to ?? -Infinity),
        result.to - result.from,
      );
      const middle = (result.from + result.to) / 2;
      const [left, right] = [middle - hop / 2, middle + hop / 2].map((time) =>
        Math.round(plot.x(time)),
      );
      const height = degreeOf(result, name) * plot.height;
      plot.pen.fillStyle = result.present.includes(name) ? colour(name) : "#8a948f66";
      plot.pen.fillRect(
        left,
        plot.height - height,
        right - left > 5 ? right - left - 1 : right - left,
        height,
      );
    });
  });
  plot.scaleLabel("1", 6);
  plot.scaleLabel("0", plot.height - 5);
}

function drawTimeAxis(plot, newest) {
  if (newest?.end_ms) plot.timeAxis((time) => clock(time * 1000), newest.to - newest.end_ms / 1000);
  else plot.timeAxis((time) => (time ? `${time} s` : "now"), plot.to);
}

export function showStation(root, { name = "" }, signal) {
  const timeline = new Timeline();
  const samples = new Plot("samples", "The latest samples");
  const axis = new Plot("axis", "Time");
  const lanes = Array.from({ length: LANES }, () => ({
    title: el("p"),
    plot: new Plot("lane", "Membership over time"),
  }));
  const [status, note] = [el("p.status"), el("p.over")];
  const action = (page, text) => el("a.button", { href: link(page, { station: name }) }, text);
  fill(
    root,
    el(
      "div.heading",
      {},
      el("div.title", {}, el("h1", {}, name), status),
      el("div.actions", {}, action("activity", "Activity"), action("detections", "All detections")),
    ),
    el(
      "div.live",
      {},
      el(
        "section.card.chart",
        {},
        el("div.stack", {}, samples.node, note),
        lanes.map(({ title, plot }) => el("div.membership", { hidden: true }, title, plot.node)),
        axis.node,
        el(
          "p.muted.caption",
          {},
          "Bars show each class’s membership: coloured where it was heard, grey where not.",
        ),
      ),
      latestDetections(name, signal),
    ),
  );

  function draw() {
    const { pictures, results, end, span } = timeline;
    const leaders = timeline.leaders();
    samples.begin(end - span, end);
    drawPictures(samples, pictures);
    lanes.forEach(({ title, plot }, index) => {
      const leader = leaders[index];
      title.parentNode.hidden = leader === undefined;
      if (leader === undefined) return;
      fill(title, className(leader), el("b", {}, percent(degreeOf(results.at(-1), leader))));
      plot.begin(end - span, end);
      drawLane(plot, results, leader);
    });
    axis.begin(end - span, end);
    drawTimeAxis(axis, results.at(-1));
  }

  let cursor = {};
  async function refresh() {
    const live = await get("live", { station: name, ...cursor }, signal);
    cursor = live.cursor;
    timeline.add(live.picture, live.results);
    const { station, now } = live;
    if (station) fill(status, stateBadge(station), el("span.muted", {}, delayText(station, now)));
    note.hidden = timeline.pictures.length > 0;
    fill(
      note,
      station ? "No recent samples from this station" : "No station of this name has reported",
    );
    draw();
  }

  draw();
  poll(refresh, 400, signal);
}
