"""The options and stages that scripts written for Stream name, translated into ours."""

import os
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import partial, wraps
from inspect import signature
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from stream_sim.model.loops import LOOPS
from stream_sim.model.rules import Mapping, Rule, Sizes
from stream_sim.pipeline.options import Options
from stream_sim.support.errors import InputError, check_keywords

if TYPE_CHECKING:
    from stream_sim.model.workload.network import Workload

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_ALWAYS_FITTED = (
    "A tile that does not fit is always cut smaller. To cut it further, give a mapping a tile such as {K: 16}."
)

WITHOUT_EFFECT = {
    "loma_lpf_limit": "The mapper searches every order of loops.",
    "temporal_mapping_type": "The mapper searches even and uneven loop nests alike.",
    "node_hw_performances_path": "Costs are computed in each run. To keep a result, use save_scme.",
    "split_onnx_model_path": "No second model is written. The result's mapping shows how layers are cut.",
    "split_W_double_buffered": 'Weights load as far ahead as room and a mapping\'s "prefetch" allow.',
    "split_W_percentage": _ALWAYS_FITTED,
    "LayerSplittingStage": _ALWAYS_FITTED,
    "CustomSpatialMappingGeneratorStage": 'The mapper searches the unrollings that a core\'s "dataflows" allow.',
}
"""What a run does as well without, and what takes its place."""

_BY_NAME = "Layers have names here, not ids."
_REFUSED = {
    "layer_cutoffs": f'{_BY_NAME} Give each group of layers a rule with its own "tile" in a mapping.',
    "layer_stacks": f'{_BY_NAME} List them under "stacks" in a mapping.',
}
_PLOT_FLAGS = ("plot_hof", "plot_full_schedule", "plot_data_transfer")
_TRANSLATED = ("hint_loops", "cn_define_mode", "mode", "operands_to_prefetch", "scheduler_candidate_selection")
KEYWORDS = (*_TRANSLATED, *_PLOT_FLAGS, "plot_file_name", *_REFUSED, *(k for k in WITHOUT_EFFECT if k[0].islower()))

INPUTS = {"workload_path": "workload", "accelerator": "hardware", "mapping_path": "mapping"}  # Stream's, and ours
_OPTIONS = {option.name for option in fields(Options)}

_MODULE = re.compile(r"\w+(\.\w+){2,}")
_INSTEAD_OF_MODULES = {
    "accelerator": "the path of a YAML file, Stream's or ours",
    "workload_path": "the path of an ONNX model or of a YAML list of layers",
    "mapping_path": "that module's `mapping` dict itself, or the path of a YAML file",
}


def say_no_effect(name: str) -> str:
    """Warns, and returns the same sentence for the result's assumptions."""
    sentence = f"{name} has no effect. {WITHOUT_EFFECT[name]}"
    warnings.warn(sentence, stacklevel=4)
    return sentence


@dataclass
class StreamOptions:
    """What Stream's keywords ask for."""

    defaults: dict[str, Any] = field(default_factory=dict)  # of our options
    rule: Rule | None = None  # for every layer, after the mapping's own
    stacks: Any = "auto"
    prefetches: bool = False
    plots: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def applied_to(self, options: dict[str, Any]) -> dict[str, Any]:
        mapping = partial(self._constrained, options.get("mapping"), options.get("fusion", "auto"))
        return self.defaults | options | {"mapping": mapping}

    def _constrained(self, source: Any, fusion: str, workload: "Workload") -> Mapping:
        """Fills in what the mapping and our own options leave open."""
        from stream_sim.formats.mapping.reader import read_mapping

        mapping = read_mapping(source, workload)
        return replace(
            mapping,
            notes=(*mapping.notes, *self.notes),
            rules=(*mapping.rules, self.rule) if self.rule else mapping.rules,
            stacks=self.stacks if mapping.stacks == fusion == "auto" else mapping.stacks,
            prefetch="unlimited" if self.prefetches and mapping.prefetch is None else mapping.prefetch,
        )

    def plot(self, hall_of_fame: list[Any]) -> None:
        if not self.plots.get("plot_hof"):
            return
        from stream_sim.visualization.schedule import plot_timeline_brokenaxes

        starts, shown = ((0,), (100,)) if self.plots.get("plot_full_schedule") else ((0, 50, 95), (5, 5, 5))
        transfers, name = self.plots.get("plot_data_transfer", False), os.fspath(self.plots.get("plot_file_name", ""))
        path = Path(name if name.endswith((".png", ".pdf", ".svg")) else f"outputs/schedule_plot{name}.png")
        for index, scme in enumerate(hall_of_fame):
            plot_timeline_brokenaxes(scme, True, starts, shown, transfers, path.with_stem(f"{path.stem}{index}"))


