"""The summary of a chip as tables of text."""

from collections import Counter
from typing import NamedTuple

from stream_sim.model.hardware.core_names import format_cores
from stream_sim.report.inspect.chip import Entry
from stream_sim.report.inspect.chip_routes import name_all
from stream_sim.support.units import format_bits


class ChipTable(NamedTuple):
    caption: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def chip_tables(chip: Entry) -> list[ChipTable]:
    clock_hz = chip["clock_hz"]
    return [
        ChipTable(
            f"{chip['name']} at {clock_hz / 1e6:,g} MHz: {_rate(chip['peak_ops_per_second'])} at peak. "
            "A multiply-accumulate is two operations.",
            ("core type", "cores", "array", "runs", "folds", "op_energy, pJ", "peak of all"),
            [_core_row(core) for core in chip["core_types"]],
        ),
        *_width_tables(chip),
        *_special_tables(chip),
        ChipTable(
            "Work beside the array's steps.",
            ("core type", "exp, div, sqrt", "activations folded", "post-processing", "multicast, reduction, pJ/bit"),
            [_work_row(core) for core in chip["core_types"] if core["runs"] != []],
        ),
        *_instruction_tables(chip),
        ChipTable(
            "Memories. Sizes and bandwidths are those of one instance, and off-chip after efficiency.",
            ("memory", "kind", "cores", "size", "holds", "bit/cycle", "GB/s", "pJ/bit read, write"),
            [_memory_row(memory, clock_hz) for memory in chip["memories"]],
        ),
        ChipTable(
            "Links, after efficiency. Transfers share each, and those between two ends go one way.",
            ("kind", "count", "joins", "bit/cycle", "GB/s", "latency", "pJ/bit"),
            [_link_row(link, clock_hz) for link in chip["links"]],
        ),
        *_dma_tables(chip),
        *_software_tables(chip["software"]),
        ChipTable(
            "Shortest routes, with the bandwidth of their narrowest link.",
            ("from", "to", "carries", "pairs", "hops", "bit/cycle", "GB/s"),
            [_route_row(route, clock_hz) for route in chip["routes"]],
        ),
    ]


def _width_tables(chip: Entry) -> list[ChipTable]:
    keys = ("activation_bits", "weight_bits", "speed", "op_energy_pj")
    rows = [
        (core["name"], *(f"{width[key]:.4g}" for key in keys))
        for core in chip["core_types"]
        for width in core["widths"] or ()
    ]
    header = ("core type", "activations", "weights", "speed", "op_energy, pJ")
    return [ChipTable("Bit widths. The peaks above are at a speed of 1.", header, rows)] * bool(rows)


def _special_tables(chip: Entry) -> list[ChipTable]:
    rows: list[tuple[str, ...]] = [
        (
            core["name"],
            f"{core['clock_hz'] / 1e6:,g} MHz",
            *(", ".join(core[key]) or "none" for key in ("sparsity", "zero_gating")),
            core["cost_model"] or ("in-memory" if core["macro"] else "ours"),
        )
        for core in chip["core_types"]
    ]
    is_plain = all(row[1:] == (f"{chip['clock_hz'] / 1e6:,g} MHz", "none", "none", "ours") for row in rows)
    title = "Clocks, zeros and cost models. A macro's peak is at 8 bits, and its op_energy is of the cells alone."
    return [] if is_plain else [ChipTable(title, ("core type", "clock", "zeros skipped", "gated", "cost model"), rows)]


def _work_row(core: Entry) -> tuple[str, ...]:
    unit = core["post_processing"]
    rate = f"{_number(unit['ops_per_cycle'])} op/cycle" if unit["ops_per_cycle"] else "pipelined"
    return (
        core["name"],
        ", ".join(map(str, core["function_cycles"].values())) + " cycles",
        str(unit["activations"]),
        f"{rate}, {core['op_energy_pj'] if unit['op_energy_pj'] is None else unit['op_energy_pj']:g} pJ",
        f"{core['multicast_pj_per_bit']:.3g}, {core['reduction_pj_per_bit']:.3g}",
    )


def _instruction_tables(chip: Entry) -> list[ChipTable]:
    rows: list[tuple[str, ...]] = [
        (
            core["name"],
            " x ".join(f"{loop} {size}" for loop, size in own["granule"].items()) or "one step",
            *(f"{own[key]:,}" for key in ("overhead_cycles", "least_cycles", "least_with_weights_cycles")),
        )
        for core in chip["core_types"]
        if (own := core["instruction"])
    ]
    header = ("core type", "granule", "overhead", "least", "least with weights")
    return [ChipTable("Instructions, in cycles.", header, rows)] * bool(rows)


def _software_tables(software: Entry) -> list[ChipTable]:
    launch_cycles, reloads, depth = software["launch_cycles"], software["reloads"], software["prefetch"]
    row = (
        f"{launch_cycles:,} cycles per {software['launch_per']}",
        ", ".join(reloads) or "nothing",
        "unlimited" if depth is None else str(depth),
    )
    table = ChipTable("Software.", ("launch", "reloads", "prefetch depth"), [row])
    return [table] * bool(launch_cycles or reloads or depth is not None)


