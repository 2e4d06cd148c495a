// The page of a sweep.

const sweep = JSON.parse(document.getElementById("report").textContent);
const MOST_MARKS = 3000; // of points off the front
const FIGURES = {
  latency: { title: "Latency per inference", kind: "seconds", of: (point) => point.latency_ms / 1e3 },
  energy: { title: "Energy per inference", kind: "pj", of: (point) => point.energy_pj },
  edp: { title: "Energy × latency", kind: "pjSeconds", of: (point) => (point.energy_pj * point.latency_ms) / 1e3 },
  memory: { title: "Peak memory", kind: "bytes", of: (point) => point.peak_memory_bits / 8 },
  offchip: { title: "Off-chip traffic per inference", kind: "bytes", of: (point) => point.offchip_bits / 8 },
  area: { title: "Area (mm²)", unit: "mm²", of: (point) => point.area_mm2 },
  throughput: { title: "Inferences a second", unit: "a second", sign: -1, of: (point) => point.throughput },
  power: { title: "Mean power", kind: "watts", of: (point) => point.power_mw / 1e3 },
  slack: { title: "Least slack", kind: "seconds", sign: -1, of: (point) => point.slack_ms / 1e3 },
  time_to_first_token: { title: "Time to first token", kind: "seconds", of: (point) => point.time_to_first_token_s },
  tokens_per_second: { title: "Tokens a second", unit: "tokens/s", sign: -1, of: (point) => point.tokens_per_second },
  energy_per_token: { title: "Energy per token", kind: "pj", of: (point) => point.energy_per_token_pj },
};
const OF_ALL = { Model: sweep.workloads.join(", ") }; // in the CSV of a table of means
const OF_GENERATIONS = ["time_to_first_token", "tokens_per_second", "energy_per_token"];

/** The figures by which these points are compared, beside their area. The objective is always among them. */
function figuresOf(points) {
  const usual = usualFigures(points);
  if ([...usual, "area"].includes(sweep.objective)) return usual;
  return usual === OF_GENERATIONS ? [...usual, sweep.objective] : [sweep.objective, ...usual];
}

function usualFigures(points) {
  const have = (key) => points.length && points.every((point) => isShown(point[key]));
  if (have("tokens_per_second")) return OF_GENERATIONS;
  if (have("slack_ms")) return ["power", "slack"];
  return ["throughput", "power"].includes(sweep.objective) ? ["power", "throughput"] : ["latency", "energy"];
}

function main() {
  document.title = `${sweep.name} · stream-sim sweep`;
  fill(document.querySelector("h1"), sweep.name, html("span", " over "), sweep.workloads.join(", "));
  if (!designKeys().includes("hardware")) csvSubject.Hardware = sweep.designs[0].hardware;
  fill(document.querySelector("main"), bestCard(), frontsCard(), effectsCard(), rankingCard(), pointsCard());
}

/** The keys of a design that differ between designs. */
function designKeys() {
  const hasSeveralChips = sweep.designs.some((design) => design.hardware !== sweep.designs[0].hardware);
  return hasSeveralChips || !sweep.parameters.length ? ["hardware", ...sweep.parameters] : sweep.parameters;
}

function designLines(number) {
  return designKeys().map((key) => `${key}: ${sweep.designs[number][key]}`);
}

function shown(name, point) {
  const { kind, unit, of } = FIGURES[name];
  return kind ? quantity(kind, of(point)) : `${rounded(of(point))} ${unit}`;
}

