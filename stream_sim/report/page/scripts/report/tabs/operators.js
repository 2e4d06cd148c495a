// The Operators: the graph as scheduled, or as imported.

const OPERATORS_PER_PAGE = 50;

function operatorsTab(solution) {
  const content = html("div.stack");
  const graphs = { "As scheduled": scheduledGraph, "As imported": importedGraph };
  const choice = switcher("Graph", Object.keys(graphs), null, (graph) => fill(content, graphs[graph](solution)));
  return [html("div.toolbar", choice), content];
}

function scheduledGraph(solution) {
  const { totals } = solution;
  const layers = layersOf(solution);
  const count = (kind) => layers.filter((layer) => layer.kind === kind).length;
  const views = {
    Time: "Times are summed over a layer's tiles and transfers. With overlap is the time in which any of them runs.",
    Traffic: "What the layer's transfers move, on chip and off, and for how long.",
    Placement: "Order is that of issue, by first tile.",
    Tensors: "Long names lose their middle.",
    Formats: "A layout lists a tensor's axes off-chip, outermost first.",
  };
  const listing = described("layers", { pageSize: OPERATORS_PER_PAGE, detail: (row) => layerDetail(layers[row]) });
  const note = html("span");
  const viewChoice = switcher("Columns", Object.keys(views), null, (view) => {
    fill(note, views[view]);
    listing.update({ view });
  });
  listing.toolbar.prepend(viewChoice);
  return [
    totalsCard(
      figure("Layers", fixed(layers.length), `${count("fused")} fused · ${count("host")} on the host`),
      figure("MACs", quantity("count", report.macs), counted(totals.mac_cycles, "MAC cycle")),
      figure("Compute", duration(totals.compute_cycles), `${duration(totals.matrix_cycles)} on matrix cores`),
      figure("IO", duration(totals.io_cycles), size(totals.read_bits + totals.weight_read_bits + totals.write_bits)),
      figure("Plain sum", duration(totals.sum_cycles), "compute and IO"),
      figure(
        "With overlap",
        duration(totals.overlapped_cycles),
        solution.networks.length ? "the hyperperiod" : "the latency",
      ),
    ),
    card(listing.title, [note, " A row opens to its split and loop nests. The CSV has every column."], listing.element),
  ];
}

function totalsCard(...figures) {
  return html("section.card", { "aria-label": "Totals" }, html("div.figures.narrow", figures));
}
