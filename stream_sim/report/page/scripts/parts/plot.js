// Scales, axes and the frame of an SVG plot.

const PLOT = { width: 600, height: 310, left: 62, right: 18, top: 12, bottom: 46 };

/** About `count` round values from `low` to `high`, and the decimals that tell them apart. */
function roundTicks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.999);
  const first = Math.ceil(low / step);
  const values = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step + 0);
  return { values, decimals: clamp(-Math.floor(Math.log10(step) + 1e-9), 0, 12) };
}

/** An axis around `values`. `share` says how far along it a value lies, from 0 to 1. */
function linearAxis(title, values, kind = null) {
  const [least, most] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  const margin = 0.07 * (most - least || Math.abs(most) || 1);
  const [low, high] = [least < 0 ? least - margin : Math.max(0, least - margin), most + margin];
  const { label, scale } = kind ? unitFor(kind, most) : { label: "", scale: 1 };
  const { values: ticks, decimals } = roundTicks(low / scale, high / scale, 6);
  return {
    title: label ? `${title} (${label})` : title,
    share: (value) => (value - low) / (high - low),
    ticks: ticks.map((tick) => [tick * scale, fixed(tick, decimals)]),
  };
}

function logAxis(title, values) {
  const powers = values.map(Math.log10);
  const first = Math.floor(powers.reduce((a, b) => Math.min(a, b)) - 0.05);
  const last = Math.ceil(powers.reduce((a, b) => Math.max(a, b)) + 0.05);
  const ticksOf = (power) =>
    (last - first <= 2 && power < last ? [1, 2, 5] : [1])
      .map((multiple) => multiple * 10 ** power)
      .map((value) => [value, power > 4 ? quantity("count", value, 1) : fixed(value, Math.max(-power, 0))]);
  return {
    title,
    low: 10 ** first,
    high: 10 ** last,
    share: (value) => (Math.log10(value) - first) / (last - first),
    ticks: Array.from({ length: last - first + 1 }, (_, index) => ticksOf(first + index)).flat(),
  };
}

/** `marks(x, y)` returns what to draw, given the functions from values to pixels. */
function plot(xAxis, yAxis, marks) {
  const { width, height, left, top } = PLOT;
  const [right, bottom] = [width - PLOT.right, height - PLOT.bottom];
  const x = (value) => left + xAxis.share(value) * (right - left);
  const y = (value) => bottom - yAxis.share(value) * (bottom - top);
  return svg(
    "svg.plot",
    { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": `${yAxis.title} against ${xAxis.title}` },
    xAxis.ticks.map(([value, label]) => [
      svg("line.grid", { x1: x(value), x2: x(value), y1: top, y2: bottom }),
      svg("text.middle", { x: x(value), y: bottom + 17 }, label),
    ]),
    yAxis.ticks.map(([value, label]) => [
      svg("line.grid", { x1: left, x2: right, y1: y(value), y2: y(value) }),
      svg("text.end", { x: left - 7, y: y(value) + 4 }, label),
    ]),
    svg("path.axis", { d: `M${left},${top}V${bottom}H${right}` }),
    svg("text.middle", { x: (left + right) / 2, y: height - 6 }, xAxis.title),
    svg("text.middle", { transform: `translate(11,${(top + bottom) / 2}) rotate(-90)` }, yAxis.title),
    marks(x, y, { left, right, top, bottom }),
  );
}

/** The path of a value that holds until the next point. */
function stepPath(points) {
  return points.map(([x, y], index) => (index ? `H${x}V${y}` : `M${x},${y}`)).join("");
}
