"""stream-sim validate"""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from stream_sim.cli.terminal import print_table, say

if TYPE_CHECKING:
    from stream_sim.studies.validate.comparison import Comparison


def validate(as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False) -> None:
    """Compare the model with the measured latencies of real chips."""
    from stream_sim.studies.validate.cases import CASES
    from stream_sim.studies.validate.comparison import compare

    comparisons = compare(CASES)
    if as_json:
        print(json.dumps({"cases": [comparison.as_dict() for comparison in comparisons]}, indent=1))
    else:
        header = ("chip", "case", "measured", "modelled", "error", "threshold", "result", "active PEs")
        print_table(header, map(_row, comparisons), left=2)
        say()
        say("Latencies are in cycles, and active PEs are measured / modelled. Energy is not validated.")
        say("The measurements are as these repositories record them:")
        for chip, source in {case.chip: case.source for case in CASES}.items():
            say(f"  {chip}: {source}")
    if any(comparison.is_miss for comparison in comparisons):
        raise typer.Exit(1)


def _row(comparison: "Comparison") -> tuple[str, ...]:
    case, result = comparison.case, "MISS" if comparison.is_miss else "ok"
    return (
        case.chip,
        case.name,
        f"{case.measured_cycles:,}",
        f"{comparison.modelled_cycles:,}",
        f"{comparison.error:+.1%}",
        *(("none", "") if case.threshold is None else (f"{case.threshold:.0%}", result)),
        "" if case.active_pes is None else f"{case.active_pes} / {comparison.active_pes}",
    )
