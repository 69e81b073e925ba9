// The charts arrive drawn. This labels their steps, shows the values under the pointer or the keys, and zooms.
"use strict";

const CHARACTER_PIXELS = 7;
const GAP_PIXELS = 20;
const LEAST_DRAG_PIXELS = 8;
const EDGE_PIXELS = 4;
const UNITS = {
  share: new Intl.NumberFormat("en", { style: "percent", minimumFractionDigits: 1 }),
  count: new Intl.NumberFormat("en"),
  number: new Intl.NumberFormat("en", { minimumFractionDigits: 3 }),
};

const within = (value, least, most) => Math.max(least, Math.min(value, most));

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
    [this.drag, this.step, this.row] = [null, this.end - 1, 0];
    new ResizeObserver(() => this.label()).observe(this.plot);
    this.plot.addEventListener("pointermove", (event) => this.point(event));
    this.plot.addEventListener("pointerdown", (event) => this.press(event));
    this.plot.addEventListener("pointerup", (event) => this.release(event));
    this.plot.addEventListener("pointercancel", () => (this.drag = null));
    this.plot.addEventListener("dblclick", () => this.zoomAll(0, this.steps.length));
    this.plot.addEventListener("keydown", (event) => this.key(event));
    this.plot.addEventListener("focus", () => this.plot.matches(":focus-visible") && this.read());
    this.plot.addEventListener("blur", () => this.plot.classList.remove("read"));
    // A finger leaves as it lifts, and what it tapped should stay.
    this.plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.plot.classList.remove("read"));
  }

  percent(step) {
    return `${(100 * (step - this.first)) / (this.end - this.first)}%`;
  }

  stepAt(event) {
    const { left, width } = this.plot.getBoundingClientRect();
    const step = this.first + Math.floor(((event.clientX - left) / width) * (this.end - this.first));
    return within(step, this.first, this.end - 1);
  }

  span(event) {
    const ends = [this.stepAt(this.drag ?? event), this.stepAt(event)];
    return [Math.min(...ends), Math.max(...ends) + 1];
  }

  label() {
    const pixels = CHARACTER_PIXELS * Math.max(...this.steps.map((step) => step.length)) + GAP_PIXELS;
    const every = Math.ceil(((this.end - this.first) * pixels) / Math.max(this.plot.clientWidth, pixels));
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
    [this.step, this.row] = [this.stepAt(event), Math.floor(((event.clientY - box.top) / box.height) * this.series.length)];
    this.read(...this.span(event));
  }

  key(event) {
    const width = this.end - this.first;
    const around = (size) => {
      const first = within(this.step - Math.floor(size / 2), 0, this.steps.length - size);
      this.zoomAll(first, first + size);
    };
    const act = {
      ArrowLeft: () => this.step--,
      ArrowRight: () => this.step++,
      Home: () => (this.step = 0),
      End: () => (this.step = this.steps.length),
      "+": () => around(Math.ceil(width / 2)),
      "-": () => around(Math.min(2 * width, this.steps.length)),
      ...(this.rows && { ArrowUp: () => this.row--, ArrowDown: () => this.row++ }),
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
    [this.step, this.row] = [within(this.step, 0, this.steps.length - 1), within(this.row, 0, this.series.length - 1)];
    if (this.step < this.first || this.step >= this.end) around(width);
    this.read();
  }

  // The tip is shown before it is placed, since a hidden one has no width.
  read(first = this.step, end = this.step + 1) {
    const known = this.series.filter((one, place) => one.values[this.step] !== null && (!this.rows || place === this.row));
    this.tip.replaceChildren(element("b", this.steps[this.step]), ...known.map((one) => this.reading(one, this.step)));
    for (const chart of charts) chart.plot.classList.toggle("read", chart === this);
    const box = this.plot.getBoundingClientRect();
    const x = (box.width * (this.step + 0.5 - this.first)) / (this.end - this.first);
    const left = x > box.width / 2 ? x - 14 - this.tip.offsetWidth : x + 14;
    const room = document.documentElement.clientWidth - box.left - this.tip.offsetWidth;
    const top = this.rows ? (box.height * (this.row + 1)) / this.series.length + 4 : 0;
    this.tip.style.translate = `${within(left, EDGE_PIXELS - box.left, room - EDGE_PIXELS)}px ${top}px`;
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
