"""stream-sim sweep"""

from pathlib import Path
from typing import Annotated, Any

import typer

from stream_sim.cli import flags
from stream_sim.cli.assumptions import print_assumptions, unused
from stream_sim.cli.terminal import print_files, print_table, say, warn
from stream_sim.studies.sweep import job
from stream_sim.support.units import format_bits

_MOST_ROWS = 10
_OF_OBJECTIVES = {  # the key in the ranking, and the heading
    "latency": ("latency_ms", "ms"),
    "energy": ("energy_pj", "energy (pJ)"),
    "edp": ("edp_pj_ms", "EDP (pJ x ms)"),
    "memory": ("peak_memory_bits", "peak memory"),
    "offchip": ("offchip_bits", "off-chip"),
    "throughput": ("throughput", "inferences/s"),
    "power": ("power_mw", "power (mW)"),
}


def sweep(
    file: Annotated[str, typer.Argument(metavar="SWEEP", help="A YAML file, or a bundled example.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: outputs/<sweep>]")] = None,
    jobs: flags.Processes = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file and count the points.")] = False,
) -> None:
    """Run several networks on many variants of a chip. Points that are already in DIR are not run again."""
    folder = out or Path("outputs", Path(file).stem)
    try:
        result = job.sweep(file, folder, jobs=jobs, scheduler=scheduler, dry_run=dry_run, progress=True)
    except KeyboardInterrupt:
        warn(f"Interrupted. The finished points are kept in {folder}: the same command runs the rest.")
        raise typer.Exit(130) from None
    counts, statuses = result["counts"], "".join(f", {n:,} {status}" for status, n in result["statuses"].items())
    title = f"{result['name']}: {counts['points']:,} points"
    if dry_run:
        say(f"{title}: {counts['to_run']:,} to run, {counts['stored']:,} stored{statuses}")
        for reason in result["reasons"][:_MOST_ROWS]:
            say(f"  - {reason}")
        print_assumptions(result["assumptions"])
        return
    from stream_sim.studies.sweep.results import FILES

    say(f"{title}{statuses}. {counts['run']:,} were run, and {counts['stored']:,} found stored.")
    _print_ranking(result)
    for status in ("failed", "infeasible"):
        if row := next((row for row in result["rows"] if row["status"] == status), None):
            warn(f"Warning: {result['statuses'][status]:,} {status}, such as design {row['design']}: {row['reason']}")
    print_assumptions(result["assumptions"], folder / "sweep.html", unused(result["assumption_topics"]))
    print_files("The results are in:", folder, FILES)


def _print_ranking(result: dict[str, Any]) -> None:
    if not result["ranking"]:
        say("No design has a complete result for every workload.")
        return
    objective = result["objective"]
    unit = "" if "slack_ms" in result["ranking"][0] else ", for one inference"
    say(f"The best designs by {objective}. Figures are geometric means over the workloads{unit}.")
    figures = {"latency_ms": "ms", "energy_pj": "energy (pJ)"}
    if "tokens_per_second" in result["ranking"][0]:
        figures = {
            "time_to_first_token_s": "first token (s)",
            "tokens_per_second": "tokens/s",
            "energy_per_token_pj": "pJ/token",
        }
    elif all("slack_ms" in entry for entry in result["ranking"]):
        figures = {"slack_ms": "least slack (ms)", "power_mw": "power (mW)"}
    elif objective in ("throughput", "power"):
        figures |= {"throughput": "inferences/s", "power_mw": "power (mW)"}
    figures |= [_OF_OBJECTIVES[objective]] if objective in _OF_OBJECTIVES else []
    figures["area_mm2"] = "area (mm2)"
    rows = [
        (
            str(entry["design"]),
            *result["designs"][entry["design"]].values(),
            *(
                format_bits(round(entry[key])) if key.endswith("bits") else f"{entry.get(key, 0):.4g}"
                for key in figures
            ),
        )
        for entry in result["ranking"][:_MOST_ROWS]
    ]
    header = ("design", "hardware", *result["parameters"])
    print_table((*header, *figures.values()), rows, left=len(header))
