// The tabs, the choice of solution, and what the reader has set.

const report = JSON.parse(document.getElementById("report").textContent);

/** What the address asks for. */
const state = { tab: null, solution: null };

const TABS = {
  Overview: overviewTab,
  Schedule: scheduleTab,
  Operators: operatorsTab,
  Analysis: analysisTab,
  ...(report.fixed_point && { "Fixed point": fixedPointTab }),
  "What would help": whatIfTab,
};

function main() {
  document.title = `${report.workload} on ${report.hardware} · stream-sim`;
  fill(document.querySelector("h1"), report.workload, html("span", " on "), report.hardware);
  Object.assign(csvSubject, { Model: report.workload, Hardware: report.hardware });
  const button = (tab) => html("button", { role: "tab", onclick: () => goTo(slug(tab)) }, tab);
  fill(document.querySelector("[role=tablist]"), Object.keys(TABS).map(button));
  fill(document.getElementById("picker"), report.solutions.length > 1 && solutionPicker());
  followAddress(openTab);
}

function openTab() {
  state.tab = Object.keys(TABS).find((tab) => slug(tab) === address.anchor) ?? "Overview";
  for (const button of document.querySelectorAll("[role=tab]")) {
    button.setAttribute("aria-selected", button.textContent === state.tab);
  }
  drawTab();
  scrollTo(0, 0);
}

function drawTab() {
  state.solution = detailOf(Number(recalled("solution") ?? report.solutions[0].index)) ?? report.solutions[0];
  const picker = document.querySelector("#picker select");
  if (picker) picker.value = state.solution.index;
  hideTooltip();
  fill(document.querySelector("main"), TABS[state.tab](state.solution));
}

function solutionPicker() {
  const option = (solution) => {
    const point = report.front.find(({ index }) => index === solution.index);
    const figures = ownMetrics().map((metric) => metric.show(metric.of(point)));
    return html("option", { value: solution.index }, [solutionName(solution), ...figures.slice(0, 3)].join(" · "));
  };
  const onchange = (event) => pickSolution(Number(event.target.value));
  return html("label.field", "Solution", html("select", { onchange }, report.solutions.map(option)));
}

function pickedPoint() {
  const pointAt = (index) => report.front.find((point) => point.index === index);
  return pointAt(parseInt(recalled("point"))) ?? pointAt(state.solution.index);
}

/** Any of the front. The tabs change only to one of which the report has the detail. */
function pickSolution(index) {
  if (detailOf(index)) remember("solution", index);
  remember("point", detailOf(index) ? null : index);
  const top = scrollY;
  drawTab();
  scrollTo(0, top);
}
