"""Cores and mapper goals for a point on the front of energy against time, by Lagrangian relaxation.

Put a price in energy on a cycle. Layers then choose nearly on their own, and a shortest path over them adds what it
costs to hand a tensor to other cores.
"""

from typing import NamedTuple

from stream_sim.model.rules import Goal
from stream_sim.search.space import Space


class Team(NamedTuple):
    """Some cores that share a layer by their speeds."""

    cores: tuple[int, ...]
    goal: Goal
    cycles: float
    energy_pj: float


def cheapest_teams(space: Space, indices: list[int], price: float, overlap: float) -> dict[int, Team]:
    """`price` is of a cycle, as a share of the workload's mean power. `overlap` is the share of the time to load a
    layer's weights, within which its own work is free."""
    pj_per_cycle = price * _mean_pj_per_cycle(space) + space.simulator.accelerator.awake_pj_per_cycle
    paths: list[tuple[float, tuple[Team, ...]]] = [(0.0, ())]
    for index in indices:
        estimate, loading_cycles = space.estimates[index], overlap * _loading(space, index)[0]
        handing_pj = estimate.bits(estimate.dims, "inputs") * space.storage.pj_per_bit
        costs = {x: x.energy_pj + pj_per_cycle * max(x.cycles, loading_cycles) for x in _teams(space, index)}
        best = {team.cores: team for team in sorted(costs, key=costs.__getitem__, reverse=True)}
        paths = [
            min((pj + costs[team] + handing_pj * _moved(path, team), (*path, team)) for pj, path in paths)
            for team in best.values()
        ]
    return dict(zip(indices, min(paths)[1], strict=True))


def _moved(path: tuple[Team, ...], team: Team) -> float:
    """The share of its inputs that a team gets from other cores."""
    before = path[-1].cores if path else ()
    return 1 - len(set(before).intersection(team.cores)) / max(len(before), len(team.cores))


def _teams(space: Space, index: int) -> list[Team]:
    """Each kind of core alone, and ever more of those that spend least."""

    def work_out() -> list[Team]:
        estimate, counts, teams = space.estimates[index], space.partition_counts(index), []
        copying_pj = (
            min(estimate.bits(estimate.dims, role) for role in ("inputs", "weights")) * space.storage.pj_per_bit
        )
        for goal in (goal for goal in space.goals if goal != "memory"):
            costs = {core: estimate.cost(core, goal) for core in estimate.by_core}
            ranked = sorted(costs, key=lambda core: costs[core].energy_pj)
            sizes = (n for n in counts if n <= 4 or n.bit_count() == 1 or n == counts[-1])
            alone = [[core] for core in dict.fromkeys(estimate.alike.values()) if core in costs and 1 in counts]
            for cores in (*alone, *(ranked[:size] for size in sizes)):
                cycles = 1 / sum(1 / costs[core].cycles for core in cores)
                energy_pj = sum(costs[core].energy_pj * cycles / costs[core].cycles for core in cores)
                teams.append(Team(tuple(sorted(cores)), goal, cycles, energy_pj + (len(cores) - 1) * copying_pj))
        return teams

    return space.remembered(("teams", space.identical[index]), work_out)


def _loading(space: Space, index: int) -> tuple[float, float]:
    """The cycles and the energy of bringing a layer's weights on chip."""
    layer, estimate = space.layers[index], space.estimates[index]
    names = [operand.sources[0].tensor.name for operand in layer.inputs if operand.is_constant]
    backing_store, bits = (
        space.storage.backing_stores[[*names, layer.output.name][0]],
        estimate.bits(estimate.dims, "weights"),
    )
    return bits * backing_store.cycles_per_bit, bits * backing_store.pj_per_bit


def _mean_pj_per_cycle(space: Space) -> float:
    def work_out() -> float:
        fastest = [min(_teams(space, index), key=lambda team: team.cycles) for index in space.on_chip]
        loads = [_loading(space, index) for index in space.on_chip]
        cycles = max(sum(team.cycles for team in fastest), sum(cycles for cycles, _ in loads))
        return (sum(team.energy_pj for team in fastest) + sum(pj for _, pj in loads)) / cycles

    return space.remembered("power", work_out)
