// The rows of the timeline. Each has a `name`, a `height`, `draw(context, frame)` and `describe(cycle, slack)`.
// A frame is the window of time, `start` and `end`, and the `width` in pixels that shows it. Rows draw from 0, 0.
// One that takes a click has `pick(cycle, slack)`. A click on its name has no cycle.

const MOST_FLOWS = 5; // that a tooltip lists
const MOST_TENSORS = 8;

/** The index of the bar at a cycle, or of one within `slack` of it; else -1. */
function barAt({ start, end }, cycle, slack) {
  const next = firstIndex(end.length, (index) => end[index] > cycle);
  if (start[next] <= cycle) return next;
  if (end[next - 1] >= cycle - slack) return next - 1;
  return start[next] <= cycle + slack ? next : -1;
}

function spanText(start, end) {
  return `${duration(end - start)}: cycles ${fixed(start)} to ${fixed(end)}`;
}

function criticalRow({ segments, is_aggregated }) {
  return {
    name: "Critical path",
    height: 24,
    isAggregated: is_aggregated,
    draw: (context, frame) =>
      paintBars(context, frame, segments, (index) => PATH_PARTS[segments.part[index]].color, 20),
    describe(cycle, slack) {
      const index = barAt(segments, cycle, slack);
      return (
        index >= 0 && [
          `Critical path: ${PATH_PARTS[segments.part[index]].label.toLowerCase()}`,
          layerName(segments.layer[index]),
          spanText(segments.start[index], segments.end[index]),
          is_aggregated && "Aggregated: this is what takes most of the span",
        ]
      );
    },
  };
}

/**
 * `look` has the row's `name` and `height`, `colorOf(layer)`, and as `critical` the spans of the critical path on this
 * lane, or null to leave it unmarked.
 */
function laneRow(solution, lane, { name, height, colorOf, critical }) {
  const { bars } = lane;
  const thickness = height - (height > 14 ? 4 : 2);
  const noun = lane.kind === "host" ? "call" : "tile";
  const isMerged = (index) => lane.is_aggregated && bars.count[index] > 1;
  const barLines = (index, cycle) => [
    layerName(bars.layer[index]),
    isMerged(index)
      ? `It leads ${fixed(bars.count[index])} aggregated ${noun}s, which take ${duration(bars.busy_cycles[index])}`
      : `A ${noun} on ${name}`,
    spanText(bars.start[index], bars.end[index]),
    critical && barAt(critical, cycle, 0) >= 0 && "On the critical path",
  ];
  return {
    name,
    height,
    isAggregated: lane.is_aggregated,
    draw(context, frame) {
      paintBars(context, frame, bars, (index) => colorOf(bars.layer[index]), thickness);
      labelBars(context, frame, bars, thickness);
      underline(context, frame, critical, thickness);
    },
    describe(cycle, slack) {
      const [index, gap] = [barAt(bars, cycle, slack), gapAt(solution, lane.index, cycle)];
      const idle = gap >= 0 ? gapLines(solution, gap) : [];
      if (index < 0) return gap >= 0 ? idle : lane.kind === "core" && ["Idle", "The report keeps only longer gaps."];
      if (gap < 0) return barLines(index, cycle);
      // The pointer cannot hit a merged tile, nor one that is thinner than a pixel or two.
      const isHidden = barAt(bars, cycle, 0) >= 0 || bars.end[index] - bars.start[index] < slack;
      return isHidden ? [...barLines(index, cycle), ...idle] : idle;
    },
  };
}

/** As a lane's row, but its bars overlap. In a report of the first release, each has its link whole. */
function resourceRow(solution, { bars, kind, is_aggregated }, { name, height, colorOf, critical }) {
  const thickness = height - (height > 14 ? 4 : 2);
  const ownUse = kind === "port" ? "A tile's own reads and writes" : "The host's reads and writes";
  const lines = (index) => {
    const [start, end, transfer] = [bars.start[index], bars.end[index], bars.transfer?.[index]];
    const share = percent((bars.busy_cycles?.[index] ?? end - start) / (end - start));
    const merged = bars.count?.[index] > 1 ? `, leading ${fixed(bars.count[index])} aggregated` : "";
    const cargo = transfer >= 0 ? transferText(solution, transfer) : transfer === -1 && ownUse;
    return [
      `${layerName(bars.layer[index])}${merged}: ${share} of it for ${spanText(start, end)}`,
      cargo && html("div.indented", merged && "One of them: ", cargo),
    ];
  };
  return {
    name,
    height,
    isAggregated: is_aggregated,
    draw(context, frame) {
      paintBars(context, frame, bars, (index) => colorOf(bars.layer[index]), thickness);
      underline(context, frame, critical, thickness);
    },
    describe(cycle, slack) {
      const near = (by) =>
        [...bars.start.keys()].filter((n) => bars.start[n] - by <= cycle && cycle < bars.end[n] + by);
      const found = near(0).length ? near(0) : near(slack);
      return (
        found.length > 0 && [
          name,
          ...found.slice(0, MOST_FLOWS).flatMap(lines),
          found.length > MOST_FLOWS && `And ${fixed(found.length - MOST_FLOWS)} more`,
          critical && barAt(critical, cycle, 0) >= 0 && "On the critical path",
        ]
      );
    },
  };
}

