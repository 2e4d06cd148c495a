"""`MainStage` runs stages one after the other, each adding to one context."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar

from stream_sim.pipeline.options import Options
from stream_sim.stages.stream_names import INPUTS, KEYWORDS, translate
from stream_sim.support.errors import InputError, did_you_mean, user_code_errors

if TYPE_CHECKING:
    from stream_sim.evaluation.scme import StreamCostModelEvaluation
    from stream_sim.model.hardware.accelerator import Accelerator
    from stream_sim.model.mapping.constraints import Constraints
    from stream_sim.model.workload.network import Workload
    from stream_sim.search.space import Space

_GIVERS = {
    "accelerator": "AcceleratorParserStage",
    "workload": "ONNXModelParserStage",
    "constraints": "GenerateCNWorkloadHybridStage",
    "space": "IntraCoreMappingStage",
    "hall_of_fame": "InterCoreMappingStage",
}


@dataclass(repr=False, eq=False, slots=True)
class Context:
    """What the stages have made so far. A field without a default is there once a stage gives it."""

    options: Options
    keywords: dict[str, Any]  # those that the user's own stages declare
    assumptions: list[str] = field(default_factory=list)
    evaluations: int = 0
    accelerator: "Accelerator" = field(init=False)
    workload: "Workload" = field(init=False)
    constraints: "Constraints" = field(init=False)
    space: "Space" = field(init=False)
    hall_of_fame: "list[StreamCostModelEvaluation]" = field(init=False)


class Stage:
    """One step of a run. Subclass it, and put the class anywhere after those that give what it needs."""

    needs: ClassVar[tuple[str, ...]] = ()  # fields of the context
    gives: ClassVar[tuple[str, ...]] = ()
    keywords: ClassVar[tuple[str, ...]] = ()  # further keywords that `MainStage` takes for it

    def run(self, context: Context) -> None:
        raise NotImplementedError


class MainStage:
    def __init__(self, stages: Sequence[type[Stage]], **keywords: Any) -> None:
        self._stages = list(stages)
        _check_order(self._stages)
        own = [keyword for stage in self._stages for keyword in stage.keywords]
        known = [*INPUTS, *(option.name for option in fields(Options) if option.name not in INPUTS.values())]
        taken = [*known, *own, *KEYWORDS]
        for keyword in keywords:
            if keyword not in taken:
                cure = did_you_mean(keyword, taken, len(known) + len(own))
                raise InputError(f'No stage takes the keyword "{keyword}". {cure}')
        for name in ("accelerator", "workload_path"):
            if name not in keywords:
                raise InputError(f"MainStage needs the keyword {name}: a path, or the name of a bundled example.")
        self._stream = translate({key: value for key, value in keywords.items() if key not in own})
        ours = {INPUTS.get(key, key): value for key, value in keywords.items() if key in known}
        self._options = Options(**self._stream.applied_to(ours))
        self._keywords = {key: value for key, value in keywords.items() if key in own}

    @user_code_errors()
    def run(self) -> "tuple[list[StreamCostModelEvaluation], Context]":
        """The hall of fame, best in the first objective first, and the context of the run."""
        context = Context(self._options, dict(self._keywords))
        for stage in self._stages:
            stage().run(context)
        self._stream.plot(context.hall_of_fame)
        return context.hall_of_fame, context


def _check_order(stages: list[type[Stage]]) -> None:
    given: set[str] = set()
    for stage in stages:
        if not (isinstance(stage, type) and issubclass(stage, Stage)):
            raise InputError(f"MainStage: {stage!r} is not a stage. List subclasses of stream_sim.stages.Stage.")
        for need in stage.needs:
            if need not in given:
                giver = next((s.__name__ for s in stages if need in getattr(s, "gives", ())), _GIVERS.get(need))
                raise InputError(
                    f"{stage.__name__} needs the {need}. Put {giver or 'a stage that gives it'} before it."
                )
        given.update(stage.gives)
    if "hall_of_fame" not in given:
        missing = ", ".join(stage for gift, stage in _GIVERS.items() if gift not in given)
        raise InputError(f"MainStage: no stage gives a result. Add {missing}.")
