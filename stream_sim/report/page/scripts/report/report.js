// The report's quantities and names, as the reader sees them.

function seconds(cycles) {
  return isShown(cycles) ? cycles / report.clock_hz : null;
}

function duration(cycles) {
  return cycles === 0 ? "0" : quantity("seconds", seconds(cycles));
}

function energy(pj) {
  return quantity("pj", pj);
}

function size(bits) {
  return quantity("bytes", bits / 8);
}

function bandwidth(bitsPerCycle) {
  return quantity("bytesPerSecond", (bitsPerCycle / 8) * report.clock_hz);
}

/** Of the time that the schedule covers: the latency, or a scenario's hyperperiod. */
function shareOfSpan(cycles) {
  return cycles / (state.solution.figures.span_cycles || 1);
}

function power(mw) {
  return isShown(mw) ? quantity("watts", mw / 1000) : NONE;
}

/** Each layer, with what the solution made of it. */
function layersOf(solution) {
  return report.layers.map((layer, index) => ({ ...layer, ...solution.layers[index] }));
}

function layerName(index) {
  return report.layers[index]?.name ?? null;
}

function detailOf(index) {
  return report.solutions.find((solution) => solution.index === index);
}

function solutionName({ index, labels }) {
  return labels.length ? `${index}: ${labels.join(", ")}` : String(index);
}

function coreName(id) {
  return `Core ${id} · ${report.chip.cores[id].type}`;
}

/** Each link, with its load in the solution, and a `label` that names a port after its memory. */
function linksOf(solution) {
  const { chip, resource_labels } = report;
  return chip.links.map((link, index) => ({ ...link, ...solution.links[index], label: resource_labels[index] }));
}

function shapeText(shape) {
  return shape ? shape.join("×") || "scalar" : "unknown";
}

/** `[0, 1, 2, 5]` is "0–2, 5". */
function rangesText(ids) {
  const runs = [];
  for (const id of ids) {
    if (runs.at(-1)?.[1] === id - 1) runs.at(-1)[1] = id;
    else runs.push([id, id]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
}
