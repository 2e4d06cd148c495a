"""The signal-to-noise ratio of a fixed-point model's values, against the float model's."""

import math
import statistics
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stream_sim.studies.quantize.calibration import MASKED
from stream_sim.studies.quantize.network import FloatNetwork
from stream_sim.studies.quantize.qdq import FixedPoint
from stream_sim.studies.quantize.sessions import Session
from stream_sim.support.errors import InputError

_SPOILT_DB = 6  # less may come from another order of rounding
_UNOPTIMISED = "The SNR is that with ORT_DISABLE_ALL, and quantized.onnx must be run so."
Pair = tuple[int, str, np.ndarray, np.ndarray]
"""A sample's number, a value's name, and that value in the float and in the fixed-point model."""


class SignalPower(NamedTuple):
    """Sums of squares."""

    signal: float = 0.0
    noise: float = 0.0

    @property
    def snr_db(self) -> float:
        if not self.noise:
            return math.inf
        is_lost = not self.signal or not math.isfinite(self.noise)
        return -math.inf if is_lost else 10 * math.log10(self.signal / self.noise)


def total(powers: Iterable[SignalPower]) -> SignalPower:
    return SignalPower(*map(math.fsum, zip(*powers, strict=True)))


def worst_db(powers: dict[str, SignalPower], names: Iterable[str]) -> float:
    return min((powers[name].snr_db for name in names), default=math.inf)


def output_powers(network: FloatNetwork, fixed: FixedPoint) -> tuple[dict[str, SignalPower], list[str]]:
    """As anyone would measure them, in two plain sessions, unless ONNX Runtime's optimiser spoils the model; notes."""
    written = inner_powers(network, fixed, ())
    try:
        sessions = network.plain_session, Session(fixed.model, network.label)
    except InputError:  # as for a dilated average, which it turns into an operator that takes no dilations
        return written, [f"ONNX Runtime's optimiser fails on the fixed-point model. {_UNOPTIMISED}"]
    plain = _powers(_pairs(network, sessions, {name: name for name in network.outputs}, None), set())
    for name, power in plain.items():  # as for an average whose window is larger than its input
        if power.snr_db + _SPOILT_DB < written[name].snr_db < math.inf:
            spoilt = (
                f'ONNX Runtime\'s optimiser changes the fixed-point model, and leaves "{name}" {power.snr_db:.1f} dB.'
            )
            return written, [f"{spoilt} {_UNOPTIMISED}"]
    return plain, []


def inner_powers(
    network: FloatNetwork, fixed: FixedPoint, names: Sequence[str], most: int | None = None
) -> dict[str, SignalPower]:
    """Of these values and the outputs, with the graph run as it is written, on up to `most` samples."""
    return _powers(_inner_pairs(network, fixed, names, most), network.masked)


def alone_powers(
    network: FloatNetwork, fixed: FixedPoint, names: Sequence[str], channel_axis: int
) -> tuple[dict[str, SignalPower], float]:
    """And the SNR of these values' median channel, over the samples. One large channel cannot hide the others in it.

    What the network itself has turned off may round to zero, and does not count: a channel with no positive value, as
    after a ReLU or a GELU, and probabilities, most of which are meant to be negligible.
    """
    powers: dict[str, SignalPower] = {}
    rated, medians_db = set(names) - network.masked - network.probabilities, []
    for pair in _inner_pairs(network, fixed, names, None):
        _, name, exact, rounded = pair
        powers[name] = total([powers.get(name, SignalPower()), _powers([pair], network.masked)[name]])
        if name in rated and exact.ndim > 1 and exact.shape == rounded.shape:
            others = tuple(np.delete(range(exact.ndim), channel_axis))
            signal, noise = (np.square(x, dtype=np.float64).sum(axis=others) for x in (exact, exact - rounded))
            is_on = exact.max(axis=others) > 0
            if own := [SignalPower(*sums).snr_db for sums in zip(signal[is_on], noise[is_on], strict=True)]:
                medians_db.append(statistics.median_low(own))
    return powers, statistics.median_low(medians_db or [math.nan])


def save_tensors(network: FloatNetwork, fixed: FixedPoint, names: Sequence[str], path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for number, name, *both in _inner_pairs(network, fixed, names, None):
            for kind, values in zip(("float", "fixed"), both, strict=True):
                # A name may hold "/" or "..", which would be a path to whoever unpacks the archive.
                member = f"{number}:{kind}:{name}.npy".replace("/", "_").replace("\\", "_")
                with archive.open(member, "w", force_zip64=True) as file:
                    np.lib.format.write_array(file, values)


def _inner_pairs(network: FloatNetwork, fixed: FixedPoint, names: Sequence[str], most: int | None) -> Iterator[Pair]:
    twins = {name: fixed.dequantized.get(name, name) for name in (*names, *network.outputs)}
    return _pairs(network, (network.session, Session(fixed.model, network.label, twins.values())), twins, most)


def _pairs(
    network: FloatNetwork, sessions: tuple[Session, Session], twins: dict[str, str], most: int | None
) -> Iterator[Pair]:
    for number, sample in enumerate(islice(network.samples(), most)):
        exact, rounded = sessions[0].run(sample, twins), sessions[1].run(sample, twins.values())
        for name, twin in twins.items():
            yield number, name, exact[name], rounded[twin]


def _powers(pairs: Iterable[Pair], masked: set[str]) -> dict[str, SignalPower]:
    powers: dict[str, SignalPower] = {}
    for _, name, exact, rounded in pairs:
        if exact.shape != rounded.shape:  # as when noise changes which boxes a detector keeps
            own = SignalPower(0.0, math.inf)
        else:
            if name in masked:
                exact, rounded = exact[exact > MASKED], rounded[exact > MASKED]
            exact = exact.astype(np.float64)
            own = SignalPower(float(np.square(exact).sum()), float(np.square(exact - rounded).sum()))
        powers[name] = total([powers.get(name, SignalPower()), own])
    return powers