def takes_stream_keywords(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Lets `explore` and `evaluate` take Stream's keywords beside their own, as `MainStage` does."""
    own = signature(function)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> _Result:
        for key in keywords.keys() & (_OPTIONS - own.parameters.keys()):
            raise InputError(f'{function.__name__} does not search, so it takes no "{key}". Use explore.')
        check_keywords(function.__name__, keywords, [*own.parameters, *KEYWORDS])
        ours = own.bind(*arguments, **{key: keywords[key] for key in keywords if key not in KEYWORDS}).arguments
        stream = translate(keywords | {name: ours.get(key) for name, key in INPUTS.items()})
        result = function(**stream.applied_to(ours))  # type: ignore[call-arg]
        stream.plot(result if isinstance(result, list) else [result])
        return result

    return call


def translate(keywords: dict[str, Any]) -> StreamOptions:
    given = {key: value for key, value in keywords.items() if value is not None}
    _refuse(given)
    options = StreamOptions(plots={key: value for key, value in given.items() if key.startswith("plot_")})
    for key in given:
        if key in WITHOUT_EFFECT:
            options.notes.append(say_no_effect(key))
    _translate_tiling(given, options)
    if _choice(given, "scheduler_candidate_selection", ("latency", "memory")) == "memory":
        options.defaults["objectives"] = ("memory", "latency", "energy")
        options.notes.append('scheduler_candidate_selection="memory" makes memory the first objective, by default.')
    if "operands_to_prefetch" in given:
        options.prefetches = bool(given["operands_to_prefetch"])
        depth = "has no limit" if options.prefetches else "is searched"
        options.notes.append(
            f"operands_to_prefetch: all operands prefetch alike. Unless a mapping sets it, the depth {depth}."
        )
    return options


def _refuse(given: dict[str, Any]) -> None:
    for key, instead in _REFUSED.items():
        if given.get(key):
            raise InputError(f"{key} is not supported. {instead}")
    for key, instead in _INSTEAD_OF_MODULES.items():
        text = value if isinstance(value := given.get(key), str) else ""
        is_module = "inputs" in text.split(".") and _MODULE.fullmatch(text)
        if is_module and not os.path.exists(text):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            raise InputError(f'{key}: "{text}" names a Python module, and those are not read. Give {instead}.')
    for key in _PLOT_FLAGS:
        _choice(given, key, (False, True))
    if not isinstance(name := given.get("plot_file_name", ""), str | os.PathLike):
        raise InputError(f'plot_file_name: {name!r} will not do. Give a name, as "outputs/plot.png".')


def _choice(given: dict[str, Any], key: str, choices: tuple[Any, ...]) -> Any:
    """The first of `choices` is the default."""
    if key in given and given[key] not in choices:
        raise InputError(f"{key}: {given[key]!r} will not do. Give one of {', '.join(map(repr, choices))}.")
    return given.get(key, choices[0])


def _translate_tiling(given: dict[str, Any], options: StreamOptions) -> None:
    mode = _choice(given, "cn_define_mode", (1, 2, 3, 4))
    if mode == 3:
        raise InputError(f"cn_define_mode=3 is not supported. {_REFUSED['layer_cutoffs']}")
    if "hint_loops" in given:
        hints = _hints(given["hint_loops"])
        tile, tiles = (hints, None) if mode == 2 else (None, hints)
        options.rule = Rule("*", tile=tile, tiles=tiles, lenient=True, where="hint_loops")
        if mode == 2:
            options.notes.append("A tile takes all of a loop that hint_loops leaves out, where Stream takes one index.")
        options.stacks = "all" if hints else "none"
    elif "cn_define_mode" in given:
        raise InputError('cn_define_mode needs hint_loops, as [("OY", "all")]. Leave both out to search the tiles.')
    if _choice(given, "mode", ("fused", "lbl")) == "lbl":
        options.stacks = "none"


def _hints(hint_loops: Any) -> Sizes:
    error = InputError(
        f'hint_loops: {hint_loops!r} will not do. Give pairs of a loop ({" ".join(LOOPS)}) and a number or "all", '
        'as [("OY", "all"), ("K", 2)].'
    )
    if not isinstance(hint_loops, list | tuple):
        raise error
    numbers: dict[int, int] = {}
    for pair in hint_loops:
        name, number = pair if isinstance(pair, list | tuple) and len(pair) == 2 else (None, None)
        if name not in LOOPS or not (number == "all" or (isinstance(number, Integral) and int(number) >= 1)):
            raise error
        # "all" is larger than any loop, and both a count and a size are capped at the loop's.
        loop = LOOPS.index(name)
        numbers[loop] = numbers.get(loop, 1) * (2**31 if number == "all" else int(number))
    return tuple(numbers.items())
