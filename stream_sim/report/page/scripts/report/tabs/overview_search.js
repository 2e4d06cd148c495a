// The Overview's cards on the front, and on the search for it.

function frontCard() {
  const chart = html("div.stack");
  const shown = { showsBounds: true };
  const draw = (changes) => {
    Object.assign(shown, changes);
    const up = Object.values(OBJECTIVES).find(({ title }) => title === shown.frontView);
    if (up)
      fill(
        chart,
        frontChart(up, shown.showsBounds, (point) => pickSolution(point.index)),
        frontLegend(),
      );
    else fill(chart, described("front", { pageSize: 8 }).element);
  };
  const axes =
    report.search.objectives.includes("memory") && !report.search.objectives.includes("energy")
      ? ["Peak memory", "Energy"]
      : ["Energy", "Peak memory"];
  return card(
    "Pareto front",
    `${counted(report.front.length, "solution")}. Pick a large point to switch the whole page to it.`,
    html(
      "div.toolbar",
      switcher("View of the front", [...axes, "Table"], null, (frontView) => draw({ frontView })),
      html(
        "span.pushed",
        checkbox("Show the bounds", true, (showsBounds) => draw({ showsBounds })),
      ),
    ),
    chart,
  );
}

function frontLegend() {
  return legend([
    { label: "Shown", color: COLORS.accent, shape: "ringed" },
    { label: "With detail", color: COLORS.accent, shape: "dot" },
    { label: "Figures only", color: COLORS.faint, shape: "small-dot" },
    { label: "Lower bound", color: COLORS.muted, shape: "dashes" },
    ...(report.baseline ? [{ label: "Baseline", color: COLORS.orange, shape: "diamond" }] : []),
  ]);
}

function convergenceCard() {
  const { objectives, evaluations, ending } = report.search;
  const chart = html("div");
  const titles = objectives.map((name) => aimNamed(name).title);
  const draw = (title) => fill(chart, convergenceChart(objectives[titles.indexOf(title)]));
  return card(
    "Convergence",
    `The best found so far, over ${counted(evaluations, "evaluation")}. Ended by: ${ending}.`,
    html("div.toolbar", switcher("Objective", titles, null, draw)),
    chart,
  );
}
