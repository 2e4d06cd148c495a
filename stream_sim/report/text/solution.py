"""One solution's tables."""

from stream_sim.evaluation.wording import energy_table
from stream_sim.model.hardware.core_names import name_cores
from stream_sim.report.records import Report
from stream_sim.report.records.chip import Chip
from stream_sim.report.records.solution import Figures, SolutionDetail, Sustained, path_cycles
from stream_sim.report.tables.activity import cores_table, gaps_table, idle_table, resources_table
from stream_sim.report.tables.findings import deadlines_table, peak_power_table
from stream_sim.report.tables.network import layers_table, loops_text
from stream_sim.report.tables.rankings import operators_table, top_layers_table
from stream_sim.report.text.layout import Lines, paragraph, percent, plain_table, share_of, table
from stream_sim.support.tables import Value, named_values
from stream_sim.support.units import format_bits, format_energy


def lines(report: Report, solution: SolutionDetail) -> Lines:
    names, layers = [layer["name"] for layer in report["layers"]], layers_table(report, solution)
    gaps, count = solution["gaps"], solution["gaps_over_threshold"]
    longest = f": the longest {len(gaps)} of {count:,}" * (count > len(gaps))
    return [
        *paragraph("Verdict", solution["verdict"]["sentences"] if solution is not report["solutions"][0] else ()),
        *(table(deadlines_table(solution["networks"])) if solution["networks"] else ()),
        *_figures(solution["figures"], solution["steady_state"]),
        *table(peak_power_table(solution), ", at a scenario's rates or else flat out"),
        *_critical_path(solution),
        *table(energy_table(solution["energy"]["by_component"], solution["figures"]["energy_pj"])),
        *table(cores_table(report, solution)),
        *table(idle_table(report, solution)),
        *table(gaps_table(report, gaps), f", over {report['idle_threshold_us']:,g} us{longest}"),
        *table(resources_table(report, solution)),
        *_memories(report["chip"], solution),
        *table(top_layers_table(report, solution, "sum_cycles")),
        *table(top_layers_table(report, solution, "io_cycles")),
        *table(operators_table(solution)),
        *_roofline(solution, names),
        *table(layers.in_views("Placement"), ": placement"),
        *table(layers.in_views("Time"), ": time"),
        *table(layers.in_views("Traffic"), ": traffic"),
        *_loop_nests(report, solution),
    ]


def _figures(figures: Figures, steady: Sustained) -> Lines:
    rows: list[tuple[str, Value]] = [
        ("latency (cycles)", figures["latency_cycles"]),
        ("latency (ms)", figures["latency_ms"]),
        ("interval (cycles)", steady["interval_cycles"]),
        ("frames a second", figures["frames_per_second"]),
        *[("tokens a second", figures["tokens_per_second"])] * (figures["tokens_per_second"] is not None),
        ("energy", format_energy(figures["energy_pj"])),
        ("power (mW)", figures["power_mw"]),
        ("MACs executed", figures.get("executed_macs")),
        ("utilisation of the matrix cores' PEs", percent(figures["mac_utilization"])),
        ("peak memory on chip", format_bits(figures["peak_memory_bits"])),
        ("off-chip reads of weights", format_bits(figures["offchip_weight_read_bits"])),
        ("off-chip reads of activations", format_bits(figures["offchip_activation_read_bits"])),
        ("off-chip writes", format_bits(figures["offchip_write_bits"])),
        ("of which spills", format_bits(figures["offchip_spill_bits"])),
        *((key, figures[key]) for key in ("tiles", "transfers", "stacks")),
        ("prefetch depth", "no limit" if figures["prefetch"] is None else figures["prefetch"]),
    ]
    return table(named_values("Key figures", "Figure", rows))


def _critical_path(solution: SolutionDetail) -> Lines:
    latency = path_cycles(solution)
    parts = (*solution["critical_path"]["cycles"].items(), ("total", latency))
    rows = [(part, cycles, share_of(cycles, latency)) for part, cycles in parts]
    return plain_table("The critical path", ("Part", "Cycles", "Share"), rows)


def _memories(chip: Chip, solution: SolutionDetail) -> Lines:
    rows = []
    for memory, use in zip(chip["memories"], solution["memory"], strict=True):
        size, peak = memory["capacity_bits"], use["peak_bits"]
        rows.append((memory["name"], format_bits(size), format_bits(peak), share_of(peak, size)))
    return plain_table("Memories", ("Memory", "Size", "Peak", "Share"), rows)


def _roofline(solution: SolutionDetail, names: list[str]) -> Lines:
    rows = [(names[x["layer"]], x["channel"], x["macs_per_byte"], x["macs_per_cycle"]) for x in solution["roofline"]]
    return plain_table("Roofline", ("Layer", "Busiest channel", "MACs per byte of it", "MACs a cycle"), rows, left=2)


def _loop_nests(report: Report, solution: SolutionDetail) -> Lines:
    lines = []
    for layer, row in zip(report["layers"], solution["layers"], strict=True):
        for number in dict.fromkeys(partition["nest"] for partition in row["partitions"]):
            nest = report["loop_nests"][number]
            cores = name_cores({partition["core"] for partition in row["partitions"] if partition["nest"] == number})
            cost = f"{nest['cycles']:,} cycles, {nest['utilization']:.1%} of the PEs"
            lines.append(f"{layer['name']} on {cores}, {loops_text(nest['tile']) or 'one point'}: {cost}")
            for depth, loop in enumerate(nest["loops"], 2):
                lines.append(" " * depth + loop["loop"] + f"  [{', '.join(loop['held'])}]" * bool(loop["held"]))
            lines += [f"  - {reason}" for reason in nest["reasons"]]
    return paragraph("The loop nest of each layer's first tile on each core", lines)