function bestCard() {
  const [best] = sweep.ranking;
  const statuses = Object.entries(sweep.statuses).map(([status, count]) => `${fixed(count)} ${status}`);
  const budget = isShown(sweep.area_budget_mm2) ? `of a budget of ${rounded(sweep.area_budget_mm2)} mm²` : "no budget";
  const verdict = best
    ? [
        `Design ${best.design} is the best over all workloads, by ${sweep.objective}.`,
        designLines(best.design).join("; "),
      ]
    : ["No design has a complete result for every workload.", "The points below give the reasons."];
  return html(
    "section.card",
    { "aria-label": "Best design" },
    html(
      "div.verdict",
      verdict.map((text) => html("p", text)),
    ),
    html(
      "div.figures",
      best && [
        ...figuresOf([best]).map((name) =>
          figure(FIGURES[name].title, shown(name, best), name === "slack" ? "of any network" : "geometric mean"),
        ),
        figure("Area", shown("area", best), budget),
      ],
      figure("Points", fixed(sweep.rows.length), statuses.join(" · ")),
    ),
    foldedList("Assumptions", sweep.assumptions),
  );
}

function frontsCard() {
  const charts = html("div.side-by-side.thirds");
  const choices = ["All workloads", ...sweep.workloads.map((name) => `${name} `)]; // no name can pass for the first
  const choice = switcher("Workload", choices, null, (chosen) => {
    const workload = sweep.workloads[choices.indexOf(chosen) - 1];
    const points = isShown(workload) ? pointsOf(workload) : sweep.ranking;
    const names = figuresOf(points).slice(0, usualFigures(points).length);
    const pairs = [...names.map((name) => ["area", name]), names].slice(0, 3);
    fill(charts, points.length ? pairs.map((pair) => frontPlot(points, ...pair)) : html("p.note", "No result."));
  });
  const items = [
    { label: "Best over all workloads", color: COLORS.orange, shape: "dot" },
    { label: "Beaten by none in these two figures", color: COLORS.accent, shape: "dot" },
    { label: "Others", color: COLORS.faint, shape: "small-dot" },
  ];
  const note = "Each point is a design's solution 0, for one inference. Over all workloads, it is the geometric mean.";
  return card("Fronts across designs", note, html("div.toolbar", choice), charts, legend(items));
}

function pointsOf(workload) {
  return perInference(sweep.rows.filter((row) => row.workload === workload && row.status === "ok"));
}

/** A row's own figures are those of its whole batch, and the page shows none of those. */
function perInference(rows) {
  return rows.map((row) => ({
    ...row,
    latency_ms: row.latency_ms_per_inference,
    energy_pj: row.energy_pj_per_inference,
    offchip_bits: row.offchip_bits_per_inference,
  }));
}

function frontPlot(points, acrossName, upName) {
  const [across, up] = [FIGURES[acrossName], FIGURES[upName]];
  const front = [];
  const others = [];
  const cost = (point) => (up.sign ?? 1) * up.of(point);
  for (const point of points.toSorted((a, b) => across.of(a) - across.of(b) || cost(a) - cost(b))) {
    (!front.length || cost(point) < cost(front.at(-1)) ? front : others).push(point);
  }
  const every = Math.ceil(others.length / MOST_MARKS);
  const axis = ({ title, kind, of }) => linearAxis(title, points.map(of), kind);
  return plot(axis(across), axis(up), (x, y) => {
    const place = (point) => [x(across.of(point)), y(up.of(point))];
    const mark = (point, r, color) => {
      const [cx, cy] = place(point);
      const figures = [...figuresOf([point]), "area"].map((name) => shown(name, point)).join(" · ");
      const tooltip = tooltipOf([`Design ${point.design}`, ...designLines(point.design), figures]);
      return svg("circle", { cx, cy, r, fill: color, stroke: "white", ...tooltip });
    };
    return [
      svg("path.trace.pale", { d: stepPath(front.map(place)) }),
      others.filter((_, index) => index % every === 0).map((point) => mark(point, 4, COLORS.faint)),
      front.map((point) => mark(point, 5.5, COLORS.accent)),
      points.filter((point) => point.design === sweep.ranking[0]?.design).map((point) => mark(point, 7, COLORS.orange)),
    ];
  });
}

