"""The keys of a mapping file. None is "not given"."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from stream_sim.formats.yaml_schema import (
    Distinct,
    Flag,
    Keyed,
    Loop,
    Name,
    Schema,
    by_shape,
    entries,
    number,
    one_of,
    scalar,
    text_of,
    unexpected,
    whole,
)
from stream_sim.model.patterns import MAX_GROUP, Pattern, pattern_of
from stream_sim.model.rules import Goal, Scan, Stationary

_MOST = 2**31 - 1

Index = Annotated[int, whole(0, _MOST)]
Bits = Annotated[int, whole(1, 64)]
Density = Annotated[float, number("the share that is not zero, from 0.000001 to 1", 1e-6, 1)]
PerLoop = Annotated[Keyed[Loop, Annotated[int, whole(1, _MOST)]], entries(1)]
_Count = Annotated[int, whole(1, _MOST)]
_Parts = Annotated[
    int | list[int],
    by_shape("a number of parts, or a list of their sizes", {str: _Count, list: Annotated[list[_Count], entries(2)]}),
]
Split = Annotated[
    str | dict[str, int | list[int]],
    by_shape("parts per loop, as in {OY: 2}", {dict: Annotated[Keyed[Loop, _Parts], entries(1)]}, "none"),
]
Tile = Annotated[str | dict[str, int], by_shape("a size per loop, as in {OY: 1}", {dict: PerLoop}, "whole")]

_STACKS = "a list of layers for each stack, as in [[conv1, conv2]]"
_Stack = Annotated[list[str], by_shape(_STACKS, {list: Annotated[list[Name], entries(1)]})]
Stacks = Annotated[
    Literal["auto", "none", "all", "attention"] | list[list[str]],
    by_shape(_STACKS, {list: list[_Stack]}, "auto", "none", "all", "attention"),
]


def _sparsity(value: Any) -> Pattern | str:
    expected = f'"none", or N:M as in "2:4", with N from 1 to M, and M up to {MAX_GROUP:,}'
    if (text := text_of(value, expected).lower()) != "none" and not pattern_of(text):
        raise unexpected(value, expected)
    return pattern_of(text) or text


class RuleEntry(Schema):
    match: Name = Field(examples=["conv1"])
    cores: Annotated[Distinct[Index], entries(1)] | None = None
    split: Split | None = None
    tile: Tile | None = None
    stationary: Annotated[Stationary, one_of(*get_args(Stationary))] | None = None
    scan: Annotated[Scan, one_of(*get_args(Scan))] | None = None
    order: Annotated[Distinct[Loop], entries(1)] | None = None
    first_stripe: Index | None = None
    minimize: Annotated[Goal, one_of(*get_args(Goal))] | None = None
    dataflow: Annotated[int | Literal["best"], whole(0, _MOST, "best")] | None = None
    preload: Annotated[bool | Literal["auto"], by_shape("true or false", {str: Flag}, "auto")] | None = None
    input_bits: Bits | None = None
    weight_bits: Bits | None = None
    activation_bits: Bits | None = None
    sparsity: Annotated[Any, scalar(_sparsity, type="string", pattern=r"^(\d+:\d+|none)$")] | None = None
    input_density: Density | None = None
    weight_density: Density | None = None
    activation_density: Density | None = None


class MappingFile(Schema):
    stacks: Stacks = "auto"
    layers: list[RuleEntry] = Field(default_factory=list)
    prefetch: Annotated[int | Literal["unlimited"], whole(0, _MOST, "unlimited")] | None = None
    priority: (
        Annotated[
            str | list[str],
            by_shape("the networks, the most urgent first", {list: Annotated[Distinct[Name], entries(1)]}, "deadline"),
        ]
        | None
    ) = None
