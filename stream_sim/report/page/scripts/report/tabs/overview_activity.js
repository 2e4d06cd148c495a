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

function gapsCard({ longest_gaps: gaps, cores }) {
  const longest = largest(cores, (core) => core.longest_gap_cycles);
  const empty = longest ? `No gap is so long. The longest is ${duration(longest)}.` : "No core is ever idle.";
  const listing = described("gaps", { pageSize: rowsPerPage(), empty });
  const note = html("span");
  const threshold = field(
    "Longer than",
    { type: "number", min: 0, step: "any", value: report.idle_threshold_us },
    "µs",
    (text) => {
      const rows = [...gaps.keys()].filter((row) => gaps[row].cycles * 1e6 > Number(text) * report.clock_hz);
      const mayLack = rows.length === gaps.length && gaps.length < sum(cores, (core) => core.gap_count);
      fill(
        note,
        mayLack
          ? `The longest ${fixed(rows.length)} gaps: the report keeps no more.`
          : `${counted(rows.length, "gap")}.`,
      );
      listing.update({ rows });
    },
  );
  listing.toolbar.prepend(threshold);
  return card(listing.title, [note, " The cause is that of most of a gap."], listing.element);
}