function effectsCard() {
  if (!sweep.effects.length) return null;
  const rows = sweep.effects.flatMap(({ parameter, values }) => values.map((value) => ({ parameter, ...value })));
  const usual = [...(OF_GENERATIONS[0] in rows[0] ? OF_GENERATIONS : ["latency", "energy"]), "area"];
  const names = sweep.objective in rows[0] && !usual.includes(sweep.objective) ? [sweep.objective, ...usual] : usual;
  const full = largest(rows, (row) => Math.max(...names.map((name) => row[name])));
  const columns = [
    proseColumn("Parameter", (row) => row.parameter),
    proseColumn("Value", (row) => row.value),
    ...names.map((name) => shareColumn(capitalised(name.replaceAll("_", " ")), (row) => row[name], full)),
  ];
  const note =
    "Against the parameter's first value, with all else equal, as a geometric mean over the other parameters and the " +
    "workloads. A dash means that the points cannot tell it from another parameter.";
  return card("The effect of each parameter", note, table("effects", columns, rows, { pageSize: 30, subject: OF_ALL }));
}

function designColumns() {
  return [
    numberColumn("Design", (row) => row.design),
    ...designKeys().map((key) => textColumn(key, (row) => sweep.designs[row.design][key], 28)),
  ];
}

function figureColumns(rows) {
  const typical = (key) => rows.find((row) => row[key])?.[key] ?? 1;
  const seconds = (row) => (isShown(row.latency_ms) ? row.latency_ms / 1e3 : null);
  const ofGenerations = [
    quantityColumn("First token", (row) => row.time_to_first_token_s, "seconds", typical("time_to_first_token_s")),
    numberColumn("Tokens a second", (row) => row.tokens_per_second, "", 2),
    quantityColumn("Energy per token", (row) => row.energy_per_token_pj, "pj", typical("energy_per_token_pj")),
  ];
  const have = (key) => rows.some((row) => isShown(row[key]));
  const [latency, energy] = have("slack_ms")
    ? ["Longest latency", "Energy"]
    : ["Latency per inference", "Energy per inference"];
  const { title, kind, of } = FIGURES[sweep.objective];
  const objective = (row) => (isShown(row.latency_ms) ? of(row) : null);
  const hasOwnColumn = ["edp", "memory", "offchip"].includes(sweep.objective);
  return [
    ...(hasOwnColumn ? [quantityColumn(title, objective, kind, rows.map(objective).find(Boolean) ?? 1)] : []),
    ...(have("tokens_per_second") ? ofGenerations : []),
    quantityColumn(latency, seconds, "seconds", typical("latency_ms") / 1e3),
    quantityColumn(energy, (row) => row.energy_pj, "pj", typical("energy_pj")),
    ...(have("slack_ms") ? [numberColumn("Least slack", (row) => row.slack_ms, "ms", 3)] : []),
    ...(sweep.objective === "throughput" ? [numberColumn("Inferences a second", (row) => row.throughput, "", 1)] : []),
    ...(have("slack_ms") || sweep.objective === "power" ? [numberColumn("Power", (row) => row.power_mw, "mW", 1)] : []),
    numberColumn("Area", (row) => row.area_mm2, "mm²", 2),
  ];
}

function rankingCard() {
  const columns = [
    ...designColumns(),
    numberColumn("Over the best", (row) => row.score, "×", 3),
    ...figureColumns(sweep.ranking),
  ];
  const note = `By ${sweep.objective}, as a geometric mean. Only designs with a complete result for every workload.`;
  return card("Designs", note, table("designs", columns, sweep.ranking, { subject: OF_ALL }));
}

function pointsCard() {
  const rows = perInference(sweep.rows);
  const columns = [
    ...designColumns(),
    textColumn("Workload", (row) => row.workload, 24),
    textColumn("Status", (row) => row.status),
    ...figureColumns(rows),
    numberColumn("Gap", (row) => row.latency_gap, "×", 2),
    proseColumn("Bottleneck, or reason", (row) => row.reason ?? `${row.bottleneck}: ${row.bottleneck_resource}`),
    textColumn("Folder", (row) => row.point),
  ];
  const note = "The gap is the latency over its lower bound. stream-sim analyze and compare take a point's folder.";
  return card("Points", note, table("points", columns, rows, { pageSize: 25 }));
}
