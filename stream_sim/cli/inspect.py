"""stream-sim inspect"""

import json
from typing import Annotated, Any

import typer

from stream_sim import api
from stream_sim.cli import flags
from stream_sim.cli.assumptions import print_assumptions
from stream_sim.cli.terminal import print_table, say


@flags.with_options(flags.HOST, flags.READING)
def inspect(
    workloads: Annotated[list[str] | None, flags.WORKLOADS] = None,
    hardware: Annotated[str | None, flags.HARDWARE] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    **options: Any,
) -> None:
    """List a network's layers, or a chip's cores, memories and routes, or both."""
    summary = api.inspect(workloads or None, hardware, **options)
    if as_json:
        print(json.dumps(summary, indent=1))
        return
    if hardware is not None:
        _print_chip(summary["hardware"])
    if workloads and hardware is not None:
        say()
    if workloads:
        _print_network(summary)
    of_chip = summary["hardware"]["assumptions"] if hardware is not None else []
    print_assumptions([*(summary["assumptions"] if workloads else ()), *of_chip])  # all, since it is the place for them


def _print_chip(chip: dict[str, Any]) -> None:
    from stream_sim.report.inspect.chip_tables import chip_tables, host_line

    for caption, header, rows in chip_tables(chip):
        say(caption)
        print_table(header, rows, left=len(header))
        say()
    say(host_line(chip))


def _print_network(summary: dict[str, Any]) -> None:
    if summary["host_ops"]:
        say(f"On the host: {', '.join(summary['host_ops'])}")
        if unknown := ", ".join(summary["unknown_ops"]):
            say(f"The work of these cannot be known, so a run needs register_operator or --free-op: {unknown}")
        say()
    rows = [
        (
            layer["name"],
            layer["op"],
            " ".join(f"{loop}={size}" for loop, size in layer["dims"].items() if size > 1),
            "x".join(map(str, layer["output_shape"])),
            f"{layer['macs']:,}",
        )
        for layer in summary["layers"]
    ]
    print_table(("layer", "operator", "loops", "output", "MACs"), rows, left=4)
    say()
    say(f"{len(rows):,} layers, {summary['total_macs']:,} MACs")
