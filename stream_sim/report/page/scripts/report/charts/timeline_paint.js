// Paints bars and steps. Whatever their number, the canvas gets at most one mark per pixel.

const CANVAS_FONT = `11.5px ${getComputedStyle(document.body).fontFamily}`;
const FAINTEST_BAR = 0.3; // so that a lone short event still shows
const pixelRow = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
const knownChannels = new Map();

/** The first bar in the frame, and the one after the last. */
function barsIn(frame, { start, end }) {
  return [
    firstIndex(end.length, (index) => end[index] > frame.start),
    firstIndex(start.length, (index) => start[index] >= frame.end),
  ];
}

/** A pixel takes the colour of its longest bar, and is as opaque as it is busy. */
function paintBars(context, frame, bars, colorOf, height, fullness = () => 1) {
  const [first, last] = barsIn(frame, bars);
  if (first >= last) return;
  const width = Math.round(frame.width * devicePixelRatio);
  const scale = width / (frame.end - frame.start);
  const [busy, longest, owner] = [new Float32Array(width), new Float32Array(width), new Int32Array(width)];
  for (let index = first; index < last; index++) {
    const left = Math.max((bars.start[index] - frame.start) * scale, 0);
    const right = Math.min((bars.end[index] - frame.start) * scale, width);
    const weight = fullness(index);
    for (let pixel = Math.floor(left); pixel < right; pixel++) {
      const covered = weight * (Math.min(right, pixel + 1) - Math.max(left, pixel));
      busy[pixel] += covered;
      if (covered > longest[pixel]) {
        longest[pixel] = covered;
        owner[pixel] = index;
      }
    }
  }
  const image = new ImageData(width, 1);
  for (let pixel = 0; pixel < width; pixel++) {
    if (!busy[pixel]) continue;
    const color = colorOf(owner[pixel]);
    if (!knownChannels.has(color)) knownChannels.set(color, channelsOf(color));
    const channels = knownChannels.get(color);
    for (let channel = 0; channel < 3; channel++) image.data[4 * pixel + channel] = channels[channel];
    image.data[4 * pixel + 3] = 255 * (FAINTEST_BAR + (1 - FAINTEST_BAR) * busy[pixel]);
  }
  if (pixelRow.canvas.width !== width) Object.assign(pixelRow.canvas, { width, height: 1 });
  pixelRow.putImageData(image, 0, 0);
  context.drawImage(pixelRow.canvas, 0, 0, frame.width, height);
}

/** Bars that overlap are stacked by layer, each as high as its mean share. What a pixel cannot hold passes on. */
function paintStacks(context, frame, { start, end, layer, busy_cycles }, height) {
  const width = Math.round(frame.width * devicePixelRatio);
  const scale = width / (frame.end - frame.start);
  const stacks = new Array(width);
  for (let index = 0; start[index] < frame.end; index++) {
    const left = Math.max((start[index] - frame.start) * scale, 0);
    const right = Math.min((end[index] - frame.start) * scale, width);
    const share = busy_cycles ? busy_cycles[index] / (end[index] - start[index]) : 1;
    for (let pixel = Math.floor(left); pixel < right; pixel++) {
      const stack = (stacks[pixel] ??= new Map());
      const covered = share * (Math.min(right, pixel + 1) - Math.max(left, pixel));
      stack.set(layer[index], (stack.get(layer[index]) ?? 0) + covered);
    }
  }
  let excess = 0;
  stacks.forEach((stack, pixel) => {
    const total = sum([...stack.values()], (share) => share);
    const served = Math.min(total + excess, 1);
    excess += total - served;
    let top = height;
    for (const [own, share] of [...stack].sort(([a], [b]) => a - b)) {
      const part = (share / total) * Math.max(served * height, 1); // so that a lone short event still shows
      context.fillStyle = layerColor(own);
      context.fillRect(pixel / devicePixelRatio, (top -= part), 1 / devicePixelRatio, part);
    }
  });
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
    if (right - left < 80 || height < 14 || bars.layer[index] === named) continue;
    named = bars.layer[index];
    context.fillStyle = COLORS.ink;
    const name = shortened(layerName(bars.layer[index]) ?? "", Math.floor((right - left - 8) / 6.4));
    context.fillText(name, left + 4, height / 2, right - left - 8);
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
  context.fillStyle = COLORS.paleBlue;
  context.fill(totals);
  context.fillStyle = COLORS.orange;
  context.fill(weights);
}
