// The Overview's cards on the front, and on the search for it.

function frontCard() {
  const picked = pickedPoint();
  const metrics = allMetrics();
  const titles = metrics.map(({ title }) => title);
  const [chart, view, shown] = [html("div.stack"), html("div.stack"), { showsBounds: true }];
  const draw = (changes) => {
    const { across, up, showsBounds } = Object.assign(shown, changes);
    if (across && up) fill(chart, frontChart(across, up, showsBounds, picked), frontLegend(across, up));
  };
  const axis = (label, usual) =>
    menu(label, titles, titles[usual], (title) => draw({ [slug(label)]: metrics[titles.indexOf(title)] }));
  const axes = html(
    "div.toolbar",
    axis("Across", 0),
    axis("Up", 1),
    checkbox("Show the bounds", true, (showsBounds) => draw({ showsBounds })),
  );
  const onPick = (row) => pickSolution(report.front[row].index);
  const views = {
    Chart: [axes, chart],
    Table: described("front", { pageSize: 8, onPick, picked: report.front.indexOf(picked) }).element,
  };
  const choice = switcher("Front", Object.keys(views), null, (name) => fill(view, views[name]));
  return card(
    "Pareto front",
    `${counted(report.front.length, "solution")}. Pick any to take it away. A large point switches the whole page.`,
    html("div.toolbar.by-title", choice),
    view,
  );
}

function frontLegend(...metrics) {
  const onAxes = (point) => metrics.filter(({ of }) => point && isShown(of(point))).length;
  return legend([
    { label: "Picked", color: COLORS.accent, shape: "ringed" },
    { label: "With detail", color: COLORS.accent, shape: "dot" },
    { label: "Figures and mapping", color: COLORS.faint, shape: "small-dot" },
    ...(onAxes(report.lower_bound) ? [{ label: "Lower bound", color: COLORS.muted, shape: "dashes" }] : []),
    ...(onAxes(report.baseline) === 2 ? [{ label: "Baseline", color: COLORS.orange, shape: "diamond" }] : []),
  ]);
}

function convergenceCard() {
  const { objectives, evaluations, ending } = report.search;
  const chart = html("div");
  const titles = objectives.map((name) => metricNamed(name).title);
  const draw = (title) => fill(chart, convergenceChart(objectives[titles.indexOf(title)]));
  return card(
    "Convergence",
    `The best found so far, over ${counted(evaluations, "evaluation")}. Ended by: ${ending}.`,
    html("div.toolbar", switcher("Objective", titles, null, draw)),
    chart,
  );
}
