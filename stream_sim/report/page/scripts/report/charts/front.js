// The Pareto front, and how the search came to it.

/** `of` gives a point's figure, if it has one, and `inUnits` turns that into the base unit of its `kind`. */
const METRICS = {
  latency: { title: "Latency", of: (x) => x.latency_cycles, kind: "seconds", inUnits: seconds, show: duration },
  energy: { title: "Energy", of: (x) => x.energy_pj, kind: "pj", show: energy },
  memory: { title: "Peak memory", of: (x) => x.peak_memory_bits, kind: "bytes", inUnits: (n) => n / 8, show: size },
  offchip: { title: "Off-chip traffic", of: (x) => x.offchip_bits, kind: "bytes", inUnits: (n) => n / 8, show: size },
  throughput: { title: "Throughput", of: (x) => x.throughput, kind: "perSecond", show: (n) => `${rounded(n)}/s` },
  power: { title: "Mean power", of: (x) => x.power_mw, kind: "watts", inUnits: (mw) => mw / 1000, show: power },
  edp: {
    title: "Energy × latency",
    of: (x) => (isShown(x.latency_cycles) ? x.energy_pj * x.latency_cycles : null),
    kind: "pjSeconds",
    inUnits: seconds,
    show: (pjCycles) => quantity("pjSeconds", seconds(pjCycles)),
  },
};

/** One of ours, or a user's function. */
function metricNamed(name) {
  const own = { title: name, of: (point) => point.function_values?.[name], kind: "count", show: rounded };
  return { name, inUnits: (figure) => figure, ...(Object.hasOwn(METRICS, name) ? METRICS[name] : own) };
}

/** Those that the front has figures of, the run's objectives first. */
function allMetrics() {
  const functions = Object.keys(report.front[0].function_values ?? {});
  const metrics = [...new Set([...report.search.objectives, ...Object.keys(METRICS), ...functions])].map(metricNamed);
  return metrics.filter((metric) => report.front.every((point) => isShown(metric.of(point))));
}

/** The run's objectives, and at least two. */
function ownMetrics() {
  return allMetrics().slice(0, Math.max(report.search.objectives.length, 2));
}

function frontChart(across, up, showsBounds, picked) {
  const has = (point) => point && isShown(across.of(point)) && isShown(up.of(point));
  const [bound, baseline] = [showsBounds ? report.lower_bound : {}, has(report.baseline) ? report.baseline : {}];
  const axis = ({ title, of, kind, inUnits }) => {
    const figures = [...report.front, bound, baseline].map(of).filter(isShown);
    return linearAxis(title, figures.map(inUnits), kind);
  };
  return plot(axis(across), axis(up), (x, y, box) => {
    const place = (point) => [x(across.inUnits(across.of(point))), y(up.inUnits(up.of(point)))];
    const sign = across.name === "throughput" ? -1 : 1;
    const bestFirst = report.front.toSorted((a, b) => sign * (across.of(a) - across.of(b)));
    const isCurve = String(report.search.objectives.toSorted()) === String([across.name, up.name].sort());
    const detailLast = bestFirst.toSorted((a, b) => Boolean(detailOf(a.index)) - Boolean(detailOf(b.index)));
    const [[boundX, boundY], [cx, cy]] = [place(bound), place(picked)];
    return [
      isShown(across.of(bound)) && svg("path.bound", { d: `M${boundX},${box.top}V${box.bottom}` }),
      isShown(up.of(bound)) && svg("path.bound", { d: `M${box.left},${boundY}H${box.right}` }),
      isCurve && svg("path.trace.pale", { d: stepPath(bestFirst.map(place)) }),
      has(baseline) && baselineMark(place(baseline)),
      svg("circle.halo", { cx, cy, r: 10 }),
      detailLast.map((point) => frontMark(point, place(point))),
    ];
  });
}

function metricLines(point, metrics = allMetrics()) {
  return metrics.filter(({ of }) => isShown(of(point))).map(({ title, of, show }) => `${title} ${show(of(point))}`);
}

function baselineMark([x, y]) {
  const lines = ["Baseline", ...metricLines(report.baseline)];
  return svg("path.baseline", { d: `M${x},${y - 7}l7,7l-7,7l-7,-7z`, ...tooltipOf(lines) });
}

function frontMark(point, [cx, cy]) {
  const detail = detailOf(point.index);
  const name = `Solution ${detail ? solutionName(detail) : point.index}`;
  const hint = detail ? "Click to show it" : "The page has no detail of it. Click to take it away";
  const pick = () => pickSolution(point.index);
  return svg(detail ? "circle.point.detailed" : "circle.point", {
    ...{ cx, cy, r: detail ? 6 : 4, role: "button", tabindex: 0, "aria-label": name },
    ...tooltipOf([name, ...metricLines(point), hint]),
    onclick: pick,
    onkeydown: (event) => event.key === "Enter" && pick(),
  });
}

function convergenceChart(objective) {
  const { title, kind, inUnits, show } = metricNamed(objective);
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
