"""Measurements that are orders of magnitude from the model. A fit would absorb a wrong unit into its values."""

import statistics
from collections.abc import Sequence

from stream_sim.studies.calibrate.results import ComparedRow, Stage
from stream_sim.support.errors import InputError, listing

_FAR = 50  # units are a factor of 1,000 apart, which leaves a factor of 20 for the model's own error


def check_start(rows: Sequence[ComparedRow], label: str) -> None:
    """Some rows may be far for a cost that is yet to be fitted, as small kernels are for their launch."""
    for quantity in dict.fromkeys(row.quantity for row in rows):
        own = [row for row in rows if row.quantity == quantity and row.before]
        if own and len(_far(own, "before")) == len(own):
            raise _refusal(own, label)


def check_fit(rows: Sequence[ComparedRow], label: str) -> None:
    """If only some rows have the wrong unit, a fit that follows them leaves the others far behind."""
    far = _far(rows, "before")
    for lost in (row for row in _far(rows, "fitted") if row not in far):
        if followed := [row for row in far if row.quantity == lost.quantity]:
            raise _refusal(followed, label)


def notes_on_units(rows: Sequence[ComparedRow], stage: Stage) -> list[str]:
    far = _far(rows, stage)
    groups = [[row for row in far if row.quantity == quantity] for quantity in dict.fromkeys(x.quantity for x in far)]
    return [f"Check the unit: {_finding(group, stage)}." for group in groups]


def _far(rows: Sequence[ComparedRow], stage: Stage) -> list[ComparedRow]:
    """No unit explains a modelled 0."""
    return [row for row in rows if getattr(row, stage) and not 1 / _FAR < 1 + row.error(stage) < _FAR]


def _finding(rows: Sequence[ComparedRow], stage: Stage) -> str:
    factor = statistics.median_low(row.measured / getattr(row, stage) for row in rows)
    size = f"{float(f'{max(factor, 1 / factor):.2g}'):,.0f} times {'above' if factor > 1 else 'below'}"
    names = listing([f'"{row.name}"' for row in rows], 3)
    return f"the measured {rows[0].quantity} is about {size} the model's in {len(rows):,} row(s): {names}"


def _refusal(rows: Sequence[ComparedRow], label: str) -> InputError:
    return InputError(
        f"{label}: {_finding(rows, 'before')}. The likely cause is a wrong unit, here or in the hardware file. "
        "If the units are right, give the hardware file values nearer the truth, for the fit to start from."
    )
