"""Writes an accelerator that was read from a file in our own format, so that it reads back equal."""

import json
import math
import re
import textwrap
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from stream_sim.formats.hardware.core_schema import SET_BY_A_MACRO
from stream_sim.formats.hardware.core_types import carried
from stream_sim.formats.hardware.link_grouping import LinkGroup, link_groups, listed_routers
from stream_sim.formats.hardware.schema import OFFCHIP
from stream_sim.model.hardware.accelerator import (
    FLOWS,
    READ_FLOWS,
    WRITE_FLOWS,
    Accelerator,
    Buffer,
    Cache,
    Compression,
    CoreType,
    Dma,
    FunctionTimes,
    Host,
    Instruction,
    Link,
    Macro,
    MemoryLevel,
    OffchipMemory,
    Port,
    PostProcessing,
    Software,
    Unrolling,
    Width,
)
from stream_sim.model.hardware.macros import CELLS
from stream_sim.model.loops import LOOPS, ROLES

LINE_WIDTH = 120
_TABLES = ("memories", "ports", "links", "offchip", "endpoints", "buffers")
_WIDTH_KEYS = {"both": "bandwidth", "read": "read_bandwidth", "write": "write_bandwidth", "weights": "weight_bandwidth"}
_SHORT_FORMS = ({"bandwidth": FLOWS}, {"read_bandwidth": READ_FLOWS, "write_bandwidth": WRITE_FLOWS})

Entry = dict[str, Any]
"""Keys of the file. One whose value is None is left out."""


def hardware_text(accelerator: Accelerator) -> str:
    """The YAML text, with the assumptions as comments on top."""
    comments = ["# Assumed when this was converted:"] * bool(accelerator.assumptions)
    for assumption in accelerator.assumptions:
        plain = "".join(c if c.isprintable() else " " for c in assumption)
        comments += textwrap.wrap(plain, LINE_WIDTH, initial_indent="# - ", subsequent_indent="#   ")
    return "\n".join([*comments, *_block(_file(accelerator), "")]) + "\n"


def hardware_entries(accelerator: Accelerator) -> Any:
    """The same as a dict."""

    def given(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: given(each) for key, each in value.items() if each is not None}
        return list(map(given, value)) if isinstance(value, list | tuple) else value

    return given(_file(accelerator))


def _file(accelerator: Accelerator) -> Entry:
    offchip = [_offchip(memory, accelerator) for memory in accelerator.offchip if not memory.is_endpoint]
    runs = [(name, len(list(run))) for name, run in groupby(core.name for core in accelerator.cores)]
    return {
        "name": accelerator.name,
        "clock": _frequency(accelerator.clock_hz),
        "static_power": _with_unit(accelerator.static_pj_per_cycle or None, "pJ/cycle"),
        "offchip": offchip if len(offchip) > 1 else offchip[0],
        "endpoints": [_endpoint(memory, accelerator) for memory in accelerator.offchip if memory.is_endpoint] or None,
        "buffers": [_buffer(buffer, accelerator) for buffer in accelerator.buffers] or None,
        "host": _host(accelerator.host) if accelerator.host and not accelerator.host.is_assumed else None,
        "software": _software(accelerator.software),
        "compression": None if accelerator.compression == Compression() else vars(accelerator.compression),
        "core_types": {core.name: _core_type(core, accelerator.clock_hz) for core in accelerator.cores},
        "cores": [name if length == 1 else {"type": name, "count": length} for name, length in runs],
        "routers": listed_routers(accelerator) or None,
        "links": [_links(group) for group in link_groups(accelerator)] or None,
        "shared_memories": [{"memory": s.memory, "cores": s.cores} for s in accelerator.shared_memories] or None,
    }


