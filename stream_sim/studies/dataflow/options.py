"""The options of `dataflow`, under the names that ASV's optimiser gave them."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any

from stream_sim.support.errors import InputError, did_you_mean

METHODS = ("Constrained", "Exhaustive", "Combined")
_RANGES = {"bufsize": (1, 2**36), "sa_size": (1, 1024), "bit_width": (1, 64)}
_BANDWIDTHS = 0.01, 10**5


@dataclass(frozen=True, kw_only=True)
class DataflowOptions:
    outfile: str | os.PathLike[str] | None = None
    plot: str | os.PathLike[str] | None = None
    static: bool = False
    split: bool = False
    combine: bool = False
    model_type: str | None = None
    ifmap: Sequence[int] | None = None  # W H C
    ifmap3d: Sequence[int] | None = None  # W H D C
    buffer_partition: Sequence[float] | None = None  # inputs, outputs, weights
    search_method: str = "Constrained"
    bufsize: int = 1572864  # bytes
    memory_bandwidth: float = 25.6  # GB/s, at 1 GHz
    sa_size: int = 16
    bit_width: int = 16
    dims: dict[str, int] | None = None
    input_shapes: dict[str, tuple[int, ...]] | None = None

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {name: _switch(name, getattr(self, name)) for name in ("static", "split", "combine")}
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if not _is_between(value, least, most) or value % 1:
                raise InputError(f"--{name}: {value!r} will not do. Give a whole number from {least} to {most:,}.")
            checked[name] = int(value)
        if not _is_between(self.memory_bandwidth, *_BANDWIDTHS):
            raise InputError(
                f"--memory_bandwidth: {self.memory_bandwidth!r} will not do. "
                f"Give GB/s, from {_BANDWIDTHS[0]} to {_BANDWIDTHS[1]:,}."
            )
        checked["memory_bandwidth"] = float(self.memory_bandwidth)
        checked["search_method"] = _choice("search_method", self.search_method, METHODS)
        if self.model_type is not None:
            checked["model_type"] = _choice("model_type", self.model_type, ("2D", "3D"))
        if (shares := self.buffer_partition) is not None:
            shares = list(shares) if isinstance(shares, Iterable) else []
            if len(shares) != 3 or not all(_is_between(share, math.ulp(0), 2**64) for share in shares):
                raise InputError("--buffer_partition: give three positive shares, for inputs, outputs and weights.")
            checked["buffer_partition"] = list(map(float, shares))
        elif checked["static"]:
            raise InputError("--static needs the buffer's shares. Give --buffer_partition I O W, such as 3 3 4.")
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def shares(self) -> list[Fraction] | None:
        """By role."""
        return [Fraction(str(self.buffer_partition[n])) for n in (0, 2, 1)] if self.buffer_partition else None

    @property
    def hardware(self) -> dict[str, Any]:
        """As a hardware file. The energies play no part."""
        buffer = {"name": "buffer", "size": f"{self.bufsize} B", "holds": ["inputs", "weights", "outputs"]}
        array = {
            "array": {"rows": self.sa_size, "cols": self.sa_size},
            "op_energy": "0 pJ",
            "dataflows": [{"rows": ["B", "OZ", "OY", "OX"], "cols": "K"}],
            "memories": [buffer | {"energy": "0 pJ/bit"}],
        }
        offchip = {"bandwidth": f"{self.memory_bandwidth} GB/s", "energy": "0 pJ/bit"}
        cores = {"core_types": {"array": array}, "cores": ["array"]}
        return {"name": "array", "clock": "1 GHz", "offchip": offchip, **cores}


def _is_between(value: Any, least: float, most: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) <= most


def _switch(name: str, value: object) -> bool:
    return _choice(name, value, ("True", "False")) == "True"


def _choice(name: str, value: object, choices: Sequence[str]) -> str:
    for choice in choices:
        if str(value).lower() == choice.lower():
            return choice
    raise InputError(f'--{name}: "{value}" will not do. {did_you_mean(str(value), choices)}')
