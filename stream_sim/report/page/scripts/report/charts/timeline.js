// Rows on one time axis, on a canvas that zooms and pans.

const TIMELINE = { left: 196, right: 2, axisHeight: 26, fewestCycles: 8 };

/** Two numbers that are remembered as `12-34.5`, or none. */
function recalledPair(key) {
  return /^(\d{1,19}(?:\.\d+)?)-(\d{1,19}(?:\.\d+)?)$/.exec(recalled(key))?.slice(1).map(Number) ?? [];
}

/** A window as the address has it. */
function cyclesSetting(start, end) {
  return [start, end].map((cycle) => Number(Math.max(cycle, 0).toFixed(2))).join("-");
}

/** Some cycles, with as much of their surroundings as shows what leads to them. */
function withMargins(start, end) {
  const margin = Math.max((end - start) / 4, TIMELINE.fewestCycles / 2);
  return [start - margin, end + margin];
}

class Timeline {
  /** `onWindow(start, end)` is told of each change to the cycles in view, which are remembered. */
  constructor(latency, onWindow) {
    Object.assign(this, { latency: Math.max(latency, 1), onWindow, rows: [], dragX: null, grabX: null, isDue: false });
    this.canvas = html("canvas.timeline", {
      tabindex: 0,
      "aria-label": "Timeline and memory use. The arrow keys pan and zoom.",
      onpointerdown: (event) => this.grab(event),
      onpointermove: (event) => (this.dragX === null ? this.hover(event) : this.drag(event)),
      onlostpointercapture: () => (this.dragX = null),
      onpointerleave: hideTooltip,
      onclick: (event) => Math.abs(event.clientX - this.grabX) < 4 && this.pick(event),
      ondblclick: (event) => this.zoom(event.shiftKey ? 1 / 3 : 3, this.cycleAt(event.offsetX)),
      onwheel: (event) => this.wheel(event),
      onkeydown: (event) => this.key(event),
    });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    const [start, end] = recalledPair("cycles");
    if (start < end) this.place(start, end - start);
    else this.place(0, this.latency);
  }

  get width() {
    return this.canvas.clientWidth - TIMELINE.left - TIMELINE.right;
  }

  get span() {
    return this.end - this.start;
  }

  /** The cycles by which the pointer may miss. */
  get slack() {
    return (2 * this.span) / this.width;
  }

  rowAt(y) {
    let bottom = TIMELINE.axisHeight;
    return y >= bottom ? this.rows.find(({ height }) => (bottom += height) > y) : undefined;
  }

  cycleAt(x) {
    return this.start + clamp((x - TIMELINE.left) / this.width, 0, 1) * this.span;
  }

  setRows(rows) {
    this.rows = rows;
    this.canvas.style.height = `${Math.ceil(sum(rows, (row) => row.height)) + 2 * TIMELINE.axisHeight}px`;
    this.drawSoon();
  }

  place(start, wanted) {
    const span = clamp(wanted, TIMELINE.fewestCycles, this.latency);
    this.start = clamp(start, 0, this.latency - span);
    this.end = this.start + span;
    this.onWindow(this.start, this.end);
    hideTooltip();
    this.drawSoon();
  }

  setWindow(start, span) {
    this.place(start, span);
    remember("cycles", this.span < this.latency ? cyclesSetting(this.start, this.end) : null);
  }

  reset() {
    this.setWindow(0, this.latency);
  }

  /** The cycle `about` stays where it is. */
  zoom(factor, about = (this.start + this.end) / 2) {
    const span = clamp(this.span / factor, TIMELINE.fewestCycles, this.latency);
    this.setWindow(about - ((about - this.start) * span) / this.span, span);
  }

  pan(pixels) {
    this.setWindow(this.start + (pixels / this.width) * this.span, this.span);
  }

  grab(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.dragX = this.grabX = event.clientX;
  }

  drag(event) {
    this.pan(this.dragX - event.clientX);
    this.dragX = event.clientX;
  }

  /** A plain wheel is left to scroll the page. A pinch arrives as a wheel with Ctrl. */
  wheel(event) {
    if (event.ctrlKey || event.metaKey)
      this.zoom(2 ** clamp(-event.deltaY / 50, -0.5, 0.5), this.cycleAt(event.offsetX));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX);
    else return;
    event.preventDefault();
  }

  key(event) {
    const action = {
      ArrowLeft: () => this.pan(-100),
      ArrowRight: () => this.pan(100),
      ArrowUp: () => this.zoom(2),
      ArrowDown: () => this.zoom(1 / 2),
    }[event.key];
    if (!action) return;
    action();
    event.preventDefault();
  }

  pick({ offsetX, offsetY }) {
    this.rowAt(offsetY)?.pick?.(offsetX < TIMELINE.left ? null : this.cycleAt(offsetX), this.slack);
  }

  hover(event) {
    const row = this.rowAt(event.offsetY);
    const lines =
      row?.describe &&
      (event.offsetX < TIMELINE.left ? [row.name, row.detail] : row.describe(this.cycleAt(event.offsetX), this.slack));
    if (lines) showTooltip(event, lines);
    else hideTooltip();
  }

  /** Many events in one frame draw once. */
  drawSoon() {
    if (!this.isDue) requestAnimationFrame(() => this.draw());
    this.isDue = true;
  }

  draw() {
    this.isDue = false;
    const { canvas, start, end, width } = this;
    if (width <= 0) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { font: CANVAS_FONT, textBaseline: "middle", imageSmoothingEnabled: false });
    this.drawAxis(context);
    context.translate(TIMELINE.left, TIMELINE.axisHeight);
    for (const row of this.rows) {
      context.save();
      this.drawName(context, row);
      if (row.draw) {
        context.fillStyle = "#1f29330b";
        context.fillRect(0, 0, width, row.height - (row.height > 14 ? 4 : 2));
        row.draw(context, { start, end, width });
      }
      context.restore();
      context.translate(0, row.height);
    }
  }

  drawName(context, { name, detail, height, isHeading, isAggregated }) {
    if (height < 11) return;
    const write = (text, y) => context.fillText(text, -TIMELINE.left, y, TIMELINE.left - 10);
    const hasDetail = detail && height >= 32;
    if (isHeading) context.font = `600 ${CANVAS_FONT}`;
    context.fillStyle = COLORS.ink;
    write(shortened(name, 30) + (isAggregated ? " ≈" : ""), isHeading ? 15 : height / 2 - (hasDetail ? 8 : 1));
    context.fillStyle = COLORS.muted;
    if (hasDetail) write(detail, height / 2 + 5);
  }

  drawAxis(context) {
    const { label, scale } = unitFor("seconds", seconds(this.end));
    const [low, high] = [seconds(this.start) / scale, seconds(this.end) / scale];
    const { values, decimals } = roundTicks(low, high, this.width / 110);
    const bottom = this.canvas.clientHeight - TIMELINE.axisHeight;
    for (const value of values) {
      const x = Math.round(TIMELINE.left + ((value - low) / (high - low)) * this.width);
      const text = `${fixed(value, decimals)} ${label}`;
      const half = context.measureText(text).width / 2;
      const textX = Math.min(x, this.canvas.clientWidth - half) - half;
      context.fillStyle = "#e6eaee";
      context.fillRect(x, TIMELINE.axisHeight - 5, 1, bottom - TIMELINE.axisHeight + 7);
      context.fillStyle = COLORS.muted;
      context.fillText(text, textX, 11);
      context.fillText(text, textX, bottom + 13);
    }
  }
}
