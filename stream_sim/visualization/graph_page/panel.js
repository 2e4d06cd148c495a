// The panel at the side: a node's details or the graph's, and the legend.

const MOST_LISTED = 200;
const ROLES = { folded: "folded into a layer", free: "no layer, and no work of its own" };

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function listOf(title, items, describe) {
  if (!items.length) return [];
  const rows = items.slice(0, MOST_LISTED).map((item) => element("li", ...describe(item)));
  if (items.length > MOST_LISTED) rows.push(element("li", `and ${items.length - MOST_LISTED} more`));
  return [element("h3", title), element("ul", ...rows)];
}

function linkTo(view) {
  return (node) => {
    const link = element("button", node.name);
    link.onclick = () => show(view, node);
    return [link, ` ${node.op}`];
  };
}

function describeTensor(index) {
  const [name, size, type, isConstant] = state.view.tensors[index];
  return [name, element("small", [size.join("×") || "scalar", type, ...(isConstant ? ["constant"] : [])].join(", "))];
}

// The nodes of another view that stand for the same layers, or for the same input or output.
function twinsOf(node, view) {
  if (node.role === "port") return view.nodes.filter((other) => other.op === node.op && other.name === node.name);
  return view.nodes.filter((other) => other.layers.some((layer) => node.layers.includes(layer)));
}

// In a result: the stacks of the layers that a node is or went into, each with its layers.
function stacksOf(node) {
  const { layers } = data.views, stacks = new Set(data.stacks.length ? node.layers.map((layer) => data.stacks[layer]) : []);
  return [...stacks].slice(0, MOST_LISTED).flatMap((stack) => {
    const members = layers.nodes.filter((other) => data.stacks[other.layers[0]] === stack);
    const title = `Stack ${stack}: ${members.length > 1 ? `${members.length} layers, fused` : "one layer"}`;
    return listOf(title, members, linkTo(layers));
  });
}

function nodeDetails(node) {
  const { imported, layers } = data.views, other = state.view === layers ? imported : layers;
  const facts = node.facts.flatMap(([label, text]) => [element("dt", label), element("dd", text)]);
  const twins = node.role === "port" ? [] : twinsOf(node, other);
  return [
    element("h2", node.name),
    element("p", node.role in ROLES ? `${node.op}: ${ROLES[node.role]}` : node.op),
    element("dl", ...facts),
    ...listOf(other === imported ? "Made of the nodes" : "Went into the layers", twins, linkTo(other)),
    ...listOf("Reads", node.reads, describeTensor),
    ...listOf("Writes", node.writes, describeTensor),
    ...listOf("Fed by", node.feeders, linkTo(state.view)),
    ...listOf("Feeds", node.readers, linkTo(state.view)),
    ...stacksOf(node),
  ];
}

function graphDetails() {
  const [headline, ...notes] = state.view.notes;
  const help = "Click a node for its details. Drag or scroll to move, and pinch or Ctrl-scroll to zoom.";
  return [element("h2", headline), ...[...notes, help].map((note) => element("p", note))];
}

function drawDetails() {
  $("#details").replaceChildren(...(state.chosen ? nodeDetails(state.chosen) : graphDetails()));
  $("aside").scrollTop = 0;
}

function drawLegend() {
  const { keys, of_layers } = state.coloring, used = new Set(of_layers.flat());
  const parts = listOf("Colours", keys.filter((_, index) => used.has(index)), ([name, color]) => {
    const swatch = element("i");
    swatch.style.background = color;
    return [swatch, name];
  });
  if (of_layers.some((own) => own.length > 1)) parts.push(element("p", "A split layer has a stripe for each core."));
  if (state.view.nodes.some((node) => node.role in ROLES)) {
    parts.push(element("p", "A dashed node is folded into a layer or, if it has no colour, costs nothing."));
  }
  if (data.assumptions.length) {
    const rows = data.assumptions.map((text) => element("li", text));
    parts.push(element("details", element("summary", `Assumptions (${rows.length})`), element("ul", ...rows)));
  }
  $("#legend").replaceChildren(...parts);
}
