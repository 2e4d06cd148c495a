// Two results side by side.

const comparison = JSON.parse(document.getElementById("report").textContent);

function main() {
  const title = ({ workload, hardware }) => `${workload} on ${hardware}`;
  const { a, b, notes } = comparison;
  document.title = `${title(a)} against ${title(b)} · stream-sim`;
  fill(document.querySelector("h1"), title(a), html("span", " against "), title(b));
  Object.assign(csvSubject, { "Result A": title(a), "Result B": title(b) });
  const cautions = notes.map((note) => html("p.caution", note));
  const sides = sideBySide(sideCard("A", a, null), sideCard("B", b, a));
  fill(document.querySelector("main"), cautions, sides, comparison.changes.length > 0 && changesCard(), layersCard());
}

function changesCard() {
  const columns = [
    proseColumn("Key", (change) => change.key),
    proseColumn("A", (change) => change.a),
    proseColumn("B", (change) => change.b),
  ];
  return card("Where the hardware differs", null, table("changes", columns, comparison.changes, { pageSize: 10 }));
}

function sideCard(name, side, reference) {
  const figures = [
    ["Latency", "seconds", (result) => result.latency_ms / 1e3],
    ["Energy", "pj", (result) => result.energy_pj],
    ["Off-chip", "bytes", (result) => (result.offchip_read_bits + result.offchip_write_bits) / 8],
    ["Peak memory", "bytes", (result) => result.peak_memory_bits / 8],
  ].map(([label, kind, of]) => {
    const ratio = reference && of(reference) ? `${fixed(of(side) / of(reference), 3)} × A` : "";
    return figure(label, quantity(kind, of(side)), ratio);
  });
  const front = `Its lower bound is ${fixed(side.lower_bound_cycles)} cycles, against ${fixed(side.latency_cycles)}.
    It sustains ${rounded(side.frames_per_second)} frames/s, at ${quantity("watts", side.power_mw / 1e3)}.
    The least energy on its front is ${quantity("pj", side.least_energy_pj)}.`;
  const texts = [html("p", side.verdict), html("p.note", front)];
  const origin = [side.source, `solution ${side.solution}`].filter(Boolean).join(", ");
  return card(`${name}: ${side.hardware}`, origin, html("div.figures.four", figures), texts);
}

function layersCard() {
  const { layers, a } = comparison;
  const pair = (title, key, scale, kind, typical) => {
    const of = (side) => (layer) => (layer[side] ? layer[side][key] * scale : null);
    const change = (layer) => (of("b")(layer) ?? 0) - (of("a")(layer) ?? 0);
    return [
      [`${title} A`, of("a")],
      [`${title} B`, of("b")],
      [`${title} B − A`, change],
    ].map(([text, value]) => quantityColumn(text, value, kind, typical));
  };
  const time = (title, key) => pair(title, key, 1e-6, "seconds", a.latency_ms / 1e4);
  const views = {
    Time: [time("Critical", "critical_us"), time("Compute", "compute_us")],
    Traffic: [time("IO", "io_us"), pair("Off-chip", "offchip_bits", 1 / 8, "bytes", 100 * 1024)],
    "Energy and place": [
      pair("Energy", "energy_pj", 1, "pj", a.energy_pj / 100),
      ["a", "b"].map((side) => textColumn(`Cores ${side.toUpperCase()}`, (layer) => layer[side]?.cores.join(", "), 20)),
      ["a", "b"].map((side) => numberColumn(`Tiles ${side.toUpperCase()}`, (layer) => layer[side]?.tiles)),
    ],
  };
  const columns = [
    proseColumn("Layer", (layer) => layer.name),
    textColumn("Operator", (layer) => (layer.a ?? layer.b).op, 18),
    ...Object.entries(views).flatMap(([view, own]) => own.flat().map((column) => ({ ...column, views: [view] }))),
  ];
  const listing = new Table("layers", columns, layers, { pageSize: 50 });
  const onView = (view) => listing.update({ view });
  listing.toolbar.prepend(switcher("Columns", Object.keys(views), null, onView));
  const note =
    "A layer's critical time is its share of the latency, so those add up. Sort by B − A to find what changed.";
  return card("Layer by layer", note, listing.element);
}
