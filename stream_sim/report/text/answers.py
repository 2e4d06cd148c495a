"""What the user asked of solution 0: changes to the chip, measured times, a frame rate, and groups of layers."""

from collections.abc import Sequence
from typing import Any

from stream_sim.report.text.layout import Lines, gigabytes_per_second, paragraph, percent, share_of, table
from stream_sim.support.errors import InputError, did_you_mean

_TIMES = ("sum_cycles", "compute_cycles", "io_cycles", "critical_cycles")


def lines(report: dict[str, Any], target_fps: float | None, groups: Sequence[str]) -> Lines:
    return [
        *(_what_if(report["what_if"]) if report["what_if"] is not None else ()),
        *(_measured(report, report["measured"]) if report["measured"] is not None else ()),
        *(_frame_rate(report, target_fps) if target_fps is not None else ()),
        *(_groups(report, groups) if groups else ()),
    ]


def _what_if(changes: list[dict[str, Any]]) -> Lines:
    rows = [
        (
            c["resource"],
            c["change"],
            c["latency_cycles"],
            percent(c["latency_gain"]),
            c["energy_pj"],
            percent(c["energy_gain"]),
        )
        for c in changes
    ]
    header = ("doubled", "change", "cycles", "saved", "energy (pJ)", "saved")
    rows[:0] = [("nothing", "", c["reference_latency_cycles"], "", c["reference_energy_pj"], "") for c in changes[:1]]
    return [
        *table("What would help", header, rows, left=2),
        "Gains are against the unchanged chip after the same searches. Cycles and energy may be of different plans.",
        *paragraph("Changes that failed", (f"{c['resource']}: {c['error']}" for c in changes if c["error"])),
        *paragraph("The changes assume", dict.fromkeys(f"- {c['assumes']}" for c in changes if c["assumes"])),
    ]


def _measured(report: dict[str, Any], measured: dict[str, Any]) -> Lines:
    def row(name: str, pair: dict[str, Any]) -> tuple[Any, ...]:
        return name, pair["measured_us"], pair["estimated_us"], percent(pair["error"], "+")

    names = [layer["name"] for layer in report["layers"]]
    rows = [row(" + ".join(names[n] for n in (x["layer"], *x["with_layers"])), x) for x in measured["layers"]]
    rows += [row("together", measured), ("mean absolute error", None, None, percent(measured["mean_absolute_error"]))]
    unmeasured = ", ".join(names[layer] for layer in measured["unmeasured"])
    header = ("layer", "measured (us)", "estimated (us)", "error")
    return [
        *table(f"Measured in {measured['file']}", header, rows),
        *paragraph("How the file was read", measured["notes"]),
        *paragraph("Matches no layer", (f"{x['name']} ({x['measured_us']:,.6g} us)" for x in measured["unmatched"])),
        *paragraph("Not measured", [unmeasured] * bool(unmeasured)),
    ]


def _frame_rate(report: dict[str, Any], target_fps: float) -> Lines:
    solution, channels = report["solutions"][0], report["chip"]["offchip_channels"]
    figures, traffic = solution["figures"], solution["offchip_channel_bits"]
    needed = gigabytes_per_second(figures["offchip_bits_per_frame"] * target_fps)
    sentences = [f"It needs {needed:,.4g} GB/s off-chip, on average."]
    for channel, bits in zip(channels, traffic, strict=True):
        own = needed * bits / max(sum(traffic), 1)
        present = gigabytes_per_second(channel["bits_per_cycle"] * report["clock_hz"])
        short = " That is more than the chip has." * (own > present)
        sentences.append(f"- {channel['name']}: {own:,.4g} GB/s of {present:,.4g} GB/s.{short}")
    if (reached := figures["frames_per_second"]) is not None:
        verb = "meets" if reached >= target_fps else "misses"
        sentences.append(f"Solution 0 {verb} the target, at {reached:,.6g} frames a second.")
    sentences += [f"One frame is all of {text}." for text in inputs_text(report)]
    return paragraph(f"A target of {target_fps:,g} frames a second", sentences)


def inputs_text(report: dict[str, Any]) -> list[str]:
    """What one inference takes in, if that may be several samples that were not recognised as a batch."""
    several = [x for x in report["model"]["inputs"] if len(x["shape"]) > 1 and x["shape"][0] > 1]
    return [
        f'"{x["name"]}", which is {"x".join(map(str, x["shape"]))}' for x in several[:1] if report["own_batch"] == 1
    ]


def _groups(report: dict[str, Any], keywords: Sequence[str]) -> Lines:
    """A layer is in the group of the first keyword that its name holds, in either case."""
    solution, names = report["solutions"][0], [layer["name"] for layer in report["layers"]]
    left, groups = dict(zip(names, solution["layers"], strict=True)), []
    for keyword in keywords:
        if not (own := [name for name in left if keyword.casefold() in name.casefold()]):
            if any(keyword.casefold() in name.casefold() for name in names):
                raise InputError(f'group: earlier keywords take all the layers of "{keyword}". Put it before them.')
            raise InputError(f'group: no layer has "{keyword}" in its name. {did_you_mean(keyword, names)}')
        groups.append((keyword, [left.pop(name) for name in own]))
    rows = []
    for keyword, layers in groups + [("(the rest)", list(left.values()))] * bool(left):
        times = [sum(layer[key] for layer in layers) for key in _TIMES]
        rows.append((keyword, len(layers), *times, share_of(times[-1], solution["figures"]["latency_cycles"])))
    header = ("group", "layers", "total", "compute", "load/store", "critical", "of the latency")
    return table("Cycles by group", header, rows)
