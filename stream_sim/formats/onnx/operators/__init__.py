"""The rule for each ONNX operator that we model. Outside the default domain, a key is `domain.Op`."""

from stream_sim.formats.onnx.graph import Node, Unsupported
from stream_sim.formats.onnx.operators import (
    elementwise,
    fourier,
    indexing,
    layout,
    matmul,
    normalization,
    qonnx,
    reduction,
    resize,
    transposed,
    warping,
    window,
)
from stream_sim.formats.onnx.operators.custom import Describe, custom_rule
from stream_sim.formats.onnx.operators.rule import OperatorRule
from stream_sim.support.errors import InputError

_FAMILIES = (
    *(window, transposed, matmul, elementwise, reduction, normalization),
    *(resize, warping, fourier, indexing, layout, qonnx),
)
OPERATORS: dict[str, OperatorRule] = {op: rule for family in _FAMILIES for op, rule in family.RULES.items()}


def rule_for(node: Node) -> OperatorRule:
    """The rule that accounts for all of a node. Raises `Unsupported` if there is none."""
    if node.op not in OPERATORS:
        raise Unsupported("this operator is not modelled")
    rule = OPERATORS[node.op]
    for attribute in node.proto.attribute:
        if rule.attributes is not None and attribute.name not in rule.attributes:
            raise Unsupported(f'its attribute "{attribute.name}" is not modelled')
    if node.op != "Split" and node.outputs.keys() != {0}:
        raise Unsupported("only its first output is modelled")
    return rule


def register_operator(op_type: str, describe: Describe, *, domain: str = "") -> None:
    """Teaches the ONNX reader an operator with one output, in place of any rule that it had.

    `describe(input_shapes, attributes)` returns a node's loop nest, from which its output shape follows:

        {"kind": "pool", "loops": {"G": 8, "OX": 16, "FX": 3},
         "inputs": [["0", "G", "2*OX + FX - 1"]], "output": ["0", "G", "OX"]}

    It may add `ops_per_point`, and `whole`: the loops that a tile may not cut.
    """
    if not isinstance(op_type, str) or not op_type or not isinstance(domain, str):
        raise InputError(f"register_operator: {op_type!r} in {domain!r} is no operator. Give both names as text.")
    if not callable(describe):
        raise InputError(f"register_operator: {describe!r} is no function. Give one of (input_shapes, attributes).")
    OPERATORS[op_type if domain in ("", "ai.onnx") else f"{domain}.{op_type}"] = custom_rule(describe)
