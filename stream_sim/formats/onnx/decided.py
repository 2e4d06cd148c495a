"""The numbers that a model's data decide, such as a length or a condition, and that `--dim` gives in their place."""

import math
import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import onnx
from onnx import helper

from stream_sim.formats.onnx.graph import Node, Value, graphs_within, is_whole_number, trips_name
from stream_sim.formats.onnx.graph_inputs import declared_shape, dim_flag
from stream_sim.model.workload.limits import MAX_RANK
from stream_sim.support.errors import InputError

Result = TypeVar("Result")
_MOST_GUESSES = 8


class Undecided(InputError):
    """The walk cannot go on without the number `name`."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class NamedAxis(NamedTuple):
    value: str
    axis: int
    dim: str  # the name under which the file stores its size


@dataclass
class Decided:
    """What one walk is given, and what it finds."""

    dims: Mapping[str, int] = field(default_factory=dict)  # from the user
    solved: Mapping[str, int] = field(default_factory=dict)  # the numbers that give named axes their sizes
    branches: dict[object, bool] = field(default_factory=dict)  # by condition
    used: set[str] = field(default_factory=set)
    sizes: dict[NamedAxis, int] = field(default_factory=dict)  # of the axes that `dims` names

    def number(self, name: str) -> int | None:
        found = self.solved.get(name, self.dims.get(name))
        if found is not None:
            self.used.add(name)
        return found

    def elements(self, value: Value) -> np.ndarray | None:
        """Of a value, if all are given."""
        names = element_names(value)
        if not names or not all(name in self.dims or name in self.solved for name in names):
            return None
        numbers = [self.number(name) for name in names]
        with suppress(KeyError, OverflowError, TypeError, ValueError), np.errstate(all="ignore"):
            data = np.array(numbers).astype(helper.tensor_dtype_to_np_dtype(value.element_type))
            if data.tolist() == numbers:
                return data.reshape(value.shape)
        cure = "Give 0 or 1." if value.element_type == onnx.TensorProto.BOOL else "Give a smaller number."
        raise InputError(f'--dim {names[0]}: the type of "{value.in_file}" cannot hold this. {cure}')

    @property
    def met(self) -> set[str]:
        return self.used | {place.dim for place, size in self.sizes.items() if size == self.dims[place.dim]}


def element_names(value: Value) -> list[str]:
    """The names under which `--dim` gives a value's elements. Only a number, or a shape's worth of them, has any."""
    count = math.prod(value.shape)
    if not value.in_file or count > MAX_RANK or value.items is not None:
        return []
    return [value.in_file] if count == 1 else [f"{value.in_file}[{n}]" for n in range(count)]


def inner_names(graph: onnx.GraphProto) -> set[str]:
    """All that `--dim` may name beside the dimensions of inputs, without an index or "/count"."""
    names = set()
    for each, _ in graphs_within(graph):
        names |= {info.name for info in each.input} | {name for node in each.node for name in node.output}
        names |= {trips_name(node) for node in each.node if node.op_type == "Loop"}
        shapes = (declared_shape(info.type) or () for info in (*each.value_info, *each.output))
        names |= {dim for shape in shapes for dim in shape if isinstance(dim, str)}
    return names - {""}


def is_among(name: str, names: Container[str]) -> bool:
    return name in names or re.sub(r"(\[\d+\]|/count)$", "", name) in names


def origins(value: Value, makers: Mapping[Value, Node]) -> list[Value]:
    """The earliest whole numbers from which a value follows by arithmetic. Giving those settles all their uses."""
    found: dict[Value, None] = {}
    pending, seen = [(value, value)], {value}
    while pending:
        current, named = pending.pop()
        named = current if current.in_file else named
        read = [v for v in makers[current].inputs.values() if not v.is_constant] if current in makers else []
        if not read or not all(is_whole_number(v) and math.prod(v.shape) <= math.prod(current.shape) for v in read):
            found[named] = None
            continue
        pending += [(each, named) for each in reversed(read) if each not in seen]
        seen.update(read)
    return list(found)


def undecided(node: Node, what: str, names: Sequence[str], shown: Sequence[str] = ()) -> Undecided:
    """`shown` are names that the user may find plainer, and that lead to the same."""
    flags = " ".join(map(dim_flag, shown or names))
    return Undecided(str(node.error(f"the data decide {what}", f"Add {flags}, with a number for N.")), names[0])


def with_named_sizes(
    walk: Callable[[Decided], Result],
    dims: Mapping[str, int],
    of_inputs: Mapping[str, int],
    branches: Mapping[object, bool],
) -> tuple[Result, Decided]:
    """Walks a graph. Where a number is missing, it finds the one that gives a later axis the size in `dims`.

    The dimensions `of_inputs` serve only for a missing number of the same name.
    """
    solved: dict[str, int] = {}

    def sizes_with(name: str, number: int) -> dict[NamedAxis, int]:
        decided = Decided(dims, solved | {name: number}, dict(branches))
        with suppress(InputError):  # what it found until then still holds
            walk(decided)
        return decided.sizes

    while True:
        decided = Decided(dims, solved, dict(branches))
        try:
            return walk(decided), decided
        except Undecided as error:
            number = of_inputs.get(error.name)
            if number is None and error.name not in solved and dims.keys() - decided.used:
                number = _solve(partial(sizes_with, error.name), dims)
            if number is None or error.name in solved:
                raise
            solved[error.name] = number


def _solve(sizes_with: Callable[[int], dict[NamedAxis, int]], dims: Mapping[str, int]) -> int | None:
    """The secant method, on the first named axis that varies with the number. None, if none does."""
    tried: dict[int, dict[NamedAxis, int]] = {}
    for number in dict.fromkeys(_first_guesses(dims)):
        tried[number] = sizes_with(number)
        varying = (at for at, size in tried[number].items() if any(x.get(at, size) != size for x in tried.values()))
        if place := next(varying, None):
            break
    else:  # the rest of the model may allow only one
        return next((n for n, found in tried.items() if _only_fit(found, tried, dims)), None)
    wanted = dims[place.dim]
    for _ in range(_MOST_GUESSES):
        numbers = {found[place]: n for n, found in tried.items() if place in found}
        near, other, *_ = sorted(numbers, key=lambda size: abs(size - wanted))
        if near == wanted:
            return numbers[near]
        step = (wanted - near) * (numbers[other] - numbers[near]) / (other - near)
        guess = numbers[near] + (round(step) or int(math.copysign(1, step)))
        if guess < 0 or guess in tried:
            break
        tried[guess] = sizes_with(guess)
        if place not in tried[guess]:  # the walk with it will say why
            return guess
    raise InputError(f"--dim {place.dim}: the model cannot make it {wanted}. Give a size that it can, such as {near}.")


def _first_guesses(dims: Mapping[str, int]) -> Iterator[int]:
    """Small ones first, since they are quick to unroll."""
    yield from (8, 16)
    yield from dims.values()
    yield from (1, 2)


def _only_fit(found: dict[NamedAxis, int], tried: dict[int, dict[NamedAxis, int]], dims: Mapping[str, int]) -> bool:
    return any(size == dims[at.dim] and sum(at in x for x in tried.values()) == 1 for at, size in found.items())
