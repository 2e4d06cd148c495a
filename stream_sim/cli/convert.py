"""stream-sim convert"""

from pathlib import Path
from typing import Annotated

import typer

from stream_sim.cli.terminal import print_document
from stream_sim.support.errors import InputError
from stream_sim.support.files import atomic_path, check_file
from stream_sim.support.result_files import is_converted_chip, sealed


def convert(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A hardware file, or the name of a bundled chip.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")] = None,
) -> None:
    """Write a hardware file of Stream, ZigZag or SCALE-Sim in our own format."""
    from stream_sim.formats.hardware.reader import read_hardware
    from stream_sim.formats.hardware.writer import hardware_text

    text = sealed(hardware_text(read_hardware(file)))
    if out is None:
        print_document(text)
        return
    if out.is_dir():
        raise InputError(f"{out}: this is a folder. Give --out the name of a file.")
    check_file(out, "--out", is_converted_chip, [file])
    with atomic_path(out) as scratch:
        scratch.write_bytes(text.encode())
