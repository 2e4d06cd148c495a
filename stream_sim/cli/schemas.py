"""stream-sim schemas"""

import json
from pathlib import Path
from typing import Annotated

import typer

from stream_sim.cli.terminal import say
from stream_sim.support.files import write_texts


def schemas(out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write them.")] = Path("schemas")) -> None:
    """Write JSON Schemas of the YAML files, with which an editor checks and completes them."""
    from stream_sim.studies.schemas import json_schemas

    files = {f"{kind}.schema.json": json.dumps(schema, indent=1) + "\n" for kind, schema in json_schemas().items()}
    write_texts(out, files)
    for name in files:
        say(f"Wrote {out / name}")
