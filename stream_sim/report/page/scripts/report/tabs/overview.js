// The Overview: the verdict, the figures, the heaviest layers and the model.

function overviewTab(solution) {
  return [
    verdictCard(solution),
    solution.networks.length > 0 &&
      tableCard("deadlines", "A latency runs from the release of a frame to its end, once the start-up has passed."),
    figuresCard(solution),
    sideBySide(frontCard(), convergenceCard()),
    takeAwayCard(pickedPoint()),
    sideBySide(
      activityCard("cores", "PEs in use is a core's operations, over its PEs times the run's time."),
      activityCard("links", "Links, ports and DMA engines, by the time that their work needs. The busiest come first."),
    ),
    sideBySide(
      tableCard("top-total", "The ten layers with the largest plain sum of tile and transfer times."),
      tableCard("top-io", "The ten layers whose transfers take longest."),
    ),
    sideBySide(idleCard(solution), gapsCard(solution)),
    sideBySide(tableCard("bit-widths", "For Conv, ConvTranspose, Gemm and MatMul."), modelCard()),
  ];
}

function verdictCard({ verdict }) {
  const [headline, ...reasons] = verdict.sentences;
  const { assumptions, host_ops, complete } = report;
  return html(
    "section.card",
    { "aria-label": "Verdict" },
    html("div.verdict", html("p", headline), html("p", reasons.join(" "))),
    !complete &&
      html("p.caution", "These figures are incomplete: they lack the time and energy of the host operators."),
    foldedList(counted(assumptions.length, "assumption"), assumptions),
    foldedList(counted(host_ops.length, "host operator"), host_ops),
  );
}

function figuresCard({ figures, steady_state, networks }) {
  const { chip, search, bit_widths } = report;
  const gap = (ratio) => (isShown(ratio) ? ` · ${fixed(ratio, 2)}× the bound` : "");
  const tokens = figures.tokens_per_second ? ` · ${rounded(figures.tokens_per_second)} tokens/s` : "";
  const interval = duration(steady_state.interval_cycles);
  const pace = networks.length
    ? `of all networks · hyperperiod ${interval}`
    : `a batch of ${report.batch} every ${interval}`;
  const [weights, activations] = [figures.offchip_weight_read_bits, figures.offchip_activation_read_bits].map(size);
  const widths = (bits) => (bits.length ? `${bits.join(", ")} bit` : "none");
  const onChip = [...new Set(chip.links.filter((link) => !link.is_offchip).map((link) => link.bits_per_cycle))];
  const speed = (bits) => `${fixed(bits, Number.isInteger(bits) ? 0 : 1)} bit/cycle (${bandwidth(bits)})`;
  const channel = ({ name, bits_per_cycle }) =>
    (chip.offchip_channels.length > 1 ? `${name}: ` : "") + speed(bits_per_cycle);
  const limits = Object.entries(search.limits).map(
    ([name, most]) => `\n${name} at ${name === "throughput" ? "least" : "most"} ${metricNamed(name).show(most)}`,
  );
  return card(
    "Key figures",
    null,
    html(
      "div.figures.four",
      figure(
        networks.length ? "Longest latency" : "Latency",
        `${rounded(figures.latency_ms)} ms`,
        counted(figures.latency_cycles, "cycle") + gap(figures.latency_gap),
      ),
      figure("Frame rate", `${rounded(figures.frames_per_second)} frames/s`, pace + tokens),
      figure(
        networks.length ? "Energy of a hyperperiod" : "Energy",
        energy(figures.energy_pj),
        `${power(figures.power_mw)} mean power${gap(figures.energy_gap)}`,
      ),
      figure(
        "Utilisation",
        percent(figures.mac_utilization),
        `of the matrix cores' ${fixed(chip.peak_macs_per_cycle)} MACs per cycle`,
      ),
      figure(
        state.solution.frames.length ? "MACs in a hyperperiod" : "MACs",
        quantity("count", state.solution.frames.length ? figures.executed_macs : report.macs),
        `${counted(report.layers.length, "layer")} in ${counted(figures.tiles, "tile")}`,
      ),
      figure("Peak memory", size(figures.peak_memory_bits), "the sum of the on-chip memories' peaks"),
      figure("Read from off-chip", size(figures.offchip_read_bits), `weights ${weights} · activations ${activations}`),
      figure(
        "Written off-chip",
        size(figures.offchip_write_bits),
        `${size(figures.offchip_spill_bits)} of it to be read again`,
      ),
    ),
    facts([
      ["Clock", `${fixed(report.clock_hz / 1e6, report.clock_hz % 1e6 ? 3 : 0)} MHz`],
      ["Off-chip bandwidth, sustained", chip.offchip_channels.map(channel).join("\n")],
      ["On-chip bandwidth, per link", onChip.map(speed).join("\n") || "no links"],
      ["Bit widths", `activations ${widths(bit_widths.activations)} · weights ${widths(bit_widths.weights)}`],
      ["Plan", `${counted(figures.stacks, "stack")} · prefetch depth ${figures.prefetch ?? "unlimited"}`],
      ["Search", `seed ${search.seed} · ${counted(search.evaluations, "evaluation")}`],
      ["Objectives", search.objectives.join(", ") + limits.join("")],
      [
        "Versions",
        Object.entries(report.versions)
          .map((pair) => pair.join("\u00a0"))
          .join(", "),
      ],
    ]),
  );
}

function modelCard() {
  const { inputs, outputs } = report.model;
  const note = `${counted(inputs.length, "input")} and ${counted(outputs.length, "output")} of the model.`;
  return tableCard("inputs-and-outputs", note);
}
