// The Analysis: bandwidth for a frame rate, time by operator and by keyword, and measured times.

function analysisTab(solution) {
  const note = "Totals are plain sums over all cores and links. It is the critical path that adds up to the latency.";
  return [
    !solution.networks.length && frameRateCard(solution),
    solution.steady_state.peak_power.length > 0 &&
      tableCard(
        "peak-power",
        `The mean in the fullest window, ${solution.networks.length ? "at the scenario's rates" : "flat out"}.`,
      ),
    tableCard("operator-types", note, { pageSize: 20 }),
    keywordsCard(),
    measuredCard(),
  ];
}

function frameRateCard(solution) {
  const answer = html("div.stack");
  const input = { type: "number", min: 0, step: "any", value: report.target_fps ?? 30 };
  const target = field("Target", input, "frames/s", (text) => {
    fill(answer, Number(text) > 0 ? frameRateAnswer(Number(text), solution) : html("p.note", "Type a rate above 0."));
  });
  const note = "Means over time, if every frame is as in this solution's steady state.";
  return card("Bandwidth and power at a frame rate", note, html("div.toolbar", target), answer);
}

/** As `mean_power_mw` in Python. */
function meanPowerMw({ energy_pj, interval_cycles, idle_pj_per_cycle, wakes }, duty) {
  const period = Math.max(interval_cycles, 1) / Math.min(duty, 1);
  const idle = period - interval_cycles;
  const waking = sum(wakes, ([pjPerCycle, cycles]) => pjPerCycle * Math.min(cycles, idle));
  return ((energy_pj + idle_pj_per_cycle * idle + waking) / period) * report.clock_hz * 1e-9;
}

function frameRateAnswer(rate, { figures: { frames_per_second }, steady_state, offchip_channel_bits }) {
  const traffic = steady_state.channel_bits.length ? steady_state.channel_bits : offchip_channel_bits;
  const bitsPerFrame = sum(traffic, (bits) => bits) / report.batch;
  const needed = (rate * bitsPerFrame) / report.clock_hz;
  // One channel cannot lend its bandwidth to another, so the fullest decides.
  const channels = report.chip.offchip_channels.map(({ name, bits_per_cycle }, index) => {
    const own = (rate * traffic[index]) / report.batch / report.clock_hz;
    return { name, load: own / bits_per_cycle, text: `${bandwidth(own)} of ${bandwidth(bits_per_cycle)}` };
  });
  const fullest = channels.reduce((a, b) => (b.load > a.load ? b : a));
  const reached = `${rounded(frames_per_second)} frames/s`;
  const warning =
    fullest.load > 1
      ? `The target needs more bandwidth than the chip has (${fullest.name}: ${fullest.text}). ` +
        `This solution reaches ${reached}.`
      : `The chip has that bandwidth, but this solution reaches only ${reached}.`;
  return [
    html(
      "div.figures",
      figure("Needed", bandwidth(needed), `${rounded(needed)} bit/cycle`),
      figure("Of the fullest channel", percent(fullest.load), `${fullest.name}: ${fullest.text}`),
      figure("Traffic per frame", size(bitsPerFrame), "read and written"),
      figure("This solution reaches", reached, "sustained"),
      figure(
        "Mean power",
        power(meanPowerMw(steady_state, rate / frames_per_second)),
        rate > frames_per_second ? "flat out" : "at the target, with idle time",
      ),
    ),
    channels.length > 1 && facts(channels.map(({ name, text, load }) => [name, `${text} (${percent(load)})`])),
    isShown(frames_per_second) && rate > frames_per_second && html("p.caution", warning),
  ];
}

function keywordsCard() {
  const names = state.solution.tables.groups.columns[0].values;
  const valueOf = (values, group) => (values === names ? group.name : sum(group.layers, (layer) => values[layer]));
  const listing = described("groups", { rows: [] }, valueOf);
  const input = { type: "text", placeholder: "such as: attention, layer1", value: report.groups.join(", ") };
  const keywords = field("Keywords", input, null, (text) => listing.update({ rows: groupByKeyword(text) }));
  listing.toolbar.prepend(keywords);
  const note =
    "Separate the keywords with commas. A layer counts once, under the first keyword in its name, whatever the case.";
  return card(listing.title, note, listing.element);
}

function groupByKeyword(text) {
  const keywords = [...new Set(text.split(",").map((word) => word.trim().toLowerCase()))].filter(Boolean);
  const groups = report.layers.map(({ name }) => keywords.find((keyword) => name.toLowerCase().includes(keyword)));
  return [...keywords, undefined].map((keyword) => ({
    name: keyword ?? (keywords.length ? "(the rest)" : "(all layers)"),
    layers: [...groups.keys()].filter((layer) => groups[layer] === keyword),
  }));
}

function measuredCard() {
  const { measured } = report;
  const title = "Measured beside estimated";
  if (!measured) {
    const note = "To compare with a CSV of layer times from a board, or with an ONNX Runtime profile, run:";
    return card(title, note, analyzeCommand("--measured", "FILE"));
  }
  const time = (us) => quantity("seconds", us / 1e6);
  const signed = (error) => (isShown(error) ? `${error < 0 ? "−" : "+"}${percent(Math.abs(error))}` : NONE);
  const leftOut = (summary, texts) => foldedList(`${summary}: ${texts.length}`, texts);
  return card(
    title,
    [`From ${measured.file}, against solution ${report.solutions[0].index}. `, measured.notes.join(" ")],
    state.solution !== report.solutions[0] && html("p.caution", "This card is not of the solution that you picked."),
    html(
      "div.figures.four",
      figure("Measured", time(measured.measured_us), counted(measured.layers.length, "matched layer")),
      figure("Estimated", time(measured.estimated_us), "their times with overlap"),
      figure("Error of the sum", signed(measured.error), "estimated over measured, less 1"),
      figure("Mean absolute error", percent(measured.mean_absolute_error), "per layer"),
    ),
    described("measured", { pageSize: 20 }).element,
    leftOut(
      "In the file, but in no layer",
      measured.unmatched.map((row) => `${row.name}: ${time(row.measured_us)}`),
    ),
    leftOut("Layers that the file lacks", measured.unmeasured.map(layerName)),
  );
}
