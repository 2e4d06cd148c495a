"""The rule for each ONNX operator that we model. Outside the default domain, a key is `domain.Op`."""

from stream_sim.workload.graph import Node, Unsupported
from stream_sim.workload.operators import elementwise, layout, matmul, reduction, window
from stream_sim.workload.operators.rule import Rule

OPERATORS: dict[str, Rule] = window.RULES | matmul.RULES | elementwise.RULES | reduction.RULES | layout.RULES


def rule_for(node: Node) -> Rule:
    """The rule that accounts for all of a node. Raises `Unsupported` if there is none."""
    if node.op not in OPERATORS:
        raise Unsupported("this operator is not modelled")
    rule = OPERATORS[node.op]
    for attribute in node.proto.attribute:
        if attribute.name not in rule.attributes:
            raise Unsupported(f'its attribute "{attribute.name}" is not modelled')
    if node.op != "Split" and node.outputs.keys() != {0}:
        raise Unsupported("only its first output is modelled")
    return rule
