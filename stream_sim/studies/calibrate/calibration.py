"""From the fits to the result."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from stream_sim.formats.hardware.paths import with_changes
from stream_sim.studies.calibrate.bench import Bench
from stream_sim.studies.calibrate.chip import Chip
from stream_sim.studies.calibrate.crossvalidation import cross_validate
from stream_sim.studies.calibrate.magnitudes import check_fit, check_start, notes_on_units
from stream_sim.studies.calibrate.marking import marked
from stream_sim.studies.calibrate.measurements import Measurements, Row
from stream_sim.studies.calibrate.parameters import Parameter
from stream_sim.studies.calibrate.results import Calibration, ComparedRow, errors_of_rows
from stream_sim.studies.calibrate.uncertainty import values_of


def calibration_of(
    chip: Chip,
    measurements: Measurements,
    parameters: Sequence[Parameter],
    folds: list[int],
    bench: Bench,
    on_fit: Callable[[int], None],
) -> Calibration:
    rows = measurements.rows
    compared = as_given(bench, rows)
    check_start(compared, measurements.label)
    found = cross_validate(bench, parameters, rows, folds, on_fit)
    variant, moved = found.of_all.variant, {row.quantity for row in found.of_all.rows}
    fitted = bench.figures(rows, [variant])[0]
    figures = zip(compared, fitted.tolist(), found.held_out.tolist(), folds, strict=True)
    compared = [replace(row, fitted=figure, held_out=held_out, fold=fold) for row, figure, held_out, fold in figures]
    check_fit(compared, measurements.label)
    errors = errors_of_rows(compared, ("before", "fitted", "held_out"))
    values = values_of(parameters, found)
    written = zip(parameters, values, strict=True)
    places = {place: value for each, value in written if value.status != "no effect" for place in each.places}
    notes = measurements.notes + notes_on_units(compared, "fitted")
    for quantity, error in errors.items():
        if quantity not in moved:
            notes.append(f"None of these values moves the {quantity}, so it is not fitted.")
        elif error["held_out"].mean > error["before"].mean:
            notes.append(f"The fit does not improve the {quantity} of held-out rows. Fit fewer values, or others.")
    return Calibration(
        name=chip.name,
        rows=compared,
        errors=errors,
        notes=notes,
        values=values,
        fitted_quantities=[quantity for quantity in errors if quantity in moved],
        hardware=chip.keys_with(variant),
        text=marked(chip.text, with_changes(chip.data, variant), places, errors),
        simulations=bench.simulations,
    )


def as_given(bench: Bench, rows: Sequence[Row]) -> list[ComparedRow]:
    """With the figures of the hardware file as it is."""
    figures = bench.figures(rows, [()])[0].tolist()
    return [ComparedRow(x.name, x.quantity, x.measured, figure) for x, figure in zip(rows, figures, strict=True)]