def _offchip(memory: OffchipMemory, accelerator: Accelerator) -> Entry:
    ports = [link for link in accelerator.links if link.memory == memory.name]
    attachments = [port.cores for port in ports if port.direction == ports[0].direction]
    cores = attachments if len(set(attachments)) > 1 else attachments[0]
    ported = {link.memory for link in accelerator.links}
    linked = [accelerator.node_of(buffer.name) for buffer in accelerator.buffers if buffer.name not in ported]
    defaults = (*range(len(accelerator.cores)), *linked), (accelerator.node_of(memory.name),)
    is_unwritten = "outputs" not in memory.holds and not memory.write_pj_per_bit
    is_alone = all(other is memory or other.is_endpoint for other in accelerator.offchip)
    return {
        "name": None if memory.name == OFFCHIP and is_alone else memory.name,
        "size": memory.size_bits and _size(memory.size_bits),
        "holds": None if memory.holds == ROLES else memory.holds,
        **{_WIDTH_KEYS[port.direction]: _with_unit(_peak(port, memory.efficiency), "bit/cycle") for port in ports},
        "efficiency": None if memory.efficiency == 1 else memory.efficiency,
        "burst": _size(memory.burst_bits) if memory.burst_bits > 1 else None,
        "layout": memory.layout,
        "filter_layout": memory.filter_layout,
        "cache": memory.cache and _cache(memory.cache),
        "interleave": memory.interleave_bits and _size(memory.interleave_bits),
        **({"read_energy": _with_unit(memory.read_pj_per_bit, "pJ/bit")} if is_unwritten else _energies(memory)),
        "latency": _with_unit(ports[0].latency_cycles or None, "cycles"),
        "ports": len(attachments) if len(attachments) > 1 else None,
        "cores": None if cores in defaults else cores,
    }


def _cache(cache: Cache) -> Entry:
    return {
        "size": _size(cache.size_bits),
        "miss_bandwidth": _with_unit(cache.miss_bits_per_cycle, "bit/cycle"),
        "write_miss_bandwidth": _with_unit(cache.write_miss_bits_per_cycle, "bit/cycle"),
    }


def _endpoint(memory: OffchipMemory, accelerator: Accelerator) -> Entry:
    """It has no `ports`, so several need a list of cores each."""
    entry = _offchip(memory, accelerator)
    if (count := entry.pop("ports")) and not isinstance(entry["cores"], list):
        entry["cores"] = [entry["cores"] or list(range(len(accelerator.cores)))] * count
    return entry


def _peak(port: Link, efficiency: float) -> float:
    """The bandwidth that the efficiency was applied to. Dividing can miss it by the last bit."""
    near = port.bits_per_cycle / efficiency
    peaks = near, math.nextafter(near, 0), math.nextafter(near, math.inf)
    return min(peaks, key=lambda peak: (peak * efficiency != port.bits_per_cycle, len(repr(peak))))


def _buffer(buffer: Buffer, accelerator: Accelerator) -> Entry:
    latency_cycles = next((link.latency_cycles for link in accelerator.links if link.memory == buffer.name), 0)
    return {
        "name": buffer.name,
        "size": _size(buffer.size_bits),
        "cores": buffer.cores,
        "holds": None if buffer.holds == ROLES else buffer.holds,
        **{_WIDTH_KEYS[direction]: _with_unit(width, "bit/cycle") for direction, width in buffer.bandwidths},
        **_energies(buffer),
        "latency": _with_unit(latency_cycles or None, "cycles"),
        "dma": buffer.dma and _dma(buffer.dma),
    }


def _dma(dma: Dma) -> Entry:
    return {
        "setup": _with_unit(dma.setup_cycles, "cycles"),
        "issue_interval": _with_unit(dma.issue_interval_cycles, "cycles"),
        "outstanding": dma.outstanding,
        "request": dma.outstanding and _size(dma.request_bits),
    }


def _host(host: Host) -> Entry:
    return {
        "throughput": _with_unit(host.ops_per_cycle, "op/cycle"),
        "latency": _with_unit(host.latency_cycles or None, "cycles"),
        "op_energy": _with_unit(host.op_energy_pj or None, "pJ"),
    }


def _links(group: LinkGroup) -> Entry:
    link = group.link
    return {
        **group.shape,
        "network": link.network,
        "interface": _with_unit(group.interface_bits_per_cycle, "bit/cycle"),
        "bandwidth": _with_unit(link.bits_per_cycle, "bit/cycle"),
        "latency": _with_unit(link.latency_cycles or None, "cycles"),
        "energy": _with_unit(link.pj_per_bit, "pJ/bit"),
    }


