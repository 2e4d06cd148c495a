"""One point of a sweep: what a worker is given, and what it returns."""

import hashlib
import json
import pickle
import zlib
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from stream_sim.api import explore
from stream_sim.engine.cost.table import SharedCosts, sharing_costs
from stream_sim.evaluation.saved import PICKLE, pickled
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.evaluation.storage import from_json, to_json
from stream_sim.evaluation.wording import missed_text
from stream_sim.formats.decoders.reader import Decoder
from stream_sim.formats.hardware.writer import hardware_text
from stream_sim.formats.mapping.writer import mapping_text
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.workload.network import Workload
from stream_sim.report.analysis import analyze
from stream_sim.report.columns import finite
from stream_sim.studies.llm.generation import generation_of
from stream_sim.studies.llm.job import search_options
from stream_sim.studies.llm.results import Generation
from stream_sim.studies.sweep.networks import Setting
from stream_sim.studies.sweep.schema import GENERATION_METRICS
from stream_sim.studies.sweep.shipping import register_packed
from stream_sim.support.errors import InputError

_NOT_OF_THE_MODEL = ("cli", "stages", "visualization")
_COSTS = SharedCosts()  # a worker's, from one point to the next


class PointJob(NamedTuple):
    """It carries all its inputs, so a worker needs no file."""

    version: str
    chip: bytes
    setting: Setting
    cost_models: bytes = b""

    @property
    def key(self) -> str:
        """The same for the same content, wherever its files lie and whatever their comments."""
        workload, mapping, search, request = self.setting
        rules = tuple(replace(rule, where="") for rule in mapping.rules)
        constraints = to_json(replace(mapping, rules=rules, stacks_where="", notes=()))
        options = json.dumps(search | (vars(request) if request else {}), sort_keys=True).encode()
        parts = self.version.encode(), self.chip, zlib.decompress(workload), options, constraints, self.cost_models
        return hashlib.sha256(b"\0".join(parts)).hexdigest()[:20]


class PointOutcome(NamedTuple):
    figures: dict[str, Any]  # `status` among them
    files: dict[str, bytes]


@cache
def model_version() -> str:
    """A digest of the code that a point's figures come from."""
    package, digest = Path(__file__).parents[2], hashlib.sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("*.py")):
        if name.partition("/")[0] not in _NOT_OF_THE_MODEL:
            digest.update((package / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


def failed(reason: str) -> PointOutcome:
    return PointOutcome({"status": "failed", "reason": reason}, {})


def run_point(job: PointJob) -> PointOutcome:
    if job.version != model_version():
        return failed("The worker has another version of stream-sim than the sweep. Install the same one on both.")
    chip, (workload, mapping, search, request) = from_json(Accelerator, job.chip), job.setting
    files = {"hardware.yaml": hardware_text(replace(chip, assumptions=())).encode()}
    try:
        register_packed(job.cost_models)
        if request:
            decoder = Decoder(*pickle.loads(zlib.decompress(workload)))
            result = generation_of(decoder, chip, request, search_options(chip, jobs=1, **search), _COSTS)
            own = {"llm.json": json.dumps(result.as_dict()).encode(), PICKLE: pickled(result.results["decode"])}
            return PointOutcome(_generation_figures(result), files | own)
        with sharing_costs(_COSTS):
            front = explore(_unpacked(workload), chip, mapping, jobs=1, progress=False, **search)
            if front[0].search.ending == "interrupt":
                return failed("The worker was interrupted.")
            if front[0].search.ending == "memory limit":
                return failed("The worker ran out of memory.")
            if late := [each for each in front[0].responses if not each.is_met]:
                raise InputError(missed_text(late[0], chip.clock_hz))
            figures = _figures(front)
        pins = mapping_text(front[0].mapping, "Solution 0, on hardware.yaml.").encode()
        return PointOutcome(figures, files | {PICKLE: pickled(front), "mapping.yaml": pins})
    except InputError as error:
        return PointOutcome({"status": "infeasible", "reason": str(error)}, files)
    except Exception as error:  # the other points go on
        return failed(f"{type(error).__name__}: {error}")


@lru_cache(maxsize=4)
def _unpacked(workload: bytes) -> Workload:
    return from_json(Workload, zlib.decompress(workload))


def _generation_figures(result: Generation) -> dict[str, Any]:
    """Latency and energy are those of the prompt and all the tokens. The longer phase names the bottleneck."""
    phases, runs = (result.prefill, result.decode), [front[0] for front in result.results.values()]
    seconds, energy_pj = sum(phase.seconds for phase in phases), sum(phase.energy_pj for phase in phases)
    longer = max(phases, key=lambda phase: phase.seconds)
    return {
        "status": "ok",
        "reason": None,
        "latency_cycles": round(seconds * runs[0].accelerator.clock_hz),
        "latency_ms": 1e3 * seconds,
        "energy_pj": energy_pj,
        "latency_gap": seconds / sum(phase.bound_seconds for phase in phases),
        "bottleneck": "prefill" if longer is result.prefill else "decode",
        "bottleneck_resource": longer.bound_by,
        "peak_memory_bits": max(scme.peak_memory_bits for scme in runs),
        "offchip_bits": sum(phase.offchip_bits for phase in phases),
        "batch": result.batch,
        "assumptions": result.assumptions,
        "assumption_topics": {note: topic for scme in runs for note, topic in scme.assumption_topics.items()},
        **{key: getattr(result, key) for key in GENERATION_METRICS.values()},
    }


def _figures(front: list[StreamCostModelEvaluation]) -> dict[str, Any]:
    best = front[0]
    verdict = analyze([best])["solutions"][0]["verdict"]
    return {
        "status": "ok",
        "reason": None,
        "latency_cycles": best.latency,
        "latency_ms": 1e3 * best.latency / best.accelerator.clock_hz,
        "energy_pj": best.energy,
        "throughput": finite(best.throughput),
        "power_mw": best.power_mw,
        "slack_ms": min((1e3 * x.slack_cycles / best.accelerator.clock_hz for x in best.responses), default=None),
        "latency_gap": finite(best.latency_gap),
        "energy_gap": finite(best.energy_gap),
        "bottleneck": verdict["bottleneck"],
        "bottleneck_resource": verdict["resource"],
        "peak_memory_bits": best.peak_memory_bits,
        "offchip_bits": best.offchip_read_bits + best.offchip_write_bits,
        "least_energy_pj": min(scme.energy for scme in front),
        "batch": best.batch,
        "evaluations": best.search.evaluations,
        "assumptions": best.assumptions,
        "assumption_topics": best.assumption_topics,
    }
