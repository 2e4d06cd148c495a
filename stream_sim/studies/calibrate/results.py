"""What `calibrate` and `validate` return."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

FORMAT = 1
Quantity = Literal["time", "energy"]
Stage = Literal["before", "fitted", "held_out"]
Status = Literal["determined", "correlated", "weak", "in combination", "at a limit", "no effect"]


@dataclass(frozen=True)
class ComparedRow:
    """Times are in cycles, and energies in pJ."""

    name: str
    quantity: Quantity
    measured: float
    before: float  # with the file as it was given
    fitted: float | None = None  # with the file that is written
    held_out: float | None = None  # with the values of a fit that did not see this row
    fold: int | None = None

    def error(self, stage: Stage) -> float:
        return getattr(self, stage) / self.measured - 1


@dataclass(frozen=True)
class Error:
    """Of modelled / measured - 1."""

    mean: float  # of its size
    bias: float  # its mean, with its sign
    rows: int


@dataclass(frozen=True)
class FittedValue:
    path: str
    places: list[str]  # that it names. The figures are those of the first.
    was: str | None  # as the file had it
    text: str | None  # as it is written
    value: float
    unit: str
    standard_error: float | None  # None if the data do not bound it
    folds: list[float]  # its value in each fold's fit
    status: Status
    reason: str  # why it is not determined
    trades_against: list[str]  # the paths of the values that can make up for a change in it


@dataclass(frozen=True)
class Validation:
    name: str  # of the chip
    rows: list[ComparedRow] = field(repr=False)
    errors: dict[Quantity, dict[Stage, Error]]
    notes: list[str]

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"format": FORMAT} | asdict(self)


@dataclass(frozen=True)
class Calibration(Validation):
    values: list[FittedValue]
    fitted_quantities: list[Quantity]  # those that the values move
    hardware: dict[str, Any] = field(repr=False)  # the fitted file's keys, as `evaluate` takes them
    text: str = field(repr=False)  # the fitted file
    simulations: int

    @property
    def undetermined(self) -> list[FittedValue]:
        return [value for value in self.values if value.status != "determined"]

    def worst_rows(self, stage: Stage) -> list[ComparedRow]:
        """Of the quantities that were fitted."""
        rows = [row for row in self.rows if row.quantity in self.fitted_quantities]
        return sorted(rows, key=lambda row: -abs(row.error(stage)))


def errors_of_rows(rows: Sequence[ComparedRow], stages: Sequence[Stage]) -> dict[Quantity, dict[Stage, Error]]:
    quantities: list[Quantity] = sorted({row.quantity for row in rows}, reverse=True)
    return {
        q: {stage: _error([x.error(stage) for x in rows if x.quantity == q]) for stage in stages} for q in quantities
    }


def _error(errors: list[float]) -> Error:
    return Error(statistics.fmean(map(abs, errors)), statistics.fmean(errors), len(errors))
