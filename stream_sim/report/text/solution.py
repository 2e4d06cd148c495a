"""One solution's tables."""

from typing import Any

from stream_sim.report.text.layout import Lines, paragraph, percent, share_of, sizes, table, whole_bytes
from stream_sim.support.units import format_bits, format_energy

_TIMES = {"total": "sum_cycles", "compute": "compute_cycles", "load/store": "io_cycles", "critical": "critical_cycles"}
_OF_A_LAYER = {
    "MAC": "mac_cycles",
    "matrix": "matrix_cycles",
    "other": "other_cycles",
    "host": "host_cycles",
    "read": "read_cycles",
    "read (B)": "read_bits",
    "weights": "weight_read_cycles",
    "weights (B)": "weight_read_bits",
    "write": "write_cycles",
    "write (B)": "write_bits",
    "off-chip (B)": "offchip_bits",
    "sum": "sum_cycles",
    "overlapped": "overlapped_cycles",
    "critical": "critical_cycles",
    "energy (pJ)": "energy_pj",
}


def lines(report: dict[str, Any], solution: dict[str, Any]) -> Lines:
    names = [layer["name"] for layer in report["layers"]]
    return [
        *paragraph("Verdict", solution["verdict"]["sentences"] if solution["index"] else ()),
        *_figures(solution["figures"]),
        *_parts(solution),
        *_cores(report, solution),
        *_gaps(report, solution, names),
        *_links_and_memories(report["chip"], solution),
        *_rankings(solution, names),
        *_layers(solution, names),
        *_loop_nests(solution, names),
    ]


def _figures(figures: dict[str, Any]) -> Lines:
    rows = [
        ("latency (cycles)", figures["latency_cycles"]),
        ("latency (ms)", figures["latency_ms"]),
        ("frames a second", figures["frames_per_second"]),
        *[("tokens a second", figures["tokens_per_second"])] * (figures["tokens_per_second"] is not None),
        ("energy", format_energy(figures["energy_pj"])),
        ("power (mW)", figures["power_mw"]),
        ("utilisation of the matrix cores' PEs", percent(figures["mac_utilization"])),
        ("peak memory on chip", format_bits(figures["peak_memory_bits"])),
        ("off-chip reads of weights", format_bits(figures["offchip_weight_read_bits"])),
        ("off-chip reads of activations", format_bits(figures["offchip_activation_read_bits"])),
        ("off-chip writes", format_bits(figures["offchip_write_bits"])),
        ("of which spills", format_bits(figures["offchip_spill_bits"])),
        *((key, figures[key]) for key in ("tiles", "transfers", "stacks")),
        ("prefetch depth", "no limit" if figures["prefetch"] is None else figures["prefetch"]),
    ]
    return table("Key figures", ("figure", "value"), rows)


def _parts(solution: dict[str, Any]) -> Lines:
    def summed(parts: dict[str, Any], total: float) -> list[tuple[Any, ...]]:
        return [(name, value, share_of(value, total)) for name, value in (*parts.items(), ("total", total))]

    figures = solution["figures"]
    path = summed(solution["critical_path"]["cycles"], figures["latency_cycles"])
    energy = summed(solution["energy"]["by_component"], figures["energy_pj"])
    return [
        *table("The critical path", ("part", "cycles", "share"), path),
        *table("Energy", ("component", "pJ", "share"), energy),
    ]


def _cores(report: dict[str, Any], solution: dict[str, Any]) -> Lines:
    causes, latency = list(solution["cores"][0]["idle_cycles"]), solution["figures"]["latency_cycles"]
    rows = [
        (
            f"{index} ({chip_core['type']})",
            core["busy_cycles"],
            share_of(core["busy_cycles"], latency),
            percent(core["pe_utilization"]),
            *(core["idle_cycles"][cause] for cause in causes),
            *(core[key] for key in ("gap_count", "mean_gap_cycles", "longest_gap_cycles")),
        )
        for index, (core, chip_core) in enumerate(zip(solution["cores"], report["chip"]["cores"], strict=True))
    ]
    header = ("core", "busy", "share", "PEs used", *causes, "gaps", "mean", "longest")
    return table("Cores: busy cycles, and idle cycles by cause", header, rows)


