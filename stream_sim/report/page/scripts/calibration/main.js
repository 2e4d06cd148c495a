// Measurements against the model, before and after a fit.

const calibration = JSON.parse(document.getElementById("report").textContent);
const UNIT_OF = { time: "cycles", energy: "pJ" };
const STAGES = { before: "Before", fitted: "In the fit", held_out: "Held out" };
const DRAWN = [
  { stage: "before", color: COLORS.orange },
  { stage: "held_out", color: COLORS.accent },
];

function main() {
  const { name, errors, notes } = calibration;
  document.title = `${name}, calibrated · stream-sim`;
  fill(document.querySelector("h1"), name, html("span", " against its measurements"));
  csvSubject.Hardware = name;
  const cautions = notes.map((note) => html("p.caution", note));
  const charts = Object.keys(errors).map(quantityCard);
  const plots = charts.length > 1 ? sideBySide(charts) : charts;
  fill(document.querySelector("main"), cautions, plots, valuesCard(), rowsCard());
}

function errorOf(row, stage) {
  return row[stage] / row.measured - 1;
}

function signedPercent(share) {
  return `${share < 0 ? "−" : "+"}${fixed(100 * Math.abs(share), 1)}%`;
}

function quantityCard(kind) {
  const rows = calibration.rows.filter((row) => row.quantity === kind);
  const figures = Object.entries(calibration.errors[kind]).map(([stage, { mean, bias }]) =>
    figure(STAGES[stage], percent(mean), `bias ${signedPercent(bias)}`),
  );
  const keys = DRAWN.map(({ stage, color }) => ({ label: STAGES[stage], color, shape: "dot" }));
  return card(
    `${capitalised(kind)}: the mean error of ${counted(rows.length, "row")}`,
    "A held-out row is predicted by a fit that saw no row of its group.",
    html("div.figures.narrow", figures),
    scatter(rows, UNIT_OF[kind]),
    legend([...keys, { label: "Modelled = measured", color: COLORS.muted, shape: "dashes" }]),
  );
}

function scatter(rows, unit) {
  const values = rows.flatMap((row) => [row.measured, row.before, row.held_out]).filter((value) => value > 0);
  const [across, up] = ["Measured", "Modelled"].map((title) => logAxis(`${title} (${unit})`, values));
  return plot(across, up, (x, y, box) => [
    svg("path.bound", { d: `M${box.left},${box.bottom}L${box.right},${box.top}` }),
    DRAWN.map(({ stage, color }) =>
      rows.map((row) => {
        const centre = { cx: x(row.measured), cy: y(Math.max(row[stage], up.low)) }; // 0 lies on the axis
        return svg("circle.layer", { ...centre, r: 3.5, fill: color, ...tooltipOf(linesOf(row, unit)) });
      }),
    ),
  ]);
}

function linesOf(row, unit) {
  const line = ([stage, title]) => `${title}: ${rounded(row[stage])} (${signedPercent(errorOf(row, stage))})`;
  return [row.name, `Measured: ${rounded(row.measured)} ${unit}`, ...Object.entries(STAGES).map(line)];
}

function valuesCard() {
  const spread = ({ folds }) => [Math.min(...folds), Math.max(...folds)].map((value) => rounded(value)).join(" to ");
  const ifFitted = (text) => (value) => (value.status === "no effect" ? null : text(value));
  const columns = [
    proseColumn("Value", (value) => value.path),
    textColumn("Was", (value) => value.was ?? "not given"),
    textColumn("Fitted", ifFitted((value) => value.text)),
    textColumn("Standard error", (value) => (isShown(value.standard_error) ? rounded(value.standard_error, 2) : null)),
    textColumn("In the folds", ifFitted(spread)),
    proseColumn("Determined", (value) => (value.reason ? `No. ${value.reason}` : "Yes")),
  ];
  const remark = "If the model is right but for these values, each is within two standard errors 19 times in 20.";
  return card("Values", remark, table("values", columns, calibration.values, { pageSize: 20 }));
}

function rowsCard() {
  const miss = (row) => Math.abs(errorOf(row, "held_out"));
  const columns = [
    proseColumn("Row", (row) => row.name),
    textColumn("Unit", (row) => UNIT_OF[row.quantity]),
    numberColumn("Measured", (row) => row.measured),
    numberColumn("Held out", (row) => row.held_out),
    ...Object.entries(STAGES).map(([stage, title]) =>
      percentColumn(`Error ${title.toLowerCase()}`, (row) => errorOf(row, stage)),
    ),
    numberColumn("Fold", (row) => row.fold),
  ];
  const isFitted = (row) => calibration.fitted_quantities.includes(row.quantity);
  const rows = calibration.rows.toSorted((a, b) => isFitted(b) - isFitted(a) || miss(b) - miss(a));
  const order = rows.every(isFitted) ? "" : ` The ${rows.at(-1).quantity} is not fitted, and comes last.`;
  const remark = `An error is modelled over measured, less 1.${order}`;
  return card("Rows, the worst first", remark, table("rows", columns, rows));
}
