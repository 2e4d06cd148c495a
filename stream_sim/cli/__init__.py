"""The command line. Exit status 0 is success, 1 a failed check, and 2 a fault in the input."""

import sys
from typing import Annotated

import typer
from typer.core import TyperCommand

from stream_sim.cli.analyze import analyze
from stream_sim.cli.calibrate import WithSeveralPaths, calibrate
from stream_sim.cli.check import check
from stream_sim.cli.compare import compare
from stream_sim.cli.convert import convert
from stream_sim.cli.dataflow import WithOptionalValues, dataflow
from stream_sim.cli.export import export
from stream_sim.cli.inspect import inspect
from stream_sim.cli.llm import llm
from stream_sim.cli.loops import loops
from stream_sim.cli.optimize import optimize
from stream_sim.cli.quantize import quantize
from stream_sim.cli.run import run
from stream_sim.cli.schemas import schemas
from stream_sim.cli.sparsity import sparsity
from stream_sim.cli.sweep import sweep
from stream_sim.cli.terminal import printable
from stream_sim.cli.validate import validate
from stream_sim.cli.visualize import visualize
from stream_sim.support.errors import InputError, UserCodeError
from stream_sim.support.version import __version__


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print("stream-sim", __version__)
        raise typer.Exit


def _before_any_command(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Finds and explains the best ways to run a neural network on a multi-core accelerator."""


app = typer.Typer(
    callback=_before_any_command,
    no_args_is_help=True,
    context_settings={"max_content_width": 120},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_PARSERS: dict[str, type[TyperCommand]] = {"dataflow": WithOptionalValues, "calibrate": WithSeveralPaths}
for command in (
    *(run, llm, analyze, export, visualize, inspect, loops, check, optimize, quantize, sparsity, sweep, compare),
    *(dataflow, convert, calibrate, validate, schemas),
):
    app.command(cls=_PARSERS.get(command.__name__))(command)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="stream-sim")
    except (InputError, UserCodeError) as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("There is too little memory for this job. Give fewer --jobs, or a smaller workload.", file=sys.stderr)
        sys.exit(2)
