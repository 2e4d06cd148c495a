// The page of a language model's generation.

const generation = JSON.parse(document.getElementById("report").textContent);
const PHASES = { prefill: "Prefill", decode: "Decoding" };

function main() {
  document.title = `${generation.model} on ${generation.hardware} · stream-sim llm`;
  fill(document.querySelector("h1"), generation.model, html("span", " on "), generation.hardware);
  Object.assign(csvSubject, { Model: generation.model, Hardware: generation.hardware });
  const phases = Object.keys(PHASES);
  fill(
    document.querySelector("main"),
    answerCard(),
    sideBySide(phases.map(rateCard)),
    sideBySide(phases.map(kindsCard)),
    samplesCard(),
  );
}

function answerCard() {
  const { prompt, generate, batch, dram } = generation;
  const sentences = Object.entries(PHASES).map(([key, title]) => {
    const { gap, bound_by } = generation[key];
    return `${title} takes ${fixed(gap, 2)} times its lower bound, which is set by ${bound_by}.`;
  });
  const rates = [generation.first_tokens_per_second, generation.last_tokens_per_second].map((rate) => rounded(rate));
  const bytes = (bits) => quantity("bytes", bits / 8);
  const parts = `weights ${bytes(dram.weight_bits)} · KV cache ${bytes(dram.kv_cache_bits)}`;
  return html(
    "section.card",
    { "aria-label": "The generation" },
    html(
      "div.verdict",
      sentences.map((text) => html("p", text)),
    ),
    html(
      "div.figures",
      figure("Time to first token", quantity("seconds", generation.time_to_first_token_s), `${fixed(prompt)} tokens`),
      figure("Tokens a second", rounded(generation.tokens_per_second), `${rates.join(" to ")}, at a batch of ${batch}`),
      figure("Energy per token", quantity("pj", generation.energy_per_token_pj), `over ${counted(generate, "step")}`),
      figure("DRAM", bytes(generation.dram_bits), parts),
    ),
    foldedList("Assumptions", generation.assumptions),
  );
}

/** Time is linear between samples, so a rate is a curve. */
function curveOf(samples, key) {
  const tokens = generation.batch * samples[0].rows;
  const full = samples.filter((sample) => sample.rows === samples[0].rows);
  const between = (a, b, share) => [
    a.past + a.rows + share * (b.past - a.past),
    tokens / (a[key] + share * (b[key] - a[key])),
  ];
  const shares = Array.from({ length: 17 }, (_, index) => index / 16);
  return full.flatMap((sample, index) => shares.map((share) => between(full[index - 1] ?? sample, sample, share)));
}

function rateCard(key) {
  const { samples } = generation[key];
  const bounds = samples.map((sample) => (generation.batch * sample.rows) / sample.bound_seconds);
  const across = linearAxis("Context (tokens)", [0, ...samples.map((sample) => sample.past + sample.rows)]);
  const chart = plot(across, linearAxis("Tokens a second", [0, ...bounds]), (x, y) => {
    const line = (name) => `M${curveOf(samples, name).map(([context, rate]) => `${x(context)},${y(rate)}`).join("L")}`;
    const dot = (sample, rate, color, label) => {
      const context = `${fixed(sample.past + sample.rows)} tokens of context`;
      const lines = [context, `${label}: ${rounded(rate)} tokens a second`];
      return svg("circle", { cx: x(sample.past + sample.rows), cy: y(rate), r: 4, fill: color, ...tooltipOf(lines) });
    };
    return [
      svg("path.bound", { d: line("bound_seconds") }),
      svg("path.trace", { d: line("seconds") }),
      samples.map((sample, index) => dot(sample, bounds[index], COLORS.muted, "At most")),
      samples.map((sample) => dot(sample, sample.tokens_per_second, COLORS.accent, "Simulated")),
    ];
  });
  const keys = [
    { label: "Simulated", color: COLORS.accent, shape: "dot" },
    { label: "At most, by the bound", color: COLORS.muted, shape: "dashes" },
  ];
  return card(`${PHASES[key]}: rate against context`, null, chart, legend(keys));
}

function kindsCard(key) {
  const phase = generation[key];
  const rows = Object.entries(phase.seconds_by_kind).filter(([, seconds]) => seconds > 0);
  const columns = [
    textColumn("Kind", ([kind]) => kind),
    quantityColumn("Time", ([, seconds]) => seconds, "seconds", phase.seconds),
    shareColumn("Share", ([, seconds]) => seconds / phase.seconds),
  ];
  const link = html("a", { href: `${key}/report.html` }, "The report of one pass");
  const note = ["On the critical path. ", link, " tells more."];
  return card(`${PHASES[key]}: time by kind of layer`, note, table(`${key}-kinds`, columns, rows));
}

function samplesCard() {
  const rows = Object.entries(PHASES).flatMap(([key, phase]) =>
    generation[key].samples.map((row) => ({ phase, ...row })),
  );
  const columns = [
    textColumn("Phase", (row) => row.phase),
    numberColumn("Cached tokens", (row) => row.past),
    numberColumn("New tokens", (row) => row.rows),
    numberColumn("Time", (row) => 1e3 * row.seconds, "ms", 3),
    numberColumn("Gap", (row) => row.seconds / row.bound_seconds, "×", 2),
    numberColumn("Energy", (row) => row.energy_pj / 1e9, "mJ", 3),
    numberColumn("Tokens a second", (row) => row.tokens_per_second, "", 2),
  ];
  return card("Simulated passes", generation.interpolation, table("passes", columns, rows));
}
