"""Arguments that several commands share."""

from typing import Annotated, Any

import typer

from stream_sim.formats.workload import with_ifmaps
from stream_sim.pipeline.options import DEFAULT_EVALUATIONS
from stream_sim.support.errors import InputError

WORKLOAD = typer.Argument(
    metavar="WORKLOAD", help="An ONNX file, a list of layers (YAML or CSV), or a bundled example."
)
HARDWARE = typer.Option(metavar="HW", help="A YAML file, SCALE-Sim's .cfg, or a bundled example.")
Workload = Annotated[str, WORKLOAD]
WORKLOADS = typer.Argument(
    metavar="WORKLOAD...",
    help="An ONNX file, a list of layers (YAML or CSV), or a bundled example. Several share the chip.",
)
Batch = Annotated[int, typer.Option(metavar="N", help="Inputs that go through the chip together, sharing the weights.")]
Mapping = Annotated[str | None, typer.Option(metavar="FILE", help="Constraints. What they leave open is searched.")]
Hardware = Annotated[str, HARDWARE]
Strict = Annotated[bool, typer.Option("--strict", help="Make an operator that goes to the host an error.")]
Preload = Annotated[bool, typer.Option("--preload", help="Let weights start on chip, where they fit.")]
NoPlots = Annotated[bool, typer.Option("--no-plots", help="Draw no pictures.")]
Objectives = Annotated[str, typer.Option(help="Any of latency, energy, memory and edp.")]
Evaluations = Annotated[
    int | None, typer.Option(help=f"Plans to simulate.  [default: until it stagnates, up to {DEFAULT_EVALUATIONS:,}]")
]
Patience = Annotated[int | None, typer.Option(help="Stop after so many evaluations with no progress.")]
TimeLimit = Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop the search sooner.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Jobs = Annotated[int | None, typer.Option(help="Threads.  [default: one per processor, up to 4]")]
Fusion = Annotated[str, typer.Option(metavar="auto|none|all", help="Which layers to fuse.")]
ActivationBits = Annotated[int | None, typer.Option(help="The width of float activations.  [default: 8]")]
WeightBits = Annotated[int | None, typer.Option(help="The width of float weights.  [default: 8]")]
Dims = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=N", help="An open dimension, or a size of a bundled transformer. May be repeated."),
]
InputShapes = Annotated[
    list[str] | None, typer.Option(metavar="NAME=1,3,224,224", help="The shape of an input. May be repeated.")
]
FreeOps = Annotated[
    list[str] | None,
    typer.Option(metavar="OP", help="An operator whose work is unknown, to take as none. May be repeated."),
]
Ifmap = Annotated[
    tuple[int, int, int] | None, typer.Option(metavar="W H C", help="The input of an ASV list's 2-D layers.")
]
Ifmap3d = Annotated[tuple[int, int, int, int] | None, typer.Option(metavar="W H D C", help="That of its 3-D layers.")]


def shape_options(
    dims: list[str] | None, input_shapes: list[str] | None, ifmap: object = None, ifmap3d: object = None
) -> dict[str, Any]:
    sizes = _named_numbers("--dim", dims, "batch=4")
    for name, numbers in sizes.items():
        if len(numbers) != 1:
            raise InputError(f"--dim {name}: a dimension has one size. Write it as --dim {name}={numbers[0]}.")
    return {
        "dims": {name: numbers[0] for name, numbers in sizes.items()},
        "input_shapes": with_ifmaps(_named_numbers("--input-shape", input_shapes, "image=1,3,224,224"), ifmap, ifmap3d),
    }


def _named_numbers(flag: str, texts: list[str] | None, example: str) -> dict[str, tuple[int, ...]]:
    found: dict[str, tuple[int, ...]] = {}
    for text in texts or ():
        name, _, numbers = text.rpartition("=")
        try:
            values = tuple(int(number) for number in numbers.split(","))
        except ValueError:
            values = ()
        if not name.strip() or not values:
            raise InputError(f'{flag}: "{text}" is not a name and whole numbers. Write it as {flag} {example}.')
        if found.setdefault(name.strip(), values) != values:
            raise InputError(f'{flag}: "{name}" is given twice, with different values. Keep one.')
    return found
