"""What the user asked of a solution: changes to the chip, measured times, a frame rate, and groups of layers."""

from collections.abc import Sequence

from stream_sim.report.records import Measured, Report, WhatIf
from stream_sim.report.streams import power_mw_at
from stream_sim.report.tables.findings import gains_table, measured_table
from stream_sim.report.tables.rankings import keywords_table
from stream_sim.report.text.layout import Lines, gigabytes_per_second, paragraph, percent, table
from stream_sim.support.errors import InputError, did_you_mean
from stream_sim.support.tables import cell
from stream_sim.support.units import format_power


def lines(report: Report, target_fps: float | None, groups: Sequence[str]) -> Lines:
    return [
        *(_what_if(report["what_if"]) if report["what_if"] is not None else ()),
        *(_measured(report, report["measured"]) if report["measured"] is not None else ()),
        *(_frame_rate(report, target_fps) if target_fps is not None else ()),
        *(_groups(report, groups) if groups else ()),
    ]


def _what_if(changes: list[WhatIf]) -> Lines:
    references = (
        f": {x['reference_latency_cycles']:,.0f} cycles, {cell(x['reference_energy_pj'])} pJ" for x in changes
    )
    return [
        *table(gains_table(changes).in_views()),
        f"Gains are against the unchanged chip after the same searches{next(references, '')}.",
        "Cycles and energy may be of different plans.",
        *paragraph("The changes assume", dict.fromkeys(f"- {x['assumes']}" for x in changes if x["assumes"])),
    ]


def _measured(report: Report, measured: Measured) -> Lines:
    unmeasured = ", ".join(report["layers"][layer]["name"] for layer in measured["unmeasured"])
    return [
        *table(measured_table(report, measured), f", from {measured['file']}"),
        f"The mean absolute error is {percent(measured['mean_absolute_error']) or 'not known'}.",
        *paragraph("How the file was read", measured["notes"]),
        *paragraph("Matches no layer", (f"{x['name']} ({x['measured_us']:,.6g} us)" for x in measured["unmatched"])),
        *paragraph("Not measured", [unmeasured] * bool(unmeasured)),
    ]


def _frame_rate(report: Report, target_fps: float) -> Lines:
    solution, channels = report["solutions"][0], report["chip"]["offchip_channels"]
    if solution["networks"]:
        raise InputError(f"target fps: {report['workload']} is a scenario, which sets its own rates. Leave it out.")
    figures, traffic = solution["figures"], solution["steady_state"]["channel_bits"] or solution["offchip_channel_bits"]
    needed = gigabytes_per_second(sum(traffic) / report["batch"] * target_fps)
    sentences = [f"It needs {needed:,.4g} GB/s off-chip, on average."]
    for channel, bits in zip(channels, traffic, strict=True):
        own = needed * bits / max(sum(traffic), 1)
        present = gigabytes_per_second(channel["bits_per_cycle"] * report["clock_hz"])
        short = " That is more than the chip has." * (own > present)
        sentences.append(f"- {channel['name']}: {own:,.4g} GB/s of {present:,.4g} GB/s.{short}")
    if (reached := figures["frames_per_second"]) is not None:
        verb = "meets" if reached >= target_fps else "misses"
        sentences.append(f"Solution {solution['index']} {verb} the target: it sustains {reached:,.6g} frames a second.")
        rate = min(target_fps, reached)
        sentences.append(
            f"Its mean power at {rate:,.6g} frames a second is {format_power(power_mw_at(report, solution, rate))}."
        )
    sentences += [f"One frame is all of {text}." for text in inputs_text(report)]
    return paragraph(f"A target of {target_fps:,g} frames a second", sentences)


def inputs_text(report: Report) -> list[str]:
    """What one inference takes in, if that may be several samples that were not recognised as a batch."""
    several = [x for x in report["model"]["inputs"] if len(x["shape"]) > 1 and x["shape"][0] > 1]
    return [
        f'"{x["name"]}", which is {"x".join(map(str, x["shape"]))}'
        for x in several[:1]
        if report["own_batch"] == 1 and not report["solutions"][0]["networks"]
    ]


def _groups(report: Report, keywords: Sequence[str]) -> Lines:
    """A layer is in the group of the first keyword that its name holds, in either case."""
    by_layer, names = keywords_table(report, report["solutions"][0]), [layer["name"] for layer in report["layers"]]
    left, groups = {name: row[1:] for name, row in zip(names, by_layer.rows(), strict=True)}, []
    for keyword in keywords:
        if not (own := [name for name in left if keyword.casefold() in name.casefold()]):
            if any(keyword.casefold() in name.casefold() for name in names):
                raise InputError(f'group: earlier keywords take all the layers of "{keyword}". Put it before them.')
            raise InputError(f'group: no layer has "{keyword}" in its name. {did_you_mean(keyword, names)}')
        groups.append((keyword, [left.pop(name) for name in own]))
    groups += [("(the rest)", list(left.values()))] * bool(left)
    return table(by_layer.with_rows((keyword, *map(sum, zip(*rows, strict=True))) for keyword, rows in groups))
