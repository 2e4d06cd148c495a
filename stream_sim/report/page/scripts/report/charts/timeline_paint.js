// Paints bars and steps. Whatever their number, a pixel gets at most one mark of each colour.

const CANVAS_FONT = `11.5px ${getComputedStyle(document.body).fontFamily}`;

/** The first bar in the frame, and the one after the last. */
function barsIn(frame, { start, end }) {
  return [
    firstIndex(end.length, (index) => end[index] > frame.start),
    firstIndex(start.length, (index) => start[index] >= frame.end),
  ];
}

/** For each pixel, a map from a colour to the share of the pixel's time in which its bars are busy. */
function sharesByPixel(frame, { start, end, busy_cycles }, colorOf, width) {
  const scale = width / (frame.end - frame.start);
  const stacks = new Array(width);
  for (let index = 0; start[index] < frame.end; index++) {
    if (end[index] <= frame.start || end[index] === start[index]) continue;
    const left = Math.max((start[index] - frame.start) * scale, 0);
    const right = Math.min((end[index] - frame.start) * scale, width);
    const share = busy_cycles ? busy_cycles[index] / (end[index] - start[index]) : 1;
    const color = colorOf(index);
    for (let pixel = Math.floor(left); pixel < right; pixel++) {
      const stack = (stacks[pixel] ??= new Map());
      stack.set(color, (stack.get(color) ?? 0) + share * (Math.min(right, pixel + 1) - Math.max(left, pixel)));
    }
  }
  return stacks;
}

/** A pixel is as high as it is busy, with its colours stacked. What it cannot hold passes on to the next. */
function paintBars(context, frame, bars, colorOf, height) {
  const marks = new Map();
  let excess = 0;
  sharesByPixel(frame, bars, colorOf, Math.round(frame.width * devicePixelRatio)).forEach((stack, pixel) => {
    const total = sum([...stack.values()]);
    const served = Math.min(total + excess, 1);
    excess += total - served;
    let top = height;
    for (const color of [...stack.keys()].sort()) {
      const part = (stack.get(color) / total) * Math.max(served * height, 1); // so that a lone short event still shows
      const last = marks.get(color)?.at(-1);
      top -= part;
      if (last?.right === pixel && last.top === top && last.part === part) last.right++;
      else if (last) marks.get(color).push({ left: pixel, right: pixel + 1, top, part });
      else marks.set(color, [{ left: pixel, right: pixel + 1, top, part }]);
    }
  });
  for (const [color, own] of marks) {
    context.fillStyle = color;
    for (const { left, right, top, part } of own) {
      context.fillRect(left / devicePixelRatio, top, (right - left) / devicePixelRatio, part);
    }
  }
}

/** Parts the bars that are wide enough to tell apart, and names the first with room in each layer's run. */
function labelBars(context, frame, bars, height) {
  const [first, last] = barsIn(frame, bars);
  const scale = frame.width / (frame.end - frame.start);
  let named = null;
  for (let index = first; index < last; index++) {
    const left = Math.max((bars.start[index] - frame.start) * scale, 0);
    const right = Math.min((bars.end[index] - frame.start) * scale, frame.width);
    if (right - left < 7) continue;
    context.fillStyle = "#ffffff99";
    if (right < frame.width) context.fillRect(Math.round(right) - 1, 0, 1, height);
    if (right - left < 24 || height < 14 || bars.layer[index] === named) continue;
    const label = report.layer_labels[bars.layer[index]];
    if (context.measureText(label).width > right - left - 8) continue; // cut shorter, it might be another's
    named = bars.layer[index];
    context.fillStyle = COLORS.ink;
    context.fillText(label, left + 4, height / 2);
  }
}

/** A pixel shows its fullest step, so that no peak is lost. */
function paintSteps(context, frame, steps, fullBits, height) {
  const cyclesPerPixel = (frame.end - frame.start) / frame.width;
  const [totals, weights] = [new Path2D(), new Path2D()];
  let step = firstIndex(steps.cycle.length, (index) => steps.cycle[index] > frame.start) - 1;
  let [runStart, runStep] = [0, step];
  for (let pixel = 0; pixel <= frame.width; pixel++) {
    let fullest = step;
    while (steps.cycle[step + 1] < frame.start + (pixel + 1) * cyclesPerPixel) {
      step++;
      if (fullest < 0 || steps.total_bits[step] > steps.total_bits[fullest]) fullest = step;
    }
    if (fullest === runStep && pixel < frame.width) continue;
    if (runStep >= 0) {
      totals.rect(runStart, height, pixel - runStart, (-height * steps.total_bits[runStep]) / fullBits);
      weights.rect(runStart, height, pixel - runStart, (-height * steps.weight_bits[runStep]) / fullBits);
    }
    [runStart, runStep] = [pixel, fullest];
  }
  context.fillStyle = MEMORY_COLORS.activations;
  context.fill(totals);
  context.fillStyle = MEMORY_COLORS.weights;
  context.fill(weights);
}
