"""The least that the host's calls take, with their operands' way through the off-chip ports."""

from collections import Counter, defaultdict

from stream_sim.engine.bounds.footprints import Footprint, elements_read
from stream_sim.engine.bounds.journeys import Journey
from stream_sim.engine.cost.host import host_cost
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.hardware.memories import Memory
from stream_sim.model.loops import Role
from stream_sim.model.workload.network import Layer, Tensor


def host_costs(
    layers: list[Layer], accelerator: Accelerator, memories: tuple[Memory, ...], journeys: list[Journey]
) -> tuple[float, Counter[str]]:
    """Cycles, and pJ under the names of `energy_breakdown`."""
    backing_stores = {journey.tensor.name: memories[journey.backing_store] for journey in journeys}
    visible_shares = {journey.tensor.name: journey.visible_share for journey in journeys}
    ports = {memory.name: accelerator.host_ports(memory.name) for memory in accelerator.offchip}
    latency_cycles = accelerator.host.latency_cycles if accelerator.host else 0
    total_cycles, energies = 0.0, Counter[str]()
    for layer in layers:
        cycles, energy_pj = host_cost(layer, accelerator.host)
        demands: dict[int, float] = defaultdict(float)  # the ports work side by side
        own = {"host": energy_pj, "links": 0.0, "offchip": 0.0}
        for (tensor, role), reads in _operands(layer).items():
            backing_store = backing_stores[tensor.name]
            bits = elements_read(tensor.shape, reads) * tensor.stored_bits * visible_shares[tensor.name]
            port = accelerator.links[number := ports[backing_store.name][role]]
            demands[number] += bits / port.bits_per_cycle
            own["links"] += bits * port.pj_per_bit
            own["offchip"] += bits * (
                backing_store.write_pj_per_bit if role == "outputs" else backing_store.read_pj_per_bit
            )
        total_cycles += max(cycles, latency_cycles + max(demands.values(), default=0.0))
        energies.update(own)
    return total_cycles, energies


def _operands(layer: Layer) -> dict[tuple[Tensor, Role], set[Footprint]]:
    found: dict[tuple[Tensor, Role], set[Footprint]] = defaultdict(set)
    for operands, is_written in ((layer.reads, False), (layer.outputs, True)):
        for operand in operands:
            for source in operand.sources:
                role: Role = "outputs" if is_written else "weights" if source.tensor.kind == "constant" else "inputs"
                found[source.tensor, role].add(Footprint(layer.dims, (operand.axes, *source.view)))
    return found
