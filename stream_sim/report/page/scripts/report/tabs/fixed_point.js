// Fixed point: what the widths cost in accuracy, and buy in time and energy.

const SNR_SERIES = [
  { key: "snr_db", label: "Accumulated", color: "blue" },
  { key: "snr_alone_db", label: "Alone, at its own result", color: "orange" },
  { key: "channel_snr_alone_db", label: "Alone, its median channel", color: "teal" },
  { key: "output_snr_alone_db", label: "Alone, at the model's outputs", color: "faint" },
];

function fixedPointTab() {
  const point = report.fixed_point;
  return [
    fixedPointSummary(point),
    point.candidates.length > 0 && candidatesCard(point),
    point.weakest_layer !== null && snrCard(point),
    html(
      "div.side-by-side.uneven",
      tableCard("float-nodes", "Its nodes.", { pageSize: 25 }),
      tableCard("fixed-layers", "Its layers, with the bits of their inputs, weights and results.", { pageSize: 25 }),
    ),
  ];
}

function decibels(snr) {
  return isShown(snr) ? `${fixed(snr, 1)} dB` : NONE;
}

function bitTrueText(outcome) {
  if (!outcome) return null;
  return outcome.difference_steps ? `off by ${counted(outcome.difference_steps, "step")}` : "match";
}

function fixedPointSummary(point) {
  const widths = Object.entries(point.widths).map(([key, bits]) =>
    figure(capitalised(key.replace("_bits", "s")), bits.length ? `${bits.join(", ")} bit` : NONE, ""),
  );
  const traffic = Object.entries(point.traffic).map(([name, { bytes, gigabytes_per_second: rate }]) =>
    figure(`Off-chip ${name}s`, size(8 * bytes), quantity("bytesPerSecond", isShown(rate) ? rate * 1e9 : null)),
  );
  const snrs = Object.values(point.snr_db).filter(isShown);
  const data = point.is_indicative ? "random inputs: only indicative" : counted(point.samples, "sample");
  const check = point.bit_true?.checked ? point.bit_true : null;
  return card(
    "Fixed-point summary",
    `Mode ${point.mode}. Figures are those of solution 0. Reads and writes are of activations.`,
    html(
      "div.figures.narrow",
      widths,
      figure("Frames a second", rounded(point.frames_per_second), ""),
      figure("Inference time", duration(point.latency_cycles), energy(point.energy_pj)),
      traffic,
      figure("Host nodes", fixed(point.host_ops.length), ""),
      figure("SNR", decibels(snrs.length ? Math.min(...snrs) : null), point.bit_true ? data : "needs mode 2"),
      figure("Bit-true", bitTrueText(check) ?? NONE, check ? counted(check.checked, "layer") : ""),
    ),
    foldedList("Accuracy", point.findings, true),
    foldedList("Files made", point.files),
  );
}

/** An SNR may be below 0, where `linearAxis` ends. */
function snrAxis(values) {
  const [low, high] = [Math.min(...values) - 3, Math.max(...values) + 3];
  const ticks = roundTicks(low, high, 6).values.map((tick) => [tick, fixed(tick)]);
  return { title: "SNR (dB)", share: (value) => (value - low) / (high - low), ticks };
}

function snrCard({ layers, weakest_layer }) {
  const values = layers.flatMap((layer) => SNR_SERIES.map(({ key }) => layer[key])).filter(isShown);
  const across = linearAxis("Layer, in order", [0, layers.length - 1]);
  across.ticks = across.ticks.filter(([tick]) => Number.isInteger(tick)).map(([tick]) => [tick, fixed(tick)]);
  const chart = plot(across, snrAxis(values), (x, y) =>
    SNR_SERIES.toReversed().map(({ key, color }) => {
      const points = layers.map((layer, n) => [x(n), y(layer[key]), layer]).filter(([, , at]) => isShown(at[key]));
      const mark = ([cx, cy, layer]) => {
        const lines = [layer.name, ...SNR_SERIES.map((each) => `${each.label}: ${decibels(layer[each.key])}`)];
        return [
          key === "snr_alone_db" && layer.name === weakest_layer && svg("circle.halo", { cx, cy, r: 7 }),
          svg("circle", { cx, cy, r: 2.5, fill: COLORS[color], ...tooltipOf(lines) }),
        ];
      };
      const line = points.map(([cx, cy]) => `${cx},${cy}`).join(" ");
      return [svg("polyline", { points: line, fill: "none", stroke: COLORS[color] }), points.map(mark)];
    }),
  );
  const items = SNR_SERIES.map(({ label, color }) => ({ label, color: COLORS[color], shape: "dot" }));
  const note = "Alone, only the layer's weights and result are quantised. The ring is at the weakest layer.";
  return card("SNR by layer", note, chart, legend(items));
}