function underline(context, frame, critical, thickness) {
  if (!critical) return;
  context.translate(0, thickness);
  paintBars(context, frame, critical, () => COLORS.ink, 2);
}

/** The top of the row is the memory's capacity, or its peak. `picked()` is the cycle that is listed, if any. */
function memoryRow(solution, memory, { height, isToPeak, picked, onPick }) {
  const { name, capacity_bits, peak_bits, peak_cycle, steps, is_aggregated } = memory;
  const momentAt = (cycle, slack) =>
    cycle === null || Math.abs(cycle - peak_cycle) <= 2 * slack ? peak_cycle : Math.floor(cycle);
  return {
    name,
    height,
    detail: `peak ${size(peak_bits)} of ${size(capacity_bits)}`,
    isAggregated: is_aggregated || Boolean(memory.moments),
    draw(context, frame) {
      paintSteps(context, frame, steps, isToPeak ? peak_bits : capacity_bits, height - 4);
      const mark = (cycle, color, path) => {
        if (cycle === null || cycle < frame.start || cycle > frame.end) return;
        context.fillStyle = color;
        context.fill(new Path2D(`M${((cycle - frame.start) / (frame.end - frame.start)) * frame.width},0${path}`));
      };
      mark(picked(), COLORS.accent, `m-1,0h2v${height - 4}h-2z`);
      mark(peak_bits ? peak_cycle : null, COLORS.ink, `m-5,0h10l-4.5,7V${height - 4}h-1V7z`);
    },
    describe(cycle, slack) {
      const held = heldAt(solution, memory, momentAt(cycle, slack));
      const rest = held.tensors.slice(MOST_TENSORS);
      const line = ({ name, kind, bits }) => html("div.indented", `${size(bits)} of ${name} (${kind})`);
      return [
        name,
        heldText(memory, held),
        `Weights ${size(held.weightBits)}, activations ${size(held.bits - held.weightBits)}`,
        ...held.tensors.slice(0, MOST_TENSORS).map(line),
        rest.length > 0 && `And ${size(sum(rest, ({ bits }) => bits))} of ${fixed(rest.length)} more. Click for all.`,
        held.caveat,
      ];
    },
    pick: (cycle, slack) => onPick(momentAt(cycle, slack)),
  };
}

/** A bar from each release to the end of that frame, and a line on to its deadline. */
function framesRow(name, allFrames) {
  const frames = allFrames.filter((frame) => frame.network === name);
  return {
    name,
    height: 22,
    draw(context, { start, end, width }) {
      const x = (cycle) => ((cycle - start) / (end - start)) * width;
      context.beginPath();
      context.rect(0, 0, width, 18);
      context.clip();
      for (const frame of frames) {
        context.fillStyle = frame.end > frame.deadline ? COLORS.rose : COLORS.paleBlue;
        context.fillRect(x(frame.release), 3, x(frame.end) - x(frame.release), 12);
        context.fillStyle = COLORS.ink;
        context.fill(new Path2D(`M${x(frame.release)},3l7,6l-7,6z`));
        context.fillStyle = COLORS.rose;
        context.fillRect(x(frame.end), 8.5, x(frame.deadline) - x(frame.end), 1);
        context.fillRect(x(frame.deadline) - 2, 0, 2, 18);
      }
    },
    describe(cycle) {
      const frame = frames.findLast(({ release }) => release <= cycle);
      if (!frame) return null;
      const slack = frame.deadline - frame.end;
      return [
        `A frame of ${name}`,
        spanText(frame.release, frame.end),
        `Due at cycle ${fixed(frame.deadline)}: ${duration(Math.abs(slack))} ${slack < 0 ? "late" : "to spare"}`,
      ];
    },
  };
}

function powerRow({ edges, power_mw }) {
  const most = largest(power_mw, (mw) => mw);
  return {
    name: "Power",
    height: 56,
    detail: `up to ${power(most)}`,
    draw(context, { start, end, width }) {
      const x = (cycle) => clamp((cycle - start) / (end - start), 0, 1) * width;
      const area = new Path2D();
      power_mw.forEach((mw, step) =>
        area.rect(x(edges[step]), 52, x(edges[step + 1]) - x(edges[step]), (-52 * mw) / (most || 1)),
      );
      context.fillStyle = COLORS.rose;
      context.fill(area);
    },
    describe(cycle) {
      const step = firstIndex(edges.length, (index) => edges[index] > cycle) - 1;
      return step < power_mw.length && [`Power: ${power(power_mw[step])}`, spanText(edges[step], edges[step + 1])];
    },
  };
}

function headingRow(name) {
  return { name, height: 26, isHeading: true };
}

/** By lane, the spans of the critical path that lie on it. */
function criticalSpans({ timeline, critical_path: { segments } }) {
  const spans = timeline.lanes.map(() => ({ start: [], end: [] }));
  segments.lane.forEach((lane, index) => {
    spans[lane]?.start.push(segments.start[index]);
    spans[lane]?.end.push(segments.end[index]);
  });
  return spans;
}
