"""stream-sim sparsity"""

from pathlib import Path
from typing import Annotated, Any

import typer

from stream_sim.cli import flags
from stream_sim.cli.flags import valued
from stream_sim.cli.terminal import print_document, warn


@flags.with_options(flags.SHAPES)
def sparsity(
    workload: Annotated[str, typer.Argument(metavar="WORKLOAD", help="An ONNX file with its trained weights.")],
    data: Annotated[
        Path | None, valued("PATH", "Samples, for activations: a .npz, or a folder of .npy or .npz.")
    ] = None,
    out: Annotated[Path | None, valued("FILE", "Write here, not to standard output.")] = None,
    **shapes: Any,
) -> None:
    """Measure the zeros of a model's weights and activations, and write them as a mapping."""
    from stream_sim.studies.sparsity import measure_sparsity, measured_text

    mapping = measure_sparsity(workload, data, out=out, **shapes)
    for note in mapping.notes:
        warn(note)
    if out is None:
        print_document(measured_text(mapping))
