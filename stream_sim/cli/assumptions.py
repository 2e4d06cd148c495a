"""The terminal leaves out the assumptions on what a result does not use."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from stream_sim.cli.terminal import say
from stream_sim.support.assumptions import Topic

if TYPE_CHECKING:
    from stream_sim.evaluation.scme import StreamCostModelEvaluation
    from stream_sim.report.records import Report

# Operators with no exp, division or root, and no activation that a core might not fold.
_PLAIN = {
    *("Conv", "ConvTranspose", "Gemm", "MatMul", "Add", "Sub", "Mul", "Relu", "Clip", "MaxPool", "AveragePool"),
    *("GlobalAveragePool", "Concat", "Constant", "Flatten", "Identity", "Pad", "Reshape", "Transpose"),
    *("ConstantOfShape", "ReduceMean", "Squeeze", "Unsqueeze"),
}


def print_assumptions(assumptions: Sequence[str], where: object = None, left_out: Collection[str] = ()) -> None:
    """`where` has them all."""
    shown = [note for note in assumptions if note not in left_out]
    if assumptions:
        say()
        say("Assumptions:")
    for note in shown:
        say(f"  - {note}")
    if hidden := len(assumptions) - len(shown):
        say(f"  {hidden} more, on what this does not use, {'is' if hidden == 1 else 'are'} in {where}")


def unused(topics: Mapping[str, Topic], *further: Topic) -> set[str]:
    """The assumptions on refinements, on an idle host, and on `further` topics."""
    idle_host = () if "host work" in topics.values() else ("host",)
    return {note for note, topic in topics.items() if topic in ("refinements", *idle_host, *further)}


def unused_in(report: "Report") -> set[str]:
    ops = {node["op"] for node in report["imported"]["nodes"]} | {layer["op"] for layer in report["layers"]}
    widths = {*report["bit_widths"]["activations"], *report["bit_widths"]["weights"]}
    return unused(report["assumption_topics"], *_idle_topics(ops, widths))


def unused_by(*results: "StreamCostModelEvaluation") -> set[str]:
    layers = [layer for scme in results for layer in scme.workload.layers]
    ops = {layer.op for layer in layers} | {fold.op for layer in layers for fold in layer.folds}
    widths = {operand.bits for layer in layers for operand in (*layer.inputs[:2], *layer.outputs)}
    topics = {note: topic for scme in results for note, topic in scme.assumption_topics.items()}
    return unused(topics, *_idle_topics(ops, widths))


def _idle_topics(ops: set[str], widths: set[int]) -> list[Topic]:
    is_idle: dict[Topic, bool] = {"functions": ops <= _PLAIN, "widths": widths <= {8}}
    return [topic for topic in is_idle if is_idle[topic]]
