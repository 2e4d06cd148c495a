// The Schedule: the critical path, the timeline with memory use, the roofline, energy and the chip.

const AT_FIRST = 10; // the most resources, and the most memories, that the timeline opens with

function scheduleTab(solution) {
  return [
    criticalPathCard(solution.critical_path),
    timelineCard(solution),
    sideBySide(rooflineCard(solution), tableCard("energy", `They add up to ${energy(solution.figures.energy_pj)}.`)),
    chipCard(solution),
  ];
}

function criticalPathCard({ cycles, resources, resource_shares, events }) {
  const parts = Object.entries(PATH_PARTS)
    .map(([part, look]) => ({ ...look, part, value: cycles[part] }))
    .filter(({ value }) => value);
  const total = parts.reduce((sum, { value }) => sum + value, 0);
  const whose = state.solution.frames.length ? " of the frame with the least slack" : "";
  const summary = ({ part, label, color, value }) =>
    figure(
      [html("i.swatch", { style: { color } }), label],
      percent(value / total),
      `${duration(value)}, ${resource_shares[part] < 0.5 ? "partly" : "mostly"} on ${resources[part]}`,
    );
  return card(
    "Critical path",
    `The chain of ${counted(events, "event")}, each released by the one before, that makes up the latency${whose}.`,
    html("div.large", splitBar(parts, duration)),
    html("div.figures.narrow", parts.map(summary)),
  );
}

function timelineCard(solution) {
  const place = html("span.note.window");
  const timeline = new Timeline(solution.figures.span_cycles, (start, end) =>
    fill(place, `Cycles ${fixed(start)} to ${fixed(end)}`),
  );
  const shown = { critical: true, allResources: false, allMemories: false, toPeaks: false, found: [] };
  const contents = new MemoryContents(solution, () => timeline.drawSoon());
  const aggregation = html("p.note.aggregation");
  const show = (changes) => {
    timeline.setRows(timelineRows(solution, Object.assign(shown, changes), contents));
    fill(
      aggregation,
      "A core's row is as high as it is busy, a resource's as its bandwidth, ",
      `and a memory's as its ${shown.toPeaks ? "peak" : "capacity"}. What shares a pixel is stacked. `,
      timeline.rows.some((row) => row.isAggregated) &&
        "Rows marked ≈ are aggregated at every zoom: " +
          "a bar merges neighbouring events under the layer with most of it, and a memory shows its fullest moments.",
    );
  };
  const resources = solution.timeline.lanes.filter(isResource).length;
  const memories = solution.memory.length;
  const search = new LayerSearch(solution, timeline, (found) => show({ found }));
  return card(
    "Timeline and memory use",
    "Hover over a bar, gap or memory. Drag to pan. To zoom, pinch, double-click, or scroll with Ctrl or ⌘.",
    html(
      "div.toolbar",
      search.elements,
      html("span.pushed", place),
      html("button", { onclick: () => timeline.zoom(2) }, "Zoom in"),
      html("button", { onclick: () => timeline.zoom(1 / 2) }, "Zoom out"),
      html("button", { onclick: () => timeline.reset() }, "Whole run"),
    ),
    html(
      "div.toolbar",
      checkbox("Mark the critical path", true, (critical) => show({ critical })),
      resources > AT_FIRST && checkbox("All resources", false, (allResources) => show({ allResources })),
      memories > AT_FIRST && checkbox("All memories", false, (allMemories) => show({ allMemories })),
      checkbox("Scale memories to their peaks", false, (toPeaks) => show({ toPeaks })),
    ),
    timeline.canvas,
    timelineLegend(solution, (layer) => search.choose(layer)),
    aggregation,
    contents.element,
  );
}

function timelineLegend({ critical_path, timeline }, onLayer) {
  const layers = timeline.legend.map(({ layer, color }) => ({
    label: html("button.plain", { title: layerName(layer), onclick: () => onLayer(layer) }, report.layer_labels[layer]),
    color,
  }));
  const groups = {
    "Critical path": [
      ...Object.keys(PATH_PARTS)
        .filter((part) => critical_path.cycles[part])
        .map((part) => PATH_PARTS[part]),
      { label: "Where it runs", color: COLORS.ink, shape: "line" },
    ],
    "Layers, busiest first": layers.length < report.layers.length ? [...layers, report.other_layers] : layers,
    Memories: [
      { label: "Weights", color: MEMORY_COLORS.weights },
      { label: "Activations", color: MEMORY_COLORS.activations },
      { label: "Peak", color: COLORS.ink, shape: "marker" },
    ],
  };
  return html(
    "dl.legends",
    Object.entries(groups).map(([title, items]) => [html("dt", title), html("dd", legend(items))]),
  );
}

