// Where the parts of a chip go. A mesh becomes its grid; any other chip is a row, which snakes if it is long.

/**
 * `cells` maps each core, and each other node that links lead to, to its column and row. A core's own routers are part
 * of it. Each link is one of: an arrow, which crosses no cell, or leaves the grid if it wraps around; a pill, a core's
 * interface or the port of its own buffer; a stub, a port on the edge of a grid; or else a rail, below the cells.
 */
function layOutChip(chip, given) {
  const interfaces = given.filter((link) => link.is_interface);
  const coreOf = new Map(interfaces.map(({ nodes }) => [Math.max(...nodes), Math.min(...nodes)]));
  const links = given.map((link) => ({ ...link, nodes: link.nodes.map((id) => coreOf.get(id) ?? id) }));
  const linked = new Set(links.flatMap((link) => link.nodes));
  const ids = [...chip.nodes.keys()].filter((id) => id < chip.cores.length || linked.has(id));
  const hasArrows = links.some((link) => link.kind === "link" && !link.is_interface);
  const mesh = meshColumns(chip.cores.length, links);
  const columns = mesh ?? snakeColumns(chip.cores.length, ids.length, hasArrows ? 8 : 10);
  const rows = Math.ceil(ids.length / columns);
  const cellAt = (index) => {
    const [column, row] = [index % columns, Math.floor(index / columns)];
    return { column: !mesh && row % 2 ? columns - 1 - column : column, row };
  };
  const cells = new Map(ids.map((id, index) => [id, cellAt(index)]));
  const pitchX = CHIP.boxWidth + (hasArrows ? 44 : 10);
  const layout = { columns, rows, cells, pitchX, arrows: [], pills: [], stubs: [], rails: [] };
  for (const link of links) {
    const isPrivate = link.kind === "port" && link.nodes.length === 1;
    const side = isPrivate && rows > 1 && outerSide(cells.get(link.nodes[0]), layout);
    const ends = link.kind === "link" && link.nodes.map((id) => cells.get(id));
    const twins = () => layout.arrows.filter(({ nodes }) => String(nodes) === String(link.nodes)).length;
    const isBuffers = isPrivate && chip.nodes[link.memory].kind === "buffer";
    if (link.is_interface || (isBuffers && rows > 1)) layout.pills.push(link);
    else if (ends && (rows === 1 || areNeighbours(...ends))) layout.arrows.push({ ...link, twins: twins() });
    else if (ends && mesh && wraps(...ends, layout)) layout.arrows.push({ ...link, twins: twins(), wraps: true });
    else if (side && layout.stubs.every((stub) => stub.nodes[0] !== link.nodes[0]))
      layout.stubs.push({ ...link, side });
    else layout.rails.push(link);
  }
  return layout;
}

/** The cores fill their rows evenly, so that a ring of two rows closes. */
function snakeColumns(cores, nodes, most) {
  return nodes <= most ? nodes : Math.ceil(cores / Math.ceil(cores / most));
}

function areNeighbours(a, b) {
  return Math.abs(a.column - b.column) + Math.abs(a.row - b.row) === 1;
}

function wraps(a, b, { columns, rows }) {
  const [across, down] = [Math.abs(a.column - b.column), Math.abs(a.row - b.row)];
  return across ? across === columns - 1 && !down : down === rows - 1;
}

/** The width of the grid in which links join all neighbours, or null. */
function meshColumns(count, links) {
  const joined = new Set(
    links.filter((link) => link.kind === "link").map(({ nodes }) => String(nodes.toSorted((a, b) => a - b))),
  );
  const ids = Array.from({ length: count }, (_, id) => id);
  const isMesh = (columns) =>
    ids.every((id) => (id + 1) % columns === 0 || joined.has(`${id},${id + 1}`)) &&
    ids.every((id) => id + columns >= count || joined.has(`${id},${id + columns}`));
  return ids.find((columns) => columns > 1 && count % columns === 0 && isMesh(columns)) ?? null;
}

/** The way out of the grid from a cell on its edge, as a step in columns and rows. */
function outerSide({ column, row }, { columns, rows }) {
  if (column === 0) return [-1, 0];
  if (column === columns - 1) return [1, 0];
  if (row === 0) return [0, -1];
  return row === rows - 1 ? [0, 1] : null;
}
