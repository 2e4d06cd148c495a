"""stream-sim check"""

from pathlib import Path
from typing import Annotated

import typer

from stream_sim.cli import flags
from stream_sim.cli.terminal import say

_MOST_SHOWN = 20


def check(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="A run's folder, a pickle or a schedule.json.")],
    solution: flags.Solution = None,
) -> None:
    """Verify a schedule against the rules of the machine, with code that shares nothing with the scheduler."""
    from stream_sim.checker import check_schedule
    from stream_sim.evaluation.schedule_file import schedules_of

    violations, checked = [], []
    for schedule in schedules_of(result, solution):
        violations += check_schedule(schedule)
        frames = f", in {len(schedule['frames']):,} frames," if "frames" in schedule else ""
        checked.append(f"{len(schedule['tiles']):,} tiles and {len(schedule['transfers']):,} transfers{frames}")
    for violation in violations[:_MOST_SHOWN]:
        say(str(violation))
    if violations:
        say(f"FAILED: {len(violations):,} violation(s). At most {_MOST_SHOWN} are shown.")
        raise typer.Exit(1)
    say(f"OK: {checked[0]} keep every rule.")
    for stream in checked[1:]:
        say(f"OK: so do the {stream} of the steady state.")
