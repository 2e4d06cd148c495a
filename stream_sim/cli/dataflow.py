"""stream-sim dataflow"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from stream_sim.cli import flags
from stream_sim.cli.terminal import print_assumptions, print_table, say
from stream_sim.studies.dataflow import job
from stream_sim.studies.dataflow.options import DataflowOptions as Defaults
from stream_sim.support.files import default_folder

_BARE = {"--static": "True", "--split": "True", "--combine": "True", "--plot": ""}


class WithOptionalValues(TyperCommand):
    """Typer has no option whose value may be left out."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = []
        for word, following in zip(args, [*args[1:], "--"], strict=False):
            filled += [word, _BARE[word]] if word in _BARE and following.startswith("--") else [word]
        return super().parse_args(ctx, filled)


def _switch(text: str) -> Any:
    return typer.Option(metavar="[True|False]", help=text)


@flags.with_options(flags.SHAPES)
def dataflow(
    dnnfile: Annotated[str, typer.Option(metavar="FILE", help="A list of layers, an ONNX file, or a bundled example.")],
    outfile: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the results as JSON.")] = None,
    static: Annotated[str, _switch("Keep --buffer_partition for all layers.")] = "False",
    split: Annotated[str, _switch("Split transposed convolutions into dense ones.")] = "False",
    combine: Annotated[str, _switch("Let the dense ones share each input tile.")] = "False",
    model_type: Annotated[str | None, typer.Option("--model_type", metavar="2D|3D", help="Has no effect.")] = None,
    buffer_partition: Annotated[
        tuple[float, float, float] | None,
        typer.Option("--buffer_partition", metavar="I O W", help="The shares of inputs, outputs and weights."),
    ] = None,
    search_method: Annotated[
        str, typer.Option("--search_method", metavar="NAME", help="Constrained, Exhaustive or Combined.")
    ] = Defaults.search_method,
    bufsize: Annotated[float, typer.Option(metavar="BYTES", help="The buffer's size.")] = Defaults.bufsize,
    memory_bandwidth: Annotated[
        float, typer.Option("--memory_bandwidth", metavar="GB/S", help="The clock is 1 GHz.")
    ] = Defaults.memory_bandwidth,
    sa_size: Annotated[float, typer.Option("--sa_size", metavar="N", help="The array's side.")] = Defaults.sa_size,
    bit_width: Annotated[float, typer.Option("--bit_width", metavar="N", help="Of all floats.")] = Defaults.bit_width,
    plot: Annotated[
        str | None, typer.Option(metavar="[FILE]", help="Draw a PNG, PDF or SVG.  [default: beside --outfile]")
    ] = None,
    **options: Any,
) -> None:
    """Find each layer's tiling and buffer partition for one systolic array."""
    if plot == "":
        plot = str(outfile.with_suffix(".png") if outfile else f"{default_folder([dnnfile], 'dataflow')}.png")
    report = job.dataflow(
        dnnfile,
        outfile=outfile,
        plot=plot,
        static=static,
        split=split,
        combine=combine,
        model_type=model_type,
        buffer_partition=buffer_partition,
        search_method=search_method,
        bufsize=bufsize,
        memory_bandwidth=memory_bandwidth,
        sa_size=sa_size,
        bit_width=bit_width,
        **options,
    )
    print_assumptions(report["assumptions"])
    _print_layers(report)
    totals = report["overall_result"]
    say()
    say(
        f"{report['name']}, by {report['method']}: {totals['total_cycle']:,} cycles, {totals['total_transfer']:,} bytes"
    )
    for path in filter(None, (outfile, plot)):
        say(f"Wrote {path}")


def _print_layers(report: dict[str, Any]) -> None:
    from stream_sim.studies.dataflow.results import parts_of

    def sizes(numbers: list[int]) -> str:
        return "x".join(map(str, numbers))

    rows = [
        (
            entry["data"]["name"],
            sizes(entry["data"]["ofmap"]),
            sizes(part["kernels"][0]) if len(part["kernels"]) == 1 else f"{len(part['kernels'])} combined",
            sizes([*part["c_0, w_0, h_0"][1:], part["c_0, w_0, h_0"][0]]),
            part["stays"],
            part["Bound"],
            f"{part['tile_input_channels']:,}",
            f"{part['total_cycle']:,}",
            f"{part['total_transfer']:,}",
            f"{part['systolic_array_utilization']:.0%}",
            "/".join(f"{100 * part['buffer_bytes'][role] / bufsize:.0f}" for role in ("inputs", "outputs", "weights")),
        )
        for bufsize in [report["system_info"]["bufsize"]]
        for entry in report["dnn_result"]
        for part in parts_of(entry)
    ]
    header = ("layer", "output", "kernel", "tile", "stays", "bound", "inputs", "cycles", "bytes", "array", "I/O/W %")
    print_table(header, rows, left=6)
