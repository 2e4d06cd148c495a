"""The functions that a program calls."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stream_sim.formats.deployment import READING
from stream_sim.pipeline import steps
from stream_sim.pipeline.options import Options
from stream_sim.stages.stream_names import takes_stream_keywords
from stream_sim.support.errors import InputError, check_flag, check_keywords, user_code_errors

if TYPE_CHECKING:
    from onnx import ModelProto

    from stream_sim.checker import Violation
    from stream_sim.evaluation.scme import StreamCostModelEvaluation
    from stream_sim.model.hardware.accelerator import Accelerator
    from stream_sim.model.mapping.constraints import Fusion
    from stream_sim.model.rules import Mapping
    from stream_sim.model.workload.network import Workload
    from stream_sim.report.inspect.layer_cost import LayerCost
    from stream_sim.search.objectives import Function

    Source = str | os.PathLike[str] | dict[str, Any] | list[Any]  # a path, a bundled example, or a file's content
    WorkloadSource = Source | ModelProto | Workload | tuple[Any, Any]  # or a PyTorch module with its inputs


@takes_stream_keywords
def explore(
    workload: "WorkloadSource | Sequence[WorkloadSource]",
    hardware: "Source | Accelerator",
    mapping: "Source | Mapping | None" = None,
    *,
    activation_bits: int | None = None,
    weight_bits: int | None = None,
    kv_bits: int | None = None,
    expert_skew: float | None = None,
    dims: dict[str, int] | None = None,
    input_shapes: dict[str, tuple[int, ...]] | None = None,
    batch: int = 1,
    free_ops: str | Sequence[str] | None = None,
    strict: bool = False,
    fusion: "Fusion" = "auto",
    objectives: "str | Function | Sequence[str | Function]" = ("latency", "energy"),
    preload: bool = False,
    max_latency: float | str | None = None,
    max_energy: float | str | None = None,
    max_memory: float | str | None = None,
    max_power: float | str | None = None,
    min_throughput: float | str | None = None,
    limits: "dict[Function, float] | None" = None,
    baseline: "Source | Mapping | None" = None,
    resume: "str | os.PathLike[str] | Sequence[StreamCostModelEvaluation] | None" = None,
    seed: int = 0,
    evaluations: int | None = None,
    patience: int | None = None,
    nb_ga_individuals: int = 64,
    nb_ga_generations: int | None = None,
    time_limit: float | None = None,
    jobs: int | None = None,
    progress: bool | None = None,
) -> "list[StreamCostModelEvaluation]":
    """Searches all that the mapping leaves open. Returns the Pareto front, best in the first objective first.

    A list of workloads shares the chip. Limits are in cycles, pJ, bits, mW and inferences a second, or text with
    a unit, and `time_limit` is in seconds. docs/reference/options.md describes each keyword.
    """
    return _run(Options(**locals()))


@takes_stream_keywords
def evaluate(
    workload: "WorkloadSource | Sequence[WorkloadSource]",
    hardware: "Source | Accelerator",
    mapping: "Source | Mapping | None" = None,
    *,
    activation_bits: int | None = None,
    weight_bits: int | None = None,
    kv_bits: int | None = None,
    expert_skew: float | None = None,
    dims: dict[str, int] | None = None,
    input_shapes: dict[str, tuple[int, ...]] | None = None,
    batch: int = 1,
    free_ops: str | Sequence[str] | None = None,
    strict: bool = False,
    fusion: "Fusion" = "auto",
    objectives: "str | Function | Sequence[str | Function]" = ("latency", "energy"),
    preload: bool = False,
    progress: bool | None = None,
) -> "StreamCostModelEvaluation":
    """Schedules one plan, with no search: what the mapping leaves open takes a default."""
    return _run(Options(**locals(), evaluations=1))[0]


@user_code_errors()
def _run(options: Options) -> "list[StreamCostModelEvaluation]":
    return steps.search(options, steps.cost_layers(options, steps.constraints_of(options)))


@user_code_errors()
def cost_layer(
    workload: Any,
    hardware: Any,
    layer: str,
    *,
    core: int | None = None,
    mapping: Any = None,
    minimize: Any = None,
    nest: Any = None,
    from_offchip: bool = False,
    **reading: Any,
) -> "LayerCost":
    """One tile of a layer on a core: its loop nest, its accesses, and the reasons for its utilisation.

    The loop nest is the mapper's, unless `nest` gives one as a path or a dict. `reading` takes `batch`,
    `activation_bits`, `weight_bits`, `kv_bits`, `expert_skew`, `dims` and `input_shapes`.
    """
    check_keywords("cost_layer", reading, READING)
    check_flag("from_offchip", from_offchip)
    constraints = steps.constraints_of(Options(workload=workload, hardware=hardware, mapping=mapping, **reading))

    from stream_sim.report.inspect.loops import cost_of_layer

    return cost_of_layer(constraints, layer, core, nest, minimize, from_offchip)


def inspect(workload: Any = None, hardware: Any = None, *, strict: bool = False, **reading: Any) -> dict[str, Any]:
    """A network's layers, a chip as it was read, or the one on the other. `reading` is as for `cost_layer`."""
    check_keywords("inspect", reading, READING)
    check_flag("strict", strict)

    from stream_sim.report.inspect.inspection import inspection_of

    return inspection_of(workload, hardware, strict, **reading)


def check(
    result: "StreamCostModelEvaluation | Sequence[StreamCostModelEvaluation] | str | os.PathLike[str]",
    *,
    solution: int | None = None,
) -> "list[Violation]":
    """Each `rule` of the machine that a schedule breaks, with a `message`.

    `result` is an SCME, a pickle, a run's folder or a `schedule.json`; with `solution`, a hall of fame too.
    Of all but a `schedule.json`, the steady state is checked as well.
    """
    from stream_sim.checker import check_schedule
    from stream_sim.evaluation.schedule_file import schedules_of
    from stream_sim.evaluation.scme import StreamCostModelEvaluation

    if solution is None and not isinstance(result, StreamCostModelEvaluation | str | os.PathLike):
        raise InputError(
            f"check: give one SCME, a run's folder or a schedule.json, not a {type(result).__name__}. "
            "With a hall of fame, give the solution too."
        )
    return [violation for schedule in schedules_of(result, solution) for violation in check_schedule(schedule)]
