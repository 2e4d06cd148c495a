"""stream-sim dataflow"""

from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from stream_sim.cli import flags
from stream_sim.cli.assumptions import print_assumptions
from stream_sim.cli.terminal import print_table, say
from stream_sim.studies.dataflow import job
from stream_sim.studies.dataflow.options import DataflowOptions as Defaults
from stream_sim.support.files import default_folder

_BARE = {"--static": "True", "--split": "True", "--combine": "True", "--plot": ""}
_Shares = tuple[float, float, float]


class WithOptionalValues(TyperCommand):
    """Typer has no option whose value may be left out."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = []
        for word, following in zip(args, [*args[1:], "--"], strict=False):
            filled += [word, _BARE[word]] if word in _BARE and following.startswith("--") else [word]
        return super().parse_args(ctx, filled)


def _option(name: str, kind: Any, metavar: str, text: str) -> Parameter:
    """ASV's flags keep their underscores, and its switches take a word."""
    default = getattr(Defaults, name)
    return flags.option(name, kind, str(default) if isinstance(default, bool) else default, text, metavar, f"--{name}")


_OWN = (
    _option("static", str, "[True|False]", "Keep --buffer_partition for all layers."),
    _option("split", str, "[True|False]", "Split transposed convolutions into dense ones."),
    _option("combine", str, "[True|False]", "Let the dense ones share each input tile."),
    _option("model_type", str | None, "2D|3D", "Has no effect."),
    _option("buffer_partition", _Shares | None, "I O W", "The shares of inputs, outputs and weights."),
    _option("search_method", str, "NAME", "Constrained, Exhaustive or Combined."),
    _option("bufsize", float, "BYTES", "The buffer's size."),
    _option("memory_bandwidth", float, "GB/S", "The clock is 1 GHz."),
    _option("sa_size", float, "N", "The array's side."),
    _option("bit_width", float, "N", "Of all floats."),
    _option("plot", str | None, "[FILE]", "Draw a PNG, PDF or SVG.  [default: beside --outfile]"),
)


@flags.with_options(_OWN, flags.SHAPES)
def dataflow(
    dnnfile: Annotated[str, typer.Option(metavar="FILE", help="A list of layers, an ONNX file, or a bundled example.")],
    outfile: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the results as JSON.")] = None,
    **options: Any,
) -> None:
    """Find each layer's tiling and buffer partition for one systolic array."""
    if (plot := options.pop("plot", None)) == "":
        plot = str(outfile.with_suffix(".png") if outfile else f"{default_folder([dnnfile], 'dataflow')}.png")
    report = job.dataflow(dnnfile, outfile=outfile, plot=plot, **options)
    cycles, moved = (report["overall_result"][key] for key in ("total_cycle", "total_transfer"))
    say(f"{report['name']}, by {report['method']}: {cycles:,} cycles, {moved:,} bytes")
    say()
    _print_layers(report)
    print_assumptions(report["assumptions"])
    for path in filter(None, (outfile, plot)):
        say(f"Wrote {path}")


def _print_layers(report: dict[str, Any]) -> None:
    from stream_sim.studies.dataflow.results import parts_of

    def sizes(numbers: list[int]) -> str:
        return "x".join(map(str, numbers))

    bufsize = report["system_info"]["bufsize"]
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
        for entry in report["dnn_result"]
        for part in parts_of(entry)
    ]
    header = ("layer", "output", "kernel", "tile", "stays", "bound", "inputs", "cycles", "bytes", "array", "I/O/W %")
    print_table(header, rows, left=6)
