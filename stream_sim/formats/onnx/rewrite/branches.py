"""Puts one branch of an If in its place. Where the data decide, that is the costlier one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from onnx import TensorProto

from stream_sim.formats.onnx.decided import Undecided, element_names, origins
from stream_sim.formats.onnx.graph import Mismatch, Node, Value
from stream_sim.formats.onnx.graph_inputs import dim_flag
from stream_sim.formats.onnx.operators.host_work import total_operations
from stream_sim.formats.onnx.rewrite.builder import Builder
from stream_sim.formats.onnx.rewrite.walk import BranchCost, Choice, Walk
from stream_sim.support.errors import InputError

_BRANCHES = {True: "then_branch", False: "else_branch"}
_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Cast")
_KEEP_TRUTH = ("Identity", "Not", "Cast", "Reshape", "Squeeze", "Unsqueeze")


class _Branch(NamedTuple):
    cost: BranchCost
    nodes: list[Node]
    outputs: list[Value]
    notes: dict[str, list[str]]
    choices: list[Choice]


def costliest(choices: Iterable[Choice], taken: Mapping[object, bool]) -> dict[object, bool]:
    """The truth of each condition that costs most, over all the Ifs that share it."""
    totals: dict[object, dict[bool, BranchCost]] = defaultdict(
        lambda: dict.fromkeys(_BRANCHES, BranchCost(can_run=True))
    )
    for condition, costs in choices:
        totals[condition] = {truth: total.plus(costs[truth]) for truth, total in totals[condition].items()}
    return dict(taken) | {key: own[True] > own[False] for key, own in totals.items() if own[True] != own[False]}


def take_branch(walk: Walk, b: Builder) -> list[Value]:
    node, given = b.node, b.node.inputs.get(0)
    if not given or math.prod(given.shape) != 1 or given.items is not None:
        raise node.error("its condition is not one element")
    condition, is_negated = _condition(given, walk.makers)
    if given.is_constant and given.data is not None:
        nodes, outputs = walk.body(node, _BRANCHES[bool(given.data.any())], ())
    elif condition in walk.within:
        nodes, outputs = walk.body(node, _BRANCHES[walk.within[condition] != is_negated], ())
    else:
        nodes, outputs = _costlier(walk, node, condition, is_negated)
    b.nodes += nodes
    return outputs


def _condition(value: Value, makers: Mapping[Value, Node]) -> tuple[object, bool]:
    """What is the same for conditions that must agree, and whether this one is its opposite."""
    is_negated = False
    while (node := makers.get(value)) and node.op in _KEEP_TRUTH and node.inputs[0].element_type == TensorProto.BOOL:
        value, is_negated = node.inputs[0], is_negated != (node.op == "Not")
    if not node or node.op not in _COMPARISONS:
        return value.name, is_negated
    operands = (v.data.tobytes() if v.is_constant and v.data is not None else v.name for v in node.inputs.values())
    return (node.op, *operands), is_negated


def _costlier(walk: Walk, node: Node, condition: object, is_negated: bool) -> tuple[list[Node], list[Value]]:
    branches: dict[bool, _Branch] = {}
    errors: dict[bool, Mismatch] = {}
    for side in _BRANCHES:
        try:
            branches[side] = _try(walk, node, side, condition, side != is_negated)
        except Mismatch as error:  # it cannot run at these sizes, but the other may
            errors[side] = error
        except Undecided:
            raise
        except InputError as error:
            raise InputError(f"{error} Or leave that branch out with {_flag(node, not side)}.") from None
    costs = {side != is_negated: branches[side].cost if side in branches else BranchCost() for side in _BRANCHES}
    side = walk.decided.branches.setdefault(condition, costs[True] >= costs[False]) != is_negated
    if side in errors and (len(errors) == 2 or not any(each.condition == condition for each in walk.choices)):
        raise errors[side]
    side ^= side in errors  # `costliest` will turn the earlier Ifs too
    taken = branches[side]
    walk.scope.names |= {part.name for part in walk.plain(taken.nodes)}
    for assumption, names in taken.notes.items():
        walk.scope.notes.setdefault(assumption, []).extend(names)
    walk.choices += [*taken.choices, Choice(condition, costs)]
    walk.keep(node.inputs[0])
    inputs = [v for v in origins(node.inputs[0], walk.makers) if v not in walk.makers and v is not node.inputs[0]]
    values = "".join(f", or the value of the input with {dim_flag(n)}" for v in inputs for n in element_names(v)[:1])
    flag = _flag(node, not side)
    why = (
        f"the other does not suit these sizes, and {flag} says why" if errors else f"pick the other with {flag}{values}"
    )
    walk.scope.assume(f"The data decide an If, so its costlier branch is counted, the {_BRANCHES[side]} ({why})", node)
    return taken.nodes, taken.outputs


def _flag(node: Node, side: bool) -> str:
    return dim_flag(node.inputs[0].in_file or node.proto.input[0], int(side))


def _try(walk: Walk, node: Node, side: bool, condition: object, truth: bool) -> _Branch:
    """Walks a branch once, and keeps apart what it assumes, since only one of the two is taken."""
    outer = walk.scope.notes, walk.choices, walk.within
    walk.scope.notes, walk.choices, walk.within = {}, [], walk.within | {condition: truth}
    try:
        nodes, outputs = walk.body(node, _BRANCHES[side], ())
        plain = walk.plain(nodes)
        walk.scope.names -= {part.name for part in plain if not part.is_constant}  # for the other branch to use
        counts = [total_operations([part]) for part in plain]
        elements = sum(math.prod(value.shape) for value in outputs)
        cost = BranchCost(True, counts.count(None), sum(filter(None, counts)), elements)
        return _Branch(cost, nodes, outputs, walk.scope.notes, walk.choices)
    finally:
        walk.scope.notes, walk.choices, walk.within = outer
