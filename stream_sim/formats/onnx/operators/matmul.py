"""Matrix products, as 1×1 convolutions: rows on OX, columns on K, and the reduction on C."""

from dataclasses import replace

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


def _product(left: Value, right: Value, shape: Shape, swaps: tuple[bool, bool] = (False, False)) -> Nest:
    """`swaps` tells which operands have their last two axes in the other order."""
    order = -1 if _is_mirrored(left, right) else 1
    row, column = (OX, K)[::order]
    rows, columns = [row] * (len(left.shape) > 1), [column] * (len(right.shape) > 1)
    batch = _batch_loops(shape[: len(shape) - len(rows + columns)], *(left, right)[::order])
    if row == OX and len(right.shape) == 2 and OX in left.view.loops[:-2]:
        # nn.MultiheadAttention puts its tokens before the batch. They stay on OX, as in the layers around it.
        tokens = left.view.loops.index(OX)
        rows, batch[tokens] = [batch[tokens] or B], OX
    left_loops, right_loops = (
        [*batch, *(own[::-1] if is_swapped else own)][-len(value.shape) :]
        for value, own, is_swapped in zip((left, right), ([*rows, C], [C, *columns]), swaps, strict=True)
    )
    reads = [
        Read(left, along_unless_broadcast(left, left_loops)),
        Read(right, along_unless_broadcast(right, right_loops)),
    ]
    loops = [*batch, *rows, *columns]
    sizes = loop_sizes(loops, shape) | {C: left.shape[left_loops.index(C)]}
    return Nest("matmul", sizes, reads[::order], along(*loops))


def _matmul(node: Node) -> Nest:
    return _product(node.inputs[0], node.inputs[1], node.outputs[0].shape)


def _gemm(node: Node) -> Nest:
    left, right, shape = node.inputs[0], node.inputs[1], node.outputs[0].shape
    if len(right.shape) != 2 or len(left.shape) != len(shape):
        raise node.unsuited()
    swaps = bool(node.attribute("transA")), bool(node.attribute("transB"))
    nest = _product(left, right, shape, swaps)
    if nest.sizes[C] != right.shape[swaps[1]]:
        raise node.mismatch(f"it cannot multiply {left.name} {left.shape} by {right.name} {right.shape}")
    if 2 not in node.inputs:
        return nest
    addend = broadcast(node, node.inputs[2], [next(iter(index.terms), None) for index in nest.writes], shape)
    if addend.value.is_constant and all(index.terms.keys() <= {K} for index in addend.indices):
        return replace(nest, parameters=[with_axis(addend.value, shape)])
    return replace(nest, reads=[*nest.reads, addend])


RULES = {"MatMul": OperatorRule(_matmul), "Gemm": OperatorRule(_gemm, ("alpha", "beta", "transA", "transB"))}
