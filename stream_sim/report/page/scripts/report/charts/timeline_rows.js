// The rows of the timeline. Each has a `name`, a `height`, `draw(context, frame)` and `describe(cycle, slack)`.
// A frame is the window of time, `start` and `end`, and the `width` in pixels that shows it. Rows draw from 0, 0.

const MOST_DESCRIBED = 8; // of the flows that share a resource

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

/** `critical` has the spans of the critical path on this lane, or is null to leave it unmarked. */
function laneRow(lane, name, height, critical) {
  const { bars } = lane;
  const thickness = height - (height > 14 ? 4 : 2);
  const noun = lane.kind === "host" ? "call" : "tile";
  const fullness = lane.is_aggregated
    ? (index) => bars.busy_cycles[index] / (bars.end[index] - bars.start[index] || 1)
    : undefined;
  return {
    name,
    height,
    isAggregated: lane.is_aggregated,
    draw(context, frame) {
      paintBars(context, frame, bars, (index) => layerColor(bars.layer[index]), thickness, fullness);
      labelBars(context, frame, bars, thickness);
      underline(context, frame, critical, thickness);
    },
    describe(cycle, slack) {
      const index = barAt(bars, cycle, slack);
      if (index < 0) return null;
      const isMerged = lane.is_aggregated && bars.count[index] > 1;
      return [
        layerName(bars.layer[index]) ?? capitalised(noun),
        isMerged
          ? `Most of ${counted(bars.count[index], noun)}, aggregated, busy for ${duration(bars.busy_cycles[index])}`
          : `A ${noun} on ${name}`,
        spanText(bars.start[index], bars.end[index]),
        critical && barAt(critical, cycle, 0) >= 0 && "On the critical path",
      ];
    },
  };
}

/** As a lane's row, but its bars overlap. In a report of the first release, each has its link whole. */
function resourceRow({ bars, is_aggregated }, name, height, critical) {
  const thickness = height - (height > 14 ? 4 : 2);
  const line = (index) => {
    const [start, end] = [bars.start[index], bars.end[index]];
    const share = percent((bars.busy_cycles?.[index] ?? end - start) / (end - start));
    const merged = bars.count?.[index] > 1 ? `, most of ${fixed(bars.count[index])} aggregated` : "";
    return `${layerName(bars.layer[index])}${merged}: ${share} of it for ${spanText(start, end)}`;
  };
  return {
    name,
    height,
    isAggregated: is_aggregated,
    draw(context, frame) {
      paintStacks(context, frame, bars, thickness);
      underline(context, frame, critical, thickness);
    },
    describe(cycle, slack) {
      const near = (by) =>
        [...bars.start.keys()].filter((n) => bars.start[n] - by <= cycle && cycle < bars.end[n] + by);
      const found = near(0).length ? near(0) : near(slack);
      return (
        found.length > 0 && [
          name,
          ...found.slice(0, MOST_DESCRIBED).map(line),
          found.length > MOST_DESCRIBED && `And ${fixed(found.length - MOST_DESCRIBED)} more`,
          critical && barAt(critical, cycle, 0) >= 0 && "On the critical path",
        ]
      );
    },
  };
}

function underline(context, frame, critical, thickness) {
  if (!critical) return;
  context.translate(0, thickness - 2);
  paintBars(context, frame, critical, () => COLORS.ink, 3);
}

/** The top of the row is the memory's capacity, or its peak. */
function memoryRow({ name, capacity_bits, peak_bits, steps, is_aggregated }, height, isToPeak) {
  return {
    name,
    height,
    detail: `peak ${size(peak_bits)} of ${size(capacity_bits)}`,
    isAggregated: is_aggregated,
    draw: (context, frame) => paintSteps(context, frame, steps, isToPeak ? peak_bits : capacity_bits, height - 4),
    describe(cycle) {
      const index = firstIndex(steps.cycle.length, (step) => steps.cycle[step] > cycle) - 1;
      const [total, weights] = [steps.total_bits[index] ?? 0, steps.weight_bits[index] ?? 0];
      return [
        name,
        `${size(total)} of ${size(capacity_bits)} at cycle ${fixed(Math.floor(cycle))}`,
        `Weights ${size(weights)}, activations ${size(total - weights)}`,
        is_aggregated && "Aggregated: the fullest moment nearby",
      ];
    },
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
