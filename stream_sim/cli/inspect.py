"""stream-sim inspect"""

import json
from typing import Annotated

import typer

from stream_sim.cli import flags
from stream_sim.cli.terminal import print_assumptions, print_table, say


def inspect(
    workload: flags.Workload,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    strict: flags.Strict = False,
    dim: flags.Dims = None,
    input_shape: flags.InputShapes = None,
) -> None:
    """List a network's layers, their loops and their MACs."""
    from stream_sim.mapping.constraints import on_host_error
    from stream_sim.workload.reader import read_workload
    from stream_sim.workload.summary import summarize

    network = read_workload(workload, **flags.shape_options(dim, input_shape))
    if strict and (on_host := [layer for layer in network.layers if layer.kind == "host"]):
        raise on_host_error(network, on_host)
    summary = summarize(network)
    if as_json:
        print(json.dumps(summary, indent=1))
        return
    if summary["host_ops"]:
        say(f"INCOMPLETE: these operators are not handled, and go to the host: {', '.join(summary['host_ops'])}")
        say()
    print_assumptions(summary["assumptions"])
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
