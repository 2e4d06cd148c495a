"""The keys of a list of layers. Each `op` takes its own."""

import re
from typing import Annotated, Any

from pydantic import Field

from stream_sim.formats.yaml_schema import Listed, Name, Schema, by_shape, entries, whole
from stream_sim.support.errors import InputError

MAX_SIZE = 2**31 - 1

Size = Annotated[int, whole(1, MAX_SIZE)]
Sizes = Annotated[list[Size], entries(1, 6)]
Count = Annotated[int, whole(0, MAX_SIZE)]
AxisIndex = Annotated[int, whole(0, 5)]
PerAxis = Annotated[int | list[int], by_shape("a size, or one per axis", {str: Size, list: Sizes})]
_Pads = Annotated[int | list[int], by_shape("a size", {str: Count, list: Annotated[list[Count], entries(2, 2)]})]
Padding = Annotated[
    int | str | list[int | list[int]],
    by_shape("a size", {str: Annotated[int | str, whole(0, MAX_SIZE, "same")], list: list[_Pads]}),
]
_Names = Annotated[Listed[Name], entries(1)]


class ListEntry(Schema):
    op: Name = Field(examples=["conv"])
    name: Name | None = None
    reads: _Names | None = None
    input: Sizes | None = None


class WindowEntry(ListEntry):
    kernel: PerAxis | None = None
    stride: PerAxis | None = None
    dilation: PerAxis = 1
    padding: Padding = 0


class ConvEntry(WindowEntry):
    channels: Size = Field(examples=[64])
    kernel: PerAxis = Field(examples=[3])
    groups: Size = 1


class MatmulEntry(ListEntry):
    columns: Size | None = None


class AxisEntry(ListEntry):
    axis: AxisIndex | None = None


class ReshapeEntry(ListEntry):
    shape: Sizes = Field(examples=["[1, 128, 12, 64]"])


class TransposeEntry(ListEntry):
    order: Annotated[list[AxisIndex], entries(1)] | None = None


class LayerListFile(Schema):
    name: Name | None = None
    input: Sizes | None = None
    layers: Annotated[list[Any], entries(1)] = Field(examples=["[{op: conv, channels: 64, kernel: 3}]"])


def size_of(cell: str, where: str) -> int:
    """From a cell of a CSV file."""
    # "1.000" is a thousand in much of the world, and "024" is the tail of 1,024.
    number = re.fullmatch(r"\+?([1-9][0-9]{0,9})(\.00?)?", cell)
    if not number or int(number[1]) > MAX_SIZE:
        problem = f'"{cell}" is not a size' if cell else "the size is missing"
        raise InputError(f"{where}: {problem}. Write a whole number from 1 to {MAX_SIZE}, in digits alone.")
    return int(number[1])
