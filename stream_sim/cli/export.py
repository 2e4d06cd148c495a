"""stream-sim export"""

from pathlib import Path
from typing import Annotated, Any

import typer

from stream_sim.cli import flags
from stream_sim.cli.assumptions import print_assumptions, unused_in
from stream_sim.cli.terminal import print_files, say
from stream_sim.studies import export as exporting
from stream_sim.support.result_files import files_of_solution


@flags.with_options(flags.NO_PLOTS)
def export(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="A run's folder, a sweep's point or a pickle.")],
    out: Annotated[Path, flags.valued("DIR", "A folder other than the run's.")],
    solution: flags.Solution = None,
    width: Annotated[float | None, flags.valued("INCHES", "Of timeline.png and memory.png: 3.5 for a column.")] = None,
    **options: Any,
) -> None:
    """Write the mapping, schedule, report and pictures of any solution of a front."""
    index, plots = solution or 0, not options.get("no_plots")
    report = exporting.export(result, out, solution=index, plots=plots, width_inches=width)
    say(f"{report['workload']} on {report['hardware']}: solution {index}, of a front of {len(report['front']):,}")
    for sentence in report["solutions"][0]["verdict"]["sentences"]:
        say(sentence)
    print_assumptions(report["assumptions"], out / "report.log", unused_in(report))
    print_files(f"Solution {index} is in:", out, files_of_solution(plots))
