"""stream-sim compare"""

from pathlib import Path
from typing import Annotated, Any

import typer

from stream_sim.cli.terminal import print_table, say, warn
from stream_sim.model.hardware.core_names import format_cores
from stream_sim.studies import compare as comparing
from stream_sim.support.tables import cell

_RESULT = "A run's folder, a sweep's point, a pickle or a report.json."
_SOLUTION = "Of both fronts; or, given twice, of A and of B.  [default: 0]"
_MOST_CHANGES = 12
_COLUMNS = {"cores": "cores", "critical_us": "critical (us)", "compute_us": "compute (us)", "energy_pj": "energy (pJ)"}
_TOTALS = {
    "latency (cycles)": "latency_cycles",
    "latency (ms)": "latency_ms",
    "lower bound (cycles)": "lower_bound_cycles",
    "frames a second": "frames_per_second",
    "energy (pJ)": "energy_pj",
    "mean power (mW)": "power_mw",
    "least energy of the front (pJ)": "least_energy_pj",
    "peak memory (bits)": "peak_memory_bits",
    "off-chip reads (bits)": "offchip_read_bits",
    "off-chip writes (bits)": "offchip_write_bits",
}


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help=_RESULT)],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another.")],
    solution: Annotated[list[int] | None, typer.Option(metavar="N", help=_SOLUTION)] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write it as a page and as JSON too.")] = None,
) -> None:
    """Show two saved results side by side, layer by layer."""

    def both(layer: dict[str, Any], key: str) -> list[str]:
        values = [side and side[key] for side in (layer["a"], layer["b"])]
        return [cell(format_cores(value) if isinstance(value, list) else value) for value in values]

    result = comparing.compare(a, b, solution=solution or None, out=out)
    first, second = result["a"], result["b"]
    for name, side in (("A", first), ("B", second)):
        origin = f"solution {side['solution']} from {side['source']}"
        say(f"{name}: {side['workload']} on {side['hardware']}, {origin}. {side['verdict']}")
    say()
    totals = [
        (title, cell(first[key]), cell(second[key]), f"{second[key] / first[key]:.3f}" if first[key] else "-")
        for title, key in _TOTALS.items()
    ]
    print_table(("figure", "A", "B", "B / A"), totals, left=1)
    say()
    if changes := result["changes"]:
        print_table(("hardware", "A", "B"), [tuple(change.values()) for change in changes[:_MOST_CHANGES]], left=3)
        say(f"({_MOST_CHANGES} of {len(changes):,} changes are shown.)" if len(changes) > _MOST_CHANGES else "")
    header = ["layer", *(text for title in _COLUMNS.values() for text in (f"{title}: A", "B"))]
    rows = [[x["name"], *(text for key in _COLUMNS for text in both(x, key))] for x in result["layers"]]
    print_table(header, rows, left=1)
    for note in result["notes"]:
        warn(f"Warning: {note}")
    for name in comparing.FILES if out else ():
        say(f"Wrote {Path(out or '', name)}")
