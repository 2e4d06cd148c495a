"""stream-sim visualize"""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from stream_sim.cli import flags
from stream_sim.cli.assumptions import print_assumptions, unused
from stream_sim.cli.flags import valued
from stream_sim.cli.terminal import say
from stream_sim.formats.examples import TRANSFORMERS, bundled
from stream_sim.support.errors import InputError
from stream_sim.support.files import check_file
from stream_sim.support.result_files import is_graph_page

_SOURCES = typer.Argument(
    metavar="WORKLOAD...",
    help="An ONNX file, a list of layers or a bundled example; or a result, as its pickle or its folder.",
)


@flags.with_options(flags.READING)
def visualize(
    sources: Annotated[list[str], _SOURCES],
    out: Annotated[Path | None, valued("FILE", "The page, or its folder.  [default: outputs/NAME-graph.html]")] = None,
    solution: flags.Solution = None,
    hardware: Annotated[str | None, valued("HW", "Fold a workload as this chip does.")] = None,
    **options: Any,
) -> None:
    """Draw a network's graph as a page, before and after folding. A result's is coloured by core and by stack."""
    from stream_sim.evaluation.saved import is_saved_result, solution_of
    from stream_sim.visualization.graph import visualize_graph

    given = options | ({} if hardware is None else {"hardware": hardware})
    if results := [source for source in sources if is_saved_result(source)]:
        if len(sources) > 1:
            raise InputError(f"{results[0]}: a result is drawn alone. Leave out the other arguments.")
        for name in given:
            flag = flags.flag_of(name)
            raise InputError(f"{results[0]}: a result is drawn as it was run, so {flag} does not apply. Leave it out.")
        scme = solution_of(results[0], solution or 0, "visualize")
        page, of_chip = visualize_graph(scme), unused(scme.assumption_topics, "host", "functions", "widths", "system")
    elif Path(sources[0]).is_dir() and sources[0] not in (*bundled("workloads"), *TRANSFORMERS):
        raise InputError(f"{sources[0]}: this folder holds no hall_of_fame.pickle. Give one that run wrote.")
    elif solution is not None:
        raise InputError(f"{sources[0]}: --solution applies to a result, and this is none. Leave it out.")
    else:
        page, of_chip = visualize_graph(sources, **given), set()
    path = out or Path("outputs")
    if not path.suffix or path.is_dir():
        name = re.sub(r"[^\w.+-]+", "_", page.name)[:100]
        path /= f"{name}-graph.html"
    check_file(path, "--out", is_graph_page)
    page.save(path)
    say(f"Wrote {path}")
    print_assumptions(page.assumptions, path, of_chip)
