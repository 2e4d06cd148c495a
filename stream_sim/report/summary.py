"""The content of `summary.json`."""

from dataclasses import asdict
from typing import Any

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.report.columns import finite
from stream_sim.report.streams import networks_of, sustained_of

FORMAT = 1


def summary_of(hall_of_fame: list[StreamCostModelEvaluation]) -> dict[str, Any]:
    best, search = hall_of_fame[0], hall_of_fame[0].search
    return {
        "format": FORMAT,
        "workload": best.workload.name,
        "hardware": best.accelerator.name,
        "batch": best.batch,
        "total_macs": best.workload.total_macs,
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
                "interval_cycles": scme.interval_cycles,
                # JSON has no infinity, which is the rate of a workload that is all on an unpriced host.
                "inferences_per_second": scme.throughput if scme.latency else None,
                "tokens_per_second": scme.tokens_per_second if scme.latency else None,
                "energy_pj": scme.energy,
                "power_mw": scme.power_mw,
                "steady_state": sustained_of(scme),
                "networks": networks_of(scme),
                "function_values": scme.function_values,
                "executed_macs": scme.executed_macs,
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
