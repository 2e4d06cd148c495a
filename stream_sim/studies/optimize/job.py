"""What each optimisation buys. It imports what it needs as it runs, so that a bad file is reported at once."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stream_sim.formats.deployment import READING
from stream_sim.formats.pytorch import exported
from stream_sim.model.workload.unknown import op_names
from stream_sim.pipeline.options import Options
from stream_sim.pipeline.steps import constraints_of
from stream_sim.support.errors import InputError, check_keywords, user_code_errors
from stream_sim.support.files import check_outputs
from stream_sim.support.interrupts import interrupt_guard
from stream_sim.support.result_files import OPTIMIZED

if TYPE_CHECKING:
    from stream_sim.studies.optimize.report import OptimizationReport

DEFAULT_EVALUATIONS = 600
KEYWORDS = (*READING, "strict", "evaluations", "seed", "jobs", "progress")
_PINS = (
    "What the mapping pins holds in every step, and in the baseline. "
    "An unfolded operator takes from it only the stack of its layer, and its cores if they can run it. "
    "An unsplit transposed convolution takes those of its first phase."
)


@interrupt_guard()
@user_code_errors()
def optimize(
    workload: Any, hardware: Any, mapping: Any = None, *, out: str | os.PathLike[str] | None = None, **keywords: Any
) -> "OptimizationReport":
    """Switches on each optimisation in turn, and reports the latency after each.

    The inputs are those of `explore`, and docs/guides/optimize.md lists the keywords. Files are written only to `out`.
    """
    check_keywords("optimize", keywords, (*KEYWORDS, "out"))
    options = Options(workload=exported(workload), hardware=hardware, mapping=mapping, **keywords)
    if out is not None:
        check_outputs(Path(out), OPTIMIZED, [workload, hardware, mapping])
    folded, evaluations = constraints_of(options), options.evaluations or DEFAULT_EVALUATIONS
    if not any(rule.cores for rule in folded.rules):
        raise InputError(
            f"{folded.workload.name}: no core of {folded.accelerator.name} runs any layer, "
            "so there is nothing to optimise. Add a core that runs them."
        )

    from stream_sim.studies.optimize import diagnosis
    from stream_sim.studies.optimize.ablation import climb
    from stream_sim.studies.optimize.baseline import baseline_setting, unsplit_workload
    from stream_sim.studies.optimize.report import OTHER_GRAPH, OptimizationReport

    setting, baseline_notes = baseline_setting(folded, unsplit_workload(folded, options), options.strict)
    ablation = climb(setting, evaluations, options.progress, seed=options.seed, jobs=options.jobs)
    notes = [*folded.assumptions, *ablation.best.assumptions, *baseline_notes]
    notes += [_PINS] * (mapping is not None)
    notes.append(f"Each step, and the baseline, is the fastest of a search of {evaluations:,} plans, tiles included.")
    notes += [OTHER_GRAPH] * (not ablation.is_graph_of_run)
    is_given = options.dims or options.input_shapes or options.batch > 1
    findings = {
        "model": folded.workload.name,
        "test_data_source": "user provided" if is_given else "deduced",
        "shape_variation": diagnosis.shape_variation(options.workload, folded.workload),
        "test_data_info": diagnosis.inputs_text(folded.workload),
    }
    config, notes = _config(options) | {"evaluations": evaluations}, list(dict.fromkeys(notes))
    report = OptimizationReport(ablation, config, findings, diagnosis.input_format(options.workload), notes)
    if out is not None:
        report.write(Path(out))
    return report


def _config(options: Options) -> dict[str, Any]:
    """As plain data, whatever kinds of number the user gave."""
    mapping = options.mapping
    return {
        "mapping": os.fspath(mapping) if isinstance(mapping, str | os.PathLike) else mapping and "given in Python",
        "batch": options.batch,
        "activation_bits": options.activation_bits and int(options.activation_bits),
        "weight_bits": options.weight_bits and int(options.weight_bits),
        **({"kv_bits": int(options.kv_bits)} if options.kv_bits else {}),
        **({"expert_skew": float(options.expert_skew)} if options.expert_skew else {}),
        "dims": {name: int(size) for name, size in (options.dims or {}).items()},
        "input_shapes": {name: list(map(int, shape)) for name, shape in (options.input_shapes or {}).items()},
        "free_ops": list(op_names(options.free_ops or ())),
        "strict": bool(options.strict),
        "seed": options.seed,
    }
