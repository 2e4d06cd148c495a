"""stream-sim quantize"""

from pathlib import Path
from typing import Annotated, Any

import typer

from stream_sim.cli import flags
from stream_sim.cli.terminal import print_assumptions, say, warn
from stream_sim.studies.quantize import job
from stream_sim.studies.quantize.options import DEFAULT_PERCENTILE
from stream_sim.support.files import default_folder

_MODES = "0 estimates; 1 writes quantized.onnx; 2 adds the outputs' SNR and the bit-true check; 3, each layer's SNR."


@flags.with_options(flags.SEARCH, flags.SEED, flags.PLANS, flags.HOST, flags.BATCH, flags.SHAPES)
def quantize(
    workload: Annotated[str, typer.Argument(metavar="WORKLOAD", help="A float ONNX file; in mode 0, any workload.")],
    hardware: flags.Hardware,
    mode: Annotated[int, typer.Option(metavar="0|1|2|3", help=_MODES)] = 2,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="[default: outputs/<workload>-<hardware>-quantized]")
    ] = None,
    mapping: Annotated[str | None, typer.Option(metavar="FILE", help="Constraints, and widths per layer.")] = None,
    input_bits: Annotated[int | None, typer.Option(metavar="8|16", help="[default: as activations]")] = None,
    output_bits: Annotated[int | None, typer.Option(metavar="8|16", help="[default: as activations]")] = None,
    activation_bits: Annotated[int | None, typer.Option(metavar="8|16", help="[default: 8]")] = None,
    weight_bits: Annotated[int | None, typer.Option(metavar="4|8|16", help="[default: 8]")] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A .npz, or a folder of .npy or .npz.  [default: random]")
    ] = None,
    calibration: Annotated[str | None, typer.Option(metavar="minmax|percentile", help="[default: minmax]")] = None,
    percentile: Annotated[
        float | None, typer.Option(help=f"Where ranges end.  [default: {DEFAULT_PERCENTILE}]")
    ] = None,
    min_snr: Annotated[
        float | None, typer.Option(metavar="DB", help="Choose the open widths, for the first objective.")
    ] = None,
    save_tensors: Annotated[bool, typer.Option("--save-tensors", help="Write the tensors compared.")] = False,
    no_plots: flags.NoPlots = False,
    **options: Any,
) -> None:
    """Tell what bit widths cost in accuracy, and buy in time and energy."""
    folder = out or default_folder([workload], hardware, "-quantized")
    result = job.quantize(
        workload,
        hardware,
        mapping,
        mode=mode,
        out=folder,
        input_bits=input_bits,
        output_bits=output_bits,
        activation_bits=activation_bits,
        weight_bits=weight_bits,
        data=data,
        calibration=calibration,
        percentile=percentile,
        min_snr=min_snr,
        save_tensors=save_tensors,
        plots=not no_plots,
        progress=True,
        **options,
    )
    from stream_sim.report.text import fixed_point

    print_assumptions(result["assumptions"])
    say(f"{result['workload']} on {result['hardware']}, in mode {mode}")
    for line in fixed_point.summary_lines(result):
        say(line)
    say()
    say("The results are in:")
    for file in result["files"]:
        say(f"  {folder / file}")
    if result["bit_true"] and result["bit_true"]["differing"]:
        warn(f"The bit-true check failed, first at {result['bit_true']['differing'][0]}.")
        raise typer.Exit(1)
