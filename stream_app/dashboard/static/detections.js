// The list of sounds, and reviewing them one after another.

import { get, poll, server } from "./api.js";
import { Detail } from "./detail.js";
import { asFilter, filterBar } from "./filters.js";
import { counted } from "./format.js";
import { listenToKeys, released } from "./hands.js";
import { review, reviewed, superseding, takeBack, undoLatest } from "./reviews.js";
import { soundRow } from "./rows.js";
import { draw, emptyState, go, html, link, nothing, query, repeat } from "./view.js";

const PAGE = 50;
const isWide = () => matchMedia("(min-width: 860px)").matches;

const NOTHING = {
  unknown: "A sound that stands out but fits no class is kept here now and then, to be named.",
  reviewed: "Sounds that you confirm, reject, relabel or mark as background are listed here.",
  unreviewed: "Every detection that fits the filters has been reviewed.",
};

class SoundList {
  sounds = [];
  arrivals = 0;

  constructor(signal) {
    this.signal = signal;
    this.detail = new Detail(this, signal);
  }

  /** Follow the address. The list is asked for again only if the filters have changed. */
  update(parameters) {
    this.parameters = parameters;
    const filter = asFilter(parameters);
    if (!this.filter || query(filter) !== query(this.filter)) {
      this.filter = filter;
      this.reload();
    }
    const id = Number(parameters.sound);
    if (id && id !== this.open?.id) this.follow(id);
    if (!id && !isWide()) this.show(undefined);
  }

  /** Until the answer comes, the old rows stay, and keys act on the sound that is shown. */
  async reload() {
    const [asked, supersede] = [(this.asked = {}), superseding()];
    const page = await this.page().catch((error) => ({ error }));
    await released();
    if (asked !== this.asked || this.signal.aborted) return;
    this.loaded = { ...page, asked, hasMore: page.sounds?.length === PAGE };
    [this.sounds, this.arrivals] = [page.sounds ?? [], 0];
    supersede(this.sounds);
    this.open = this.sounds.find(({ id }) => id === this.open?.id) ?? this.open;
    if (!this.parameters.sound) this.show(isWide() ? this.sounds[0] : undefined);
    draw();
  }

  page(after) {
    const place = { after_ms: after?.start_ms, after_id: after?.id };
    return get("sounds", { ...this.filter, ...place, limit: PAGE }, this.signal);
  }

  async extend() {
    const { loaded } = this;
    if (!loaded.hasMore || loaded.isExtending || loaded.asked !== this.asked) return;
    loaded.isExtending = true;
    const page = await this.page(this.sounds.at(-1)).catch(() => {}); // the banner tells
    loaded.isExtending = false;
    if (!page || loaded !== this.loaded) return;
    this.sounds.push(...page.sounds);
    loaded.hasMore = page.sounds.length === PAGE;
    draw();
  }

  /** New sounds wait behind a button, so that rows do not move while they are being reviewed. */
  async refresh() {
    const { loaded } = this;
    if (loaded?.asked !== this.asked) return;
    if (loaded.error) return this.reload();
    const arrivals = await get("arrivals", { ...this.filter, last: loaded.last }, this.signal);
    if (loaded === this.loaded) this.arrivals = arrivals;
    if (this.arrivals && !this.sounds.length) await this.reload();
  }

  /** Open the sound in the address, which may lie beyond the rows that are loaded. */
  async follow(id) {
    this.show(undefined);
    const listed = this.sounds.find((sound) => sound.id === id);
    const sound = listed ?? (await get(`sounds/${id}`).catch(() => ({}))).sound;
    if (Number(this.parameters.sound) !== id || this.signal.aborted) return;
    this.isGone = !sound;
    this.show(sound, true);
  }

  /** `isChosen` if the reader went to this sound, and was not led to it. */
  show(sound, isChosen = false) {
    const before = this.open;
    Object.assign(this, { open: sound, isChosen });
    if (sound?.id === before?.id) return;
    this.detail.show(sound);
    draw();
    const row = document.querySelector(`.row[data-id="${(sound ?? before).id}"]`);
    if (document.activeElement.matches(".row")) row?.focus({ preventScroll: true });
    if (sound && !isWide()) scrollTo(0, 0);
    else if (this.parameters.sound || isChosen || !sound) row?.scrollIntoView({ block: "nearest" });
  }

