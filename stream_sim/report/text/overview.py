"""The verdict, the front, the search and the chip."""

from typing import Any

from stream_sim.report.text.layout import Lines, gigabytes_per_second, heading, paragraph, table
from stream_sim.support.units import format_bits


def lines(report: dict[str, Any]) -> Lines:
    return [
        *heading(f"{report['workload']} on {report['hardware']}", "="),
        *paragraph("Verdict", report["solutions"][0]["verdict"]["sentences"]),
        *paragraph("Assumptions", (f"- {assumption}" for assumption in report["assumptions"])),
        *paragraph("Host operators", report["host_ops"]),
        *_setting(report),
        *_front(report),
        *_bounds(report),
        *_search(report["search"]),
    ]


def _setting(report: dict[str, Any]) -> Lines:
    chip, widths = report["chip"], report["bit_widths"]
    rows = [
        ("clock (MHz)", report["clock_hz"] / 1e6),
        ("batch", report["batch"]),
        ("MACs", report["macs"]),
        ("peak MACs a cycle", chip["peak_macs_per_cycle"]),
        *(
            (f"bandwidth, {each['name']} (GB/s)", gigabytes_per_second(each["bits_per_cycle"] * report["clock_hz"]))
            for each in chip["offchip_channels"]
        ),
        *((f"bits of {kind}", ", ".join(map(str, widths[kind])) or None) for kind in ("activations", "weights")),
        ("seed", str(report["search"]["seed"])),
        *report["versions"].items(),
    ]
    return table("In force", ("setting", "value"), rows)


def _front(report: dict[str, Any]) -> Lines:
    labels = {each["index"]: ", ".join(each["labels"]) for each in report["solutions"]}
    rows: list[tuple[Any, ...]] = [
        (
            str(point["index"]),
            labels.get(point["index"], ""),
            *_figures(point),
            format_bits(point["offchip_bits"]),
            point["latency_gap"],
            point["energy_gap"],
        )
        for point in report["front"]
    ]
    if report["baseline"]:
        rows.append(("baseline", "", *_figures(report["baseline"]), None, None, None))
    header = ("solution", "", "cycles", "energy (pJ)", "peak memory", "off-chip", "latency gap", "energy gap")
    return table("The Pareto front", header, rows, left=2)


def _figures(point: dict[str, Any]) -> tuple[Any, ...]:
    return point["latency_cycles"], point["energy_pj"], format_bits(point["peak_memory_bits"])


def _bounds(report: dict[str, Any]) -> Lines:
    bounds = {"with the mapping": report["lower_bound"], "with any mapping": report["lower_bound_unmapped"]}
    rows = [(name, b["resource"], b["latency_cycles"], b["energy_pj"]) for name, b in bounds.items()]
    limits = [(limit["resource"], limit["cycles"]) for limit in report["lower_bound"]["latency_terms"]]
    return [
        *table("Lower bounds", ("bound", "set by", "cycles", "energy (pJ)"), rows, left=2),
        *table("Limits on the latency", ("resource", "cycles"), limits),
    ]


def _search(search: dict[str, Any]) -> Lines:
    title = f"Convergence: {search['evaluations']:,} evaluations, ended by {search['ending']}"
    title += "".join(f"; {name} at most {most:,.0f}" for name, most in search["limits"].items())
    keys = ["evaluations", *search["objectives"]]
    return table(title, keys, ([row[key] for key in keys] for row in search["history"]), left=0)
