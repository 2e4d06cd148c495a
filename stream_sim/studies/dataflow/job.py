"""The job `dataflow`. It imports what it needs as it runs, so that a bad option is reported at once."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

from stream_sim.studies.dataflow.options import DataflowOptions
from stream_sim.support.errors import InputError, check_keywords
from stream_sim.support.files import atomic_path, check_file
from stream_sim.support.result_files import is_dataflow_result, is_sheet

FORMAT = 1


def dataflow(dnnfile: Any, **keywords: Any) -> dict[str, Any]:
    """Finds each layer's tiling and buffer partition for one systolic array, and returns what `outfile` holds.

    `dnnfile` is any workload. docs/guides/dataflow.md lists the keywords.
    """
    check_keywords("dataflow", keywords, [field.name for field in fields(DataflowOptions)])
    options = DataflowOptions(**keywords)
    if options.outfile is not None:
        check_file(options.outfile, "--outfile", is_dataflow_result, [dnnfile])
    if options.plot is not None:
        check_file(options.plot, "--plot", is_sheet, [dnnfile], (".png", ".pdf", ".svg"))
        if options.outfile is not None and Path(options.plot).resolve() == Path(options.outfile).resolve():
            raise InputError(f"--plot: this would overwrite {options.outfile}. Choose another file.")

    from stream_sim.studies.dataflow.network import read_network
    from stream_sim.studies.dataflow.results import layer_results, rules_note

    network = read_network(dnnfile, options)
    results = layer_results(network, options)
    report = {
        "format": FORMAT,
        "name": network.name,
        "dnn": [entry["data"] for entry in results],
        "method": options.search_method,
        "schedule": {name: getattr(options, name) for name in ("static", "split", "combine")},
        **({"buffer_partition": options.buffer_partition} if options.buffer_partition else {}),
        "system_info": {
            name: getattr(options, name) for name in ("bufsize", "memory_bandwidth", "sa_size", "bit_width")
        },
        "overall_result": {key: sum(entry[key] for entry in results) for key in ("total_cycle", "total_transfer")},
        "dnn_result": results,
        "assumptions": [*network.assumptions, *rules_note(options)],
    }
    if options.outfile is not None:  # first, so that a picture that fails does not cost the figures
        with atomic_path(options.outfile) as scratch:
            scratch.write_text(json.dumps(report, indent=1), encoding="utf-8")
    if options.plot is not None:
        from stream_sim.studies.dataflow.picture import draw_dataflow
        from stream_sim.visualization.sheet import saved

        saved(draw_dataflow(report), options.plot)
    return report
