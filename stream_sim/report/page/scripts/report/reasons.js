// What a gap waits for, what a transfer moves, and what a memory holds, in words.

const MOST_TARGETS = 4;

/** The index in `idle.gaps` of a core's gap at a cycle, or -1. */
function gapAt({ idle: { gaps } }, core, cycle) {
  const isPast = (gap) => gaps.core[gap] > core || (gaps.core[gap] === core && gaps.end[gap] > cycle);
  const gap = firstIndex(gaps.core.length, isPast);
  return gaps.core[gap] === core && gaps.start[gap] <= cycle ? gap : -1;
}

function gapLines(solution, gap) {
  const { gaps, cycles } = solution.idle;
  const causes = Object.keys(cycles)
    .filter((cause) => cycles[cause][gap])
    .sort((a, b) => cycles[b][gap] - cycles[a][gap])
    .map((cause) => `${report.idle_causes[cause]} ${duration(cycles[cause][gap])}`);
  return [
    `Idle: ${report.idle_causes[gaps.cause[gap]].toLowerCase()}`,
    spanText(gaps.start[gap], gaps.end[gap]),
    causes.length > 1 && causes.join(" · "),
    ...awaitedTexts(solution, gap).map((text) => `Waits for ${text}`),
    gaps.layer[gap] < 0 ? "No tile follows on this core" : `Then runs ${layerName(gaps.layer[gap])}`,
  ];
}

/** In the order in which they come. */
function awaitedTexts(solution, gap) {
  const { gaps, cycles } = solution.idle;
  return [
    gaps.layer[gap] >= 0 && cycles.no_work?.[gap] && "the release of a frame",
    gaps.tile[gap] >= 0 && tileText(solution.idle.tiles, gaps.tile[gap]),
    cycles.launch?.[gap] && "the launch of its layer or stack",
    gaps.transfer[gap] >= 0 && transferText(solution, gaps.transfer[gap]),
    cycles.room?.[gap] && "room in memory",
  ].filter(Boolean);
}

function tileText({ layer, core, ranges, end }, tile) {
  const name = layerName(layer[tile]) + (ranges[tile] && ` [${ranges[tile]}]`);
  const what = core[tile] < 0 ? `${name} on the host` : `a tile of ${name} on core ${core[tile]}`;
  return `${what}, which ends at cycle ${fixed(end[tile])}`;
}

function transferText({ transfers, tensors, memory_names }, transfer) {
  const tensor = transfers.tensor[transfer];
  const targets = transfers.targets[transfer].map((memory) => memory_names[memory]);
  if (targets.length > MOST_TARGETS) targets.splice(MOST_TARGETS, Infinity, `${targets.length - MOST_TARGETS} more`);
  const cargo = `${size(transfers.bits[transfer])} of ${tensors.name[tensor]} (${tensors.kind[tensor]})`;
  return `${cargo}, ${memory_names[transfers.source[transfer]]} → ${targets.join(", ")}`;
}

/** Each memory, with its use in the solution. */
function memoriesOf(solution) {
  return report.chip.memories.map((memory, index) => ({ ...memory, ...solution.memory[index], index }));
}

/** `bits`, `weightBits` and `tensors`, the largest first, at `cycle`: that asked for, or the nearest that is kept. */
function heldAt({ tensors }, { contents, moments, steps, is_aggregated }, asked) {
  if (!contents) {
    const step = firstIndex(steps.cycle.length, (index) => steps.cycle[index] > asked) - 1;
    const caveat = is_aggregated && "Aggregated: the fullest moment nearby";
    return { cycle: asked, bits: steps.total_bits[step], weightBits: steps.weight_bits[step], tensors: [], caveat };
  }
  const cycle = moments?.reduce((a, b) => (Math.abs(b - asked) < Math.abs(a - asked) ? b : a)) ?? asked;
  const levels = new Map();
  for (let index = 0; contents.cycle[index] <= cycle; index++) levels.set(contents.tensor[index], contents.bits[index]);
  const held = [...levels]
    .filter(([, bits]) => bits)
    .map(([tensor, bits]) => ({ name: tensors.name[tensor], kind: tensors.kind[tensor], bits }))
    .sort((a, b) => b.bits - a.bits);
  return {
    cycle,
    bits: sum(held, ({ bits }) => bits),
    weightBits: sum(held, ({ kind, bits }) => (kind === "weights" ? bits : 0)),
    tensors: held,
    caveat: cycle !== asked && "Aggregated: the nearest moment that the report keeps",
  };
}

function heldText({ capacity_bits, peak_bits }, { cycle, bits }) {
  const peak = bits && bits === peak_bits ? ", its peak" : "";
  return `${size(bits)} of ${size(capacity_bits)} at cycle ${fixed(cycle)}${peak}`;
}
