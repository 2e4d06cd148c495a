"""The part of `schedule.json` that describes the machine and the workload."""

import math
from typing import Any

from stream_sim.engine.cost.host import host_operations
from stream_sim.engine.cost.operation import Operation
from stream_sim.engine.cost.sparsity import speed_of
from stream_sim.engine.schedule.ledger import Ledger
from stream_sim.engine.schedule.machine import engine_name, engines_of, resources_of
from stream_sim.engine.schedule.simulator import Simulator
from stream_sim.engine.tiling.nests import output_boxes
from stream_sim.model.hardware.accelerator import FLOWS, FLOWS_OF, Accelerator
from stream_sim.model.hardware.memories import Memory
from stream_sim.model.loops import LOOPS, ROLES
from stream_sim.model.mapping.constraints import able_cores
from stream_sim.model.workload.network import Layer, tensor_names

FORMAT = 2


def header_of(ledger: Ledger) -> dict[str, Any]:
    simulator, outcome, job = ledger.simulator, ledger.outcome, ledger.outcome.tiled.job
    accelerator, memories, on_chip = simulator.accelerator, simulator.memories, simulator.on_chip_count
    memory_of = {served: memory.name for memory in memories if memory.kind == "core" for served in memory.serves}
    engines, resources = engines_of(accelerator), resources_of(accelerator, memories)
    peaks = outcome.run.memories["peak_bits"][:on_chip].tolist() + ledger.offchip_peaks
    entries = [
        {"name": memory.name, "capacity_bits": memory.capacity_bits, "peak_bits": peak_bits}
        | {"read_pj_per_bit": memory.read_pj_per_bit, "write_pj_per_bit": memory.write_pj_per_bit}
        | _particulars(accelerator, memory)
        | ({"dma": engine_name(memory)} if engine_name(memory) in engines else {})
        for memory, peak_bits in zip(memories, peaks, strict=True)
    ]
    return {
        "format": FORMAT,
        "latency_cycles": outcome.figures.latency_cycles,
        "energy_pj": outcome.figures.energy_pj,
        "static_pj_per_cycle": accelerator.awake_pj_per_cycle,
        "prefetch": job.plan.prefetch,
        "software": vars(accelerator.software) | {"reloads": list(accelerator.software.reloads)},
        "cores": [
            {"type": core.name, "pes": core.pe_count, "accumulator_bits": core.accumulator_bits}
            | {role: memory_of[index, role] for role in ROLES}
            | (
                {"gating_pj_per_cycle": saved, "wake_cycles": core.wake_cycles}
                if (saved := core.gating_pj_per_cycle)
                else {}
            )
            | ({"cost_model": core.cost_model} if core.cost_model else {})
            for index, core in enumerate(accelerator.cores)
        ],
        "host": accelerator.host and dict(vars(accelerator.host)),
        "memories": entries[:on_chip],
        "offchip": entries[on_chip:],
        "links": [vars(link) | {"cores": list(link.cores)} for link in accelerator.links],
        "dmas": [{"name": name} | vars(dma) for name, dma in engines.items()],
        "resources": [{"name": resource.name, "kind": resource.kind} for resource in resources],
        "tensors": _tensors(simulator),
        "outputs": [
            {"shape": [axis.size for axis in output.axes], "tensors": list(tensor_names((output,)))}
            for output in simulator.workload.outputs
        ],
        "layers": [
            _layer(layer, simulator.costs.operations[index], accelerator) | {"preload": job.plan.layers[index].preload}
            for index, layer in enumerate(simulator.workload.layers)
        ],
    } | _frames(ledger)


