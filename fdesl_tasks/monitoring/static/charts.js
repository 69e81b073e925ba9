// The charts arrive drawn. This labels their steps, shows the values under the pointer, and zooms.
"use strict";

const LABEL_PIXELS = 105;
const LEAST_DRAG_PIXELS = 8;
const EDGE_PIXELS = 4;
const UNITS = {
  share: new Intl.NumberFormat("en", { style: "percent", minimumFractionDigits: 1 }),
  count: new Intl.NumberFormat("en"),
  number: new Intl.NumberFormat("en", { minimumFractionDigits: 3 }),
};

function element(tag, text, style = {}) {
  const made = document.createElement(tag);
  made.textContent = text;
  Object.assign(made.style, style);
  return made;
}

class Chart {
  constructor(root) {
    Object.assign(this, JSON.parse(root.querySelector("script").textContent));
    for (const part of ["plot", "axis", "cursor", "tip"]) this[part] = root.querySelector(`.${part}`);
    [this.first, this.end] = [0, this.steps.length];
    this.drag = null;
    new ResizeObserver(() => this.label()).observe(this.plot);
    this.plot.addEventListener("pointermove", (event) => this.point(event));
    this.plot.addEventListener("pointerdown", (event) => this.press(event));
    this.plot.addEventListener("pointerup", (event) => this.release(event));
    this.plot.addEventListener("pointercancel", () => (this.drag = null));
    this.plot.addEventListener("dblclick", () => this.zoomAll(0, this.steps.length));
  }

  percent(step) {
    return `${(100 * (step - this.first)) / (this.end - this.first)}%`;
  }

  stepAt(event) {
    const { left, width } = this.plot.getBoundingClientRect();
    const step = this.first + Math.floor(((event.clientX - left) / width) * (this.end - this.first));
    return Math.max(this.first, Math.min(step, this.end - 1));
  }

  span(event) {
    const ends = [this.stepAt(this.drag ?? event), this.stepAt(event)];
    return [Math.min(...ends), Math.max(...ends) + 1];
  }

  label() {
    const every = Math.ceil(((this.end - this.first) * LABEL_PIXELS) / Math.max(this.plot.clientWidth, LABEL_PIXELS));
    const labels = [];
    for (let step = this.first + Math.floor(every / 2); step + every / 3 < this.end; step += every) {
      labels.push(element("span", this.steps[step], { left: this.percent(step + 0.5) }));
    }
    this.axis.replaceChildren(...labels);
  }

  reading({ name, colour, values, lows }, step) {
    const shown = (value) => (typeof value === "string" ? value : UNITS[this.unit].format(value));
    const line = element("div", `${name}: ${lows ? `${shown(lows[step])} to ` : ""}${shown(values[step])}`);
    line.prepend(element("i", "", { background: `var(--${colour})` }));
    if (this.rows) line.append(" of the day's readings");
    return line;
  }

  point(event) {
    const box = this.plot.getBoundingClientRect();
    const [x, y, step] = [event.clientX - box.left, event.clientY - box.top, this.stepAt(event)];
    const row = Math.floor((y / box.height) * this.series.length);
    const known = this.series.filter((one, place) => one.values[step] !== null && (!this.rows || place === row));
    this.tip.replaceChildren(element("b", this.steps[step]), ...known.map((one) => this.reading(one, step)));
    const left = x > box.width / 2 ? x - 14 - this.tip.offsetWidth : x + 14;
    const room = document.documentElement.clientWidth - box.left - this.tip.offsetWidth;
    this.tip.style.translate = `${Math.max(Math.min(left, room - EDGE_PIXELS), EDGE_PIXELS - box.left)}px ${this.rows ? y + 14 : 0}px`;
    const [first, end] = this.span(event);
    Object.assign(this.cursor.style, { left: this.percent(first), width: this.percent(this.first + end - first) });
  }

  press(event) {
    this.drag = event.button === 0 ? event : null;
    if (this.drag) this.plot.setPointerCapture(event.pointerId);
    this.point(event);
  }

  release(event) {
    if (this.drag && Math.abs(event.clientX - this.drag.clientX) >= LEAST_DRAG_PIXELS) this.zoomAll(...this.span(event));
    this.drag = null;
    this.point(event);
  }

  // Charts with the same steps zoom together.
  zoomAll(first, end) {
    for (const chart of charts.filter((other) => String(other.steps) === String(this.steps))) {
      [chart.first, chart.end] = [first, end];
      chart.plot.querySelector("svg").setAttribute("viewBox", `${first} 0 ${end - first} 100`);
      chart.label();
    }
  }
}

const charts = [...document.querySelectorAll(".chart")].map((root) => new Chart(root));
