"""The job `quantize`. It imports what it needs as it runs, so that a bad option is reported at once."""

from contextlib import ExitStack
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stream_sim.formats.pytorch import exported
from stream_sim.pipeline.options import Options
from stream_sim.pipeline.progress import ProgressBar
from stream_sim.studies.quantize.options import QuantizeOptions
from stream_sim.support.errors import InputError, check_keywords, user_code_errors
from stream_sim.support.files import check_outputs
from stream_sim.support.interrupts import interrupt_guard

if TYPE_CHECKING:
    import onnx

    from stream_sim.studies.quantize.problem import Front

_OF_THE_EFFORT = ("objectives", "evaluations", "patience", "time_limit", "seed", "jobs")
_OF_THE_PLANS = ("fusion", "batch", "free_ops", "preload", "strict")
_OWN = tuple(field.name for field in fields(QuantizeOptions))
KEYWORDS = (*_OWN, *_OF_THE_EFFORT, *_OF_THE_PLANS)


class QuantizationReport(dict[str, Any]):
    """The content of `quantization.json`."""

    hall_of_fame: "Front"
    model: "onnx.ModelProto | None"  # the fixed-point one; None in mode 0


@user_code_errors()
def quantize(
    workload: Any, hardware: Any, mapping: Any = None, *, progress: bool | None = None, **keywords: Any
) -> QuantizationReport:
    """Schedules a network at fixed-point widths, and from mode 2 on measures what they cost in accuracy.

    Files are written only if `out` is given. docs/guides/quantize.md lists the keywords.
    """
    check_keywords("quantize", keywords, [*KEYWORDS, "progress"])
    workload = exported(workload, with_weights=True)
    options = QuantizeOptions(**{key: value for key, value in keywords.items() if key in _OWN})
    search = {key: value for key, value in keywords.items() if key not in _OWN}
    objective = _objective(Options(workload=workload, hardware=hardware, **search), options)
    if options.mode and not has_runtime():
        raise InputError(
            f"Mode {options.mode} needs ONNX Runtime. Install stream-sim with its extra, as "
            'pip install ".[quantize]", or give --mode 0.'
        )

    from stream_sim.report.analysis import analyze
    from stream_sim.studies.quantize.document import document_of
    from stream_sim.studies.quantize.folder import files_of, save_front, write_details
    from stream_sim.studies.quantize.problem import read_problem

    if options.out is not None:
        check_outputs(Path(options.out), files_of(options), [workload, hardware, mapping, options.data])
    problem, label, notes = read_problem(workload, hardware, mapping, options, search)
    float_graph, accuracy = problem.workload.imported, None
    with ProgressBar(progress, "Quantising") as bar, ExitStack() as until_saved:
        if options.min_snr is None:  # else there are several searches, and one Ctrl-C would cut all later ones short
            until_saved.enter_context(interrupt_guard())
        if options.mode:
            from stream_sim.studies.quantize.accuracy import measure_accuracy

            accuracy = measure_accuracy(workload, problem, options, objective, label, bar.say)
            problem, front, notes = accuracy.problem, accuracy.front, accuracy.notes + notes
        else:
            front = problem.scheduled(problem.workload)
            notes.insert(0, "Mode 0 estimates time and energy alone. What these widths cost in accuracy is not known.")
        until_saved.enter_context(interrupt_guard()).hold()
        for scme in front:
            scme.assumptions[:0] = notes
        saved = None if options.out is None else save_front(front, problem, accuracy, options, (workload, hardware))
        until_saved.close()
        report = analyze(front)
        result = QuantizationReport(document_of(report, front[0], float_graph, options, accuracy))
        result.hall_of_fame, result.model = front, accuracy.fixed.model if accuracy else None
        if saved:
            bar.say("Writing")
            write_details(saved, result, report, accuracy, options)
    return result


def has_runtime() -> bool:
    try:
        return find_spec("onnxruntime") is not None
    except ImportError:
        return False


def _objective(search: Options, options: QuantizeOptions) -> str:
    from stream_sim.search.objectives import read_objectives

    first = read_objectives(search.objectives)[0]
    if options.min_snr is not None and first not in ("latency", "energy"):
        raise InputError(
            f"--min-snr chooses for latency or for energy, not for {first}. Put one first in --objectives."
        )
    return first
