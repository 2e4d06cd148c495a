// What would help: the gains from doubling each resource, and what sets the lower bound.

function whatIfTab() {
  const note = "No plan that the mapping allows beats the largest. The next shows how far relieving it can help.";
  return [report.what_if ? gainsCard(report.what_if) : whatIfCommandCard(), tableCard("bounds", note)];
}

function whatIfCommandCard() {
  return card(
    "What would help",
    "This command doubles each resource in turn, searches briefly from the front, and ranks the gains here.",
    analyzeCommand("--what-if"),
  );
}

function gainsCard(changes) {
  const { reference_latency_cycles: cycles, reference_energy_pj: pj } = changes[0] ?? {};
  const assumed = (text) => {
    const resources = changes.filter((row) => row.assumes === text).map((row) => row.resource);
    return [html("strong", `${resources.join(", ")}: `), text];
  };
  return card(
    "What would help",
    "Each resource doubled in turn, the best first. The least latency and energy may come from different plans.",
    described("what-would-help", { pageSize: 25 }).element,
    html("p.note", `Gains are against the unchanged chip after the same searches: ${duration(cycles)}, ${energy(pj)}.`),
    foldedList("What the changes assume", [...new Set(changes.map((row) => row.assumes))].map(assumed), true),
  );
}
