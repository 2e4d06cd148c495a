"""The verdict, the front, the search and the chip."""

from stream_sim.report.differences import limit_text
from stream_sim.report.records import Report, Search
from stream_sim.report.tables.findings import bounds_table, labelled_front_table
from stream_sim.report.text.layout import Lines, gigabytes_per_second, heading, paragraph, plain_table, table
from stream_sim.support.tables import Value, named_values


def lines(report: Report) -> Lines:
    first = report["solutions"][0]
    which = [f"This is solution {first['index']}."] * bool(first["index"])
    return [
        *heading(f"{report['workload']} on {report['hardware']}", "="),
        *paragraph("Verdict", [*which, *first["verdict"]["sentences"]]),
        *paragraph("Assumptions", (f"- {assumption}" for assumption in report["assumptions"])),
        *paragraph("Host operators", report["host_ops"]),
        *_setting(report),
        *_front(report),
        *_bounds(report),
        *_search(report["search"]),
    ]


def _setting(report: Report) -> Lines:
    chip, widths = report["chip"], report["bit_widths"]
    rows: list[tuple[str, Value]] = [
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
    return table(named_values("In force", "Setting", rows))


def _front(report: Report) -> Lines:
    front = labelled_front_table(report)
    rows = front.rows()
    if own := report["baseline"]:
        known = "baseline", own["latency_cycles"], own["energy_pj"], own["peak_memory_bits"]
        rows.append((*known, *[None] * (len(front.columns) - len(known))))
    return table(front.with_rows(rows))


def _bounds(report: Report) -> Lines:
    bounds = {"with the mapping": report["lower_bound"], "with any mapping": report["lower_bound_unmapped"]}
    rows = [(name, b["resource"], b["latency_cycles"], b["energy_pj"]) for name, b in bounds.items()]
    return [
        *plain_table("Lower bounds", ("Bound", "Set by", "Latency (cycles)", "Energy (pJ)"), rows, left=2),
        *table(bounds_table(report, report["solutions"][0])),
    ]


def _search(search: Search) -> Lines:
    title = f"Convergence: {search['evaluations']:,} evaluations, ended by {search['ending']}"
    title += "".join(f"; {limit_text(name, limit)}" for name, limit in search["limits"].items())
    keys = ["evaluations", *search["objectives"]]
    return plain_table(title, keys, ([row[key] for key in keys] for row in search["history"]), left=0)
