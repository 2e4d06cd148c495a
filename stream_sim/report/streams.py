"""What the report and the summary say of a solution's steady state, and of its deadlines."""

from stream_sim.engine.schedule.power import mean_power_mw
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.report.records import Report
from stream_sim.report.records.solution import Detail, NetworkTimes, Sustained


def sustained_of(scme: StreamCostModelEvaluation) -> Sustained:
    steady = scme.steady_state
    return {
        "interval_cycles": steady.interval_cycles,
        "energy_pj": steady.energy_pj,
        "overlap": steady.overlap,
        "in_flight": steady.in_flight,
        "bottleneck": steady.bottleneck,
        "bottleneck_share": steady.bottleneck_share,
        "bound_cycles": steady.bound_cycles,
        "bound_resource": steady.bound.resource if steady.bound else "",
        "channel_bits": list(steady.channel_bits),
        "peak_memory_bits": steady.peak_memory_bits,
        "peak_power": [{"window_s": seconds, "power_mw": power_mw} for seconds, power_mw in steady.peak_power_mw],
        "idle_pj_per_cycle": scme.accelerator.idle_pj_per_cycle,
        "wakes": [list(wake) for wake in steady.wakes],
    }


def networks_of(scme: StreamCostModelEvaluation) -> list[NetworkTimes]:
    return [
        {
            "network": each.network,
            "rate_hz": each.rate_hz,
            "deadline_cycles": each.deadline_cycles,
            "worst_cycles": each.worst_cycles,
            "mean_cycles": each.mean_cycles,
            "slack_cycles": each.slack_cycles,
            "bound_cycles": each.bound.cycles,
            "bound_resource": each.bound.resource,
            "is_met": each.is_met,
            "worst_offsets": list(each.worst_offsets),
        }
        for each in scme.responses
    ]


def power_mw_at(report: Report, solution: Detail, frames_per_second: float) -> float:
    steady, duty = solution["steady_state"], frames_per_second / (solution["figures"]["frames_per_second"] or 1)
    wakes = [(pj_per_cycle, int(cycles)) for pj_per_cycle, cycles in steady["wakes"]]
    work = steady["energy_pj"], steady["interval_cycles"], min(duty, 1)
    return mean_power_mw(*work, steady["idle_pj_per_cycle"], wakes, report["clock_hz"])
