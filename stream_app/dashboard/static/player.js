// A sound's clip: its picture with a box around each detection, and playback.

import { request } from "./api.js";
import { colour, title } from "./format.js";
import { Plot, drawPictures, placed } from "./plot.js";
import { draw, html, live } from "./view.js";

const AUDIBLE_HZ = 15_000;
const FASTEST_RATE = 192_000; // what every browser plays
const OWN_COLOUR = "#2fe39b";

export class Player {
  plot = new Plot("clip", "The sound’s clip");
  axis = new Plot("axis", "Seconds from the sound’s start");
  playhead = Object.assign(document.createElement("span"), { className: "playhead" });
  audio = document.createElement("audio");

  constructor(signal) {
    this.audio.onplay = () => (draw(), this.follow());
    this.audio.onpause = draw;
    const resizing = new ResizeObserver(() => this.paint());
    resizing.observe(this.plot.node);
    signal.addEventListener("abort", () => {
      resizing.disconnect();
      this.unload();
    });
  }

  clear(note) {
    Object.assign(this, { note, picture: undefined, speeds: [1], speed: 1 });
    this.unload();
    this.paint();
  }

  load(id, picture, details) {
    const hz = details.low_hz ? (details.low_hz + details.high_hz) / 2 : picture.peak_hz;
    const speeds = [1, 2, 4, 10].filter((slow) => picture.rate / slow <= FASTEST_RATE || slow === 10);
    const speed = hz > 2 * AUDIBLE_HZ ? 10 : hz > AUDIBLE_HZ ? 4 : speeds[0];
    Object.assign(this, { id, details, speeds, speed, note: "", picture: placed(picture) });
    draw();
    this.paint();
  }

  paint() {
    const { plot, axis, picture, details } = this;
    for (const each of [plot, axis]) each.begin(picture?.from ?? 0, picture?.to ?? 1);
    drawPictures(plot, picture ? [picture] : []);
    if (!picture) return;
    axis.timeAxis((seconds) => `${seconds} s`, details.start_s);
    plot.inside(() => {
      const named = new Set([details.label]);
      for (const other of details.others) {
        const [left, top] = this.box(other, colour(other.label), [4, 3]);
        if (named.has(other.label)) continue;
        const y = top < 16 ? 12 * named.size : top - 7; // boxes of full height share their top
        plot.text(title(other.label), Math.max(left, plot.x(plot.from)) + 4, y, "left", "#fff");
        named.add(other.label);
      }
      this.box(details, OWN_COLOUR, []);
    });
  }

  /** A detection without a band takes the whole height. Gives the box's upper left corner. */
  box({ start_s, end_s, low_hz, high_hz }, strokeStyle, dashes) {
    const { plot, picture } = this;
    const y = (hz) => 1 + (plot.height - 2) * (1 - Math.min(hz / (picture.rate / 2), 1));
    const [top, bottom] = high_hz && picture.rate ? [y(high_hz), y(low_hz ?? 0)] : [1, plot.height - 1];
    const [left, right] = [plot.x(start_s), plot.x(end_s)];
    Object.assign(plot.pen, { strokeStyle, lineWidth: dashes.length ? 1 : 2 }).setLineDash(dashes);
    plot.pen.strokeRect(left - 1, top, right - left + 2, bottom - top);
    return [left, top];
  }

  unload() {
    this.audio.pause();
    URL.revokeObjectURL(this.audio.src);
    this.audio.removeAttribute("src");
  }

  async toggle() {
    const { audio, picture } = this;
    if (picture?.type !== "Spectrogram") return;
    if (!audio.paused) return audio.pause();
    try {
      if (!audio.src) {
        const blob = await (await request(`sounds/${this.id}/audio`, { slow: this.speed })).blob();
        if (picture !== this.picture) return;
        audio.src = URL.createObjectURL(blob);
      }
      this.note = "";
      await audio.play();
    } catch (error) {
      if (error.name === "AbortError" || picture !== this.picture) return;
      this.note = `The clip cannot be played: ${error.message}`;
      draw();
    }
  }

  follow() {
    const { audio, picture, playhead } = this;
    if (audio.paused) return;
    const share = audio.currentTime / audio.duration || 0;
    playhead.style.left = `${this.plot.x(picture.from + share * (picture.to - picture.from))}px`;
    requestAnimationFrame(() => this.follow());
  }

  view() {
    const { audio, picture, note } = this;
    const isMute = picture?.type === "Traces";
    const option = (slow) => html`
      <option value=${slow} .selected=${live(slow === this.speed)}>
        ${slow === 1 ? "Real time" : `${slow}× slower`}
      </option>`;
    const slowDown = ({ target }) => ((this.speed = Number(target.value)), this.unload());
    return html`
      <div class="player">
        <div class="stack">
          ${this.plot.node}${audio.paused ? null : this.playhead}
          <p class="over" ?hidden=${!note}>${note}</p>
        </div>
        ${this.axis.node}${audio}
        <div class="actions" ?inert=${!picture}>
          <button class="play" ?hidden=${isMute} @click=${() => this.toggle()}>
            <span>${audio.paused ? "Play" : "Pause"}</span><kbd aria-hidden="true">Space</kbd>
          </button>
          <select aria-label="Speed" ?hidden=${isMute} @change=${slowDown}>
            ${this.speeds.map(option)}
          </select>
          <a class="button quiet" href="/api/sounds/${this.id}/clip" download>Download</a>
        </div>
      </div>`;
  }
}
