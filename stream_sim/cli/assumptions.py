"""Which assumptions the terminal shows. A stored result has them as sentences, so they are known by their words.

One that is not listed here is always shown.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from stream_sim.cli.terminal import say

if TYPE_CHECKING:
    from stream_sim.evaluation.scme import StreamCostModelEvaluation
    from stream_sim.report.records import Report

Topic = Literal["host", "functions", "widths", "refinements", "chip"]
TOPICS: dict[Topic, tuple[str, ...]] = {
    "host": ("No host is given, so one of", "The host's [a-z_, ]+ is taken as 0"),
    "functions": ("Exp, division and square root take", "An activation of any type can fold"),
    "widths": ("An operation takes the same time and energy at any bit width",),
    "refinements": (  # optional parts of a chip's description, that it does not use
        "One activation folds, in a short pipeline",
        "Instructions are issued as fast as",
        "Multicast and reduction in the array take no energy",
        "These reach every core",
        "Off-chip memory reaches every core directly",
    ),
    "chip": (  # what lies outside a core
        "Launching a layer takes no time",
        "No DMA engine is given",
        "Taken for the DMA engines",
        "Static power is taken as 0",
    ),
}
# Operators with no exp, division or root, and no activation that a core might not fold.
_PLAIN = {
    *("Conv", "ConvTranspose", "Gemm", "MatMul", "Add", "Sub", "Mul", "Relu", "Clip", "MaxPool", "AveragePool"),
    *("GlobalAveragePool", "Concat", "Constant", "Flatten", "Identity", "Pad", "Reshape", "Transpose"),
    *("ConstantOfShape", "ReduceMean", "Squeeze", "Unsqueeze"),
}


def print_assumptions(assumptions: Sequence[str], where: object = None, unused: Collection[Topic] = ()) -> None:
    """With `where` they all are, it leaves out those on `unused` topics, on refinements, and on an idle host."""
    shown = list(assumptions)
    if where is not None:
        is_host_used = any(re.search(r"\bhost\b", note) and not is_on(note, ["host"]) for note in assumptions)
        topics: list[Topic] = [*unused, "refinements"]
        shown = [note for note in shown if not is_on(note, topics if is_host_used else [*topics, "host"])]
    if assumptions:
        say()
        say("Assumptions:")
    for note in shown:
        say(f"  - {note}")
    if hidden := len(assumptions) - len(shown):
        say(f"  {hidden} more, on what this does not use, {'is' if hidden == 1 else 'are'} in {where}")


def is_on(note: str, topics: Iterable[Topic]) -> bool:
    """A sweep puts a chip's name before its notes."""
    return any(re.search(f"(^|: ){start}", note) for topic in topics for start in TOPICS[topic])


def unused_in(report: "Report") -> list[Topic]:
    widths = {*report["bit_widths"]["activations"], *report["bit_widths"]["weights"]}
    return _unused({node["op"] for node in report["imported"]["nodes"]} | {x["op"] for x in report["layers"]}, widths)


def unused_by(*results: "StreamCostModelEvaluation") -> list[Topic]:
    layers = [layer for scme in results for layer in scme.workload.layers]
    widths = {operand.bits for layer in layers for operand in (*layer.inputs[:2], *layer.outputs)}
    return _unused({x.op for x in layers} | {fold.op for x in layers for fold in x.folds}, widths)


def _unused(ops: set[str], widths: set[int]) -> list[Topic]:
    is_unused: dict[Topic, bool] = {"functions": ops <= _PLAIN, "widths": widths <= {8}}
    return [topic for topic in is_unused if is_unused[topic]]
