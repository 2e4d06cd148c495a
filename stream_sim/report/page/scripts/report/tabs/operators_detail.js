// What a row of the Operators opens to.

function layerDetail(layer) {
  const origin = layer.origin.length > 0 && html("p.note", `From ${layer.origin.join(", ")}`);
  return html("div.stack", html("div", html("h3", layer.name), origin), tensorList(layer), loopNest(layer));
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

function loopNest({ loop_nest: nest, dims, tiles }) {
  if (!nest) return html("p.note", "It runs on the host, so it has no loop nest.");
  const sizes = (loops) =>
    Object.entries(loops)
      .map((pair) => pair.join(" "))
      .join(", ") || "one point";
  const lines = nest.loops.map(({ loop, held }, depth) => [
    html("code", "  ".repeat(depth) + loop),
    html("span.unit", held.join("; ")),
  ]);
  return html(
    "div.nest",
    html("div.loops", lines),
    html(
      "ul",
      html("li", `The layer: ${sizes(dims)}, in ${counted(tiles, "tile")}.`),
      html("li", `The tile shown here: ${sizes(nest.tile)}.`),
      html(
        "li",
        `It takes ${counted(nest.cycles, "cycle")} on core ${nest.core}, at ${percent(nest.utilization)} utilisation.`,
      ),
      nest.reasons.map((reason) => html("li", reason)),
    ),
  );
}
