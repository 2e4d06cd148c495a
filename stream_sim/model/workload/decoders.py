"""Recognises a decoder, whose throughput is told in tokens, and its KV cache."""

import math
from dataclasses import replace

from stream_sim.model.loops import C
from stream_sim.model.workload.network import Operand, Source, Tensor, Workload, tensor_names
from stream_sim.model.workload.views import blocked
from stream_sim.support.assumptions import about
from stream_sim.support.errors import InputError

_SCALE_BITS = 16


def as_decoder(workload: Workload, tokens: int, why: str) -> Workload:
    """`tokens` are those of the model's whole batch."""
    tokens = max(tokens // workload.batch, 1)
    note = f"It is a decoder, {why}. An inference takes in {tokens:,} token(s), and tokens a second count these."
    return replace(workload, tokens=tokens, assumptions=(*workload.assumptions, about("one run", note)))


def with_tokens(workload: Workload) -> Workload:
    """A cache alone is not enough: a streaming encoder of sound has one too, but looks up no tokens."""
    caches = cache_tensors(workload)
    is_first = bool(caches) and any(layer.mask for layer in workload.layers)
    attends = is_first or any(tensor.kind == "input" for tensor in caches)
    lookups = [x.inputs for x in workload.layers if x.op == "Gather" and x.kind != "host" and len(x.inputs) == 2]
    embeddings = [(indices, table) for indices, table in lookups if _names(indices, "input") and table.is_constant]
    if not attends or not embeddings:
        return workload
    # The largest table is the vocabulary's; others are of positions.
    indices, _ = max(embeddings, key=lambda pair: math.prod(pair[1].sources[0].tensor.shape))
    why = "since it embeds tokens and extends a key/value cache that it attends to"
    return as_decoder(workload, math.prod(axis.size for axis in indices.axes), why)


def cache_tensors(workload: Workload) -> list[Tensor]:
    """Keys and values, past and new: the outputs that a product takes as its weights, and what they extend."""
    products = (x for x in workload.layers if x.kind == "matmul" and len(x.inputs) > 1)
    attended = {source.tensor.name for layer in products for source in layer.inputs[1].sources}
    caches = (x for x in workload.outputs if _names(x, "activation") and attended.intersection(tensor_names((x,))))
    return [workload.tensors[name] for name in tensor_names(tuple(caches))]


def with_kv_bits(workload: Workload, bits: int) -> Workload:
    if not (caches := cache_tensors(workload)):
        raise InputError(f"{workload.name}: --kv-bits: it has no keys and values among its outputs. Leave this out.")
    narrowed = workload.with_tensors({tensor.name: replace(tensor, bits=bits) for tensor in caches})
    return replace(narrowed, assumptions=(*workload.assumptions, f"The KV cache takes {bits} bits an element."))


def with_weight_groups(workload: Workload, group: int) -> Workload:
    """Each run of so many weights along a product's sums gets a scale, unless the model has its own."""
    grouped = {}
    for layer in (x for x in workload.layers if x.kind == "matmul" and x.inputs[1].is_constant):
        for source in (source for source in layer.inputs[1].sources if not source.tensor.scales):
            tensor, along = source.tensor, {C}
            for axes in (layer.inputs[1].axes, *source.view):
                along = {n for n, axis in enumerate(axes) if along.intersection(dict(axis.terms))}
            counts = tuple(-(-size // group) if n in along else size for n, size in enumerate(tensor.shape))
            scales = Tensor(f"{tensor.name}/scales", counts, _SCALE_BITS, "constant")
            grouped[tensor.name] = replace(tensor, scales=(Source(scales, (blocked(tensor.shape, counts, group),)),))
    if not grouped:
        raise InputError(f"{workload.name}: --weight-group: its weights have scales of their own. Leave this out.")
    note = f"Each {group} weights along a sum share a scale of {_SCALE_BITS} bits."
    return replace(workload.with_tensors(grouped), assumptions=(*workload.assumptions, note))


def _names(operand: Operand, kind: str) -> set[str]:
    return {source.tensor.name for source in operand.sources if source.tensor.kind == kind}
