"""A network as its file has it, before anything is rewritten or folded. No simulation reads it."""

import base64
import json
import zlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any


@dataclass(frozen=True, slots=True)
class Quantization:
    """real = scale * (stored - zero_point), with one value or one per channel. Empty, if the file lacks them."""

    dtype: str  # of the stored values
    scale: tuple[float, ...]
    zero_point: tuple[int, ...]

    def __str__(self) -> str:
        words = [self.dtype]
        for name, values in (("scale", self.scale), ("zero point", self.zero_point)):
            if len(set(values)) == 1:
                words.append(f"{name} {values[0]:.6g}")
            elif values:
                words.append(f"{name} {min(values):.6g} to {max(values):.6g} by channel")
        return ", ".join(words)


@dataclass(frozen=True, slots=True)
class ImportedTensor:
    name: str
    shape: tuple[int, ...]
    dtype: str  # as "float32" or "int8"; as "8 bit" if the file gives only a width
    is_constant: bool = False
    quantization: Quantization | None = None  # only of the model's inputs and outputs


@dataclass(frozen=True, slots=True)
class ImportedNode:
    name: str  # as in a layer's `origin`
    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    profile_name: str | None = None  # in ONNX Runtime's profiles: empty if it has none there, and None if unknown


@dataclass(frozen=True, repr=False)
class ImportedGraph:
    """The nodes that the outputs need, each after those that it reads. A run's batch does not change its shapes."""

    nodes: tuple[ImportedNode, ...] = ()
    tensors: tuple[ImportedTensor, ...] = ()
    inputs: tuple[ImportedTensor, ...] = ()
    outputs: tuple[ImportedTensor, ...] = ()

    @cached_property
    def tensors_by_name(self) -> dict[str, ImportedTensor]:
        return {tensor.name: tensor for tensor in self.tensors}

    @cached_property
    def integer_names(self) -> set[str]:
        return {tensor.name for tensor in self.tensors if "int" in tensor.dtype or tensor.dtype == "bool"}

    def is_constant(self, node: ImportedNode) -> bool:
        """Whether the node is computed ahead of time."""
        return all(self.tensors_by_name[name].is_constant for name in node.outputs)

    def prefixed(self, prefix: str) -> "ImportedGraph":
        def renamed_node(node: ImportedNode) -> ImportedNode:
            inputs, outputs = (tuple(prefix + name for name in names) for names in (node.inputs, node.outputs))
            profile_name = node.profile_name and prefix + node.profile_name
            return ImportedNode(prefix + node.name, node.op, inputs, outputs, profile_name)

        def renamed(tensors: tuple[ImportedTensor, ...]) -> tuple[ImportedTensor, ...]:
            return tuple(replace(tensor, name=prefix + tensor.name) for tensor in tensors)

        nodes = tuple(map(renamed_node, self.nodes))
        return ImportedGraph(nodes, renamed(self.tensors), renamed(self.inputs), renamed(self.outputs))

    def __add__(self, other: "ImportedGraph") -> "ImportedGraph":
        return ImportedGraph(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))

    def __repr__(self) -> str:
        return f"<ImportedGraph: {len(self.nodes):,} nodes>"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        """It is stored compressed, since exporters' long names would triple a stored workload."""
        from pydantic_core import core_schema

        plain = handler(source)
        packing = core_schema.wrap_serializer_function_ser_schema(lambda graph, dump: _pack(dump(graph)), schema=plain)
        return core_schema.no_info_before_validator_function(_unpack, plain, serialization=packing)


def _pack(data: Any) -> str:
    return base64.b64encode(zlib.compress(json.dumps(data).encode())).decode()


def _unpack(text: str) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(text)))
