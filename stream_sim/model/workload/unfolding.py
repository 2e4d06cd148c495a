"""Makes layers of what was folded into others."""

from collections.abc import Callable
from dataclasses import replace

from stream_sim.model.loops import LOOPS, G, K
from stream_sim.model.workload.attention import with_attention
from stream_sim.model.workload.network import Axis, Fold, IndexMap, Layer, Operand, Source, Tensor, Workload


def unfold(workload: Workload, stays: Callable[[Layer, Fold], bool] = lambda layer, fold: False) -> Workload:
    """Splits each layer before the first fold that may not stay, and then the new layer, which comes right after it."""
    layers: list[Layer] = []
    names = {layer.name for layer in workload.layers}
    renamed: dict[str, Tensor] = {}
    for layer in workload.layers:
        output = layer.output
        while (at := next((i for i, fold in enumerate(layer.folds) if not stays(layer, fold)), None)) is not None:
            name = layer.folds[at].name
            while name in names:
                name += "_"
            names.add(name)
            layers.append(_head(layer, at))
            layer = _tail(layer, at, name)
        layers.append(layer)
        if layer.output != output:
            renamed[output.name] = layer.output
    if not renamed:
        return with_attention(replace(workload, layers=tuple(layers)))
    # The old name may now be that of a tensor between two new layers, so only the old readers follow it.
    followers = workload.with_tensors(renamed)
    inputs = {layer.name: layer.inputs for layer in followers.layers}
    layers = [replace(layer, inputs=inputs.get(layer.name, layer.inputs)) for layer in layers]
    return with_attention(replace(followers, layers=tuple(layers)))


def _head(layer: Layer, at: int) -> Layer:
    kept = layer.folds[:at]
    # A fused operator is the origin of both halves.
    moved = set(_origin(layer.folds[at:])) - {*layer.origin[:1], *_origin(kept)}
    return replace(
        layer,
        outputs=(replace(layer.outputs[0], sources=(Source(_between(layer, at)),)),),
        origin=tuple(name for name in layer.origin if name not in moved),
        folds=kept,
    )


def _tail(layer: Layer, at: int, name: str) -> Layer:
    fold, axes = layer.folds[at], _elementwise_axes(layer.outputs[0].axes)
    sizes = {loop: axis.size for axis in axes for loop, _ in axis.terms}
    return Layer(
        name=name,
        op=fold.op,
        kind="elementwise",
        dims=tuple(sizes.get(loop, 1) for loop in range(len(LOOPS))),
        inputs=(Operand(axes, (Source(_between(layer, at)),)),),
        outputs=(Operand(axes, (Source(replace(layer.output, name=layer.folds[-1].after)),)),),
        origin=_origin(layer.folds[at:]),
        ops_per_point=fold.ops_per_point,
        folds=layer.folds[at + 1 :],
        parameters=fold.parameters,
        functions=fold.functions,
    )


def _between(layer: Layer, at: int) -> Tensor:
    """The scales and the zeros are those of the activation's result alone."""
    fold = layer.folds[at]
    return replace(layer.output, name=fold.before, bits=fold.before_bits, scales=(), density=None, packed_bits=None)


def _origin(folds: tuple[Fold, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for fold in folds for name in fold.origin))


def _elementwise_axes(written: IndexMap) -> IndexMap:
    """Each axis keeps the loop that wrote it, but channels are G, unless heads have that already."""
    loops = [axis.terms[0][0] if axis.terms else None for axis in written]
    loops = [G if loop == K and G not in loops else loop for loop in loops]
    return tuple(Axis(axis.size, () if n is None else ((n, 1),)) for axis, n in zip(written, loops, strict=True))
