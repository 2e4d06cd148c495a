// Numbers with their units. A unit is `{label, scale}`: a value is shown as value / scale.

const NONE = "–";
const UNITS = {
  seconds: [
    ["s", 1],
    ["ms", 1e-3],
    ["µs", 1e-6],
    ["ns", 1e-9],
  ],
  pj: [
    ["J", 1e12],
    ["mJ", 1e9],
    ["µJ", 1e6],
    ["nJ", 1e3],
    ["pJ", 1],
  ],
  pjSeconds: [
    ["J·s", 1e12],
    ["mJ·s", 1e9],
    ["µJ·s", 1e6],
    ["nJ·s", 1e3],
    ["pJ·s", 1],
    ["fJ·s", 1e-3],
  ],
  watts: [
    ["W", 1],
    ["mW", 1e-3],
    ["µW", 1e-6],
  ],
  bytes: [
    ["GiB", 2 ** 30],
    ["MiB", 2 ** 20],
    ["KiB", 2 ** 10],
    ["B", 1],
  ],
  bytesPerSecond: [
    ["TB/s", 1e12],
    ["GB/s", 1e9],
    ["MB/s", 1e6],
    ["kB/s", 1e3],
    ["B/s", 1],
  ],
  perSecond: [
    ["M/s", 1e6],
    ["k/s", 1e3],
    ["1/s", 1],
  ],
  count: [
    ["T", 1e12],
    ["G", 1e9],
    ["M", 1e6],
    ["k", 1e3],
    ["", 1],
  ],
};
const numberFormats = new Map();

function fixed(value, decimals = 0) {
  if (!isShown(value)) return NONE;
  if (!numberFormats.has(decimals)) {
    const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
    numberFormats.set(decimals, new Intl.NumberFormat("en-US", digits));
  }
  return numberFormats.get(decimals).format(value);
}

/** Three significant digits or more, and never an exponent. */
function rounded(value, digits = 3) {
  if (!value) return fixed(value);
  return fixed(value, clamp(digits - 1 - Math.floor(Math.log10(Math.abs(value))), 0, 12));
}

function unitFor(kind, value) {
  const [label, scale] = UNITS[kind].find(([, size]) => Math.abs(value) >= size) ?? UNITS[kind].at(-1);
  return { label, scale };
}

function quantity(kind, value, digits = 3) {
  if (!isShown(value)) return NONE;
  const { label, scale } = unitFor(kind, value);
  const isWhole = scale === 1 && Number.isInteger(value);
  return `${isWhole ? fixed(value) : rounded(value / scale, digits)} ${label}`.trim();
}

function percent(share) {
  if (!isShown(share)) return NONE;
  return share > 0 && share < 0.0005 ? "<0.1%" : `${fixed(100 * share, 1)}%`;
}

function counted(count, noun) {
  return `${fixed(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** A long name loses its middle, since exporters' names differ at either end. */
function shortened(name, most) {
  const half = Math.floor(most / 2);
  return name.length <= most ? name : `${name.slice(0, half - 1)}…${name.slice(-half)}`;
}

function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
