// Drawing on a time axis: a canvas with its scales, and the samples of sound or of sensors.

const GUTTER = 38;
const SHADES = [
  [8, 10, 24],
  [44, 18, 92],
  [114, 31, 129],
  [183, 55, 121],
  [241, 96, 93],
  [254, 175, 119],
  [252, 253, 191],
];
const TRACE_COLOURS = ["#5eead4", "#fbbf24", "#f472b6", "#93c5fd", "#a3e635", "#fb923c"];
const LEAST_CONTRAST = 70; // 35 dB, so that plain noise stays dark

const PALETTE = Array.from({ length: 256 }, (_, level) => {
  const place = (level / 256) * (SHADES.length - 1);
  const [low, high] = SHADES.slice(Math.floor(place));
  return [...low.map((value, i) => value + (high[i] - value) * (place % 1)), 255];
});

/** Round values from `from` to `to`, at most about `most` of them. */
export function ticks(from, to, most) {
  const least = (to - from) / Math.max(most, 1);
  const unit = 10 ** Math.floor(Math.log10(least));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= least);
  const first = Math.ceil(from / step);
  const length = Math.max(Math.floor(to / step) - first + 1, 0);
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(14)));
}

/** A canvas that is as sharp as the screen. Plots of one width and span share their time axis. */
export class Plot {
  constructor(kind, description) {
    this.node = document.createElement("canvas");
    Object.assign(this.node, { className: kind, role: "img", ariaLabel: description });
    this.pen = this.node.getContext("2d");
  }

  /** Wipe the canvas and let it span the seconds `from` to `to`. */
  begin(from, to) {
    const { node, pen } = this;
    Object.assign(this, { from, to, width: node.clientWidth, height: node.clientHeight });
    [node.width, node.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(node);
    [this.ink, this.rule] = [style.color, style.borderColor];
    pen.font = `11px ${style.fontFamily}`;
    pen.textBaseline = "middle";
  }

  x(seconds) {
    return GUTTER + ((seconds - this.from) / (this.to - this.from)) * (this.width - GUTTER);
  }

  text(words, x, y, align = "left", colour = this.ink) {
    Object.assign(this.pen, { textAlign: align, fillStyle: colour });
    this.pen.fillText(words, x, y);
  }

  scaleLabel(words, y) {
    this.text(words, GUTTER - 6, y, "right");
  }

  /** Run `draw` so that it cannot spill into the gutter. */
  inside(draw) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.roundRect(GUTTER, 0, this.width - GUTTER, this.height, 6);
    this.pen.clip();
    draw();
    this.pen.restore();
  }

  /** Write `name(seconds)` at round times; `origin` is the time that counts as zero. */
  timeAxis(name, origin) {
    for (const tick of ticks(this.from - origin, this.to - origin, this.width / 90)) {
      const x = this.x(tick + origin);
      this.pen.fillStyle = this.ink;
      this.pen.fillRect(x, 0, 1, 4);
      if (x < this.width - 24) this.text(name(tick), x, 13, "center");
    }
  }
}

/** Make a picture from the server ready to draw, `shift` seconds along the axis. */
export function placed(picture, shift = 0) {
  const levels = picture.levels && Uint8Array.from(atob(picture.levels), (c) => c.charCodeAt(0));
  return { ...picture, levels, shift, from: picture.start_s + shift, to: picture.end_s + shift };
}

/** Draw pictures side by side, as a spectrogram or as traces according to the newest. */
export function drawPictures(plot, pictures) {
  const newest = pictures.at(-1);
  const alike = pictures.filter(({ type, rate }) => type === newest.type && rate === newest.rate);
  plot.inside(() => {
    plot.pen.fillStyle = `rgb(${SHADES[0]})`;
    plot.pen.fillRect(0, 0, plot.width, plot.height);
  });
  if (newest) (newest.type === "Spectrogram" ? drawSpectrogram : drawTraces)(plot, alike);
}

