// What a row of the Operators opens to.

function layerDetail(layer) {
  const origin = layer.origin.length > 0 && html("p.note", `From ${layer.origin.join(", ")}`);
  return html("div.stack", html("div", html("h3", layer.name), origin), tensorList(layer), loopNests(layer));
}

function withRoles(inputs, outputs) {
  return [
    ...inputs.map((tensor) => ({ ...tensor, role: tensor.is_constant ? "constant" : "input" })),
    ...outputs.map((tensor) => ({ ...tensor, role: "output" })),
  ];
}

function tensorList({ inputs, outputs }) {
  const line = ({ role, name, shape, type, layout, quantization }) => {
    const traits = [shapeText(shape), type, layout && `layout ${layout}`, quantization].filter(Boolean);
    return html("div", html("dt", capitalised(role)), html("dd", name, html("span.unit", ` · ${traits.join(" · ")}`)));
  };
  return html("dl.tensors", withRoles(inputs, outputs).map(line));
}

function loopsText(loops, textOf = String) {
  const texts = Object.entries(loops).map(([loop, value]) => `${loop} ${textOf(value)}`);
  return texts.join(", ") || "one point";
}

/** Cores that run their first tiles alike share a nest. */
function loopNests({ partitions, split, cores, dims, tiles }) {
  if (!cores.length) return html("p.note", "It runs on the host, so it has no loop nest.");
  const isSplit = Object.keys(split ?? {}).length > 0;
  const coresOf = (nest) => [...new Set(partitions.filter((each) => each.nest === nest).map((each) => each.core))];
  return [
    html(
      "p",
      `The layer: ${loopsText(dims)}, in ${counted(tiles, "tile")}. `,
      isSplit && `It is split along ${loopsText(split, (count) => `into ${count}`)}.`,
      !split && cores.length > 1 && "This older report has the loop nest of its first core only.",
    ),
    isSplit && partitionsTable(partitions),
    [...new Set(partitions.map((each) => each.nest))].map((nest) => loopNest(report.loop_nests[nest], coresOf(nest))),
  ];
}

function partitionsTable(partitions) {
  const line = ({ core, ranges, nest }) => {
    const { tile, cycles, utilization } = report.loop_nests[nest];
    const texts = [coreName(core), loopsText(ranges, ([start, stop]) => `${start}–${stop - 1}`), loopsText(tile)];
    return html(
      "tr",
      texts.map((text) => html("td", text)),
      [fixed(cycles), percent(utilization)].map((text) => html("td.number", text)),
    );
  };
  const headings = [
    ["Core", "Its part", "First tile"].map((title) => html("th", title)),
    ["Cycles", "Utilisation"].map((title) => html("th.number", title)),
  ];
  return html("table.partitions", html("thead", html("tr", headings)), html("tbody", partitions.map(line)));
}

function loopNest({ tile, cycles, utilization, reasons, loops }, cores) {
  const where = `${cores.length > 1 ? "cores" : "core"} ${rangesText(cores)}`;
  const lines = loops.map(({ loop, held }, depth) => [
    html("code", "  ".repeat(depth) + loop),
    html("span.unit", held.join("; ")),
  ]);
  return html(
    "div.nest",
    html("div.loops", lines),
    html(
      "ul",
      html("li", html("strong", capitalised(where)), `. The first tile: ${loopsText(tile)}.`),
      html("li", `It takes ${counted(cycles, "cycle")} on ${where}, at ${percent(utilization)} utilisation.`),
      reasons.map((reason) => html("li", reason)),
    ),
  );
}
