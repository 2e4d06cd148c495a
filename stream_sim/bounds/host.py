"""The least that the host's calls take, with their operands' way through the off-chip ports."""

from collections import Counter, defaultdict

from stream_sim.bounds.footprints import Read, elements_read
from stream_sim.bounds.journeys import Journey
from stream_sim.cost.host import host_cost
from stream_sim.hardware.model import Accelerator
from stream_sim.hardware.places import Place
from stream_sim.loops import Role
from stream_sim.workload.model import Layer, Tensor


def host_costs(
    layers: list[Layer], accelerator: Accelerator, places: tuple[Place, ...], journeys: list[Journey]
) -> tuple[float, Counter[str]]:
    """Cycles, and pJ under the names of `energy_breakdown`."""
    homes = {journey.tensor.name: places[journey.home] for journey in journeys}
    ports = {memory.name: accelerator.host_ports(memory.name) for memory in accelerator.offchip}
    latency_cycles = accelerator.host.latency_cycles if accelerator.host else 0
    total_cycles, energies = 0.0, Counter[str]()
    for layer in layers:
        cycles, energy_pj = host_cost(layer, accelerator.host)
        crossing_cycles, own = 0.0, {"host": energy_pj, "links": 0.0, "offchip": 0.0}
        for (tensor, role), reads in _operands(layer).items():
            home, bits = homes[tensor.name], elements_read(tensor.shape, reads) * tensor.bits
            port = accelerator.links[ports[home.name][role]]
            crossing_cycles += bits / port.bits_per_cycle
            own["links"] += bits * port.pj_per_bit
            own["offchip"] += bits * (home.write_pj_per_bit if role == "outputs" else home.read_pj_per_bit)
        total_cycles += max(cycles, latency_cycles + crossing_cycles)
        energies.update(own)
    return total_cycles, energies


def _operands(layer: Layer) -> dict[tuple[Tensor, Role], set[Read]]:
    found: dict[tuple[Tensor, Role], set[Read]] = defaultdict(set)
    for operands, is_written in ((layer.reads, False), (layer.outputs, True)):
        for operand in operands:
            for source in operand.sources:
                role: Role = "outputs" if is_written else "weights" if source.tensor.kind == "constant" else "inputs"
                found[source.tensor, role].add(Read(layer.dims, (operand.axes, *source.view)))
    return found
