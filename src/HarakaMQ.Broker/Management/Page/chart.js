// A line chart of what the page has seen since it was opened.
import { element, short, duration } from "./show.js";

const ShortestSeconds = 30, LongestSeconds = 300, LongestStepSeconds = 10;
const Left = 40, Top = 8, Bottom = 20;

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([key, value]) => made.setAttribute(key, value));
  made.textContent = text;
  return made;
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 6, 8, 10].find(step => step * unit >= value);
}

export class Chart {
  #samples = [];
  #svg = shape("svg", { "aria-hidden": true });
  #legend = element("div", "legend");
  #series;
  #isBroken = true;

  constructor(container, series) {
    this.#series = series;
    container.append(this.#svg, this.#legend);
    new ResizeObserver(() => this.#draw()).observe(container);
  }

  add(values) {
    const time = Date.now() / 1000;
    const sample = { time, values, followsGap: this.#isBroken || time - this.#samples.at(-1).time > LongestStepSeconds };
    this.#samples = [...this.#samples.filter(it => it.time < time && time - it.time <= LongestSeconds), sample];
    this.#isBroken = false;
    this.#label(values.map(short));
    this.#draw();
  }

  // Nothing is known of this moment, so no line may be drawn across it.
  addGap() {
    this.#isBroken = true;
    this.#label(this.#series.map(() => "–"));
    this.#draw();
  }

  #label(values) {
    this.#legend.replaceChildren(...this.#series.map((it, index) => element("span", it.tone, `${it.label} ${values[index]}`)));
  }

  #draw() {
    const now = Date.now() / 1000;
    const samples = this.#samples.filter(it => now - it.time <= LongestSeconds);
    if (samples.length === 0) return;

    const { width, height } = this.#svg.getBoundingClientRect();
    const stretches = [];
    for (const sample of samples) {
      if (sample.followsGap || stretches.length === 0) stretches.push([]);
      stretches.at(-1).push(sample);
    }

    const seconds = Math.max(ShortestSeconds, now - samples[0].time);
    const most = roundUp(Math.max(2, ...samples.flatMap(it => it.values)));
    const x = time => width - 1 - (now - time) / seconds * (width - 1 - Left);
    const y = value => Top + (1 - value / most) * (height - Top - Bottom);
    this.#svg.replaceChildren(
      ...[0, most / 2, most].flatMap(value => [
        shape("line", { x1: Left, x2: width, y1: y(value), y2: y(value) }),
        shape("text", { x: Left - 6, y: y(value) + 4, "text-anchor": "end" }, short(value))]),
      shape("text", { x: Left, y: height - 4 }, `${duration(seconds)} ago`),
      shape("text", { x: width, y: height - 4, "text-anchor": "end" }, "now"),
      ...this.#series.flatMap(({ tone }, index) => stretches.flatMap(stretch => {
        const path = "M" + stretch.map(it => `${x(it.time)},${y(it.values[index])}`).join("L");
        return [
          shape("path", { class: `trace ${tone}`, d: path }),
          shape("path", { class: `area ${tone}`, d: `${path}V${y(0)}H${x(stretch[0].time)}Z` })];
      })).reverse());
  }
}
