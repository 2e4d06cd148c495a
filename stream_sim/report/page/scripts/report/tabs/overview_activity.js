// The Overview's cards on when cores and links are busy, and why cores are idle.

function activityCard(name, note) {
  return tableCard(name, note, { pageSize: rowsPerPage() });
}

/** Cards side by side end together. */
function rowsPerPage() {
  return clamp(report.chip.cores.length, 8, 16);
}

function idleCard({ cores }) {
  const causes = Object.entries(report.idle_causes)
    .filter(([cause]) => cores.some((core) => core.idle_cycles[cause]))
    .map(([cause, label]) => ({ cause, label, color: IDLE_COLORS[cause] }));
  const busy = { label: "Busy", color: COLORS.blue };
  const partsOf = (core) => [
    { ...busy, value: core.busy_cycles },
    ...causes.map((look) => ({ ...look, value: core.idle_cycles[look.cause] })),
  ];
  const listing = described("idle-time", { pageSize: rowsPerPage() });
  const idle = listing.columns.find((column) => column.title === "Idle");
  const { show } = idle;
  idle.show = (value, id) =>
    html("span.metered.wide", splitBar(partsOf(cores[id]), duration), html("span", show(value)));
  listing.update({});
  const note = "Each bar is the whole run: busy, then idle by what the core waits for.";
  return card(listing.title, note, listing.element, legend([busy, ...causes]));
}

function gapsCard(solution) {
  const { cores, idle } = solution;
  const { core, start, end, cause, layer } = idle.gaps;
  const length = (gap) => end[gap] - start[gap];
  const column = (title, kind, value, letters) => columnOfKind({ title, kind, letters }, value);
  const from = column("From", "time", (gap) => start[gap]);
  const open = (gap) => {
    remember("cycles", cyclesSetting(...withMargins(start[gap], end[gap])));
    goTo("schedule");
  };
  const link = (value, gap) =>
    html("button.plain.link", { onclick: () => open(gap), ...tooltipOf(gapLines(solution, gap)) }, from.show(value));
  const columns = [
    column("Core", "text", (gap) => `Core ${core[gap]}`),
    { ...from, show: link },
    column("Length", "time", length),
    column("Cause", "text", (gap) => report.idle_causes[cause[gap]]),
    column("Next layer", "text", (gap) => layerName(layer[gap]), 24),
    { ...column("Waits for", "text", (gap) => awaitedTexts(solution, gap).join("; ")), views: ["export"] },
  ];
  const longest = largest(cores, (core) => core.longest_gap_cycles);
  const empty = longest ? `No gap is so long. The longest is ${duration(longest)}.` : "No core is ever idle.";
  const subject = { Solution: solution.index };
  const listing = new Table("gaps", columns, [], { pageSize: rowsPerPage(), empty, subject });
  const gaps = [...start.keys()].sort((a, b) => length(b) - length(a));
  const count = sum(cores, (core) => core.gap_count);
  const note = html("span");
  const input = { type: "number", min: 0, step: "any", value: report.idle_threshold_us };
  const threshold = field("Longer than", input, "µs", (text) => {
    const rows = gaps.filter((gap) => length(gap) * 1e6 > Number(text) * report.clock_hz);
    fill(
      note,
      rows.length === gaps.length && gaps.length < count
        ? `The longest ${fixed(rows.length)} of ${counted(count, "gap")}: the report keeps no more.`
        : `${fixed(rows.length)} of ${counted(count, "gap")}.`,
    );
    listing.update({ rows });
  });
  listing.toolbar.prepend(threshold);
  const advice = " The cause is that of most of a gap. Its start leads to the timeline.";
  return card("Long gaps", [note, advice], listing.element);
}
