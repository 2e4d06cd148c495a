"""Which tensors the transfers move, and which fill each memory."""

from functools import cached_property

import numpy as np

from stream_sim.engine.schedule.timeline import Schedule, Table, table
from stream_sim.evaluation.accounting.arrays import NONE, argmax_by, at
from stream_sim.report.records.timeline import Contents, Tensors, Transfers


class TensorIndex:
    """Numbers a schedule's tensors, with partial sums apart, and those of its transfers that a report refers to."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, blocks = schedule, schedule.blocks
        keys = 2 * blocks["tensor"] + (blocks["is_partial"] | blocks["is_scratch"])
        self._keys, self._tensor_of_block = np.unique(keys, return_inverse=True)
        self._numbers: dict[tuple[int, int, int, tuple[int, ...]], int] = {}

    def tensors(self) -> Tensors:
        tensors = [self._schedule.header["tensors"][key // 2] for key in self._keys.tolist()]
        kinds = [
            "partial sums" if key % 2 else "weights" if tensor["kind"] == "constant" else "activations"
            for key, tensor in zip(self._keys.tolist(), tensors, strict=True)
        ]
        return {"name": [tensor["name"] for tensor in tensors], "kind": kinds}

    def numbers(self, rows: Table) -> list[int]:
        """Where `transfers` has these rows of the schedule's, or NONE for a negative row. Those alike are one."""
        schedule, (own, places) = self._schedule, np.unique(rows[rows >= 0], return_inverse=True)
        block, source = (schedule.transfers[key][own] for key in ("block", "source"))
        columns = self._tensor_of_block[block], schedule.blocks["bits"][block], source
        first, end = self._first_target[own].tolist(), self._first_target[own + 1].tolist()
        memories = schedule.targets["memory"]
        found = [
            self._numbers.setdefault((tensor, bits, memory, tuple(memories[a:b].tolist())), len(self._numbers))
            for tensor, bits, memory, a, b in zip(*(column.tolist() for column in columns), first, end, strict=True)
        ]
        numbers = np.full(len(rows), NONE)
        numbers[rows >= 0] = np.array(found, int)[places]
        return list(numbers.tolist())

    def transfers(self) -> Transfers:
        """All that `numbers` has been asked for."""
        return {
            "tensor": [tensor for tensor, *_ in self._numbers],
            "bits": [bits for _, bits, _, _ in self._numbers],
            "source": [source for _, _, source, _ in self._numbers],
            "targets": [list(targets) for *_, targets in self._numbers],
        }

    def changes_in(self, memory: int) -> Table:
        """By tensor and cycle, each change of the bits that a tensor has there: tensor, cycle, bits."""
        residencies = self._schedule.residencies[self._schedule.residencies["memory"] == memory]
        blocks, cycle = residencies["block"], np.append(residencies["start"], residencies["end"])
        tensor = np.tile(self._tensor_of_block[blocks], 2)
        bits, order = self._schedule.blocks["bits"][blocks].astype(np.int64), np.lexsort((cycle, tensor))
        # Each tensor ends at no bits, so one running sum serves all.
        return _netted(table(tensor=tensor[order], cycle=cycle[order], bits=np.append(bits, -bits)[order].cumsum()))

    @cached_property
    def _first_target(self) -> Table:
        return np.searchsorted(self._schedule.targets["transfer"], np.arange(len(self._schedule.transfers) + 1))


def contents_of(changes: Table, steps: Table, most: int) -> tuple[Contents, list[int] | None]:
    """A memory's changes in order of time; and if they were more than `most`, the only moments at which they hold.

    Those are the fullest of equal slices of time, so the peak is among them.
    """
    kept, moments, slices = changes, None, most
    while len(kept) > most and slices:
        slice_of = steps["cycle"] // (int(steps["cycle"][-1]) // slices + 1)
        fullest = argmax_by(slice_of[::-1], steps["total_bits"][::-1], slices)  # the first of equals
        moments = steps["cycle"][::-1][fullest[fullest != NONE]]
        seen = changes[changes["cycle"] <= moments[-1]]
        seen["cycle"] = moments[np.searchsorted(moments, seen["cycle"])]
        kept, slices = _netted(seen), slices // 2
    kept = kept[np.argsort(kept["cycle"], kind="stable")]
    contents = Contents(cycle=kept["cycle"].tolist(), tensor=kept["tensor"].tolist(), bits=kept["bits"].tolist())
    return contents, None if moments is None else moments.tolist()


def _netted(changes: Table) -> Table:
    """Each tensor's last in a cycle, unless it leaves the bits as they were."""
    last = changes[(np.diff(changes["tensor"], append=NONE) != 0) | (np.diff(changes["cycle"], append=NONE) != 0)]
    previous = np.where(np.diff(last["tensor"], prepend=NONE) == 0, np.arange(len(last)) - 1, NONE)
    return last[last["bits"] != at(last["bits"], previous)]