def _dma_tables(chip: Entry) -> list[ChipTable]:
    rows: list[tuple[str, ...]] = [
        (
            owner["name"],
            f"{dma['setup_cycles']:,} cycles",
            f"{dma['issue_interval_cycles']:,} cycles",
            f"{dma['outstanding']:,} x {format_bits(dma['request_bits'])}" if dma["outstanding"] else "unlimited",
        )
        for owner in (*chip["core_types"], *chip["memories"])
        if (dma := owner.get("dma"))
    ]
    header = ("core type or buffer", "setup", "issue interval", "outstanding requests")
    return [ChipTable("DMA engines.", header, rows)] * bool(rows)


def host_line(chip: Entry) -> str:
    host = chip["host"]
    name = "Host (assumed)" if host["is_assumed"] else "Host"
    return (
        f"{name}: {_rate(host['ops_per_cycle'] * chip['clock_hz'])}, {host['latency_cycles']:,} cycles a call, "
        f"{host['op_energy_pj']:g} pJ an operation."
    )


def _core_row(core: Entry) -> tuple[str, ...]:
    runs, folds = ("all" if names is None else ", ".join(names) or "none" for names in (core["runs"], core["folds"]))
    array = " x ".join(map(str, core["array"].values()))
    energy, peak = f"{core['op_energy_pj']:g}", _rate(core["peak_ops_per_second"])
    return core["name"], format_cores(core["cores"]), array, runs, folds, energy, peak


def _memory_row(memory: Entry, clock_hz: float) -> tuple[str, ...]:
    size = format_bits(memory["size_bits"]) if memory["size_bits"] else "unlimited"
    ports = Counter((port["direction"], port["bits_per_cycle"]) for port in memory["ports"])
    widths = ", ".join(_times(n, _number(width)) + f" {way}" * (way != "both") for (way, width), n in ports.items())
    rates = ", ".join(_times(n, _gb_per_second(width, clock_hz)) for (_, width), n in ports.items())
    burst = f", bursts of {format_bits(memory['burst_bits'])}" if memory.get("burst_bits", 1) > 1 else ""
    stripe = f", stripes of {format_bits(memory['interleave_bits'])}" if memory.get("interleave_bits") else ""
    if cache := memory.get("cache"):
        size_bits, rate = cache["size_bits"], cache["miss_bits_per_cycle"]
        stripe += f", a cache of {format_bits(size_bits)} that misses at {_number(rate)} bit/cycle"
    below = f", below {name_all(memory['below'])}" if memory.get("below") else ""
    return (
        memory["name"],
        memory["kind"] + burst + stripe + below,
        format_cores(memory["cores"]) if memory["cores"] else "",
        _times(memory["count"], size),
        "all" if len(memory["holds"]) == 3 else ", ".join(memory["holds"]),
        widths or "unlimited",
        rates,
        f"{memory['read_pj_per_bit']:.3g}" + f", {memory['write_pj_per_bit']:.3g}" * _is_written(memory),
    )


def _is_written(memory: Entry) -> bool:
    return memory["kind"] not in ("offchip", "endpoint") or "outputs" in memory["holds"]


def _link_row(link: Entry, clock_hz: float) -> tuple[str, ...]:
    ends = [name_all(link["memories"]), f"core {format_cores(link['cores'])}" if link["cores"] else ""]
    routers = link["routers"]
    ends.append(f"{len(routers):,} routers" if len(routers) > 3 else ", ".join(routers))
    kind = link["kind"] if link["direction"] in (None, "both") else f"{link['direction']} port"
    kind += f" of {link['network']}" if link["network"] else ""
    return (
        kind + ", dimension-ordered" * link["is_dimension_ordered"],
        f"{link['count']:,}",
        ", ".join(filter(None, ends)),
        _number(link["bits_per_cycle"]),
        _gb_per_second(link["bits_per_cycle"], clock_hz),
        f"{link['latency_cycles']:,} cycles",
        f"{link['pj_per_bit']:.3g}",
    )


def _route_row(route: Entry, clock_hz: float) -> tuple[str, ...]:
    carries = "all" if len(route["carries"]) > 1 else route["carries"][0]
    ends = route["source"], route["target"], carries, f"{route['pairs']:,}"
    if route["hops"] is None:
        return *ends, "no direct route", "", ""
    width = route["bits_per_cycle"]
    return *ends, "-".join(map(str, dict.fromkeys(route["hops"]))), _number(width), _gb_per_second(width, clock_hz)


def _times(count: int, text: str) -> str:
    return text if count == 1 else f"{count:,} x {text}"


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 1000 else f"{value:.4g}"


def _gb_per_second(bits_per_cycle: float, clock_hz: float) -> str:
    return _number(bits_per_cycle * clock_hz / 8e9)


def _rate(ops_per_second: float) -> str:
    prefix, scale = next((p for p in (("T", 1e12), ("G", 1e9)) if ops_per_second >= p[1]), ("M", 1e6))
    return f"{_number(ops_per_second / scale)} {prefix}OP/s"
