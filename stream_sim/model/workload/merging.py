"""Several networks as one workload, in which each name begins with that of its network."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from stream_sim.model.workload.imported import ImportedGraph
from stream_sim.model.workload.network import Fold, Layer, Workload
from stream_sim.model.workload.timing import Timing

_SEPARATOR = "/"
_Step = TypeVar("_Step", Layer, Fold)


def merged(workloads: Sequence[Workload], timings: tuple[Timing, ...] = ()) -> Workload:
    """One network's layers follow another's, so that each can be fused. A scenario has `timings`."""
    parts: dict[str, Workload] = {}
    for workload in workloads:
        name = stem = re.sub(r"[^\w.+-]", "_", workload.name)  # no separator, and nothing that a glob would read
        copies = 1
        while name in parts:
            copies += 1
            name = f"{stem}_{copies}"
        parts[name] = _prefixed(workload, prefix_of(name))
    said_by: dict[str, list[str]] = {}
    for name, part in parts.items():
        for note in part.assumptions:
            said_by.setdefault(note, []).append(name)
    sharing = (
        f"These networks start together, each with weights of its own: {', '.join(parts)}. "
        "Only the time until all are done is minimised, so any may end last. A scenario gives each a deadline."
    )
    batch, factor = math.gcd(*(part.batch for part in workloads)), workloads[0].batch // workloads[0].own_batch
    if unlike := [f"{part.batch // batch:,} of {name}" for name, part in parts.items() if part.batch != batch]:
        sharing += f" Their batches differ, so an inference of them all holds {', '.join(unlike)}."
    together = Workload(
        name="+".join(parts),
        layers=tuple(layer for part in parts.values() for layer in part.layers),
        outputs=tuple(output for part in parts.values() for output in part.outputs),
        assumptions=(*(f"{', '.join(names)}: {note}" for note, names in said_by.items()), sharing),
        batch=batch,
        own_batch=batch // factor,
        tokens=sum(part.tokens * part.batch for part in parts.values()) // batch,
        networks=tuple(parts),
        imported=sum((part.imported for part in parts.values()), ImportedGraph()),
    )
    if timings:
        return replace(together, assumptions=together.assumptions[:-1], batch=1, own_batch=1, tokens=0, timings=timings)
    return together


def prefix_of(network: str) -> str:
    """Of the names in a network. It is empty for none."""
    return network and network + _SEPARATOR


def network_of(name: str) -> str:
    """The network to which a layer or a tensor of a merged workload belongs."""
    return name.partition(_SEPARATOR)[0]


def _prefixed(workload: Workload, prefix: str) -> Workload:
    def named(step: _Step) -> _Step:
        return replace(step, name=prefix + step.name, origin=tuple(prefix + name for name in step.origin))

    def renamed(layer: Layer) -> Layer:
        folds = tuple(replace(named(f), before=prefix + f.before, after=prefix + f.after) for f in layer.folds)
        return replace(named(layer), folds=folds)

    workload = workload.with_tensors({name: replace(t, name=prefix + name) for name, t in workload.tensors.items()})
    return replace(workload, layers=tuple(map(renamed, workload.layers)), imported=workload.imported.prefixed(prefix))