def _gaps(report: dict[str, Any], solution: dict[str, Any], names: list[str]) -> Lines:
    rows = [
        (gap["cause"], None if gap["layer"] is None else names[gap["layer"]], gap["core"], gap["start"], gap["cycles"])
        for gap in solution["gaps"]
    ]
    count = solution["gaps_over_threshold"]
    title = f"Gaps over {report['idle_threshold_us']:,g} us" + f": the longest {len(rows)} of {count:,}" * (
        count > len(rows)
    )
    return table(title, ("cause", "next layer", "core", "start", "cycles"), rows, left=2)


def _links_and_memories(chip: dict[str, Any], solution: dict[str, Any]) -> Lines:
    latency = solution["figures"]["latency_cycles"]
    links = [
        (
            link["name"],
            link["kind"],
            link["bits_per_cycle"],
            use["busy_cycles"],
            share_of(use["busy_cycles"], latency),
            whole_bytes(use["bits"]),
        )
        for link, use in zip(chip["links"], solution["links"], strict=True)
    ]
    memories = [
        (
            m["name"],
            format_bits(m["capacity_bits"]),
            format_bits(use["peak_bits"]),
            share_of(use["peak_bits"], m["capacity_bits"]),
        )
        for m, use in zip(chip["memories"], solution["memory"], strict=True)
    ]
    return [
        *table("Links and ports", ("name", "kind", "bit/cycle", "busy", "share", "bytes"), links, left=2),
        *table("Memories", ("memory", "size", "peak", "share"), memories),
    ]


def _rankings(solution: dict[str, Any], names: list[str]) -> Lines:
    def top(title: str, key: str) -> Lines:
        rows = [(names[n], *(solution["layers"][n][time] for time in _TIMES.values())) for n in solution[key]]
        return table(title, ("layer", *_TIMES), rows)

    by_op = [[row[key] for key in ("op", "layers", "macs", *_TIMES.values(), "energy_pj")] for row in solution["by_op"]]
    points = [
        (names[point["layer"]], point["channel"], point["macs_per_byte"], point["macs_per_cycle"])
        for point in solution["roofline"]
    ]
    return [
        *top("Layers with the most cycles in total", "top_total"),
        *top("Layers with the most cycles of loads and stores", "top_io"),
        *table("Cycles by operator type", ("op", "layers", "MACs", *_TIMES, "energy (pJ)"), by_op),
        *table("Roofline", ("layer", "busiest channel", "MACs per byte of it", "MACs a cycle"), points, left=2),
    ]


def _layers(solution: dict[str, Any], names: list[str]) -> Lines:
    def figures(row: dict[str, Any]) -> list[Any]:
        return [whole_bytes(row[key]) if key.endswith("_bits") else row[key] for key in _OF_A_LAYER.values()]

    rows = [
        (name, ",".join(map(str, row["cores"])) or "host", row["stack"], row["order"], row["tiles"], *figures(row))
        for name, row in zip(names, solution["layers"], strict=True)
    ]
    rows.append(("total", "", "", "", "", *figures(solution["totals"])))
    return table("Layers, in cycles", ("layer", "cores", "stack", "order", "tiles", *_OF_A_LAYER), rows, left=2)


def _loop_nests(solution: dict[str, Any], names: list[str]) -> Lines:
    lines = []
    for name, row in zip(names, solution["layers"], strict=True):
        if nest := row["loop_nest"]:
            cost = f"{nest['cycles']:,} cycles, {nest['utilization']:.1%} of the PEs"
            lines.append(f"{name} on core {nest['core']}, {sizes(nest['tile']) or 'one point'}: {cost}")
            for depth, loop in enumerate(nest["loops"], 2):
                lines.append(" " * depth + loop["loop"] + f"  [{', '.join(loop['held'])}]" * bool(loop["held"]))
            lines += [f"  - {reason}" for reason in nest["reasons"]]
    return paragraph("The loop nest of each layer's first tile", lines)
