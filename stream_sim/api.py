"""The short forms of the pipeline."""

from typing import TYPE_CHECKING, Any

from stream_sim.errors import InputError
from stream_sim.stages import (
    AcceleratorParserStage,
    Context,
    GenerateCNWorkloadHybridStage,
    InterCoreMappingStage,
    IntraCoreMappingStage,
    MainStage,
    ONNXModelParserStage,
)

if TYPE_CHECKING:
    from stream_sim.evaluation.scme import StreamCostModelEvaluation

_STAGES = (
    AcceleratorParserStage,
    ONNXModelParserStage,
    GenerateCNWorkloadHybridStage,
    IntraCoreMappingStage,
    InterCoreMappingStage,
)
_OF_THE_SEARCH = ("seed", "evaluations", "nb_ga_individuals", "nb_ga_generations", "time_limit", "jobs")


def explore(workload: Any, hardware: Any, mapping: Any = None, **options: Any) -> "list[StreamCostModelEvaluation]":
    """Searches all that the mapping leaves open. Returns the Pareto front, best in the first objective first.

    Each input is a path, the name of a bundled example, or an object. The options are those of
    `MainStage`: `objectives`, `seed`, `evaluations`, `time_limit`, `jobs`, `fusion`, `activation_bits`,
    `weight_bits`, `dims`, `input_shapes` and `progress`.
    """
    return run_stages(workload, hardware, mapping, **options).hall_of_fame


def evaluate(workload: Any, hardware: Any, mapping: Any = None, **options: Any) -> "StreamCostModelEvaluation":
    """Schedules one plan, with no search: what the mapping leaves open takes a default."""
    for option in _OF_THE_SEARCH:
        if option in options:
            raise InputError(f'evaluate does not search, so it takes no "{option}". Use explore.')
    return explore(workload, hardware, mapping, evaluations=1, **options)[0]


def run_stages(workload: Any, hardware: Any, mapping: Any, **options: Any) -> Context:
    return MainStage(_STAGES, workload_path=workload, accelerator=hardware, mapping_path=mapping, **options).run()[1]
