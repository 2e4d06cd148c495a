// Each layer under the roofs of the arrays and of the off-chip channel that it keeps busy longest.

/** One for each bandwidth that some layer stands under, the widest first. */
function slopesOf(points) {
  const colors = [COLORS.blue, COLORS.orange, COLORS.teal, COLORS.violet, COLORS.rose];
  const rates = [...new Set(points.map((point) => point.channel_bits_per_cycle).filter(Boolean))];
  return rates
    .toSorted((a, b) => b - a)
    .map((bits, index) => {
      const own = points.filter((point) => point.channel_bits_per_cycle === bits);
      const names = [...new Set(own.map((point) => point.channel))].join(", ");
      return { bits, label: `${names}: ${rounded(bits / 8)} B per cycle`, color: colors[index % colors.length] };
    });
}

function rooflineChart(solution, slopes) {
  const peak = report.chip.peak_macs_per_cycle;
  const points = solution.roofline.filter((point) => point.macs_per_cycle > 0);
  if (!points.length || !peak) return html("p.note", "No layer multiplies and accumulates on a core.");
  const ridges = slopes.map(({ bits }) => (8 * peak) / bits);
  const intensities = [
    ...(ridges.length ? ridges : [1]).flatMap((ridge) => [ridge / 2, ridge * 2]),
    ...points.map((point) => point.macs_per_byte).filter(Boolean),
  ];
  const across = logAxis("MACs per off-chip byte", intensities);
  const up = logAxis("MACs per cycle", [peak * 1.3, peak / 4, ...points.map((point) => point.macs_per_cycle)]);
  const colorOf = (point) => slopes.find(({ bits }) => bits === point.channel_bits_per_cycle)?.color ?? COLORS.faint;
  return plot(across, up, (x, y, box) => [
    slopes.map(({ bits, color }, index) => {
      const foot = Math.max(across.low, (8 * up.low) / bits);
      const d = `M${x(foot)},${y((foot * bits) / 8)}L${x(ridges[index])},${y(peak)}`;
      return svg("path.roof", { d, stroke: color });
    }),
    svg("path.roof", { d: `M${x(ridges[0] ?? across.low)},${y(peak)}H${box.right}`, stroke: COLORS.ink }),
    svg("text.end", { x: box.right - 4, y: y(peak) - 7 }, `${fixed(peak)} MACs per cycle`),
    points.map((point) =>
      rooflineMark(point, x(point.macs_per_byte || across.high), y(point.macs_per_cycle), colorOf(point)),
    ),
  ]);
}

function rooflineMark({ layer, macs_per_byte, macs_per_cycle, channel }, x, y, fill) {
  const traffic = macs_per_byte ? `${rounded(macs_per_byte)} MACs per byte (${channel})` : "No off-chip traffic";
  const tooltip = tooltipOf([layerName(layer), `${rounded(macs_per_cycle)} MACs per cycle`, traffic]);
  if (macs_per_byte) return svg("circle.layer", { cx: x, cy: y, r: 4.5, fill, ...tooltip });
  return svg("path.layer", { d: `M${x - 4},${y - 5}l9,5l-9,5z`, fill, ...tooltip });
}
