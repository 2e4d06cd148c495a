// The chip, with each link as dark and as thick as it is busy.

const CHIP = { boxWidth: 88, boxHeight: 58, pitchX: 132, pitchY: 92, railPitch: 26, railLabel: 200, margin: 28 };

function chipChart(solution) {
  const links = linksOf(solution);
  const layout = layOutChip(report.chip, links);
  const { columns, rows, cells, pitchX, arrows, stubs, rails } = layout;
  const centre = (id) => [cells.get(id).column * pitchX, cells.get(id).row * CHIP.pitchY];
  const hasStub = (x, y) => Number(stubs.some(({ side }) => side[0] === x && side[1] === y));
  const [lastX, lastY] = [(columns - 1) * pitchX, (rows - 1) * CHIP.pitchY];
  const headroom = Math.max(hasStub(0, -1) * CHIP.pitchY, largest(arrows, (link) => bendOf(link, centre)) / 2);
  const railsTop = lastY + hasStub(0, 1) * CHIP.pitchY + CHIP.boxHeight / 2 + 28;
  const left =
    -CHIP.boxWidth / 2 - Math.max(hasStub(-1, 0) * CHIP.pitchX, rails.length && CHIP.railLabel) - CHIP.margin;
  const top = -CHIP.boxHeight / 2 - headroom - CHIP.margin;
  const width =
    lastX +
    CHIP.boxWidth / 2 +
    Math.max(hasStub(1, 0) * CHIP.pitchX, rails.length && (rows > 1 ? CHIP.railLabel : 80)) +
    CHIP.margin -
    left;
  const height = railsTop + rails.length * CHIP.railPitch - 12 - top;
  const railsBottom = railsTop + (rails.length - 1) * CHIP.railPitch;
  return svg(
    "svg.chip",
    { viewBox: `${left} ${top} ${width} ${height}`, width, role: "group", "aria-label": "The chip" },
    rows === 1 && [...cells.keys()].map((id) => chipDrop(id, rails, centre(id)[0], railsBottom)),
    rails.map((link, index) => chipRail(link, layout, centre, railsTop + index * CHIP.railPitch)),
    arrows.map((link) => chipArrow(link, centre)),
    stubs.map((link) => chipStub(link, centre)),
    [...cells.keys()].map((id) => chipNode(id, solution, centre(id), layout.pills)),
  );
}

/** What a link's marks share: its colour, its thickness and its tooltip. */
function loadedGroup(link, ...marks) {
  const load = shareOfSpan(link.busy_cycles);
  const lines = [
    link.label,
    `Busy ${percent(load)} of the time`,
    `${size(link.bits)} at ${rounded(link.bits_per_cycle)} bit/cycle`,
  ];
  const style = { color: loadColor(load), strokeWidth: 2 + 4 * load };
  return svg("g.link", { style, ...tooltipOf(lines) }, marks);
}

/** The wire from a node down to the last rail that it is on. */
function chipDrop(id, rails, x, railsBottom) {
  const last = rails.findLastIndex((link) => link.nodes.includes(id));
  return last >= 0 && svg("path.drop", { d: `M${x},0V${railsBottom - (rails.length - 1 - last) * CHIP.railPitch}` });
}

function chipRail(link, { columns, rows, pitchX }, centre, y) {
  const [start, end] = [-CHIP.boxWidth / 2, (columns - 1) * pitchX + CHIP.boxWidth / 2];
  const members = link.nodes.map((id) => (id < report.chip.cores.length ? id : report.chip.nodes[id].name));
  const reach = rows > 1 && link.kind !== "link" ? ` · cores ${shortened(rangesText(members), 16)}` : "";
  return loadedGroup(
    link,
    svg("path.wire", { d: `M${start},${y}H${end}` }),
    rows === 1 && link.nodes.map((id) => svg("circle.joint", { cx: centre(id)[0], cy: y, r: 5 })),
    svg(`text.end.strong${link.is_offchip ? ".offchip" : ""}`, { x: start - 12, y: y + 4 }, shortened(link.label, 28)),
    svg("text", { x: end + 12, y: y + 4 }, `${percent(shareOfSpan(link.busy_cycles))} busy${reach}`),
  );
}

