"""Arguments that several commands share."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from stream_sim.formats.workload import with_ifmaps
from stream_sim.pipeline.options import DEFAULT_EVALUATIONS
from stream_sim.support.errors import InputError

_NETWORK = "An ONNX file, a list of layers (YAML or CSV), or a bundled example."
WORKLOADS = typer.Argument(
    metavar="WORKLOAD...", help=f"{_NETWORK} Several share the chip, as in a scenario's YAML file."
)
HARDWARE = typer.Option(metavar="HW", help="A YAML file, SCALE-Sim's .cfg, or a bundled example.")
Workload = Annotated[str, typer.Argument(metavar="WORKLOAD", help=_NETWORK)]
Mapping = Annotated[str | None, typer.Option(metavar="FILE", help="Constraints. What they leave open is searched.")]
Hardware = Annotated[str, HARDWARE]
Solution = Annotated[int | None, typer.Option(metavar="N", help="Which of the front's solutions.  [default: 0]")]
Processes = Annotated[int | None, typer.Option(help="Local processes.  [default: one per processor]")]
Command = Callable[..., None]


def option(
    name: str, kind: Any, default: Any, text: str, metavar: str | None = None, flag: str | None = None
) -> inspect.Parameter:
    """One of a group for `with_options`."""
    annotation = Annotated[kind, typer.Option(flag or flag_of(name), metavar=metavar, help=text)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def valued(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def flag_of(keyword: str) -> str:
    plurals = {"dims": "dim", "input_shapes": "input_shape", "free_ops": "free_op"}
    return "--" + plurals.get(keyword, keyword).replace("_", "-")


_STAGNATION = f"[default: until it stagnates, up to {DEFAULT_EVALUATIONS:,}]"
_REPEAT = "May be repeated."
_DIM = "An open dimension, a length or condition that the data decide, or a bundled transformer's size."
SEARCH = (
    option("objectives", str, "latency,energy", "Any of latency, energy, memory, edp, throughput, power and offchip."),
    option("evaluations", int | None, None, f"Plans to simulate.  {_STAGNATION}"),
    option("patience", int | None, None, "Stop after so many evaluations with no progress."),
    option("time_limit", float | None, None, "Stop the search sooner.", "SECONDS"),
)
SEED = (
    option("seed", int, 0, "The same seed gives the same result."),
    option("jobs", int | None, None, "Processes.  [default: one per processor, up to 4]"),
)
PLANS = (
    option("fusion", str, "auto", "Which layers to fuse.", "auto|none|all"),
    option("preload", bool, False, "Let weights start on chip, where they fit."),
)
HOST = (
    option("strict", bool, False, "Make an operator that goes to the host an error."),
    option("free_ops", list[str] | None, None, f"An operator whose work is unknown, to take as none. {_REPEAT}", "OP"),
)
NO_PLOTS = (option("no_plots", bool, False, "Draw no pictures."),)
BATCH = (option("batch", int, 1, "Inputs that go through the chip together, sharing the weights.", "N"),)
WIDTHS = (
    option("activation_bits", int | None, None, "The width of float activations.  [default: 8]"),
    option("weight_bits", int | None, None, "The width of float weights.  [default: 8]"),
)
DECODERS = (
    option("kv_bits", int | None, None, "The width of a KV cache.  [default: that of activations]"),
    option("expert_skew", float | None, None, "Zipf's exponent for the load on experts.  [default: 0, even]"),
)
SHAPES = (
    option("dims", list[str] | None, None, f"{_DIM} {_REPEAT}", "NAME=N"),
    option("input_shapes", list[str] | None, None, f"The shape of an input. {_REPEAT}", "NAME=1,3,224,224"),
    option("ifmap", tuple[int, int, int] | None, None, "The input of an ASV list's 2-D layers.", "W H C"),
    option("ifmap3d", tuple[int, int, int, int] | None, None, "That of its 3-D layers.", "W H D C"),
)
READING = (*BATCH, *WIDTHS, *DECODERS, *SHAPES)


def with_options(*groups: tuple[inspect.Parameter, ...]) -> Callable[[Command], Command]:
    """Adds groups of flags to a command. Its `**options` are those that the user gave, as keywords of the API."""
    shared = {each.name: each for group in groups for each in group}

    def decorate(command: Command) -> Command:
        def call(context: typer.Context, **values: Any) -> None:
            for name in shared:
                if getattr(context.get_parameter_source(name), "name", None) == "DEFAULT":
                    del values[name]
            command(**_with_shapes(**values))

        own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        parameters = [inspect.signature(call).parameters["context"], *own, *shared.values()]
        call.__name__, call.__doc__ = command.__name__, command.__doc__
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        call.__dict__["__signature__"] = inspect.Signature(parameters)  # which is what Typer reads
        return call

    return decorate


def _with_shapes(
    dims: list[str] | None = None,
    input_shapes: list[str] | None = None,
    ifmap: object = None,
    ifmap3d: object = None,
    **others: Any,
) -> dict[str, Any]:
    sizes = _named_numbers("--dim", dims, "batch=4")
    for name, numbers in sizes.items():
        if len(numbers) != 1:
            raise InputError(f"--dim {name}: a dimension has one size. Write it as --dim {name}={numbers[0]}.")
    shapes = {
        "dims": {name: numbers[0] for name, numbers in sizes.items()},
        "input_shapes": with_ifmaps(_named_numbers("--input-shape", input_shapes, "image=1,3,224,224"), ifmap, ifmap3d),
    }
    return others | {name: given for name, given in shapes.items() if given}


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
