// How many of each class's hits are right, as far as the reviews can tell.

import { get, poll } from "./api.js";
import { asFilter, filterBar } from "./filters.js";
import { className, colour, percent } from "./format.js";
import { emptyState, html, link } from "./view.js";

function row({ label, threshold, hits, reviewed, right, estimate, low, high }) {
  const more = link("detections", { label, least: threshold, show: "unreviewed", order: "random" });
  const style = `--class: ${colour(label)}; --low: ${percent(low)}; --high: ${percent(high)}`;
  return html`
    <section class="card estimate">
      <h2>${className(label)}</h2>
      <p><b>${estimate === null ? "Too few reviews" : percent(estimate)}</b>
        <span class="muted">${percent(low)} to ${percent(high)}</span></p>
      <span class="interval" .style=${style}></span>
      <p class="muted">
        Hits from ${+(threshold * 100).toFixed(1)}% confidence: ${hits.toLocaleString()}.
        Reviewed: ${reviewed}. Right: ${right}.
        ${reviewed < hits ? html`<a href=${more}>Review a sample</a>` : null}
      </p>
    </section>`;
}

export function precisionPage(parameters, signal) {
  const filters = filterBar("precision", ["least"], signal);
  const { least } = asFilter(parameters);
  let rows;
  poll(async () => (rows = await get("precision", { least }, signal)), 5000, signal);
  const view = () => html`
    <div class="title">
      <h1>Precision</h1>
      <p class="muted">
        The share of a class’s hits that are right, with a 95% interval. Without a confidence given,
        each class counts down to its least sure hit that you have reviewed.
      </p>
    </div>
    ${filters(parameters)}
    ${rows?.length === 0 ? emptyState("No hits") : html`<div class="stations">${rows?.map(row)}</div>`}`;
  return { view };
}
