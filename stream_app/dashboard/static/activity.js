// Detections by hour and day, in the reader's time zone, with the hours nobody listened to.

import { get, poll } from "./api.js";
import { filterBar, localTime } from "./filters.js";
import { counted, date, duration, localInput, weekday } from "./format.js";
import { emptyState, go, html, link } from "./view.js";

const DAYS = 14;
const QUARTER_MS = 15 * 60_000;
const HOURS = Array.from({ length: 24 }, (_, hour) => hour);
const twoDigits = (hour) => String(hour).padStart(2, "0");

/** A local time `days` after the date of `time`; counted on the calendar, as days differ in length. */
const dayAt = (time, days, hour = 0) =>
  new Date(time.getFullYear(), time.getMonth(), time.getDate() + days, hour);

/** Sum the server's quarters into local hours. An hour that clocks repeat gets eight of them. */
function byDayAndHour(since, { counts, listened_s, now }) {
  const days = new Map();
  counts.forEach((count, index) => {
    const time = new Date(since.getTime() + index * QUARTER_MS);
    const day = dayAt(time, 0).getTime();
    if (!days.has(day))
      days.set(
        day,
        HOURS.map(() => ({ count: 0, listened: 0, passed: 0 })),
      );
    const cell = days.get(day)[time.getHours()];
    cell.count += count;
    cell.listened += listened_s[index];
    cell.passed += Math.min(Math.max(now - time, 0), QUARTER_MS) / 1000;
  });
  return [...days].reverse().map(([day, cells]) => [new Date(day), cells]);
}

function hourCell({ count, listened, passed }, day, hour, { most, usual, filter }) {
  if (!passed && !count && !listened) return html`<td class="future"></td>`;
  const summed = filter.station ? "" : ", summed over the stations";
  const effort = listened ? `listened for ${duration(listened)}${summed}` : "not listening";
  const title = `${weekday(day)}, ${twoDigits(hour)}:00: ${counted(count, "detection")}; ${effort}`;
  const strength = Math.sqrt(count / most);
  const [from, to] = [hour, hour + 1].map((edge) => localInput(dayAt(day, 0, edge)));
  const href = link("detections", { ...filter, from, to });
  const text = count.toLocaleString("en", { notation: "compact" });
  const isPartial = listened > 0 && listened < 0.9 * usual * passed;
  const kinds = [!listened && !count && "deaf", isPartial && "partial", strength > 0.55 && "strong"];
  const style = `--strength: ${count ? 0.16 + 0.84 * strength : 0}`;
  return html`<td title=${title} class=${kinds.filter(Boolean).join(" ")} .style=${style}>
    ${count ? html`<a href=${href} aria-label=${title}>${text}</a>` : null}
  </td>`;
}

const total = (cells) => cells.reduce((sum, { count }) => sum + count, 0);

/** How many stations listen in a usual hour; at least one. */
function usualStations(days) {
  const heard = days
    .flatMap(([, cells]) => cells)
    .filter(({ listened, passed }) => listened && passed);
  const stations = heard.map(({ listened, passed }) => listened / passed).sort((a, b) => a - b);
  return Math.max(stations[stations.length >> 1] ?? 1, 1);
}

function heatMap(days, filter) {
  const usual = usualStations(days);
  const most = Math.max(1, ...days.flatMap(([, cells]) => cells.map(({ count }) => count)));
  const byHour = HOURS.map((hour) => total(days.map(([, cells]) => cells[hour])));
  const bar = (count, hour) => html`
    <td title="${twoDigits(hour)}:00 on all days: ${counted(count, "detection")}">
      <span .style=${`height: ${(100 * count) / Math.max(1, ...byHour)}%`}></span>
    </td>`;
  const row = ([day, cells]) => html`
    <tr>
      <th scope="row">${weekday(day)}</th>
      ${cells.map((cell, hour) => hourCell(cell, day, hour, { most, usual, filter }))}
      <th class="sum">${total(cells).toLocaleString()}</th>
    </tr>`;
  const hours = HOURS.map((hour) => html`<th scope="col">${twoDigits(hour)}</th>`);
  return html`
    <table class="heat">
      <thead>
        <tr class="bars"><th></th>${byHour.map(bar)}<th class="sum"></th></tr>
        <tr class="hours"><th></th>${hours}<th class="sum">Total</th></tr>
      </thead>
      <tbody>${days.map(row)}</tbody>
    </table>
    <p class="key muted">
      <span><i class="some"></i>Detections</span>
      <span><i class="none"></i>Listening, nothing detected</span>
      <span><i class="partial"></i>Listening in part</span>
      <span><i class="deaf"></i>Not listening</span>
      <span class="zone">Hours in ${Intl.DateTimeFormat().resolvedOptions().timeZone}</span>
    </p>`;
}

export function activityPage(parameters, signal) {
  const filters = filterBar("activity", ["label", "station"], signal);
  let [asking, shown] = [];

  async function refresh({ station, label, day }, signal) {
    const filter = { station, label };
    // Replayed recordings may be years old, so the view opens on the last day that was heard.
    const { latest_ms } = await get("latest", filter, signal);
    if (latest_ms === null) return (shown = null);
    const last = localTime(day) ?? new Date(latest_ms);
    const [since, until] = [dayAt(last, 1 - DAYS), dayAt(last, 1)];
    const activity = await get("activity", { ...filter, since: +since, until: +until }, signal);
    shown = { filter, since, last, days: byDayAndHour(since, activity), isLatest: until > latest_ms };
  }

  function update(changed) {
    parameters = changed;
    asking?.abort();
    asking = new AbortController();
    const either = AbortSignal.any([signal, asking.signal]);
    poll(() => refresh(changed, either), 15_000, either);
  }

  function steps({ last, isLatest }) {
    const dayText = (days) => localInput(dayAt(last, days)).slice(0, 10);
    const open = (day, replace) => go(link("activity", { ...parameters, day }), { replace });
    return html`
      <div class="actions">
        <button @click=${() => open(dayText(-DAYS))}>‹ Earlier</button>
        <input type="date" aria-label="Last day shown" max="9999-12-31"
          .value=${dayText(0)}
          @change=${({ target }) => target.value >= "1970" && open(target.value, true)}>
        <button @click=${() => open(dayText(DAYS))} ?disabled=${isLatest}>Later ›</button>
      </div>`;
  }

  function card({ filter, since, last, days }) {
    const sum = counted(total(days.flatMap(([, cells]) => cells)), "detection");
    const span = html`<span class="muted"> from ${date(since)} to ${date(last)}</span>`;
    return html`<h2>${sum}${span}</h2>${heatMap(days, filter)}`;
  }

  const none = emptyState("No activity yet", "Detections are counted here by hour.");
  const view = () => html`
    <div class="heading"><h1>Activity</h1>${shown && steps(shown)}</div>
    ${filters(parameters)}
    <section class="card activity">${shown === null ? none : shown && card(shown)}</section>`;

  update(parameters);
  return { view, update };
}