/** How far a link bows out, to pass the nodes between its ends. Its two directions bow apart. */
function bendOf({ nodes: [from, to], twins, wraps }, centre) {
  const steps = Math.abs(centre(to)[0] - centre(from)[0]) / CHIP.pitchX;
  return steps > 1 && !wraps ? Math.min(30 + 14 * steps, 150) + (from < to ? 0 : 30) + 14 * twins : 0;
}

function chipArrow(link, centre) {
  const [[x1, y1], [x2, y2]] = link.nodes.map(centre);
  const length = (Math.hypot(x2 - x1, y2 - y1) || 1) * (link.wraps ? -1 : 1);
  const [dx, dy] = [(x2 - x1) / length, (y2 - y1) / length];
  const bend = bendOf(link, centre);
  let from, control, to;
  if (bend) {
    const [lift, inset] = [CHIP.boxHeight / 2 + 3, (link.nodes[0] < link.nodes[1] ? 22 : 0) * dx];
    [from, to] = [
      [x1 + inset, y1 - lift],
      [x2 - inset, y2 - lift],
    ];
    control = [(x1 + x2) / 2, y1 - lift - bend];
  } else {
    const [reach, aside] = [(dx ? CHIP.boxWidth : CHIP.boxHeight) / 2 + 3, 8 + 12 * link.twins];
    from = [x1 + dx * reach - dy * aside, y1 + dy * reach + dx * aside];
    to = link.wraps
      ? [from[0] + 22 * dx, from[1] + 22 * dy]
      : [x2 - dx * reach - dy * aside, y2 - dy * reach + dx * aside];
    control = from;
  }
  const angle = Math.atan2(to[1] - control[1], to[0] - control[0]);
  const neck = [to[0] - 8 * Math.cos(angle), to[1] - 8 * Math.sin(angle)];
  return loadedGroup(
    link,
    svg("path.wire", { d: `M${from}Q${control} ${neck}` }),
    svg("path.joint", { d: "M0,0l-9,-6v12z", transform: `translate(${to}) rotate(${(angle * 180) / Math.PI})` }),
  );
}

function chipStub(link, centre) {
  const [x, y] = centre(link.nodes[0]);
  const end = [x + link.side[0] * CHIP.pitchX, y + link.side[1] * CHIP.pitchY];
  const { name, kind } = report.chip.nodes[link.memory];
  const load = `${percent(shareOfSpan(link.busy_cycles))} busy`;
  return loadedGroup(
    link,
    svg("path.wire", { d: `M${x},${y}L${end}` }),
    chipBox(kind, end, [name, link.label.slice(name.length + 1), load]),
  );
}

function chipNode(id, solution, [x, y], pills) {
  const { name, kind } = report.chip.nodes[id];
  if (kind !== "core") return chipBox(kind, [x, y], [name, kind]);
  const busy = percent(shareOfSpan(solution.cores[id].busy_cycles));
  const lines = [coreName(id), counted(report.chip.cores[id].pes, "PE"), `Busy ${busy} of the time`];
  const own = pills.filter((link) => link.nodes[0] === id);
  const width = (CHIP.boxWidth - 16) / own.length;
  const pill = (link, index) => {
    const start = x - CHIP.boxWidth / 2 + 8 + index * width;
    return loadedGroup(
      link,
      svg("rect.joint", { x: start + 1, y: y + CHIP.boxHeight / 2 - 3, width: width - 2, height: 7, rx: 3 }),
    );
  };
  return [
    svg("g", tooltipOf(lines), chipBox(kind, [x, y], [name, report.chip.cores[id].type, `${busy} busy`])),
    own.map(pill),
  ];
}

function chipBox(kind, [x, y], lines) {
  const { boxWidth: width, boxHeight: height } = CHIP;
  return [
    svg(`rect.box.${kind}`, { x: x - width / 2, y: y - height / 2, width, height, rx: 6 }),
    lines.map((line, index) =>
      svg(index ? "text.middle" : "text.middle.strong", { x, y: y - 11 + 15 * index }, shortened(line, 12)),
    ),
  ];
}