def _core_type(core: CoreType, chip_hz: float) -> Entry:
    entry = {
        "clock": None if core.clock_ratio == 1 else _frequency(float(f"{core.clock_ratio * chip_hz:.14g}")),
        "cost_model": core.cost_model,
        "macro": core.macro and _macro(core.macro, *(size for _, size in core.array)),
        "sparsity": core.skips or None,
        "zero_gating": core.gates or None,
        "runs": core.runs,
        "folds": core.folds,
        "array": dict(core.array),
        "op_energy": _with_unit(core.op_energy_pj, "pJ"),
        "accumulator": f"{core.accumulator_bits} bit",
        "widths": [_width(width) for width in core.widths] or None,
        "systolic": core.systolic,
        "tile_overhead": _with_unit(core.tile_overhead_cycles or None, "cycles"),
        "instruction": core.instruction and _instruction(core.instruction),
        "function_times": None if core.function_times == FunctionTimes() else _function_times(core.function_times),
        "post_processing": None if core.post_processing == PostProcessing() else _post_processing(core.post_processing),
        "array_network": _array_network(core),
        "dma": core.dma and _dma(core.dma),
        "static_power": _with_unit(core.static_pj_per_cycle or None, "pJ/cycle"),
        "gated_power": _with_unit(core.gated_pj_per_cycle, "pJ/cycle"),
        "wake_time": _with_unit(core.wake_cycles or None, "cycles"),
        "area": _with_unit(core.area_mm2, "mm2"),
        "dataflows": [{each.dimension: _loops(each) for each in dataflow} for dataflow in core.dataflows] or None,
        "memories": [_memory(memory) for memory in core.memories if not (core.macro and memory.name == CELLS)],
    }
    return entry | dict.fromkeys(SET_BY_A_MACRO if core.macro else ())


def _macro(macro: Macro, rows: int, columns: int, count: int) -> Entry:
    adc = {"columns": macro.columns_per_adc, "time": _with_unit(macro.adc_cycles, "cycles")}
    return {
        **{"rows": rows, "columns": columns, "count": count, "depth": macro.depth},
        "cell": f"{macro.cell_bits} bit",
        "input_slice": f"{macro.input_bits} bit",
        "read_time": _with_unit(macro.read_cycles, "cycles"),
        "adc": macro.columns_per_adc and adc | {"energy": _with_unit(macro.adc_pj, "pJ")},
        **{
            f"{part}_energy": _with_unit(getattr(macro, f"{part}_pj"), "pJ")
            for part in ("cell", "row", "column", "macro")
        },
        "programming": {
            "row_time": _with_unit(macro.row_write_cycles, "cycles"),
            "energy": _with_unit(macro.write_pj_per_bit, "pJ/bit"),
        },
    }


def _instruction(instruction: Instruction) -> Entry:
    return {
        "granule": {LOOPS[loop]: size for loop, size in instruction.granule} or None,
        "overhead": _with_unit(instruction.overhead_cycles, "cycles"),
        "least": _with_unit(instruction.least_cycles or None, "cycles"),
        "least_with_weights": _with_unit(instruction.least_with_weights_cycles or None, "cycles"),
    }


def _function_times(times: FunctionTimes) -> Entry:
    return {function: _with_unit(cycles, "cycles") for function, cycles in vars(times).items()}


def _post_processing(unit: PostProcessing) -> Entry:
    return {
        "throughput": _with_unit(unit.ops_per_cycle, "op/cycle"),
        "op_energy": _with_unit(unit.op_energy_pj, "pJ"),
        "activations": unit.activations,
    }


def _array_network(core: CoreType) -> Entry | None:
    energies = {"multicast_energy": core.multicast_pj_per_bit, "reduction_energy": core.reduction_pj_per_bit}
    return {key: _with_unit(pj, "pJ/bit") for key, pj in energies.items() if pj} or None


def _software(software: Software) -> Entry | None:
    entry = {
        "launch": _with_unit(software.launch_cycles, "cycles"),
        "launch_per": software.launch_per,
        "reloads": software.reloads or None,
        "prefetch": software.prefetch,
    }
    return None if software == Software() else entry


def _width(width: Width) -> Entry:
    return {
        "activations": f"{width.activation_bits} bit",
        "weights": f"{width.weight_bits} bit",
        "speed": round(width.speed) if width.speed >= 1 else f"1/{round(1 / width.speed)}",
        "along": width.along,
        "op_energy": _with_unit(width.op_energy_pj, "pJ"),
    }


