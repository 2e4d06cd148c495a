// The Operators as the model's file has them.

function importedGraph(solution) {
  const { nodes, totals } = report.imported;
  const layers = layersOf(solution);
  const detail = (row) =>
    html(
      "div.stack",
      tensorList(nodes[row]),
      nodes[row].layers.map((index) => [html("h3", `Went into ${layerName(index)}`), loopNests(layers[index])]),
    );
  const listing = described("nodes", { pageSize: OPERATORS_PER_PAGE, detail });
  const onView = (view) => listing.update({ view });
  listing.toolbar.prepend(switcher("Node columns", ["Placement", "Tensors", "Formats"], null, onView));
  return [
    totalsCard(
      figure("Nodes", fixed(totals.nodes), "in the model's file"),
      figure("MACs", quantity("count", totals.macs), fixed(totals.macs)),
      figure("On a core", fixed(totals.core), "each leads a layer"),
      figure("Fused", fixed(totals.fused), "folded into a layer"),
      figure("No work", fixed(totals.view), "views and constants"),
      figure("On the host", fixed(totals.host), "no core runs them"),
    ),
    card(
      listing.title,
      "Time belongs to the layers that the nodes went into. A row opens to their loop nests.",
      listing.element,
    ),
  ];
}
