"""The short forms of the pipeline."""

import os
from typing import TYPE_CHECKING, Any

from stream_sim.formats.deployment import READING, read_deployment
from stream_sim.stages import (
    AcceleratorParserStage,
    Context,
    GenerateCNWorkloadHybridStage,
    InterCoreMappingStage,
    IntraCoreMappingStage,
    MainStage,
    ONNXModelParserStage,
)
from stream_sim.support.errors import InputError, check_flag, check_keywords

if TYPE_CHECKING:
    from stream_sim.checker import Violation
    from stream_sim.evaluation.scme import StreamCostModelEvaluation
    from stream_sim.report.inspect.layer_cost import LayerCost

STAGES = (
    AcceleratorParserStage,
    ONNXModelParserStage,
    GenerateCNWorkloadHybridStage,
    IntraCoreMappingStage,
    InterCoreMappingStage,
)
_OF_THE_SEARCH = (
    *("seed", "evaluations", "patience", "nb_ga_individuals", "nb_ga_generations", "time_limit", "jobs"),
    *("max_latency", "max_energy", "max_memory", "baseline", "resume"),
)


def explore(workload: Any, hardware: Any, mapping: Any = None, **options: Any) -> "list[StreamCostModelEvaluation]":
    """Searches all that the mapping leaves open. Returns the Pareto front, best in the first objective first.

    Each input is a path, the name of a bundled example, or an object. A list of workloads shares the chip.
    The options are those of `MainStage`, which docs/usage.md lists.
    """
    return run_stages(workload, hardware, mapping, **options).hall_of_fame


def evaluate(workload: Any, hardware: Any, mapping: Any = None, **options: Any) -> "StreamCostModelEvaluation":
    """Schedules one plan, with no search: what the mapping leaves open takes a default."""
    for option in _OF_THE_SEARCH:
        if option in options:
            raise InputError(f'evaluate does not search, so it takes no "{option}". Use explore.')
    return explore(workload, hardware, mapping, evaluations=1, **options)[0]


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
    `activation_bits`, `weight_bits`, `dims` and `input_shapes`.
    """
    check_keywords("cost_layer", reading, READING)
    check_flag("from_offchip", from_offchip)

    from stream_sim.formats.hardware.reader import read_hardware
    from stream_sim.formats.mapping.reader import read_mapping
    from stream_sim.model.mapping.constraints import resolve

    accelerator, network = read_hardware(hardware), read_deployment(workload, **reading)
    constraints = resolve(read_mapping(mapping, network), network, accelerator)

    from stream_sim.report.inspect.loops import cost_of_layer

    return cost_of_layer(constraints, layer, core, nest, minimize, from_offchip)


def inspect(workload: Any = None, hardware: Any = None, *, strict: bool = False, **reading: Any) -> dict[str, Any]:
    """A network's layers, a chip as it was read, or the one on the other. `reading` is as for `cost_layer`."""
    check_keywords("inspect", reading, READING)
    check_flag("strict", strict)

    from stream_sim.report.inspect.inspection import inspection_of

    return inspection_of(workload, hardware, strict, **reading)


def check(result: "StreamCostModelEvaluation | str | os.PathLike[str]") -> "list[Violation]":
    """Each `rule` of the machine that a schedule breaks, with a `message`.

    `result` is an SCME, the folder of a run, or a `schedule.json`.
    """
    from stream_sim.checker import check_schedule, read_schedule
    from stream_sim.evaluation.scme import StreamCostModelEvaluation

    if isinstance(result, StreamCostModelEvaluation):
        return check_schedule(result.schedule.as_dict())
    if not isinstance(result, str | os.PathLike):
        raise InputError(f"check: give one SCME, a run's folder or a schedule.json, not a {type(result).__name__}.")
    return check_schedule(read_schedule(os.fspath(result)))


def run_stages(workload: Any, hardware: Any, mapping: Any, **options: Any) -> Context:
    if twice := {"workload_path", "accelerator", "mapping_path"} & set(options):
        raise InputError(f'"{twice.pop()}" is a keyword of MainStage. Here, give workload, hardware and mapping.')
    return MainStage(STAGES, workload_path=workload, accelerator=hardware, mapping_path=mapping, **options).run()[1]
