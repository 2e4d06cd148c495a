"""Operators that a user describes from Python."""

import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

from stream_sim.formats.onnx.graph import Node
from stream_sim.formats.onnx.operators.nest import Index, Nest, Read
from stream_sim.formats.onnx.operators.rule import OperatorRule, TensorType
from stream_sim.model.loops import KINDS, LOOPS, REDUCTION_LOOPS
from stream_sim.model.workload.views import Shape
from stream_sim.support.errors import InputError

Describe = Callable[[list[Shape | None], dict[str, Any]], Mapping[str, Any]]

_REQUIRED, _OPTIONAL = ("kind", "loops", "inputs", "output"), ("ops_per_point", "whole")
_TERM = r"(?:(\d+)\*)?([A-Z]+)|(\d+)"


def custom_rule(describe: Describe) -> OperatorRule:
    def lower(node: Node) -> Nest:
        shapes = [node.inputs[i].shape if i in node.inputs else None for i in range(len(node.proto.input))]
        described = describe(shapes, {a.name: node.attribute(a.name) for a in node.proto.attribute})
        try:
            return _nest(node, described)
        except InputError as error:
            raise node.error(str(error), "Correct the function given to register_operator.") from None

    def infer(node: Node) -> list[TensorType]:
        nest = lower(node)
        return [TensorType(nest.shape, nest.reads[0].value.element_type)]

    return OperatorRule(lower, attributes=None, infer=infer)


def _nest(node: Node, described: object) -> Nest:
    if not isinstance(described, Mapping) or not {*_REQUIRED} <= described.keys() <= {*_REQUIRED, *_OPTIONAL}:
        raise InputError(f"{described!r} is no dict of {', '.join(_REQUIRED)}, and perhaps {' and '.join(_OPTIONAL)}")
    kind, loops = described["kind"], described["loops"]
    if kind not in KINDS:
        raise InputError(f"its kind {kind!r} is none of {', '.join(KINDS)}")
    if not isinstance(loops, Mapping):
        raise InputError(f'its loops are {loops!r}, not a dict such as {{"G": 8}}')
    sizes = {_loop(name, LOOPS): _count(f"loop {name}", size) for name, size in loops.items()}
    reads = _reads(node, _list("inputs", described["inputs"]), list(loops))
    if kind in ("conv", "matmul") and len(reads) < 2:
        raise InputError(f"a {kind} reads its data first and its weights second")
    writes = [_index(text, list(loops)) for text in _list("output", described["output"])]
    _check_writes(writes, sizes)
    whole = frozenset(_loop(name, list(loops)) for name in _list("whole", described.get("whole", ())))
    return Nest(kind, sizes, reads, writes, _count("ops_per_point", described.get("ops_per_point", 1)), whole)


def _reads(node: Node, inputs: Sequence[Any], loops: Sequence[str]) -> list[Read]:
    if len(inputs) != len(node.proto.input):
        raise InputError(f"it has {len(node.proto.input)} inputs, but {len(inputs)} are described")
    reads = []
    for position, value in node.inputs.items():
        if position >= len(inputs) or (inputs[position] is None and not value.is_constant):
            raise InputError(f'"{value.name}" is no constant, so it needs indices')
        if inputs[position] is not None:
            indices = [_index(text, loops) for text in _list(f"inputs[{position}]", inputs[position])]
            if len(indices) != len(value.shape):
                raise InputError(f'"{value.name}" has the shape {value.shape}, but {len(indices)} indices')
            reads.append(Read(value, indices))
    if not reads:
        raise InputError("it reads no input")
    return reads


def _check_writes(writes: list[Index], sizes: dict[int, int]) -> None:
    """Each element must be written once."""
    if any(index.offset or list(index.terms.values()) not in ([], [1]) for index in writes):
        raise InputError('each index of its output must be one loop, or "0"')
    written = [loop for index in writes for loop in index.terms]
    for loop, size in sizes.items():
        due = loop not in REDUCTION_LOOPS
        if size > 1 and written.count(loop) != due:
            raise InputError(f"its output must have the loop {LOOPS[loop]} {'once' if due else 'nowhere: it reduces'}")


def _index(text: object, loops: Sequence[str]) -> Index:
    compact = str(text).replace(" ", "")
    if not re.fullmatch(rf"-?(?:{_TERM})(?:[+-](?:{_TERM}))*", compact):
        raise InputError(f'{text!r} is no index such as "2*OX + FX - 1"')
    terms: dict[int, int] = {}
    offset = 0
    for sign, factor, name, number in re.findall(rf"([+-]?)(?:{_TERM})", compact):
        if name:
            loop = _loop(name, loops)
            terms[loop] = terms.get(loop, 0) + int(sign + (factor or "1"))
        else:
            offset += int(sign + number)
    if min(terms.values(), default=1) < 1:
        raise InputError(f"the loops in {text!r} must have positive factors")
    return Index(terms, offset)


def _loop(name: object, known: Sequence[str]) -> int:
    if name not in known:
        raise InputError(f"{name!r} is none of the loops {', '.join(known)}")
    return LOOPS.index(name)


def _count(what: str, number: object) -> int:
    if isinstance(number, bool) or not isinstance(number, Integral) or int(number) < 1:
        raise InputError(f"its {what} is {number!r}, not a whole number of 1 or more")
    return int(number)


def _list(what: str, items: object) -> Sequence[Any]:
    if not isinstance(items, list | tuple):
        raise InputError(f"its {what} is {items!r}, not a list")
    return items
