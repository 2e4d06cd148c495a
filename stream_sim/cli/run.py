"""stream-sim run"""

import shlex
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer

from stream_sim.cli import flags
from stream_sim.cli.assumptions import print_assumptions, unused_in
from stream_sim.cli.front import print_result
from stream_sim.cli.terminal import print_files, say, warn
from stream_sim.pipeline import steps
from stream_sim.pipeline.options import Options
from stream_sim.support.files import check_outputs, default_folder
from stream_sim.support.interrupts import interrupt_guard
from stream_sim.support.result_files import PICKLE, files_of_run

_OWN = (
    flags.option("max_latency", str | None, None, 'Such as "2 ms", or cycles.', "TIME"),
    flags.option("max_energy", str | None, None, 'Such as "1.5 mJ", or pJ.', "ENERGY"),
    flags.option("max_memory", str | None, None, 'Such as "512 KiB", or bits.', "SIZE"),
    flags.option("max_power", str | None, None, 'The mean at the real rate, such as "0.5 W", or mW.', "POWER"),
    flags.option("min_throughput", str | None, None, 'Sustained, such as "30 fps".', "RATE"),
    flags.option("baseline", str | None, None, "A mapping to start from and compare with.", "FILE"),
    flags.option("resume", Path | None, None, "Go on from a run's folder or pickle.", "RESULT"),
)


@flags.with_options(flags.NO_PLOTS, _OWN, flags.SEARCH, flags.SEED, flags.PLANS, flags.HOST, flags.READING)
def run(
    workloads: Annotated[list[str], flags.WORKLOADS],
    hardware: flags.Hardware,
    mapping: flags.Mapping = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: outputs/<workload>-<hardware>]")] = None,
    **options: Any,
) -> None:
    """Search for the best schedules of a network on an accelerator. Ctrl-C keeps the front found so far."""
    folder, plots = out or default_folder(workloads, hardware), not options.pop("no_plots", False)
    check_outputs(folder, files_of_run(plots), [workloads, hardware, mapping, options.get("baseline")])
    job = Options(workload=workloads, hardware=hardware, mapping=mapping, progress=True, **options)
    with interrupt_guard():
        space = steps.cost_layers(job, steps.constraints_of(job))

        from stream_sim.pipeline.starts import check_resumes_in_place
        from stream_sim.report.outputs import SavedFront, kept_note, run_command

        if job.resume and job.resume.resolve() in (folder.resolve(), (folder / PICKLE).resolve()):
            check_resumes_in_place(job, space)
        front = steps.search(job, space)
        try:
            saved = SavedFront(folder, front, run_command(workloads, hardware, options))
        finally:
            with suppress(BrokenPipeError):  # a reader that has seen enough must not cost the other files
                print_result(front, job)
                sys.stdout.flush()

    from stream_sim.report.analysis import analyze
    from stream_sim.report.text.answers import inputs_text

    report_of = cache(lambda: analyze(front))
    try:
        saved.add_details(report_of, plots)
    except KeyboardInterrupt:
        warn(f"Interrupted. {kept_note(folder)}")
        raise typer.Exit(130) from None
    report = report_of()
    for text in inputs_text(report):
        say(f"One inference is all of {text}. To count samples, keep the model's own batch at 1 and give --batch.")
    say()
    for sentence in report["solutions"][0]["verdict"]["sentences"]:
        say(sentence)
    print_assumptions(report["assumptions"], folder / "report.log", unused_in(report))
    print_files("Solution 0, and the whole front, are in:", folder, files_of_run(plots))
    if len(front) > 1:
        say(f"For another's files: {shlex.join(['stream-sim', 'export', str(folder)])} --solution N --out DIR")