/** The levels to draw as darkest and brightest: the noise floor and the loudest. */
function contrast(pictures) {
  const counts = new Uint32Array(256);
  for (const { levels } of pictures) for (const level of levels) counts[level]++;
  let below = pictures.reduce((sum, { levels }) => sum + levels.length, 0) * 0.1;
  const floor = counts.findIndex((count) => (below -= count) < 0);
  const peak = Math.max(
    counts.findLastIndex((count) => count > 0),
    floor + LEAST_CONTRAST,
  );
  return [Math.max(floor, peak - 160), peak];
}

function drawSpectrogram(plot, pictures) {
  const { rows, rate } = pictures[0];
  const width = Math.max(Math.round((plot.width - GUTTER) * Math.min(devicePixelRatio, 2)), 1);
  const perSecond = width / (plot.to - plot.from);
  const [floor, peak] = contrast(pictures);
  const image = new ImageData(width, rows);
  const pixels = new Uint32Array(image.data.buffer);
  const palette = new Uint32Array(Uint8Array.from(PALETTE.flat()).buffer);
  for (const { levels, from, to } of pictures) {
    const columns = levels.length / rows;
    const [left, right] = [from, to].map((time) => Math.round((time - plot.from) * perSecond));
    for (let x = Math.max(left, 0); x < Math.min(right, width); x++) {
      const first = Math.floor(((x - left) / (right - left)) * columns);
      const stop = Math.max(Math.floor(((x + 1 - left) / (right - left)) * columns), first + 1);
      for (let row = 0; row < rows; row++) {
        let level = floor; // the loudest of the columns that share this pixel
        for (let at = first; at < stop; at++) level = Math.max(level, levels[at * rows + row]);
        const shade = Math.floor(((level - floor) / (peak - floor)) * 255);
        pixels[(rows - 1 - row) * width + x] = palette[shade];
      }
    }
  }
  const sheet = new OffscreenCanvas(width, rows);
  sheet.getContext("2d").putImageData(image, 0, 0);
  plot.inside(() => plot.pen.drawImage(sheet, GUTTER, 0, plot.width - GUTTER, plot.height));
  for (const kHz of ticks(0, rate / 2000, plot.height / 36)) {
    const y = plot.height * (1 - kHz / (rate / 2000));
    if (y > 20) plot.scaleLabel(String(kHz), Math.min(y, plot.height - 6));
  }
  plot.scaleLabel("kHz", 7);
}

/** One lane for each channel, each on its own scale, since their units may differ. */
function drawTraces(plot, pictures) {
  const { names } = pictures.at(-1);
  const lane = plot.height / names.length;
  names.forEach((name, index) => {
    const points = pictures
      .flatMap(({ names, times, values, shift }) =>
        (values[names.indexOf(name)] ?? []).map((value, at) => [times[at] + shift, value]),
      )
      .filter(([, value]) => value !== null);
    const low = points.reduce((least, [, value]) => Math.min(least, value), Infinity);
    const high = points.reduce((most, [, value]) => Math.max(most, value), -Infinity);
    const y = (value) => lane * (index + 0.9 - 0.8 * ((value - low) / (high - low) || 0));
    const colour = TRACE_COLOURS[index % TRACE_COLOURS.length];
    plot.inside(() => {
      plot.pen.beginPath();
      for (const [time, value] of points) plot.pen.lineTo(plot.x(time), y(value));
      Object.assign(plot.pen, { strokeStyle: colour, lineWidth: 1.25, lineJoin: "round" });
      plot.pen.stroke();
      const range = points.length ? `${+low.toPrecision(3)} to ${+high.toPrecision(3)}` : "";
      const caption = `${name}  ${range}`;
      plot.pen.fillStyle = `rgb(${SHADES[0]}, 0.8)`;
      plot.pen.fillRect(GUTTER, lane * index + 2, plot.pen.measureText(caption).width + 14, 16);
      plot.text(caption, GUTTER + 7, lane * index + 10, "left", colour);
    });
  });
}
