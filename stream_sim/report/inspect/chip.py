"""A chip as plain data, as `stream-sim inspect --hardware HW --json` prints it. Equal parts are given once."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from stream_sim.model.hardware.accelerator import (
    READ_FLOWS,
    Accelerator,
    Buffer,
    CoreType,
    Link,
    MemoryLevel,
    OffchipMemory,
)
from stream_sim.model.hardware.memories import memories_of
from stream_sim.model.hardware.widths import at_width, speed_at
from stream_sim.model.loops import LOOPS, OperandBits
from stream_sim.report.inspect.chip_routes import family_of, name_all, route_groups

Entry = dict[str, Any]
_PRODUCTS = (("conv", "Conv"), ("conv", "ConvTranspose"), ("matmul", "Gemm"), ("matmul", "MatMul"))


def summarize_chip(accelerator: Accelerator) -> Entry:
    cores_of: dict[CoreType, list[int]] = defaultdict(list)
    for index, core in enumerate(accelerator.cores):
        cores_of[core].append(index)
    core_types = [_core_type(core, cores, accelerator.clock_hz) for core, cores in cores_of.items()]
    routes, notes = route_groups(accelerator)
    return {
        "name": accelerator.name,
        "clock_hz": accelerator.clock_hz,
        "peak_ops_per_second": sum(entry["peak_ops_per_second"] for entry in core_types),
        "core_types": core_types,
        "memories": [*_core_memories(accelerator, cores_of), *_buffers(accelerator), *_offchip(accelerator)],
        "links": _links(accelerator),
        "routes": routes,
        "host": accelerator.host and asdict(accelerator.host),
        "software": asdict(accelerator.software) | {"reloads": list(accelerator.software.reloads)},
        "assumptions": [*map(str, accelerator.assumptions), *notes],
    }


def _core_type(core: CoreType, cores: list[int], clock_hz: float) -> Entry:
    speed = speed_at(core, OperandBits(8, 8)) if core.macro else core.clock_ratio
    ops_per_pe = 2 if any(core.can_run(kind, op) for kind, op in _PRODUCTS) else 1
    return {
        "name": core.name,
        "cores": cores,
        "array": dict(core.array),
        "runs": None if core.runs is None else list(core.runs),
        "folds": None if core.folds is None else list(core.folds),
        "op_energy_pj": at_width(core, OperandBits(8, 8)).op_energy_pj if core.macro else core.op_energy_pj,
        "widths": [asdict(width) for width in core.widths] or None,
        "dma": core.dma and asdict(core.dma),
        "instruction": core.instruction
        and asdict(core.instruction) | {"granule": {LOOPS[loop]: size for loop, size in core.instruction.granule}},
        "function_cycles": asdict(core.function_times),
        "post_processing": asdict(core.post_processing),
        "multicast_pj_per_bit": core.multicast_pj_per_bit,
        "reduction_pj_per_bit": core.reduction_pj_per_bit,
        "clock_hz": clock_hz * core.clock_ratio,
        "cost_model": core.cost_model,
        "macro": core.macro and asdict(core.macro),
        "sparsity": list(core.skips),
        "zero_gating": list(core.gates),
        "peak_ops_per_second": len(cores) * core.pe_count * ops_per_pe * clock_hz * speed,
    }


def _memory(
    memory: MemoryLevel | Buffer | OffchipMemory,
    kind: str,
    cores: list[int],
    count: int,
    ports: list[tuple[str, float]],
) -> Entry:
    """The size and the ports are those of each of the `count` instances."""
    return {
        "name": memory.name,
        "kind": kind,
        "cores": cores,
        "count": count,
        "size_bits": memory.size_bits,
        "holds": list(memory.holds),
        "ports": [{"direction": direction, "bits_per_cycle": width} for direction, width in ports],
        "read_pj_per_bit": memory.read_pj_per_bit,
        "write_pj_per_bit": memory.write_pj_per_bit,
    }


def _core_memories(accelerator: Accelerator, cores_of: dict[CoreType, list[int]]) -> Iterator[Entry]:
    sharers = {(core, shared.memory) for shared in accelerator.shared_memories for core in shared.cores}
    for core, cores in cores_of.items():
        for memory in core.memories:
            if owners := [index for index in cores if (index, memory.name) not in sharers]:
                yield _memory(memory, "core", owners, len(owners) * core.instances(memory), _ports(memory, core))
    for shared in accelerator.shared_memories:
        views = [next(m for m in accelerator.cores[i].memories if m.name == shared.memory) for i in shared.cores]
        memory = replace(views[0], holds=tuple(dict.fromkeys(role for view in views for role in view.holds)))
        count = accelerator.cores[shared.cores[0]].instances(views[0])
        yield _memory(memory, "shared", list(shared.cores), count, _ports(memory, accelerator.cores[shared.cores[0]]))


def _ports(memory: MemoryLevel, core: CoreType) -> list[tuple[str, float]]:
    ports = []
    for port in memory.ports:
        directions = {"read" if flow in READ_FLOWS else "write" for _, flow in port.carries}
        ports.append((directions.pop() if len(directions) == 1 else "both", port.bits_per_cycle * core.clock_ratio))
    return ports


def _buffers(accelerator: Accelerator) -> Iterator[Entry]:
    alike: dict[Buffer, list[Buffer]] = defaultdict(list)
    for buffer in accelerator.buffers:
        alike[replace(buffer, name=family_of(buffer.name), cores=())].append(buffer)
    above = {memory.name: memory.buffers for memory in memories_of(accelerator)}
    for buffers in alike.values():
        cores = sorted(core for buffer in buffers for core in buffer.cores)
        named = replace(buffers[0], name=name_all([buffer.name for buffer in buffers]))
        uppers = dict.fromkeys(upper for buffer in buffers for upper in above[buffer.name] if upper)
        further = {"below": list(uppers), "dma": named.dma and asdict(named.dma)}
        yield _memory(named, "buffer", cores, len(buffers), list(named.bandwidths)) | further


def _offchip(accelerator: Accelerator) -> Iterator[Entry]:
    for memory in accelerator.offchip:
        ports = [(str(x.direction), x.bits_per_cycle) for x in accelerator.links if x.memory == memory.name]
        further: Entry = {"burst_bits": memory.burst_bits, "layout": memory.layout, "efficiency": memory.efficiency}
        further |= {"filter_layout": memory.filter_layout, "cache": memory.cache and asdict(memory.cache)}
        kind = "endpoint" if memory.is_endpoint else "offchip"
        yield _memory(memory, kind, [], 1, ports) | further | {"interleave_bits": memory.interleave_bits}


def _links(accelerator: Accelerator) -> list[Entry]:
    alike: dict[Link, list[Link]] = defaultdict(list)
    for link in accelerator.links:
        turn = None if link.dimension is None else 0  # both dimensions are one entry
        family = link.memory and family_of(link.memory)
        alike[replace(link, name="", cores=(), memory=family, dimension=turn)].append(link)
    names = [*(memory.name for memory in accelerator.offchip + accelerator.buffers), *accelerator.routers]
    first_router = accelerator.node_count - len(accelerator.routers)
    entries, core_count = [], len(accelerator.cores)
    for link, links in alike.items():
        ends = sorted({end for other in links for end in other.cores})
        named = [x.memory for x in links if x.memory]
        named += [names[end - core_count] for end in ends if core_count <= end < first_router]
        entries.append(
            {
                "kind": "interface" if link.is_interface else link.kind,
                "direction": link.direction if link.kind == "port" else None,
                "count": len(links),
                "cores": [end for end in ends if end < core_count],
                "memories": list(dict.fromkeys(named)),
                "routers": [names[end - core_count] for end in ends if end >= first_router],
                "network": link.network,
                "is_dimension_ordered": link.dimension is not None,
                "bits_per_cycle": link.bits_per_cycle,
                "latency_cycles": link.latency_cycles,
                "pj_per_bit": link.pj_per_bit,
            }
        )
    return entries
