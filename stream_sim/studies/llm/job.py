"""The job `llm`. It imports what it needs as it runs, so that a bad option is reported at once."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Any

from stream_sim.pipeline import steps
from stream_sim.pipeline.options import Options
from stream_sim.pipeline.progress import ProgressBar
from stream_sim.studies.llm.options import Request
from stream_sim.studies.llm.results import RUNS, Generation
from stream_sim.support.errors import check_flag, user_code_errors
from stream_sim.support.files import atomic_files, check_outputs, write_texts
from stream_sim.support.result_files import files_of_run

FILES = ("llm.json", "llm.html")


@user_code_errors()
def llm(
    model: Any,
    hardware: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    prompt: int = Request.prompt,
    generate: int = Request.generate,
    prefill_chunk: int | None = None,
    batch: int = 1,
    activation_bits: int | None = None,
    weight_bits: int | None = None,
    kv_bits: int | None = None,
    weight_group: int | None = None,
    expert_skew: float | None = None,
    dims: dict[str, int] | None = None,
    seed: int = 0,
    evaluations: int | None = None,
    jobs: int | None = None,
    plots: bool = True,
    progress: bool | None = None,
) -> Generation:
    """The time to the first token of a language model, and the rate and energy of the `generate` tokens after it.

    `model` is a Hugging Face `config.json`, its folder or a dict of it; a bundled size; or a decoder in ONNX.
    `out` takes `llm.json`, a page, and a folder for each phase's result. docs/guides/llm.md describes the rest.
    """
    request = Request(prompt, generate, prefill_chunk)
    options = search_options(hardware, seed=seed, evaluations=evaluations, jobs=jobs)
    check_flag("plots", plots)
    if out is not None:
        check_outputs(Path(out), FILES, [model, hardware])
        for name in RUNS:
            check_outputs(Path(out, name), files_of_run(plots), [model, hardware])

    from stream_sim.engine.cost.table import SharedCosts
    from stream_sim.formats.decoders.reader import read_decoder
    from stream_sim.studies.llm.generation import generation_of

    widths: dict[str, Any] = {"activation_bits": activation_bits, "weight_bits": weight_bits, "kv_bits": kv_bits}
    chip = steps.read_accelerator(options)
    decoder = read_decoder(model, batch=batch, weight_group=weight_group, expert_skew=expert_skew, dims=dims, **widths)
    with ProgressBar(progress, "Simulating") as bar:
        result = generation_of(decoder, chip, request, options, SharedCosts(), bar.say)
        if out is not None:
            bar.say("writing")
            _write(result, Path(out), plots)
    return result


def search_options(hardware: Any, **given: Any) -> Options:
    return Options(workload=None, hardware=hardware, objectives="latency", progress=False, **given)


def _write(result: Generation, folder: Path, plots: bool) -> None:
    """An earlier summary goes first, so that none lies beside the phases of another run."""
    from stream_sim.report.analysis import analyze
    from stream_sim.report.outputs import SavedFront
    from stream_sim.report.page import render_page

    with atomic_files(folder, stale=FILES):
        pass
    saved = {name: SavedFront(folder / name, result.results[name], None) for name in RUNS}
    document = result.as_dict()
    write_texts(folder, dict(zip(FILES, (json.dumps(document, indent=1), render_page(document, "llm")), strict=True)))
    for name, front in saved.items():
        front.add_details(partial(analyze, result.results[name]), plots)
