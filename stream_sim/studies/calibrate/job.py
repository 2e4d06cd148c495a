"""The jobs `calibrate` and `validate`. They import what they need as they run, so a bad option is reported at once."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stream_sim.pipeline.progress import ProgressBar
from stream_sim.studies.calibrate.magnitudes import notes_on_units
from stream_sim.studies.calibrate.results import Calibration, Validation, errors_of_rows
from stream_sim.support.errors import InputError, user_code_errors
from stream_sim.support.files import atomic_path, check_file
from stream_sim.support.interrupts import interrupt_guard
from stream_sim.support.process import check_jobs, processors
from stream_sim.support.result_files import is_calibrated_chip, is_calibration_page


@user_code_errors()
def calibrate(
    measurements: Any,
    hardware: Any,
    fit: str | Sequence[str],
    out: str | os.PathLike[str] | None = None,
    *,
    folds: int | None = None,
    jobs: int | None = None,
    progress: bool | None = None,
) -> Calibration:
    """Fits the hardware's values at the paths `fit` to measurements: a YAML or CSV file, or a list of dicts.

    `out` takes the fitted hardware file, and a page goes beside it. The errors on held-out rows come from `folds`
    further fits, 3 by default. `jobs` processes work, which never changes the result.
    """
    paths = [fit] if isinstance(fit, str) else fit
    _check_options(paths, folds, jobs)
    _check_out(out, [measurements, hardware])

    from stream_sim.studies.calibrate.bench import bench_of
    from stream_sim.studies.calibrate.calibration import calibration_of
    from stream_sim.studies.calibrate.chip import Chip
    from stream_sim.studies.calibrate.crossvalidation import folds_of
    from stream_sim.studies.calibrate.measurements import Measurements
    from stream_sim.studies.calibrate.parameters import parameters_of

    chip = Chip(hardware)
    parameters, read = parameters_of(paths, chip), Measurements(measurements, chip)
    _check_out(out, [chip.path, *read.files])
    fold_of = folds_of(read, folds, len(parameters))
    count = max(fold_of) + 2  # the last fit is on all rows
    with (
        ProgressBar(progress, "Calibrating", count) as bar,
        bench_of(chip, read.experiments, jobs or processors(), lambda _: None) as bench,
    ):
        result = calibration_of(
            chip, read, parameters, fold_of, bench, lambda n: bar.show(n, f"fit {n + 1} of {count}")
        )
    if out is not None:
        _write(result, Path(out))
    return result


@user_code_errors()
def validate(measurements: Any, hardware: Any, *, jobs: int | None = None, progress: bool | None = None) -> Validation:
    """Sets measurements, as `calibrate` takes them, beside the figures of the hardware as it is."""
    check_jobs(jobs)

    from stream_sim.studies.calibrate.bench import bench_of
    from stream_sim.studies.calibrate.calibration import as_given
    from stream_sim.studies.calibrate.chip import Chip
    from stream_sim.studies.calibrate.measurements import Measurements

    read = Measurements(measurements, chip := Chip(hardware))
    count = len(read.experiments)
    with (
        ProgressBar(progress, "Validating", count) as bar,
        bench_of(chip, read.experiments, jobs or processors(), lambda n: bar.show(n, f"{n:,} of {count:,}")) as bench,
    ):
        rows = as_given(bench, read.rows)
    return Validation(chip.name, rows, errors_of_rows(rows, ["before"]), read.notes + notes_on_units(rows, "before"))


def page_beside(out: str | os.PathLike[str]) -> Path:
    return Path(out).with_suffix(".html")


def _check_options(paths: Any, folds: Any, jobs: Any) -> None:
    check_jobs(jobs)
    if not isinstance(paths, list | tuple) or not paths or not all(isinstance(path, str) for path in paths):
        raise InputError("--fit: give a list of paths into the hardware file, such as offchip.bandwidth.")
    if folds is not None and (not isinstance(folds, int) or folds < 2):
        raise InputError(f"--folds: {folds!r} will not do. Give a whole number, at least 2.")


def _check_out(out: str | os.PathLike[str] | None, inputs: Sequence[object]) -> None:
    if out is not None:
        check_file(out, "--out", is_calibrated_chip, inputs, (".yaml", ".yml"))
        check_file(page_beside(out), "--out", is_calibration_page, inputs)


def _write(result: Calibration, out: Path) -> None:
    from stream_sim.report.page import render_page

    page = render_page(result.as_dict(), "calibration")
    with interrupt_guard() as guard, atomic_path(out) as file, atomic_path(page_beside(out)) as page_file:
        file.write_text(result.text, encoding="utf-8")
        page_file.write_text(page, encoding="utf-8")
        guard.hold()  # so that both replace the earlier ones
