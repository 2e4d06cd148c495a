"""`optimization_report.json`, and the files beside it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stream_sim.evaluation.saved import save_scme
from stream_sim.formats.mapping.writer import mapping_text
from stream_sim.report.outputs import AGAIN
from stream_sim.studies.optimize.ablation import Ablation, StepResult
from stream_sim.support.files import atomic_files, check_outputs
from stream_sim.support.result_files import OPTIMIZED, sealed
from stream_sim.support.version import versions

_MOST_DECIMALS = 18
OTHER_GRAPH = (
    "Folding or the split of transposed convolutions was undone, so the final mapping is for other layers than run's. "
    "To get its latency "
    'again, give it to stream_sim.evaluate with the workload of the result: load_scme("optimized.pickle").workload.'
)


class OptimizationReport(dict[str, Any]):
    """The content of `optimization_report.json`. Its attributes are what that file has no key for."""

    def __init__(
        self, ablation: Ablation, config: dict[str, Any], diagnosis: dict[str, str], input_format: str, notes: list[str]
    ) -> None:
        self.scme, self.mapping, self.assumptions = ablation.best, ablation.best.mapping, notes
        self.baseline_cycles, self.trials = ablation.baseline_cycles, ablation.trials
        self.is_graph_of_run = ablation.is_graph_of_run
        chip, overall = self.scme.accelerator, (ablation.baseline_cycles, self.scme.latency)
        times = times_of([overall, *(trial.cycles for trial in self.trials if trial.cycles)], chip.clock_hz)
        device = {"device_type": "accelerator", "microarchitecture": chip.name}
        super().__init__(
            software_context=[{"software": name, "version": number} for name, number in versions().items()],
            hardware_context=device,
            user_config=config,
            diagnosis=diagnosis | {"message": " ".join(notes)},
            optimizations=[_entry(trial, times) for trial in self.trials],
            overall={"baseline": times[overall[0]], "optimized": times[overall[1]], "speedup": _speedup(*overall)},
            model_info={"input_format": input_format},
            compatibility_list=[dict(device)],
            model_sdk={},
        )

    def write(self, folder: Path, command: str = "") -> None:
        """Earlier files are replaced only once every new one is whole. `command` is the `run` that reads the same."""
        again = AGAIN + command if command else "It pins the final plan."
        figures = f"{self.scme.latency} cycles, {self.scme.energy:.12g} pJ."
        header = f"{figures} {again if self.is_graph_of_run else OTHER_GRAPH}"
        check_outputs(folder, OPTIMIZED, [self["user_config"]["mapping"]])
        with atomic_files(folder) as scratch:
            report, mapping, result = (scratch / name for name in OPTIMIZED)
            report.write_text(json.dumps(self, indent=1), encoding="utf-8")
            mapping.write_text(sealed(mapping_text(self.mapping, header)), encoding="utf-8")
            save_scme(self.scme, result)


def times_of(pairs: Iterable[tuple[int, int]], clock_hz: float) -> dict[int, str]:
    """Each latency as "9.35 ms", with the fewest decimals that keep three digits, every difference and each speedup."""
    pairs = list(pairs)
    for decimals in range(2, _MOST_DECIMALS + 1):
        shown = {cycles: f"{1e3 * cycles / clock_hz:.{decimals}f}" for pair in pairs for cycles in pair}
        if all(len(text.replace(".", "").lstrip("0")) >= 3 for text in shown.values()) and all(
            (shown[a] == shown[b]) == (a == b) and _speedup(float(shown[a]), float(shown[b])) == _speedup(a, b)
            for a, b in pairs
        ):
            break
    return {cycles: f"{text} ms" for cycles, text in shown.items()}


def _speedup(before: float, after: float) -> str:
    return f"{before / after:.2f}"


def _entry(trial: StepResult, times: dict[int, str]) -> dict[str, str]:
    entry = {"name": trial.name, "status": "effective" if trial.is_effective else "ineffective"}
    if trial.cycles is None:
        return entry | dict.fromkeys(("pre_run", "post_run", "speedup"), "na")
    before, after = trial.cycles
    return entry | {"pre_run": times[before], "post_run": times[after], "speedup": _speedup(before, after)}
