"""The keys of a layer in a workload file of ZigZag, and the small languages of its equations."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from stream_sim.formats.layers.layer_schema import Count, Size
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.formats.yaml_schema import Distinct, ForeignSchema, Keyed, Name, entries, one_of, whole, without_nulls
from stream_sim.model.loops import Kind

OPERATORS: dict[str, tuple[str, Kind]] = {
    "Conv": ("Conv", "conv"),
    "Conv_downsample": ("Conv", "conv"),
    "Gemm": ("Gemm", "matmul"),
    "MatMul": ("MatMul", "matmul"),
    "Add": ("Add", "elementwise"),
    "Max": ("Max", "elementwise"),
    **dict.fromkeys(("Pool", "Pooling", "MaxPool"), ("MaxPool", "pool")),
    **{op: (op, "pool") for op in ("AveragePool", "GlobalAveragePool")},
}

_Bits = Annotated[int, whole(1, 64)]
_Loops = Distinct[Annotated[Name, AfterValidator(str.upper)]]
_Pads = Annotated[list[Count], entries(2, 2), BeforeValidator(lambda pads: ["0", "0"] if pads is None else pads)]
_Sources = Annotated[Keyed[Annotated[str, one_of("I", "W")], Count], BeforeValidator(without_nulls)]


class Precision(ForeignSchema):
    I: _Bits = Field(examples=[8])  # noqa: E741
    W: Annotated[int, whole(0, 64)] | None = None
    O: _Bits = Field(examples=[16])  # noqa: E741
    O_final: _Bits = Field(examples=[8])


class LayerEntry(ForeignSchema):
    id: Count = Field(examples=[0])
    name: Name | None = None
    operator_type: Annotated[str, one_of(*OPERATORS)] = Field(examples=["Conv"])
    equation: Name = Field(examples=["O[b][k]+=W[k][c]*I[b][c]"])
    loop_dims: _Loops = Field(examples=["[B, K, C]"])
    loop_sizes: list[Size] = Field(examples=["[1, 1000, 512]"])
    dimension_relations: list[Name] = Field(default_factory=list)
    pr_loop_dims: _Loops = Field(default_factory=list)
    pr_loop_sizes: list[Size] = Field(default_factory=list)
    padding: list[_Pads] = Field(default_factory=list)
    operand_precision: Precision = Field(examples=["{I: 8, W: 8, O: 16, O_final: 8}"])
    operand_source: _Sources = Field(default_factory=dict)


class Relation(NamedTuple):
    """An index that is `stride * position + dilation * tap`."""

    position: str
    stride: int
    tap: str
    dilation: int


def operand_indices(node: YamlNode) -> dict[str, list[str]]:
    """From an equation: the upper-case indices of O, I and W."""
    operand = r"([OIW])((?:\[\w*\])+)"
    match = re.fullmatch(rf"{operand}\+?={operand}[*+]{operand}", "".join(node.data.upper().split()))
    if not match or match[1] != "O" or {match[3], match[5]} != {"I", "W"}:
        raise node.error("this is no equation of O, W and I. Write it as O[b][k]+=W[k][c]*I[b][c].")
    return {match[group]: re.findall(r"\w+", match[group + 1]) for group in (1, 3, 5)}


def relations(node: YamlNode, loops: list[str], of_output: list[str]) -> dict[str, Relation]:
    """From `dimension_relations`: the indices that are not loops."""
    term = r"(?:([1-9]\d{0,8})\*?)?([A-Z]\w*)"
    found = {}
    for index, text in enumerate(node.data if isinstance(node.data, list) else ()):
        match = re.fullmatch(rf"(\w+)={term}\+{term}", "".join(text.upper().split()))
        if not match or not {match[3], match[5]} <= set(loops) or (match[3] in of_output) == (match[5] in of_output):
            raise node[index].error("write it as ix=2*ox+1*fx, with one loop that indexes O and one that does not.")
        if match[1] in found or match[1] in loops:
            raise node[index].error(f'"{match[1].lower()}" is defined twice. Keep one.')
        position, tap = (3, 5) if match[3] in of_output else (5, 3)
        found[match[1]] = Relation(match[position], int(match[position - 1] or 1), match[tap], int(match[tap - 1] or 1))
    return found
