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
  state.solution = detailOf(Number(recalled("solution"))) ?? report.solutions[0];
  const picker = document.querySelector("#picker select");
  if (picker) picker.value = state.solution.index;
  hideTooltip();
  fill(document.querySelector("main"), TABS[state.tab](state.solution));
}

function solutionPicker() {
  const option = (solution) => {
    const { latency_cycles, energy_pj } = solution.figures;
    const text = `${solutionName(solution)} · ${duration(latency_cycles)} · ${energy(energy_pj)}`;
    return html("option", { value: solution.index }, text);
  };
  const onchange = (event) => pickSolution(Number(event.target.value));
  return html("label.field", "Solution", html("select", { onchange }, report.solutions.map(option)));
}

function pickSolution(index) {
  remember("solution", index);
  const top = scrollY;
  drawTab();
  scrollTo(0, top);
}