/** That of the legend. While some layers are `found`, the rest fade. */
function layerColors({ timeline }, found) {
  const own = new Map(timeline.legend.map(({ layer, color }) => [layer, color]));
  if (!found.length) return (layer) => own.get(layer) ?? report.other_layers.color;
  const lit = new Set(found);
  return (layer) => (lit.has(layer) ? (own.get(layer) ?? COLORS.faint) : COLORS.line);
}

function isResource(lane) {
  return lane.kind !== "core" && lane.kind !== "host";
}

/** The `count` items that score most, in their own order. */
function foremost(items, count, score) {
  const chosen = new Set(items.toSorted((a, b) => score(b) - score(a)).slice(0, count));
  return items.filter((item) => chosen.has(item));
}

function timelineRows(solution, shown, contents) {
  const colorOf = layerColors(solution, shown.found);
  const spans = criticalSpans(solution);
  const lanes = solution.timeline.lanes.map((lane, index) => ({ ...lane, index }));
  const named = new Map(
    solution.resources.map((resource, index) => [resource.name, { ...resource, label: report.resource_labels[index] }]),
  );
  const cores = lanes.filter((lane) => !isResource(lane));
  const allResources = lanes.filter(isResource);
  const allMemories = memoriesOf(solution);
  const resources = shown.allResources
    ? allResources
    : foremost(allResources, AT_FIRST, (lane) => named.get(lane.name).busy_cycles);
  const memories = shown.allMemories ? allMemories : foremost(allMemories, AT_FIRST, (memory) => memory.peak_bits);
  // A canvas cannot be of any height, so the rows of a very large chip get thin.
  const height = (count, usual) => Math.min(usual, 3000 / count);
  const rowOf = (usual, count) => (lane) => {
    const name = lane.kind === "core" ? coreName(lane.index) : (named.get(lane.name)?.label ?? lane.name);
    const row = isResource(lane) ? resourceRow : laneRow;
    const critical = shown.critical ? spans[lane.index] : null;
    return row(solution, lane, { name, height: height(count, usual), colorOf, critical });
  };
  const memoryLook = (memory) => ({
    height: height(memories.length, 34),
    isToPeak: shown.toPeaks,
    picked: () => (contents.memory.index === memory.index ? contents.cycle : null),
    onPick: (cycle) => contents.pick(memory, cycle),
  });
  return [
    criticalRow(solution.critical_path),
    ...(solution.frames.length ? [headingRow("Frames: release ▸, deadline ┃")] : []),
    ...solution.networks.map(({ network }) => framesRow(network, solution.frames)),
    headingRow("Cores"),
    ...cores.map(rowOf(cores.length > 16 ? 14 : cores.length > 8 ? 18 : 24, cores.length)),
    headingRow(
      resources.length < allResources.length
        ? `The busiest ${resources.length} of ${allResources.length} resources`
        : "Resources",
    ),
    ...resources.map(rowOf(resources.length > 16 ? 14 : 18, resources.length)),
    headingRow(
      memories.length < allMemories.length
        ? `The fullest ${memories.length} of ${allMemories.length} memories`
        : "Memories",
    ),
    ...memories.map((memory) => memoryRow(solution, memory, memoryLook(memory))),
    ...(solution.power.power_mw.length ? [powerRow(solution.power)] : []),
  ];
}

function rooflineCard(solution) {
  const slopes = slopesOf(solution.roofline);
  return card(
    "Roofline",
    "Each layer with MACs, over the time in which it is at work. Its bytes and its slope are those of the off-chip " +
      "channel that it keeps busy longest.",
    rooflineChart(solution, slopes),
    legend([
      ...slopes.map(({ label, color }) => ({ label, color, shape: "dot" })),
      { label: "No off-chip traffic, so off the scale", color: COLORS.faint, shape: "triangle" },
      { label: "All PEs at work", color: COLORS.ink, shape: "line" },
    ]),
  );
}

function chipCard(solution) {
  const loads = [0, 0.01, 0.25, 0.5, 0.75, 1];
  const label = (load) => (load ? `${100 * load}% busy` : "Unused");
  const hasPills = layOutChip(report.chip, report.chip.links).pills.length > 0;
  return card(
    "Link loads",
    [
      "The share of the run that each link, bus and port needs for its bits. Off-chip memory is in orange.",
      hasPills && " A strip under a core is the port of its own buffer, or a link to or from its own router.",
    ],
    chipChart(solution),
    legend(loads.map((load) => ({ label: label(load), color: loadColor(load), shape: "line" }))),
  );
}
