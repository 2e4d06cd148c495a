"""The folder that a run writes."""

import json
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from stream_sim.evaluation.saved import PICKLE, save_scme
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.files import atomic_files
from stream_sim.mapping.writer import mapping_text
from stream_sim.process import collector_paused
from stream_sim.report.columns import finite
from stream_sim.report.stored import report_texts
from stream_sim.visualization.memory_usage import plot_memory_usage
from stream_sim.visualization.perfetto import write_trace
from stream_sim.visualization.schedule import plot_timeline_brokenaxes, visualize_timeline_plotly

FORMAT = 1
_PICTURES: dict[str, Callable[..., object]] = {  # dependencies would crowd a whole network's timeline
    "timeline.html": partial(visualize_timeline_plotly, draw_dependencies=False),
    "timeline.png": partial(plot_timeline_brokenaxes, draw_dependencies=False),
    "memory.png": plot_memory_usage,
    "timeline.pftrace": lambda scme, fig_path: write_trace(scme, fig_path),
}


Writer = Callable[[Path], object]


def output_names(plots: bool) -> list[str]:
    reports = ["report.json", "report.log", "report.html"]
    return [
        *(_PICTURES if plots else ()),
        "summary.json",
        "mapping.yaml",
        "schedule.json",
        *reports,
        PICKLE,
    ]


def write_outputs(
    folder: Path,
    hall_of_fame: list[StreamCostModelEvaluation],
    report: dict[str, Any],
    command: str,
    plots: bool,
    further: Mapping[str, Writer] | None = None,
    further_pictures: Iterable[str] = (),
) -> list[Path]:
    """An earlier result is replaced only once every new file is whole. Returns the files written."""
    best = hall_of_fame[0]
    header = (
        f"{best.latency} cycles, {best.energy:.12g} pJ. To get them again, give this file as --mapping to:\n{command}"
    )
    texts = {
        "summary.json": json.dumps(_summary(hall_of_fame), indent=1),
        "mapping.yaml": mapping_text(best.mapping, header),
        "schedule.json": _schedule_text(best),
    } | report_texts(report)
    written = [*(further or ()), *output_names(plots)]
    stale = {*_PICTURES, *further_pictures}.difference(written)  # they would show another schedule
    with atomic_files(folder, stale) as scratch:
        for file, write in (further or {}).items():
            write(scratch / file)
        for file, draw in _PICTURES.items() if plots else ():
            draw(best, fig_path=scratch / file)
        for file, text in texts.items():
            (scratch / file).write_text(text, encoding="utf-8")
        save_scme(hall_of_fame, scratch / PICKLE)
    return [folder / file for file in written]


def run_command(
    workloads: list[str],
    hardware: str,
    batch: int,
    activation_bits: int | None,
    weight_bits: int | None,
    dims: Mapping[str, int] | None,
    input_shapes: Mapping[str, tuple[int, ...]] | None,
) -> str:
    """The command to which a written mapping gives its result again."""
    words = ["stream-sim", "run", *(Path(name).name for name in workloads), "--hardware", Path(hardware).name]
    words += [f"--batch={batch}"] * (batch > 1)
    words += [f"--{kind}-bits={n}" for kind, n in (("activation", activation_bits), ("weight", weight_bits)) if n]
    words += [f"--dim={name}={size}" for name, size in (dims or {}).items()]
    words += [f"--input-shape={name}={','.join(map(str, shape))}" for name, shape in (input_shapes or {}).items()]
    return shlex.join(words)


@collector_paused()
def _schedule_text(scme: StreamCostModelEvaluation) -> str:
    return json.dumps(scme.schedule.as_dict(), separators=(",", ":"), check_circular=False)


def _summary(hall_of_fame: list[StreamCostModelEvaluation]) -> dict[str, Any]:
    best, search = hall_of_fame[0], hall_of_fame[0].search
    return {
        "format": FORMAT,
        "workload": best.workload.name,
        "hardware": best.accelerator.name,
        "batch": best.batch,
        "evaluations": search.evaluations,
        "seed": search.seed,
        "ending": search.ending,
        "history": [dict(zip(("evaluations", *search.objectives), row, strict=True)) for row in search.history],
        "baseline": search.baseline and search.baseline._asdict(),
        "complete": best.is_complete,
        "host_ops": best.host_ops,
        "assumptions": best.assumptions,
        "lower_bound": asdict(best.lower_bound),
        "lower_bound_unmapped": asdict(best.lower_bound_unmapped),
        "solutions": [
            {
                "latency_cycles": scme.latency,
                "latencies_cycles": scme.latencies,
                # JSON has no infinity, which is the rate of a workload that is all on an unpriced host.
                "inferences_per_second": scme.throughput if scme.latency else None,
                "tokens_per_second": scme.tokens_per_second if scme.latency else None,
                "energy_pj": scme.energy,
                "latency_gap": finite(scme.latency_gap),
                "energy_gap": finite(scme.energy_gap),
                "peak_memory_bits": scme.peak_memory_bits,
                "peak_offchip_bits": scme.max_offchip_usage,
                "offchip_read_bits": scme.offchip_read_bits,
                "offchip_write_bits": scme.offchip_write_bits,
                "allocation": scme.allocation,
            }
            for scme in hall_of_fame
        ],
    }
