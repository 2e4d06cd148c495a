// The Pareto front, and how the search came to it.

const OBJECTIVES = {
  latency: { title: "Latency", key: "latency_cycles", kind: "seconds", inUnits: seconds, show: duration },
  energy: { title: "Energy", key: "energy_pj", kind: "pj", inUnits: (pj) => pj, show: energy },
  memory: { title: "Peak memory", key: "peak_memory_bits", kind: "bytes", inUnits: (bits) => bits / 8, show: size },
  throughput: { title: "Throughput", key: "throughput", inUnits: (rate) => rate, show: (rate) => `${rounded(rate)}/s` },
  power: { title: "Mean power", key: "power_mw", kind: "watts", inUnits: (mw) => mw / 1000, show: power },
  offchip: { title: "Off-chip traffic", key: "offchip_bits", kind: "bytes", inUnits: (bits) => bits / 8, show: size },
};

/** The search may also aim at the product of energy and latency, which is no axis of the front. */
function aimNamed(name) {
  const show = (pjCycles) => quantity("pjSeconds", seconds(pjCycles));
  if (name === "edp") return { title: "Energy × latency", kind: "pjSeconds", inUnits: seconds, show };
  return Object.hasOwn(OBJECTIVES, name) ? OBJECTIVES[name] : { title: name, inUnits: (x) => x, show: rounded };
}

/** Latency against the objective `up`. `onPick` is given a point of the front. */
function frontChart(up, showsBounds, onPick) {
  const across = OBJECTIVES.latency;
  const bound = showsBounds ? report.lower_bound : {};
  const points = [...report.front, bound, report.baseline ?? {}];
  const axis = ({ title, key, kind, inUnits }) =>
    linearAxis(
      title,
      points
        .map((point) => point[key])
        .filter(isShown)
        .map(inUnits),
      kind,
    );
  return plot(axis(across), axis(up), (x, y, box) => {
    const place = (point) => [x(across.inUnits(point[across.key])), y(up.inUnits(point[up.key]))];
    const byLatency = report.front.toSorted((a, b) => a.latency_cycles - b.latency_cycles);
    const isCurve = report.search.objectives.length === 2 && report.search.objectives.includes("latency");
    const detailLast = byLatency.toSorted((a, b) => Boolean(detailOf(a.index)) - Boolean(detailOf(b.index)));
    const [boundX, boundY] = place(bound);
    return [
      isShown(bound[across.key]) && svg("path.bound", { d: `M${boundX},${box.top}V${box.bottom}` }),
      isShown(bound[up.key]) && svg("path.bound", { d: `M${box.left},${boundY}H${box.right}` }),
      isCurve && svg("path.trace.pale", { d: stepPath(byLatency.map(place)) }),
      report.baseline && baselineMark(place(report.baseline)),
      detailLast.map((point) => frontMark(point, place(point), onPick)),
    ];
  });
}

function objectiveLines(point) {
  const known = Object.values(OBJECTIVES).filter(({ key }) => isShown(point[key]));
  return known.map(({ title, key, show }) => `${title} ${show(point[key])}`);
}

function baselineMark([x, y]) {
  const lines = ["Baseline", ...objectiveLines(report.baseline)];
  return svg("path.baseline", { d: `M${x},${y - 7}l7,7l-7,7l-7,-7z`, ...tooltipOf(lines) });
}

function frontMark(point, [cx, cy], onPick) {
  const detail = detailOf(point.index);
  const name = `Solution ${detail ? solutionName(detail) : point.index}`;
  const lines = [name, ...objectiveLines(point), detail ? "Click to show it" : "The report has no detail of it"];
  if (!detail) return svg("circle.point", { cx, cy, r: 3.5, ...tooltipOf(lines) });
  const pick = () => onPick(point);
  return [
    detail === state.solution && svg("circle.halo", { cx, cy, r: 10 }),
    svg("circle.point.detailed", {
      ...{ cx, cy, r: 6, role: "button", tabindex: 0, "aria-label": name, ...tooltipOf(lines) },
      onclick: pick,
      onkeydown: (event) => event.key === "Enter" && pick(),
    }),
  ];
}

function convergenceChart(objective) {
  const { title, kind, inUnits, show } = aimNamed(objective);
  const { history, evaluations } = report.search;
  const gains = history.filter(
    (step, index) => isShown(step[objective]) && step[objective] !== history[index - 1]?.[objective],
  );
  if (!gains.length) return html("p.note", "No search was run: the plan was simulated as given.");
  const least = linearAxis(
    `${objective === "throughput" ? "Most" : "Least"} ${title.toLowerCase()}`,
    gains.map((gain) => inUnits(gain[objective])),
    kind,
  );
  return plot(linearAxis("Evaluations", [0, evaluations]), least, (x, y) => {
    const points = gains.map((gain) => [x(gain.evaluations), y(inUnits(gain[objective]))]);
    const mark = (gain, index) => {
      const lines = [show(gain[objective]), `after ${counted(gain.evaluations, "evaluation")}`];
      return svg("circle.gain", { cx: points[index][0], cy: points[index][1], r: 2.5, ...tooltipOf(lines) });
    };
    return [svg("path.trace", { d: `${stepPath(points)}H${x(evaluations)}` }), gains.map(mark)];
  });
}
