"""The part of `schedule.json` that describes the machine and the workload."""

from typing import Any

from stream_sim.cost.host import host_operations
from stream_sim.hardware.model import Accelerator
from stream_sim.hardware.places import Place
from stream_sim.hardware.widths import speed_at
from stream_sim.loops import ROLES
from stream_sim.mapping.constraints import able_cores
from stream_sim.schedule.simulator import Job, Outcome, Simulator
from stream_sim.tiling.nests import output_boxes
from stream_sim.workload.model import Layer, tensor_names

FORMAT = 2


def header_of(simulator: Simulator, job: Job, outcome: Outcome) -> dict[str, Any]:
    accelerator, places, on_chip = simulator.accelerator, simulator.places, simulator.on_chip_count
    memory_of = {served: place.name for place in places if place.kind == "core" for served in place.serves}
    memories = [
        {"name": place.name, "capacity_bits": place.capacity_bits, "peak_bits": peak_bits}
        | {"read_pj_per_bit": place.read_pj_per_bit, "write_pj_per_bit": place.write_pj_per_bit}
        | _particulars(accelerator, place)
        for place, peak_bits in zip(places, outcome.run.places["peak_bits"].tolist(), strict=True)
    ]
    return {
        "format": FORMAT,
        "latency_cycles": outcome.figures.latency_cycles,
        "energy_pj": outcome.figures.energy_pj,
        "static_pj_per_cycle": simulator.static_pj_per_cycle,
        "prefetch": job.plan.prefetch,
        "cores": [
            {"type": core.name, "pes": core.pe_count, "accumulator_bits": core.accumulator_bits}
            | {role: memory_of[index, role] for role in ROLES}
            for index, core in enumerate(accelerator.cores)
        ],
        "host": accelerator.host and dict(vars(accelerator.host)),
        "memories": memories[:on_chip],
        "offchip": memories[on_chip:],
        "links": [vars(link) | {"cores": list(link.cores)} for link in accelerator.links],
        "tensors": _tensors(simulator),
        "outputs": [
            {"shape": [axis.size for axis in output.axes], "tensors": list(tensor_names((output,)))}
            for output in simulator.workload.outputs
        ],
        "layers": [
            _layer(layer, accelerator) | {"preload": plan.preload}
            for layer, plan in zip(simulator.workload.layers, job.plan.layers, strict=True)
        ],
    }


def _particulars(accelerator: Accelerator, place: Place) -> dict[str, Any]:
    if place.kind == "offchip":
        memory = next(memory for memory in accelerator.offchip if memory.name == place.name)
        host_ports = {role: accelerator.links[link].name for role, link in accelerator.host_ports(memory.name).items()}
        return {"holds": list(memory.holds), "burst_bits": memory.burst_bits, "host_ports": host_ports}
    ports = [
        {"name": f"{place.name} port {number}", "bits_per_cycle": bits_per_cycle, "direction": direction}
        for number, (direction, bits_per_cycle) in enumerate(place.budgets)
    ]
    common = {"cores": list(place.cores), "ports": ports}
    if place.kind == "core":
        return common | {"buffers": dict(zip(("activations", "weights"), place.buffers, strict=True))}
    node = None if place.nodes == place.cores else place.nodes[0]
    return common | {"buffer": True, "holds": list(dict.fromkeys(role for _, role in place.serves)), "node": node}


def _layer(layer: Layer, accelerator: Accelerator) -> dict[str, Any]:
    cores = list(able_cores(layer, accelerator))
    speeds = [speed_at(accelerator.cores[core], layer.operand_bits) for core in cores]
    return {
        "name": layer.name,
        "op": layer.op,
        "dims": layer.named_dims,
        "macs": layer.macs,
        "ops_per_point": layer.ops_per_point,
        "inputs": list(tensor_names(layer.reads)),
        "outputs": list(tensor_names(layer.outputs)),
        "cores": cores,
        **({"speeds": speeds} if set(speeds) - {1} else {}),
    } | ({} if cores else {"host_ops": host_operations(layer)})


def _tensors(simulator: Simulator) -> list[dict[str, Any]]:
    homes = simulator.homes
    rows = zip(simulator.workload.tensors.values(), homes.places, simulator.nests.tensors["first_axis"], strict=True)
    tensors: list[dict[str, Any]] = [
        {
            "name": tensor.name,
            "shape": list(tensor.shape),
            "bits": tensor.bits,
            "kind": tensor.kind,
            "home": simulator.places[home].name,
            "stored_axes": homes.stored_axes[first_axis : first_axis + len(tensor.shape)].tolist(),
            "output_boxes": [],
        }
        for tensor, home, first_axis in rows
    ]
    for tensor, box in output_boxes(simulator.nests):
        tensors[tensor]["output_boxes"].append(box)
    return tensors