def _frames(ledger: Ledger) -> dict[str, Any]:
    workload, frames, clock_hz = ledger.simulator.workload, ledger.outcome.frames, ledger.simulator.accelerator.clock_hz
    if not frames:
        return {}
    spans = zip(ledger.releases.tolist(), ledger.frame_ends.tolist(), strict=True)
    entries = [{"release": release, "end": end} for release, end in spans]
    for entry, network in zip(entries, frames.networks.tolist() if workload.timings else (), strict=False):
        due = entry["release"] + workload.timings[network].deadline_cycles(clock_hz)
        entry |= {"network": workload.networks[network], "deadline": due}
    return {"frames": entries, "shared": [name for name in workload.tensors if name in workload.reused]}


def _particulars(accelerator: Accelerator, memory: Memory) -> dict[str, Any]:
    if memory.kind == "offchip":
        offchip = next(offchip for offchip in accelerator.offchip if offchip.name == memory.name)
        host_ports = {role: accelerator.links[link].name for role, link in accelerator.host_ports(offchip.name).items()}
        return {
            "holds": list(offchip.holds),
            "burst_bits": offchip.burst_bits,
            "interleave_bits": offchip.interleave_bits,
            "endpoint": offchip.is_endpoint,
            "host_ports": host_ports,
        }
    ports = [
        {"name": memory.port_name(number), "bits_per_cycle": bits_per_cycle, "direction": direction}
        for number, (direction, bits_per_cycle) in enumerate(memory.ports)
    ]
    fills, drains = (
        [None if number is None else memory.port_name(number) for number in numbers]
        for numbers in (memory.fill_ports, memory.drain_ports)
    )
    common = {"cores": list(memory.cores), "ports": ports} | {
        key: dict(zip(("activations", "weights"), names, strict=True))
        for key, names in (("buffers", memory.buffers), ("fills", fills), ("drains", drains))
    }
    if memory.kind == "core":
        tops = ((accelerator.cores[core].outermost(role), role) for core, role in memory.serves)
        is_free = any(not top.port(role, flow) for top, role in tops for flow in FLOWS_OF[role] if flow in FLOWS[:2])
        return common | ({"has_free_flows": True} if ports and is_free else {})
    node = None if memory.nodes == memory.cores else memory.nodes[0]
    return common | {"buffer": True, "holds": list(dict.fromkeys(role for _, role in memory.serves)), "node": node}


def _layer(layer: Layer, operation: Operation, accelerator: Accelerator) -> dict[str, Any]:
    cores, mask = list(able_cores(layer, accelerator)), layer.mask
    speeds = [speed_of(operation, accelerator.cores[core]) for core in cores]
    return {
        "name": layer.name,
        "op": layer.op,
        "dims": layer.named_dims,
        "macs": min(layer.macs, math.prod(layer.dims)),
        "ops_per_point": layer.ops_per_point,
        "inputs": list(tensor_names(layer.reads)),
        "outputs": list(tensor_names(layer.outputs)),
        "cores": cores,
        **({"speeds": speeds} if set(speeds) - {1} else {}),
        **({"mask": vars(mask.band) | {"rows": LOOPS[mask.rows], "keys": LOOPS[mask.keys]}} if mask else {}),
        **({} if layer.online_loop is None else {"online": LOOPS[layer.online_loop]}),
    } | ({} if cores else {"host_ops": host_operations(layer)})


def _tensors(simulator: Simulator) -> list[dict[str, Any]]:
    backing_stores = simulator.backing_stores
    rows = zip(
        simulator.workload.tensors.values(), backing_stores.memories, simulator.nests.tensors["first_axis"], strict=True
    )
    tensors: list[dict[str, Any]] = [
        {
            "name": tensor.name,
            "shape": list(tensor.shape),
            "bits": tensor.bits,
            "kind": tensor.kind,
            "home": simulator.memories[backing_store].name,
            "stored_axes": backing_stores.stored_axes[first_axis : first_axis + len(tensor.shape)].tolist(),
            "output_boxes": [],
        }
        | ({"packed_bits": tensor.packed_bits} if tensor.packed_bits else {})
        for tensor, backing_store, first_axis in rows
    ]
    for tensor, box in output_boxes(simulator.nests):
        tensors[tensor]["output_boxes"].append(box)
    return tensors
