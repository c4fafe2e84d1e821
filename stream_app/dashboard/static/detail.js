// One sound: its clip, the buttons that review it, and why the model named it.

import { get, pause, server } from "./api.js";
import { once } from "./hands.js";
import { Player } from "./player.js";
import { reviewed } from "./reviews.js";
import { confidence, isSampled, length, named, shownClass, when } from "./rows.js";
import { draw, html, link } from "./view.js";
import { explain } from "./why.js";

const keyed = (kind, text, key, action, isOff = false) => html`
  <button class=${kind} aria-keyshortcuts=${key} ?disabled=${isOff} @click=${action}>
    ${text}<kbd aria-hidden="true">${key}</kbd>
  </button>`;

function band({ low_hz, high_hz }) {
  const kHz = (hz) => +(hz / 1000).toPrecision(3);
  return high_hz && `${kHz(low_hz ?? 0)} to ${kHz(high_hz)} kHz`;
}

export class Detail {
  constructor(list, signal) {
    Object.assign(this, { list, signal, player: new Player(signal) });
  }

  /** Keeps asking while the samples are out of reach, so the clip appears when they are back. */
  async show(sound) {
    this.loading?.abort();
    this.loading = new AbortController();
    const signal = AbortSignal.any([this.signal, this.loading.signal]);
    Object.assign(this, { details: undefined, isRelabelling: false });
    this.player.clear("Loading…");
    while (sound && !signal.aborted) {
      try {
        this.details ??= await get(`sounds/${sound.id}`, {}, signal);
        draw();
        const picture = await get(`sounds/${sound.id}/picture`, {}, signal);
        return this.player.load(sound.id, picture, this.details);
      } catch (error) {
        if (signal.aborted) return;
        this.player.clear(error.message);
        draw();
        if (error.status !== 503) return;
        await pause(3000);
      }
    }
  }

  confirm() {
    const name = this.list.open && shownClass(reviewed(this.list.open));
    if (name) this.list.review(name);
  }

  /** Not this class, whatever else it may be. */
  reject() {
    const name = this.list.open?.predicted;
    if (name && name !== "unknown") this.list.review(`-${name}`);
  }

  askLabel(isOn = true) {
    this.isRelabelling = isOn && Boolean(this.list.open);
    draw();
    document.querySelector(".relabel input")?.focus();
  }

  labelForm() {
    const submit = (event) => {
      event.preventDefault();
      this.isRelabelling = false;
      this.list.review(event.target.elements.label.value.trim());
    };
    const classes = server.labels.filter((name) => name !== "unknown");
    return html`
      <form class="verdicts relabel" @submit=${submit}>
        <input name="label" list="classes" aria-label="New label" required maxlength="200"
          pattern=".*\\S.*" autocomplete="off" placeholder="Choose a class, or type a new one"
          @keydown=${({ key }) => key === "Escape" && this.askLabel(false)}>
        <datalist id="classes">${classes.map((name) => html`<option value=${name}></option>`)}</datalist>
        <button class="primary">Save</button>
        <button class="quiet" type="button" @click=${() => this.askLabel(false)}>Cancel</button>
      </form>`;
  }

  verdicts(sound) {
    const { list } = this;
    return html`
      <div class="verdicts">
        ${keyed("primary", "Confirm", "C", once(() => this.confirm()), !shownClass(sound))}
        ${keyed("", "Reject", "X", once(() => this.reject()), sound.predicted === "unknown")}
        ${keyed("", "Relabel", "R", once(() => this.askLabel()))}
        ${keyed("", "Background", "B", once(() => list.review("background")))}
        ${keyed("quiet", "Undo", "U", once(() => list.undo()))}
      </div>`;
  }

  view(sound) {
    const { list, details } = this;
    const facts = [
      when(sound),
      length(sound),
      details && band(details),
      details?.channel && `channel ${details.channel}`,
      confidence(sound) && `${confidence(sound)} confident`,
      sound.continues && "goes on from an earlier piece",
      shownClass(sound) !== sound.predicted && !isSampled(sound) && `the model said ${sound.predicted}`,
    ];
    const home = server.of_files
      ? link("detections", { station: sound.station })
      : link("station", { name: sound.station });
    return html`
      <section class="card detail">
        <header>
          <div class="title">
            <h2>${named(sound)}</h2>
            <p class="muted">
              <a href=${home}>${sound.station}</a>${facts.filter(Boolean).map((fact) => ` · ${fact}`)}
            </p>
          </div>
          <div class="actions">
            <button class="quiet back" @click=${once(() => list.close())}>‹ List</button>
            ${keyed("quiet", "Previous", "K", () => list.move(-1))}
            ${keyed("quiet", "Next", "J", () => list.move(1))}
          </div>
        </header>
        ${this.player.view()}
        ${this.isRelabelling ? this.labelForm() : this.verdicts(sound)}
        <section class="why">${details && explain(sound, details)}</section>
      </section>`;
  }
}
