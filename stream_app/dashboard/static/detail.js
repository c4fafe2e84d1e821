// One sound: its clip, the buttons that review it, and why the model named it.

import { get } from "./api.js";
import { el, fill, link } from "./dom.js";
import { className, classNames } from "./format.js";
import { Player } from "./player.js";
import { confidence, length, reviewTag, when } from "./rows.js";
import { explain } from "./why.js";

const keyed = (tag, text, key, onclick) =>
  el(tag, { onclick, ariaKeyShortcuts: key }, text, el("kbd", { ariaHidden: true }, key));

export class Detail {
  loading = new AbortController();

  constructor(list, signal) {
    this.list = list;
    this.player = new Player(signal);
    this.title = el("div.title");
    this.why = el("section.why");
    this.confirmButton = keyed("button.primary", "Confirm", "C", () => this.confirm());
    this.verdicts = el(
      "div.verdicts",
      {},
      this.confirmButton,
      keyed("button", "Relabel", "R", () => this.askLabel()),
      keyed("button", "Background", "B", () => list.review("background")),
      keyed("button.quiet", "Undo", "U", () => list.undo()),
    );
    const steps = el(
      "div.actions",
      {},
      el("button.quiet.back", { onclick: () => list.select(undefined) }, "‹ List"),
      keyed("button.quiet", "Newer", "K", () => list.move(-1)),
      keyed("button.quiet", "Older", "J", () => list.move(1)),
    );
    this.node = el(
      "section.card.detail",
      { hidden: true },
      el("header", {}, this.title, steps),
      this.player.node,
      this.verdicts,
      this.labelForm(),
      this.why,
    );
  }

  labelForm() {
    this.choices = el("datalist", { id: "classes" });
    const placeholder = "Choose a class, or type a new one";
    this.input = el("input", {
      placeholder,
      ariaLabel: "New label",
      required: true,
      maxLength: 200,
    });
    this.input.setAttribute("list", "classes");
    this.input.addEventListener(
      "keydown",
      ({ key }) => key === "Escape" && this.setRelabelling(false),
    );
    const onsubmit = (event) => {
      event.preventDefault();
      this.setRelabelling(false);
      this.list.review(this.input.value);
    };
    this.form = el(
      "form.verdicts",
      { hidden: true, onsubmit },
      this.input,
      this.choices,
      el("button.primary", {}, "Save"),
      el("button.quiet", { type: "button", onclick: () => this.setRelabelling(false) }, "Cancel"),
    );
    return this.form;
  }

  setRelabelling(isOn) {
    this.input.blur();
    [this.form.hidden, this.verdicts.hidden] = [!isOn, isOn];
  }

  askLabel() {
    if (!this.sound) return;
    fill(
      this.choices,
      classNames().map((name) => new Option(name, name)),
    );
    this.setRelabelling(true);
    this.input.value = "";
    this.input.focus();
  }

  confirm() {
    if (this.sound && !this.confirmButton.disabled) this.list.review(this.sound.predicted);
  }

  describe() {
    const { sound } = this;
    const isChanged = sound.label !== sound.predicted;
    const facts = [
      when(sound),
      length(sound),
      confidence(sound) && `${confidence(sound)} confident`,
      sound.continues && "goes on from an earlier piece",
      isChanged && `the model said ${sound.predicted}`,
    ];
    fill(
      this.title,
      el("h2", {}, className(sound.label), reviewTag(sound)),
      el(
        "p.muted",
        {},
        el("a", { href: link("station", { name: sound.station }) }, sound.station),
        facts.filter(Boolean).map((fact) => ` · ${fact}`),
      ),
    );
    this.confirmButton.disabled = sound.predicted === "unknown";
  }

  async show(sound) {
    this.loading.abort();
    this.loading = new AbortController();
    const { signal } = this.loading;
    this.sound = sound;
    this.node.hidden = !sound;
    this.setRelabelling(false);
    this.player.clear();
    if (!sound) return;
    this.describe();
    fill(this.why);
    try {
      const details = await get(`sounds/${sound.id}`, {}, signal);
      const run = details.run ? `run ${details.run}` : "its run";
      const source = el("p.muted.source", {}, `From ${details.start_s.toFixed(2)} s of ${run}`);
      fill(this.why, explain(sound.predicted, details), !sound.timed && source);
      const picture = await get(`sounds/${sound.id}/picture`, {}, signal);
      this.player.load(sound.id, picture, details);
    } catch (error) {
      if (!signal.aborted) this.player.clear(error.message);
    }
  }
}
