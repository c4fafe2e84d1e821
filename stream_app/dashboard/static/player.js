// A sound's clip: its picture with the detected stretch marked, and playback.

import { getBlob } from "./api.js";
import { el, fill, toast } from "./dom.js";
import { Plot, drawPictures, placed } from "./plot.js";

const AUDIBLE_HZ = 15_000;
const FASTEST_RATE = 192_000; // what every browser plays

function speedOption(factor, chosen) {
  const text = factor === 1 ? "Normal speed" : `${factor}× slower`;
  return new Option(text, factor, false, factor === chosen);
}

export class Player {
  constructor(signal) {
    this.plot = new Plot("clip", "The sound’s clip");
    this.axis = new Plot("axis", "Seconds from the sound’s start");
    this.note = el("p.over");
    this.playhead = el("span.playhead", { hidden: true });
    this.audio = el("audio", { onplay: () => this.follow() });
    this.caption = el("span", {}, "Play");
    const key = el("kbd", { ariaHidden: true }, "Space");
    this.button = el("button.play", { onclick: () => this.toggle() }, this.caption, key);
    this.speed = el("select", { ariaLabel: "Speed", onchange: () => this.unload() });
    fill(this.speed, speedOption(1, 1));
    this.download = el("a.button.quiet", { download: "" }, "Download");
    this.controls = el("div.actions", {}, this.button, this.speed, this.download);
    const stack = el("div.stack", {}, this.plot.node, this.playhead, this.note);
    this.node = el("div.player", {}, stack, this.axis.node, this.controls, this.audio);
    const resizing = new ResizeObserver(() => this.draw());
    resizing.observe(stack);
    signal.addEventListener("abort", () => {
      resizing.disconnect();
      this.unload();
    });
  }

  clear(note = "Loading…") {
    this.picture = undefined;
    this.unload();
    fill(this.note, note);
    this.note.hidden = false;
    this.controls.inert = true;
    this.draw();
  }

  load(id, picture, { start_s, end_s }) {
    Object.assign(this, { id, start_s, end_s, picture: placed(picture) });
    this.note.hidden = true;
    this.controls.inert = false;
    this.download.href = `/api/sounds/${id}/clip`;
    this.button.hidden = this.speed.hidden = picture.type !== "Spectrogram";
    const { rate, peak_hz } = picture;
    const factors = [1, 2, 4, 10].filter(
      (factor) => rate / factor <= FASTEST_RATE || factor === 10,
    );
    const usual = peak_hz > 2 * AUDIBLE_HZ ? 10 : peak_hz > AUDIBLE_HZ ? 4 : factors[0];
    fill(
      this.speed,
      factors.map((factor) => speedOption(factor, usual)),
    );
    this.draw();
  }

  draw() {
    const { plot, axis, picture } = this;
    const span = picture ? [picture.from, picture.to] : [0, 1];
    plot.begin(...span);
    axis.begin(...span);
    drawPictures(plot, picture ? [picture] : []);
    if (!picture) return;
    axis.timeAxis((seconds) => `${seconds} s`, this.start_s);
    const [left, right] = [plot.x(this.start_s), plot.x(this.end_s)];
    plot.inside(() => {
      plot.pen.fillStyle = "#2fc98b";
      plot.pen.fillRect(left, 0, right - left, 5);
      for (const x of [left, right - 1]) plot.pen.fillRect(x, 0, 1, plot.height);
    });
  }

  unload() {
    this.audio.pause();
    URL.revokeObjectURL(this.audio.src);
    this.audio.removeAttribute("src");
    this.speed.blur(); // gives the keys back to the review
  }

  async toggle() {
    const { audio, picture } = this;
    if (picture?.type !== "Spectrogram") return;
    if (!audio.paused) return audio.pause();
    try {
      if (!audio.src) {
        const blob = await getBlob(`sounds/${this.id}/audio`, { slow: this.speed.value });
        if (picture !== this.picture) return;
        audio.src = URL.createObjectURL(blob);
      }
      await audio.play();
    } catch (error) {
      if (error.name !== "AbortError") toast(`The clip cannot be played: ${error.message}`);
    }
  }

  follow() {
    const { audio, picture, playhead } = this;
    playhead.hidden = audio.paused;
    fill(this.caption, audio.paused ? "Play" : "Pause");
    if (audio.paused) return;
    const share = audio.currentTime / audio.duration || 0;
    playhead.style.left = `${this.plot.x(picture.from + share * (picture.to - picture.from))}px`;
    requestAnimationFrame(() => this.follow());
  }
}
