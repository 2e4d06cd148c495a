"""Matrix products, as 1×1 convolutions: rows on OX, columns on K, and the reduction on C."""

from stream_sim.formats.onnx.graph import Node, Value
from stream_sim.formats.onnx.operators.nest import (
    Nest,
    Read,
    along,
    along_unless_broadcast,
    assign_loops,
    broadcast,
    loop_sizes,
    with_axis,
)
from stream_sim.formats.onnx.operators.rule import OperatorRule
from stream_sim.model.loops import OX, OY, OZ, B, C, G, K
from stream_sim.model.workload.views import Shape


def _is_mirrored(left: Value, right: Value) -> bool:
    """Whether the left operand is the weights, which come second and own K."""
    return left.is_constant and not right.is_constant


def _batch_loops(batch: Shape, data: Value, weights: Value) -> list[int | None]:
    """G for the innermost axis along which the weights vary, as with heads; B for the outermost."""

    def varying(value: Value) -> list[int]:
        own = value.shape[:-2]
        return [axis for axis, size in enumerate(own, start=len(batch) - len(own)) if size > 1]

    groups = sorted(varying(weights), key=lambda axis: (axis in varying(data), axis), reverse=True)
    wishes = [(axis, G) for axis in groups] + [(0, B)] * bool(batch)
    wishes += [(axis, loop) for axis in reversed(range(len(batch))) for loop in (OY, OZ)]
    return assign_loops(batch, wishes, (B, G))


def _matmul(node: Node) -> Nest:
    left, right, shape = node.inputs[0], node.inputs[1], node.outputs[0].shape
    order = -1 if _is_mirrored(left, right) else 1
    row, column = (OX, K)[::order]
    rows, columns = [row] * (len(left.shape) > 1), [column] * (len(right.shape) > 1)
    batch = _batch_loops(shape[: len(shape) - len(rows + columns)], *(left, right)[::order])
    if row == OX and len(right.shape) == 2 and OX in left.view.loops[:-2]:
        # nn.MultiheadAttention puts its tokens before the batch. They stay on OX, as in the layers around it.
        tokens = left.view.loops.index(OX)
        rows, batch[tokens] = [batch[tokens] or B], OX
    reads = [
        Read(left, along_unless_broadcast(left, [*batch, *rows, C][-len(left.shape) :])),
        Read(right, along_unless_broadcast(right, [*batch, C, *columns][-len(right.shape) :])),
    ]
    loops = [*batch, *rows, *columns]
    return Nest("matmul", loop_sizes(loops, shape) | {C: left.shape[-1]}, reads[::order], along(*loops))


def _gemm(node: Node) -> Nest:
    left, right, shape = node.inputs[0], node.inputs[1], node.outputs[0].shape
    order = -1 if _is_mirrored(left, right) else 1
    row, column = (OX, K)[::order]
    if (len(left.shape), len(right.shape)) != (2, 2):
        raise node.unsuited()
    left_loops = (C, row) if node.attribute("transA") else (row, C)
    right_loops = (column, C) if node.attribute("transB") else (C, column)
    sizes = loop_sizes(left_loops, left.shape) | loop_sizes(right_loops, right.shape)
    if sizes[C] != left.shape[left_loops.index(C)]:
        raise node.mismatch(f"it cannot multiply {left.name} {left.shape} by {right.name} {right.shape}")
    reads = [Read(left, along(*left_loops)), Read(right, along(*right_loops))][::order]
    bias = []
    if 2 in node.inputs:
        addend = broadcast(node, node.inputs[2], (row, column), shape)
        if addend.value.is_constant and (1, 1, *addend.value.shape)[-2 if row == OX else -1] == 1:
            bias.append(with_axis(addend.value, shape))
        else:
            reads.append(addend)
    return Nest("matmul", sizes, reads, along(row, column), parameters=bias)


RULES = {"MatMul": OperatorRule(_matmul), "Gemm": OperatorRule(_gemm, ("alpha", "beta", "transA", "transB"))}
