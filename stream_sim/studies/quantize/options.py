"""The options of `quantize` that are not those of the search."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from stream_sim.support.errors import InputError
from stream_sim.support.files import check_folder

ACTIVATION_WIDTHS, WEIGHT_WIDTHS = (8, 16), (4, 8, 16)
DEFAULT_PERCENTILE = 99.999
_CHOICES = {
    "mode": (0, 1, 2, 3),
    "input_bits": ACTIVATION_WIDTHS,
    "output_bits": ACTIVATION_WIDTHS,
    "activation_bits": ACTIVATION_WIDTHS,
    "weight_bits": WEIGHT_WIDTHS,
    "calibration": ("minmax", "percentile"),
}
_LEAST_MODE = {"data": 1, "calibration": 1, "percentile": 1, "min_snr": 2, "save_tensors": 2}


@dataclass(frozen=True, kw_only=True)
class QuantizeOptions:
    mode: int = 2
    input_bits: int | None = None  # by default, and of outputs too, that of activations
    output_bits: int | None = None
    activation_bits: int | None = None
    weight_bits: int | None = None
    data: Any = None  # the path of a .npz, a .npy or a folder; or arrays by input name
    calibration: str | None = None
    percentile: float | None = None
    min_snr: float | None = None  # dB
    save_tensors: bool = False
    out: Any = None
    plots: bool = True
    dims: dict[str, int] | None = None
    input_shapes: dict[str, tuple[int, ...]] | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            is_plain = isinstance(value, Integral | str) and not isinstance(value, bool)
            if (value is not None or name == "mode") and not (is_plain and value in choices):
                raise InputError(f"{_flag(name)}: {value!r} will not do. Give {' or '.join(map(str, choices))}.")
        for name, least in _LEAST_MODE.items():
            if self.mode < least and getattr(self, name) is not None and getattr(self, name) is not False:
                raise InputError(f"{_flag(name)} has no effect in mode {self.mode}. Give --mode {least} or more.")
        if self.min_snr is not None and not (isinstance(self.min_snr, Real) and math.isfinite(self.min_snr)):
            raise InputError(f"--min-snr: {self.min_snr!r} will not do. Give decibels, such as 20.")
        if self.percentile is not None:
            if not (isinstance(self.percentile, Real) and 50 < float(self.percentile) <= 100):
                raise InputError(f"--percentile: {self.percentile!r} will not do. Give above 50, and at most 100.")
            if self.calibration == "minmax":
                raise InputError("--percentile has no effect with --calibration minmax. Leave one out.")
        if self.out is not None:
            check_folder(Path(self.out))
        elif self.save_tensors:
            raise InputError("save_tensors writes a file into out. Give out too.")

    @property
    def kept_percentile(self) -> float:
        """100 is min-max."""
        return self.percentile or (DEFAULT_PERCENTILE if self.calibration == "percentile" else 100.0)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
