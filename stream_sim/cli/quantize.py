"""stream-sim quantize"""

from pathlib import Path
from typing import Annotated, Any

import typer

from stream_sim.cli import flags
from stream_sim.cli.assumptions import print_assumptions, unused_by
from stream_sim.cli.flags import valued
from stream_sim.cli.terminal import print_files, say, warn
from stream_sim.studies.quantize import job
from stream_sim.studies.quantize.options import DEFAULT_PERCENTILE
from stream_sim.support.files import default_folder

_MODES = "0 estimates; 1 writes quantized.onnx; 2 adds the outputs' SNR and the bit-true check; 3, each layer's SNR."
_OWN = (
    flags.option("input_bits", int | None, None, "[default: as activations]", "8|16"),
    flags.option("output_bits", int | None, None, "[default: as activations]", "8|16"),
    flags.option("activation_bits", int | None, None, "[default: 8]", "8|16"),
    flags.option("weight_bits", int | None, None, "[default: 8]", "4|8|16"),
    flags.option("data", Path | None, None, "A .npz, or a folder of .npy or .npz.  [default: random]", "PATH"),
    flags.option("calibration", str | None, None, "[default: minmax]", "minmax|percentile"),
    flags.option("percentile", float | None, None, f"Where ranges end.  [default: {DEFAULT_PERCENTILE}]"),
    flags.option("min_snr", float | None, None, "Choose the open widths, for the first objective.", "DB"),
    flags.option("save_tensors", bool, False, "Write the tensors compared."),
)


@flags.with_options(_OWN, flags.NO_PLOTS, flags.SEARCH, flags.SEED, flags.PLANS, flags.HOST, flags.BATCH, flags.SHAPES)
def quantize(
    workload: Annotated[str, typer.Argument(metavar="WORKLOAD", help="A float ONNX file; in mode 0, any workload.")],
    hardware: flags.Hardware,
    mode: Annotated[int, valued("0|1|2|3", _MODES)] = 2,
    out: Annotated[Path | None, valued("DIR", "[default: outputs/<workload>-<hardware>-quantized]")] = None,
    mapping: Annotated[str | None, valued("FILE", "Constraints, and widths per layer.")] = None,
    **options: Any,
) -> None:
    """Tell what bit widths cost in accuracy, and buy in time and energy."""
    folder = out or default_folder([workload], hardware, "-quantized")
    plots = not options.pop("no_plots", False)
    result = job.quantize(workload, hardware, mapping, mode=mode, out=folder, plots=plots, progress=True, **options)

    from stream_sim.report.text import fixed_point

    say(f"{result['workload']} on {result['hardware']}, in mode {mode}")
    for line in fixed_point.summary_lines(result):
        say(line)
    print_assumptions(result["assumptions"], folder / "report.log", unused_by(result.hall_of_fame[0]))
    print_files("The results are in:", folder, result["files"])
    if result["bit_true"] and result["bit_true"]["differing"]:
        warn(f"The bit-true check failed, first at {result['bit_true']['differing'][0]}.")
        raise typer.Exit(1)