  /** Opening a sound is one step for Back, however many are opened after it. */
  select(sound, isChosen = true) {
    const replace = Boolean(this.parameters.sound);
    this.parameters = { ...this.parameters, sound: sound.id };
    this.isGone = false;
    this.show(sound, isChosen);
    go(link("detections", this.parameters), { replace, state: replace ? history.state : "list" });
  }

  close() {
    if (history.state === "list") history.back();
    else go(link("detections", { ...this.parameters, sound: null }), { replace: true });
  }

  move(step, isChosen = true) {
    const index = this.sounds.findIndex(({ id }) => id === this.open?.id);
    const next = index < 0 && !isChosen ? undefined : this.sounds[index + step];
    if (next ?? this.open) this.select(next ?? this.open, isChosen);
    if (index > this.sounds.length - 20) this.extend();
  }

  review(label) {
    if (!this.open) return;
    review(this.open, label);
    this.move(1, false);
  }

  /** Undo the latest review or, on a reviewed sound that the reader has gone to, that one's. */
  undo() {
    const isOwn = this.isChosen && this.open && reviewed(this.open).reviewed;
    if (isOwn) takeBack(this.open);
    const sound = isOwn ? this.open : undoLatest();
    if (sound) this.select(sound, false);
  }

  view() {
    const { loaded, sounds, filter } = this;
    if (!loaded) return null;
    const noun = ["unknown", "reviewed"].includes(filter.show) ? "sound" : "detection";
    const total = `${loaded.more_than_count ? "Over " : ""}${counted(loaded.count ?? 0, noun)}`;
    const why = NOTHING[filter.show] ?? "No detection fits the filters.";
    const empty = loaded.error
      ? emptyState("The list could not be loaded", loaded.error.message)
      : emptyState("Nothing here", why);
    const row = (sound) => html`
      <button class="row" data-id=${sound.id} @click=${() => this.select(sound)}
        aria-current=${sound.id === this.open?.id ? "true" : nothing}>
        ${soundRow(reviewed(sound))}
      </button>`;
    return html`
      <p class="muted" ?hidden=${!this.isGone}>The sound in the address is not in this history.</p>
      <div class="review">
        <section class="card list">
          <header ?hidden=${!sounds.length}>
            <span class="muted">${total}</span>
            <button class="small primary" ?hidden=${!this.arrivals} @click=${() => this.reload()}>
              Show ${this.arrivals.toLocaleString()} new
            </button>
          </header>
          ${sounds.length ? repeat(sounds, ({ id }) => id, row) : empty}
          <button class="more" ?hidden=${!loaded.hasMore} @click=${() => this.extend()}>
            Show more
          </button>
        </section>
        ${this.open && this.detail.view(reviewed(this.open))}
      </div>`;
  }
}

export function detectionsPage(parameters, signal) {
  const list = new SoundList(signal);
  const { detail } = list;
  const names = server.of_files
    ? ["show", "order", "label", "station", "least"]
    : ["show", "label", "station", "from", "to"];
  const filters = filterBar("detections", names, signal);
  const [next, previous] = [() => list.move(1), () => list.move(-1)];
  const moves = { j: next, arrowdown: next, k: previous, arrowup: previous };
  const verdicts = {
    c: () => detail.confirm(),
    x: () => detail.reject(),
    r: () => detail.askLabel(),
    b: () => list.review("background"),
    u: () => list.undo(),
  };
  const actions = { ...moves, ...verdicts, " ": () => detail.player.toggle() };
  listenToKeys(actions, Object.keys(moves), signal);
  list.update(parameters);
  poll(() => list.refresh(), 2000, signal);

  const view = () => html`
    <div class="heading">
      <h1>Detections</h1>
      <a class="button" href="/api/detections.csv?${query(list.filter)}" download>Export CSV</a>
    </div>
    ${filters(list.parameters)} ${list.view()}`;
  return { view, update: (parameters) => list.update(parameters) };
}
