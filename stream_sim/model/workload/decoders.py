"""Recognises a decoder, whose throughput is told in tokens."""

import math
from dataclasses import replace

from stream_sim.model.workload.network import Operand, Workload


def as_decoder(workload: Workload, tokens: int, why: str) -> Workload:
    """`tokens` are those of the model's whole batch."""
    tokens = max(tokens // workload.batch, 1)
    note = f"It is a decoder, {why}. An inference takes in {tokens:,} token(s), and tokens a second count these."
    return replace(workload, tokens=tokens, assumptions=(*workload.assumptions, note))


def with_tokens(workload: Workload) -> Workload:
    """A cache alone is not enough: a streaming encoder of sound has one too, but looks up no tokens."""
    extended = [output for output in workload.outputs if _names(output, "activation")]
    caches = {name for output in extended for name in _names(output, "input")}
    attends = any(
        x.kind == "matmul" and _names(operand, "input") & caches for x in workload.layers for operand in x.inputs
    )
    lookups = [x.inputs for x in workload.layers if x.op == "Gather" and x.kind != "host" and len(x.inputs) == 2]
    embeddings = [(indices, table) for indices, table in lookups if _names(indices, "input") and table.is_constant]
    if not attends or not embeddings:
        return workload
    # The largest table is the vocabulary's; others are of positions.
    indices, _ = max(embeddings, key=lambda pair: math.prod(pair[1].sources[0].tensor.shape))
    why = "since it embeds tokens and extends a key/value cache that it attends to"
    return as_decoder(workload, math.prod(axis.size for axis in indices.axes), why)


def _names(operand: Operand, kind: str) -> set[str]:
    return {source.tensor.name for source in operand.sources if source.tensor.kind == kind}
