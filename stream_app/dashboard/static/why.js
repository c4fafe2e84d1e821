// Why the model said what it did, from what it recorded of its own decision.

import { server } from "./api.js";
import { className, colour, meter, percent } from "./format.js";
import { isSampled } from "./rows.js";
import { html } from "./view.js";

const LEAST_NAMED = 0.08;

export const REASONS = {
  silent: "Silence",
  unfamiliar: "Unlike anything it was trained on",
  unsure: "The nearest class is under its threshold",
  background: "A background class fits best",
};

const ranked = (degrees) => Object.entries(degrees).sort((a, b) => b[1] - a[1]);
const note = (text) => (text ? html`<p class="muted">${text}</p>` : null);

/** A vote as one bar, divided among the classes, with the decided class first. */
function voteBar(degrees, label) {
  const own = new Map(Object.entries(degrees)).get(label) ?? 0;
  const parts = [[label, own], ...ranked(degrees).filter(([name]) => name !== label)];
  const part = ([name, degree]) => {
    const style = `width: ${degree * 100}%; background: ${colour(name)}`;
    return html`<span title="${name}: ${percent(degree)}" .style=${style}></span>`;
  };
  return html`<div class="vote"><span class="parts">${parts.map(part)}</span><b>${percent(own)}</b></div>`;
}

/** Detections without weights hold a template that had no part in the decision: it is left out. */
function votes({ label, profile, template, weights = {} }) {
  const isWeighed = Object.keys(weights).length > 0;
  const rows = Object.keys(profile).sort((a, b) => (weights[b] ?? 0) - (weights[a] ?? 0));
  const hasTemplate = isWeighed && Object.keys(template).length > 0;
  const drawn = [profile, hasTemplate ? template : {}].flatMap(Object.values).flatMap(ranked);
  const named = drawn.filter(([, degree]) => degree >= LEAST_NAMED).map(([name]) => name);
  const row = (feature) => html`
    <tr class=${isWeighed && !(weights[feature] >= 0.005) ? "idle" : ""}>
      <th scope="row">${feature.replaceAll("_", " ")}</th>
      ${isWeighed ? html`<td class="share"><b>${percent(weights[feature] ?? 0)}</b></td>` : null}
      <td>${voteBar(profile[feature], label)}</td>
      ${hasTemplate ? html`<td>${template[feature] ? voteBar(template[feature], label) : "–"}</td>` : null}
    </tr>`;
  return html`
    ${note(
      isWeighed
        ? `Each feature votes, and has its share in the decision.${
            hasTemplate ? " The template holds the usual votes for this class; weaker ones count against it." : ""
          }`
        : "Each feature votes. This detection does not record how much each vote counted.",
    )}
    <table>
      <thead>
        <tr>
          <th>Feature</th>
          ${isWeighed ? html`<th class="share">Share</th>` : null}
          <th>This sound</th>
          ${hasTemplate ? html`<th>Template</th>` : null}
        </tr>
      </thead>
      <tbody>${rows.map(row)}</tbody>
    </table>
    <p class="legend">${[...new Set([label, ...named])].map((name) => className(name))}</p>`;
}

function decided(details) {
  const { confidence, threshold, profile, familiarity } = details;
  const strange = (familiarity ?? 1) < 1 && `It is unlike the training recordings, which cut its odds to ${percent(familiarity)}.`;
  const margin =
    threshold !== undefined &&
    threshold !== null &&
    `Its confidence is ${percent(confidence)}, and the class’s threshold ${percent(threshold)}.`;
  const hasVotes = Object.keys(profile).length > 0;
  if (!margin && !hasVotes) return null;
  return html`<h3>Why this class</h3>${note(margin)}${note(strange)}${hasVotes ? votes(details) : null}`;
}

function unnamed({ reason, profile }) {
  const near = ([name, degree]) =>
    html`<div class="near">${className(name)}${meter(degree, name)}<b>${percent(degree)}</b></div>`;
  return html`
    <h3>Why it is unknown</h3>
    ${note(`${REASONS[reason] ?? "No class was close enough"}. The nearest classes were:`)}
    ${ranked(profile.memberships ?? {}).slice(0, 4).map(near)}`;
}

export function explain(sound, details) {
  const { departure, departing, missing, run, start_s } = details;
  const channels = departing.length ? `, most of all in ${departing.join(", ")}` : "";
  const isAlarm = details.label === "unknown";
  const place = `From ${start_s.toFixed(2)} s of ${server.of_files ? "the recording" : `run ${run || "–"}`}.`;
  return html`
    ${isSampled(sound) ? unnamed(details) : isAlarm ? html`<h3>Why the alarm</h3>` : decided(details)}
    ${note(departure !== null && `It lies ${departure.toFixed(1)} from normal, where 1 raises the alarm${channels}.`)}
    ${note(missing.length && `It was judged without ${missing.join(", ")}.`)}
    ${note(Boolean(sound.timed) === Boolean(server.of_files) && place)}`;
}
