"""How a default search's time for an evaluation grows with ten times the rows, heads, samples or blocks."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from cases import bundled_chip
from measured_sets import attention
from tight_memories import chip, network
from timing import time_plan

import stream_sim
from stream_sim.engine.schedule.repeats import estimate
from stream_sim.engine.schedule.simulator import MOST_ACCESSES, Seams
from stream_sim.formats.workload import read_workload
from stream_sim.pipeline import steps
from stream_sim.pipeline.options import Options
from stream_sim.pipeline.starts import resumed_plans

GROWN: dict[str, Callable[[int], dict[str, Any]]] = {
    "rows": lambda n: {"workload": network(16_384 * n, (384, 1536, 384)), "hardware": chip(256)},
    "heads": lambda n: {"workload": attention(64 * n, 512, 64), "hardware": "quad_core"},
    "samples": lambda n: {"workload": "fsrcnn", "hardware": "quad_core", "batch": 8 * n, "input_shapes": SMALL_IMAGE},
    "blocks": lambda n: {"workload": "bert", "hardware": "quad_core", "dims": {"layers": 6 * n}},
}
SMALL_IMAGE = {name: (1, 1, 128, 128) for name, x in read_workload("fsrcnn").tensors.items() if x.kind == "input"}


def searched(problem: dict[str, Any]) -> tuple[float, list[float]]:
    """The CPU seconds of an evaluation; and the errors of estimating by repeats, for the plans of the front that do."""
    start = time.process_time()
    front = stream_sim.explore(**problem, jobs=1)
    seconds = (time.process_time() - start) / front[0].search.evaluations
    options = Options(**problem)
    space = steps.cost_layers(options, steps.constraints_of(options))
    outputs = {source.tensor.name for operand in front[0].workload.outputs for source in operand.sources}
    is_output = np.array([name in outputs for name in space.simulator.workload.tensors])
    seams = Seams(np.zeros_like(is_output), is_output)
    errors = []
    for scme, plan in zip(front, resumed_plans(front, space), strict=True):
        guess = estimate(space.simulator, plan, space.on_chip, seams, MOST_ACCESSES)
        if guess.simulated < guess.accesses:
            errors += [abs(guess.latency_cycles / scme.latency - 1), abs(guess.energy_pj / scme.energy - 1)]
    return seconds, errors


def large_mesh(times: int, tile_rows: int) -> tuple[int, float]:
    """Every layer is split over all the cores."""
    mesh, (rows, columns) = bundled_chip("mesh_4x4"), {1: (2, 3), 10: (6, 10)}[times]
    mesh["cores"][0]["count"], mesh["links"][0]["mesh"] = rows * columns, {"rows": rows, "cols": columns}
    mesh["offchip"]["cores"] = [[0], [columns - 1], [(rows - 1) * columns], [rows * columns - 1]]
    mapping = {"stacks": "all", "layers": [{"match": "*", "split": {"OX": rows * columns}, "tile": {"OY": tile_rows}}]}
    return time_plan(read_workload("fsrcnn"), mesh, mapping)


if __name__ == "__main__":
    stream_sim.explore("resnet18", "quad_core", evaluations=30, jobs=1)  # loads the kernels
    for what, problem in GROWN.items():
        (quick, few), (slow, errors) = searched(problem(1)), searched(problem(10))
        worst = f"{max(errors):.2%} at worst, in {len(errors) // 2} plans" if (errors := few + errors) else "none"
        print(
            f"Ten times the {what}: {slow / quick:.1f} times the time ({1e3 * slow:.0f} ms). Repeats' error: {worst}.",
            flush=True,
        )
    print(
        f"Ten times the cores, for as many tiles: {large_mesh(10, 60)[1] / large_mesh(1, 6)[1]:.1f} times a simulation."
    )
