// Detections by hour and day, in the reader's time zone, with the hours nobody listened to.

import { get, poll } from "./api.js";
import { el, emptyState, fill, link } from "./dom.js";
import { filterBar } from "./filters.js";
import { counted, date, duration, localInput, weekday } from "./format.js";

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
  if (!passed && !count && !listened) return el("td.future");
  const summed = filter.station ? "" : ", summed over the stations";
  const effort = listened ? `listened for ${duration(listened)}${summed}` : "not listening";
  const title = `${weekday(day)}, ${twoDigits(hour)}:00: ${counted(count, "detection")}; ${effort}`;
  const strength = Math.sqrt(count / most);
  const [from, to] = [hour, hour + 1].map((edge) => localInput(dayAt(day, 0, edge)));
  const href = link("detections", { ...filter, from, to });
  const text = count.toLocaleString("en", { notation: "compact" });
  const cell = el(
    "td",
    { title, style: { "--strength": count ? 0.16 + 0.84 * strength : 0 } },
    count > 0 && el("a", { href, ariaLabel: title }, text),
  );
  cell.classList.toggle("deaf", !listened && !count);
  cell.classList.toggle("partial", listened > 0 && listened < 0.9 * usual * passed);
  cell.classList.toggle("strong", strength > 0.55);
  return cell;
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
  const bars = byHour.map((count, hour) => {
    const style = { height: `${(100 * count) / Math.max(1, ...byHour)}%` };
    const title = `${twoDigits(hour)}:00 on all days: ${counted(count, "detection")}`;
    return el("td", { title }, el("span", { style }));
  });
  const hours = HOURS.map((hour) => el("th", { scope: "col" }, twoDigits(hour)));
  const rows = days.map(([day, cells]) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, weekday(day)),
      cells.map((cell, hour) => hourCell(cell, day, hour, { most, usual, filter })),
      el("th.sum", {}, total(cells).toLocaleString()),
    ),
  );
  return el(
    "table.heat",
    {},
    el(
      "thead",
      {},
      el("tr.bars", {}, el("th"), bars, el("th.sum")),
      el("tr.hours", {}, el("th"), hours, el("th.sum", {}, "Total")),
    ),
    el("tbody", {}, rows),
  );
}

function legend() {
  const entry = (kind, text) => el("span", {}, el(`i.${kind}`), text);
  return el(
    "p.key.muted",
    {},
    entry("some", "Detections"),
    entry("none", "Listening, nothing detected"),
    entry("partial", "Listening in part"),
    entry("deaf", "Not listening"),
    el("span.zone", {}, `Hours in ${Intl.DateTimeFormat().resolvedOptions().timeZone}`),
  );
}

export async function showActivity(root, parameters, signal) {
  const filter = { station: parameters.station, label: parameters.label };
  const filters = await filterBar("activity", parameters, ["label", "station"], signal);
  const [steps, card] = [el("div.actions"), el("section.card.activity")];
  fill(root, el("div.heading", {}, el("h1", {}, "Activity"), steps), filters, card);

  async function refresh() {
    // Replayed recordings may be years old, so the view opens on the last day that was heard.
    const { latest_ms } = await get("latest", filter, signal);
    if (latest_ms === null) {
      const why = el("p", {}, "Once a station reports, its detections are counted here by hour.");
      return fill(card, emptyState("No activity yet", why));
    }
    const last = new Date(parameters.day ? `${parameters.day}T12:00` : latest_ms);
    const [since, until] = [dayAt(last, 1 - DAYS), dayAt(last, 1)];
    const activity = await get("activity", { ...filter, since: +since, until: +until }, signal);
    const go = (day) => (location.hash = link("activity", { ...filter, day }));
    const dayText = (days) => localInput(dayAt(last, days)).slice(0, 10);
    const picker = el("input", { type: "date", value: dayText(0), ariaLabel: "Last day shown" });
    picker.onchange = () => picker.valueAsDate?.getFullYear() >= 1970 && go(picker.value);
    if (!steps.contains(document.activeElement)) {
      fill(
        steps,
        el("button", { onclick: () => go(dayText(-DAYS)) }, "‹ Earlier"),
        picker,
        el("button", { onclick: () => go(dayText(DAYS)), disabled: until > latest_ms }, "Later ›"),
      );
    }
    const days = byDayAndHour(since, activity);
    const sum = counted(total(days.flatMap(([, cells]) => cells)), "detection");
    const title = el("h2", {}, sum, el("span.muted", {}, ` from ${date(since)} to ${date(last)}`));
    fill(card, title, heatMap(days, filter), legend());
  }

  poll(refresh, 15_000, signal);
}
