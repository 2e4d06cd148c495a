"""The folder that `quantize` writes: that of a run, and more."""

import json
import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stream_sim.formats.mapping.writer import mapping_text
from stream_sim.model.mapping.widths import WIDTH_KEYS
from stream_sim.model.rules import Mapping, Rule
from stream_sim.report.outputs import SavedFront, Writer, run_command, text_writer
from stream_sim.report.records import Report
from stream_sim.studies.quantize.options import QuantizeOptions
from stream_sim.studies.quantize.picture import draw_candidates, draw_layers
from stream_sim.studies.quantize.problem import Front, QuantizeProblem
from stream_sim.support.result_files import files_of_run, sealed
from stream_sim.visualization.sheet import saved

if TYPE_CHECKING:
    from stream_sim.studies.quantize.accuracy import Accuracy

_DOCUMENT = "quantization.json"


def files_of(options: QuantizeOptions) -> list[str]:
    """All that these options may write."""
    is_chosen = options.min_snr is not None
    is_written = {
        _DOCUMENT: True,
        "quantized.onnx": options.mode > 0,
        "tensors.npz": options.save_tensors,
        "widths.yaml": is_chosen,
        "tradeoff.png": options.plots and is_chosen,
        "snr.png": options.plots and options.mode == 3,
    }
    return [name for name in is_written if is_written[name]] + files_of_run(options.plots)


def save_front(
    front: Front,
    problem: QuantizeProblem,
    accuracy: "Accuracy | None",
    options: QuantizeOptions,
    sources: tuple[Any, Any],
) -> SavedFront:
    """With the model and the widths that it is for."""
    model, hardware = (
        os.fspath(x) if isinstance(x, str | os.PathLike) else name
        for x, name in zip(sources, ("MODEL", "HW"), strict=True)
    )
    command = partial(run_command, hardware=hardware, options=problem.search | problem.reading)
    further: dict[str, Writer] = {}
    if accuracy:
        further["quantized.onnx"] = lambda path: path.write_bytes(accuracy.fixed.model.SerializeToString())
    if options.min_snr is not None:
        header = f"Widths that keep {options.min_snr:g} dB. Give this file as --mapping to quantize, or else to:\n"
        text = mapping_text(_widths(problem), header + command(workloads=[model]))
        further["widths.yaml"] = text_writer(sealed(text))
    again = command(workloads=["quantized.onnx" if accuracy else model])
    return SavedFront(Path(options.out), front, again, further, stale=(_DOCUMENT, "snr.png", "tradeoff.png"))


def write_details(
    folder: SavedFront, document: dict[str, Any], report: Report, accuracy: "Accuracy | None", options: QuantizeOptions
) -> None:
    document["files"] = [name for name in files_of(options) if name != "snr.png" or document["weakest_layer"]]
    folder.add({_DOCUMENT: text_writer(json.dumps(document, indent=1))})
    folder.add_details(lambda: report | {"fixed_point": document}, options.plots)
    further: dict[str, Writer] = {
        "tradeoff.png": lambda path: saved(draw_candidates(document, report["clock_hz"]), path),
        "snr.png": lambda path: saved(draw_layers(document), path),
    }
    if accuracy and options.save_tensors:
        from stream_sim.studies.quantize.snr import save_tensors

        names = [name for node in accuracy.by_node for name in accuracy.sites.by_node[node].results]
        further["tensors.npz"] = partial(save_tensors, accuracy.network, accuracy.fixed, names)
    folder.add({name: write for name, write in further.items() if name in document["files"]})


def _widths(problem: QuantizeProblem) -> Mapping:
    rules = [
        Rule(rule.match, **widths)
        for rule in problem.constraints().rules
        if (widths := {key: getattr(rule, key) for key in WIDTH_KEYS if getattr(rule, key)})
    ]
    return Mapping(rules=tuple(rules))