def _loops(unrolling: Unrolling) -> Any:
    loops = [LOOPS[loop] for loop in unrolling.loops]
    if unrolling.factors:
        return dict(zip(loops, unrolling.factors, strict=True))
    return loops[0] if len(loops) == 1 else loops or "any"


def _memory(memory: MemoryLevel) -> Entry:
    return {
        "name": memory.name,
        "size": _size(memory.size_bits),
        "holds": memory.holds,
        "shared_by": memory.shared_by,
        **_energies(memory),
        "keeps_overlap": memory.keeps_overlap or None,
        **_ports(memory),
    }


def _ports(memory: MemoryLevel) -> Entry:
    """In a short form, if one says the same."""
    if not memory.ports:
        return {}
    access_bits = memory.ports[0].access_bits
    for form in _SHORT_FORMS:
        widths = dict(zip(form, (port.bits_per_cycle for port in memory.ports), strict=False))
        if memory.ports == tuple(Port(widths[key], carried(memory.holds, form[key]), access_bits) for key in widths):
            return {key: _with_unit(width, "bit/cycle") for key, width in widths.items()} | _access(access_bits)
    return {"ports": [_port(port, memory) for port in memory.ports]}


def _port(port: Port, memory: MemoryLevel) -> Entry:
    flows = [flow for flow in FLOWS if any(flow == each for _, each in port.carries)]
    by_role = {role: [flow for _, flow in pairs] for role, pairs in groupby(port.carries, key=lambda pair: pair[0])}
    return {
        "bandwidth": _with_unit(port.bits_per_cycle, "bit/cycle"),
        **_access(port.access_bits),
        "carries": flows if carried(memory.holds, flows) == port.carries else by_role,
        "read_energy": _with_unit(port.read_pj_per_bit, "pJ/bit"),
        "write_energy": _with_unit(port.write_pj_per_bit, "pJ/bit"),
    }


def _access(bits: int) -> Entry:
    return {"access": f"{bits} bit" if bits > 1 else None}


def _energies(memory: MemoryLevel | OffchipMemory | Buffer) -> Entry:
    read, write = (_with_unit(pj, "pJ/bit") for pj in (memory.read_pj_per_bit, memory.write_pj_per_bit))
    return {"energy": read} if read == write else {"read_energy": read, "write_energy": write}


def _frequency(hz: float) -> str | None:
    return _scaled(hz, {"GHz": 10**9, "MHz": 10**6, "kHz": 10**3}, "Hz")


def _size(bits: int) -> str | None:
    return _scaled(bits, {"GiB": 2**33, "MiB": 2**23, "KiB": 2**13, "B": 8}, "bit")


def _with_unit(value: float | None, unit: str) -> str | None:
    return None if value is None else f"{repr(value).removesuffix('.0')} {unit}"


def _scaled(value: float, scales: dict[str, int], base: str) -> str | None:
    """In the largest unit that gives a whole number."""
    whole = [f"{int(value // scale)} {unit}" for unit, scale in scales.items() if value % scale == 0]
    return whole[0] if whole else _with_unit(value, base)


def _block(entry: Entry, indent: str) -> Iterator[str]:
    """A key to a line. What fits stays on that line, but the entries of a table get a line each."""
    for key, value in entry.items():
        if value is None:
            continue
        head = f"{indent}{_inline(key)}:"
        line = f"{head} {_inline(value)}"
        is_long = len(line) > LINE_WIDTH
        if isinstance(value, dict) and is_long:
            yield from (head, *_block(value, indent + "  "))
        elif isinstance(value, list) and (is_long or key in _TABLES):
            yield head
            for item in value:
                yield from _item(item, indent + "  ")
        else:
            yield line


def _item(item: Any, indent: str) -> list[str]:
    line = f"{indent}- {_inline(item)}"
    if len(line) <= LINE_WIDTH or not isinstance(item, dict):
        return [line]
    first, *others = _block(item, indent + "  ")
    return [f"{indent}- {first.lstrip()}", *others]


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(k)}: {_inline(v)}" for k, v in value.items() if v is not None) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    is_plain = isinstance(value, str) and re.fullmatch(r"\w[\w.+/-]*( [\w/]+)?", value) and value.lower() != "null"
    return value if is_plain else json.dumps(value, ensure_ascii=not str(value).isprintable())
