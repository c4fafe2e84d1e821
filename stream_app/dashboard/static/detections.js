// The list of sounds, and reviewing them one after another.

import { get, poll, post } from "./api.js";
import { Detail } from "./detail.js";
import { el, emptyState, fill, query, setText, toast } from "./dom.js";
import { asFilter, filterBar } from "./filters.js";
import { counted } from "./format.js";
import { soundRow } from "./rows.js";

const PAGE = 50;
const isWide = () => matchMedia("(min-width: 860px)").matches;

const NOTHING = new Map([
  ["unknown", "A sound that stands out but fits no class is kept here now and then, to be named."],
  ["reviewed", "Sounds that you confirm, relabel or mark as background are listed here."],
  ["unreviewed", "Every detection that fits the filters has been reviewed."],
]);

class SoundList {
  sounds = [];
  rows = new Map();
  undoable = [];
  saving = Promise.resolve();

  constructor(filter, signal) {
    Object.assign(this, { filter, signal });
    this.detail = new Detail(this, signal);
    this.total = el("span.muted");
    this.fresh = el("button.small.primary", { hidden: true, onclick: () => this.reload() });
    this.more = el("button.more", { onclick: () => this.extend() }, "Show older");
    this.body = el("div.rows");
    const header = el("header", {}, this.total, this.fresh);
    const list = el("section.card.list", {}, header, this.body, this.more);
    this.node = el("div.review", {}, list, this.detail.node);
  }

  page(after) {
    const place = { after_ms: after?.start_ms, after_id: after?.id };
    return get("sounds", { ...this.filter, ...place, limit: PAGE }, this.signal);
  }

  async reload() {
    const page = await this.page();
    [this.sounds, this.undoable] = [[], []];
    this.rows.clear();
    const why =
      NOTHING.get(this.filter.show) ?? "Detections that fit the filters appear as they arrive.";
    fill(this.body, !page.sounds.length && emptyState("Nothing here", el("p", {}, why)));
    this.node.classList.toggle("bare", !page.sounds.length);
    this.append(page.sounds);
    this.announce(page);
    this.select(isWide() ? this.sounds[0] : undefined, false);
  }

  async extend() {
    this.append((await this.page(this.sounds.at(-1))).sounds);
  }

  append(sounds) {
    this.more.hidden = sounds.length < PAGE;
    for (const sound of sounds.filter(({ id }) => !this.rows.has(id))) {
      const row = el("button.row", { onclick: () => this.select(sound) }, soundRow(sound));
      this.sounds.push(sound);
      this.rows.set(sound.id, row);
      this.body.append(row);
    }
  }

  /** New sounds wait behind a button, so that rows do not move while they are being reviewed. */
  announce({ sounds, count, more_than_count }) {
    const total = counted(
      count,
      ["unknown", "reviewed"].includes(this.filter.show) ? "sound" : "detection",
    );
    setText(this.total, more_than_count ? `Over ${total}` : total);
    const fresh = sounds.filter(({ id }) => !this.rows.has(id)).length;
    this.fresh.hidden = !fresh;
    setText(this.fresh, `Show ${fresh}${fresh === PAGE ? "+" : ""} new`);
  }

  async refresh() {
    const page = await this.page();
    if (page.sounds.length && !this.sounds.length) await this.reload();
    else this.announce(page);
  }

  select(sound, scroll = true) {
    this.rows.get(this.selected?.id)?.removeAttribute("aria-current");
    this.selected = sound;
    this.hasJustReviewed = false;
    const row = this.rows.get(sound?.id);
    row?.setAttribute("aria-current", "true");
    if (scroll) row?.scrollIntoView({ block: "nearest" });
    this.detail.show(sound);
  }

  /** Open a sound that another page linked to, which may lie beyond the rows that are loaded. */
  async open(id) {
    this.select(this.sounds.find((sound) => sound.id === id) ?? (await get(`sounds/${id}`)).sound);
  }

  move(step) {
    const index = this.sounds.indexOf(this.selected) + step;
    if (this.sounds[index]) this.select(this.sounds[index]);
    if (index > this.sounds.length - 10 && !this.more.hidden) this.extend();
  }

  /** Moves on at once; the saving follows in order, so that no quick key press is lost. */
  review(label) {
    const sound = this.selected;
    if (!sound) return;
    this.undoable.push([sound, sound.reviewed ? sound.label : null]);
    this.move(1);
    this.hasJustReviewed = true;
    this.save(sound, label);
  }

  /** Undo the latest review or, on a reviewed sound that the reader has moved to, that one's. */
  undo() {
    const isOwn = this.selected?.reviewed && !this.hasJustReviewed;
    const [sound, label] = isOwn ? [this.selected, null] : (this.undoable.pop() ?? []);
    if (!sound) return;
    if (isOwn) this.undoable = this.undoable.filter(([other]) => other !== sound);
    this.select(sound);
    this.hasJustReviewed = !isOwn;
    this.save(sound, label);
  }

  save(sound, label) {
    this.saving = this.saving.then(async () => {
      try {
        const saved = await post(`sounds/${sound.id}/review`, { label });
        Object.assign(sound, saved.sound);
        if (this.rows.has(sound.id)) fill(this.rows.get(sound.id), soundRow(sound));
        if (sound === this.selected) this.detail.describe();
        if (saved.warning) toast(saved.warning);
      } catch (error) {
        toast(`The review was not saved: ${error.message}`);
      }
    });
  }
}

function listenToKeys(list, signal) {
  const { detail } = list;
  const actions = new Map([
    ["j", () => list.move(1)],
    ["arrowdown", () => list.move(1)],
    ["k", () => list.move(-1)],
    ["arrowup", () => list.move(-1)],
    [" ", () => detail.player.toggle()],
    ["c", () => detail.confirm()],
    ["r", () => detail.askLabel()],
    ["b", () => list.review("background")],
    ["u", () => list.undo()],
  ]);
  const isMove = (key) => ["j", "k", "arrowdown", "arrowup"].includes(key);
  addEventListener(
    "keydown",
    (event) => {
      const key = event.key.toLowerCase();
      const isModified = event.ctrlKey || event.metaKey || event.altKey;
      if (!actions.has(key) || isModified || event.target.matches("input, select")) return;
      event.preventDefault();
      if (!event.repeat || isMove(key)) actions.get(key)(); // a key held down reviews one sound
    },
    { signal },
  );
}

export async function showDetections(root, parameters, signal) {
  const filter = asFilter(parameters);
  const list = new SoundList(filter, signal);
  const names = ["show", "label", "station", "from", "to"];
  const filters = await filterBar("detections", parameters, names, signal);
  const href = `/api/detections.csv?${query(filter)}`;
  const heading = [
    el("h1", {}, "Detections"),
    el("a.button", { href, download: "" }, "Export CSV"),
  ];
  await list.reload();
  fill(root, el("div.heading", {}, heading), filters, list.node);
  if (parameters.sound) await list.open(Number(parameters.sound));
  listenToKeys(list, signal);
  poll(() => list.refresh(), 2000, signal);
}