/** Each label takes the nearest free place beside its point. One that had to move is tied to it by a line. */
function pointLabels(points, box) {
  const [dot, row, letter] = [6, 15, 9];
  const taken = points.map(({ cx, cy }) => ({ left: cx - dot, right: cx + dot, top: cy - dot, bottom: cy + dot }));
  const isApart = (a, b) => a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top;
  const isInside = (a) => a.left >= box.left && a.right <= box.right && a.top >= box.top && a.bottom <= box.bottom;
  const placed = ({ cx, cy, label }) => {
    for (let step = 0; ; step++) {
      const [rows, side, way] = [Math.floor(step / 4), step % 2 ? -1 : 1, step % 4 < 2 ? -1 : 1];
      const [x, y] = [cx + side * (rows ? 3 * dot : dot + 2), cy + way * rows * row];
      const far = x + side * letter * label.length;
      const place = { left: Math.min(x, far), right: Math.max(x, far), top: y - row / 2, bottom: y + row / 2 };
      if (!(isInside(place) || rows * row > box.bottom) || !taken.every((other) => isApart(place, other))) continue;
      taken.push(place);
      return [
        rows > 0 && svg("line", { x1: cx, y1: cy, x2: x - 2 * side, y2: y, stroke: COLORS.faint }),
        svg(side > 0 ? "text" : "text.end", { x, y: y + 4 }, label),
      ];
    }
  };
  return points.filter(({ label }) => label).map(placed);
}

function candidatesCard({ candidates, min_snr_db }) {
  const points = candidates.filter((each) => isShown(each.snr_db)).toSorted((a, b) => a.is_chosen - b.is_chosen);
  const colors = { Uniform: COLORS.faint, Mixed: COLORS.blue, Chosen: COLORS.orange };
  const chart = ({ title, of, kind, inUnits, show }) => {
    const costs = candidates.map((each) => inUnits(of(each)));
    const up = snrAxis([min_snr_db, ...points.map((each) => each.snr_db)]);
    return plot(linearAxis(title, costs, kind), up, (x, y, box) => {
      const dots = points.map((each) => {
        const [cx, cy, isMixed] = [x(inUnits(of(each))), y(each.snr_db), each.name.startsWith("mixed")];
        const color = colors[each.is_chosen ? "Chosen" : isMixed ? "Mixed" : "Uniform"];
        const tooltip = tooltipOf([each.name, decibels(each.snr_db), show(of(each))]);
        const mark = svg("circle", { cx, cy, r: 5, fill: color, stroke: "white", ...tooltip });
        return { cx, cy, mark, label: isMixed ? null : each.name };
      });
      const target = svg("path.bound", { d: `M${box.left},${y(min_snr_db)}H${box.right}` });
      return [target, pointLabels(dots, box), dots.map(({ mark }) => mark)];
    });
  };
  return card(
    "SNR against cost",
    `The target is ${decibels(min_snr_db)} at every output. A16W8 is 16-bit activations with 8-bit weights.`,
    sideBySide(chart(metricNamed("latency")), chart(metricNamed("energy"))),
    legend(Object.entries(colors).map(([label, color]) => ({ label, color, shape: "dot" }))),
    described("assignments").element,
  );
}
