"""The range of each float value over the samples."""

from collections.abc import Collection, Iterator

import networkx as nx
import numpy as np
import onnx

from stream_sim.studies.quantize.float_model import producers_of, upstream
from stream_sim.studies.quantize.samples import Samples
from stream_sim.studies.quantize.sessions import Session
from stream_sim.support.errors import InputError

Range = tuple[float, float]
PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
MASKED = -9000.0  # exporters hide a score from a softmax by adding -10,000, or the lowest float
_MASK_MARGIN = 10.0  # so far below the lowest score, a hidden one weighs under 1/20,000 of it
_BINS = 2**14


def maskable(model: onnx.ModelProto) -> set[str]:
    """The values between a product and the softmax that it leads to."""
    scores = [node.input[0] for node in model.graph.node if node.op_type in ("Softmax", "LogSoftmax")]
    producers = producers_of(model)
    found = upstream(scores, producers, PRODUCTS)
    return {name for name in found if name not in producers or producers[name].op_type not in PRODUCTS}


class RangeCalibration:
    def __init__(self, session: Session, samples: Samples, masks: set[str], label: str) -> None:
        self._session, self._samples, self._masks, self._label = session, samples, masks, label
        self.masked: set[str] = set()  # the values in which scores are hidden

    def ranges(self, names: Collection[str], clipped: Collection[str], percentile: float) -> dict[str, Range]:
        """Each includes 0. Those among `clipped` leave out 100 - `percentile` per cent of their values at each end."""
        ranges = dict.fromkeys(names, (0.0, 0.0))
        for name, values in self._values(names):
            low, high = ranges[name]
            ranges[name] = min(low, float(values.min(initial=0))), max(high, float(values.max(initial=0)))
        if percentile < 100:
            ranges |= self._percentiles({n: ranges[n] for n in clipped if ranges[n] != (0, 0)}, percentile)
        for name in self.masked:  # a hidden score saturates at the low end, and a mask itself keeps its depth
            low, high = ranges[name]
            ranges[name] = MASKED if low == high else low - _MASK_MARGIN, high
        return ranges

    def _percentiles(self, ranges: dict[str, Range], percentile: float) -> dict[str, Range]:
        counts = {name: np.zeros(_BINS, np.int64) for name in ranges}
        for name, values in self._values(ranges):
            counts[name] += np.histogram(values.astype(np.float64), _BINS, ranges[name])[0]
        found = {}
        for name, (low, high) in ranges.items():
            edges, spare = np.linspace(low, high, _BINS + 1), counts[name].sum() * (1 - percentile / 100)
            below, above = (np.searchsorted(counts[name][::way].cumsum(), spare, "right") for way in (1, -1))
            found[name] = min(float(edges[below]), 0.0), max(float(edges[-1 - above]), 0.0)
        return found

    def _values(self, names: Collection[str]) -> Iterator[tuple[str, np.ndarray]]:
        for number, sample in enumerate(self._samples()):
            for name, values in self._session.run(sample, names).items():
                if name in self._masks and (values <= MASKED).any():
                    self.masked.add(name)
                    values = values[~(values <= MASKED)]
                if not np.isfinite(values).all():
                    raise InputError(
                        f'{self._label}: "{name}" has NaN or infinity in the float model, for sample {number}. '
                        "Give data like that which the model was trained on, and check its weights."
                    )
                yield name, values


def joined(ranges: dict[str, Range], groups: list[list[str]]) -> dict[str, Range]:
    """With one range for each group, and for groups that overlap."""
    graph, ranges = nx.Graph(), dict(ranges)
    for group in groups:
        nx.add_path(graph, [name for name in group if name in ranges])
    for names in nx.connected_components(graph):
        ranges |= dict.fromkeys(names, (min(ranges[n][0] for n in names), max(ranges[n][1] for n in names)))
    return ranges
