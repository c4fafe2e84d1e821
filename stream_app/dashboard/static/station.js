// One station, live: its samples above its memberships, on one time axis.

import { get, poll } from "./api.js";
import { className, clock, colour, percent } from "./format.js";
import { Plot, drawPictures, placed } from "./plot.js";
import { latestDetections } from "./rows.js";
import { delayText, remarks, stateBadge, whyUnknown } from "./stations.js";
import { draw, html, link } from "./view.js";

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

export function stationPage({ name = "" }, signal) {
  const timeline = new Timeline();
  const samples = new Plot("samples", "The latest samples");
  const axis = new Plot("axis", "Time");
  const lanes = Array.from({ length: LANES }, () => new Plot("lane", "Membership over time"));
  const latest = latestDetections(name, signal);
  let [heard, leaders] = [{}, []];

  function paint() {
    const { pictures, results, end, span } = timeline;
    for (const plot of [samples, axis, ...lanes]) plot.begin(end - span, end);
    drawPictures(samples, pictures);
    leaders.forEach((leader, index) => drawLane(lanes[index], results, leader));
    drawTimeAxis(axis, results.at(-1));
  }

  async function refresh() {
    heard = await get("live", { station: name, ...heard.cursor }, signal);
    timeline.add(heard.picture, heard.results);
    leaders = timeline.leaders();
    draw();
    paint();
  }

  const lane = (leader, index) => html`
    <div class="membership">
      <p>${className(leader)}<b>${percent(degreeOf(timeline.results.at(-1), leader))}</b></p>
      ${lanes[index].node}
    </div>`;

  const status = (station) => html`
    <p class="status">
      ${stateBadge(station)}
      <span class="muted">${delayText(station, heard.now)}</span>
      <span class="muted">${station.reason && whyUnknown(station)}</span>
    </p>
    ${remarks(station)}`;

  function view() {
    const { station } = heard;
    const absence =
      station === null
        ? "No station of this name has reported"
        : station && (heard.problem ?? "No recent samples: this station may send only its results");
    return html`
      <div class="heading">
        <div class="title"><h1>${name}</h1>${station && status(station)}</div>
        <div class="actions">
          <a class="button" href=${link("activity", { station: name })}>Activity</a>
          <a class="button" href=${link("detections", { station: name })}>All detections</a>
        </div>
      </div>
      <div class="live">
        <section class="card chart">
          <div class="stack">
            ${samples.node}
            <p class="over" ?hidden=${timeline.pictures.length}>${absence}</p>
          </div>
          ${leaders.map(lane)} ${axis.node}
          <p class="muted caption">
            Coloured bars: a class was heard, with this confidence. Grey bars: its membership where not.
          </p>
        </section>
        ${latest()}
      </div>`;
  }

  poll(refresh, 400, signal);
  return { view };
}
