"""The errors for a scenario whose deadlines cannot be met."""

from stream_sim.engine.bounds.sustained import load_limit, network_limits
from stream_sim.engine.schedule.scenario import ScenarioRun
from stream_sim.evaluation.sustained import responses_of
from stream_sim.evaluation.wording import format_time, missed_text
from stream_sim.model.mapping.constraints import Constraints
from stream_sim.model.workload.timing import hyperperiod_of
from stream_sim.support.errors import InputError

_CURE = "Lower a rate, relax a deadline, or change the hardware."


def check_schedulable(constraints: Constraints, is_searched: bool) -> None:
    """One plan that misses a deadline may still be worth a look, but an overload never settles."""
    workload, clock_hz = constraints.workload, constraints.accelerator.clock_hz
    if not workload.timings:
        return
    place, limit = f"{workload.name} on {constraints.accelerator.name}", load_limit(constraints)
    if (load := limit.cycles / (float(hyperperiod_of(workload.timings).seconds) * clock_hz)) > 1 + 1e-9:
        raise InputError(
            f"{place}: at these rates the networks need {load:.1%} of the time of {limit.resource}, so the bound rules "
            "out every plan. Lower a rate, or change the hardware."
        )
    bounds = network_limits(constraints) if is_searched else []
    for name, timing, (limit, *_) in zip(workload.networks, workload.timings, bounds, strict=False):
        if (late := limit.cycles - timing.deadline_cycles(clock_hz)) > 1e-6:
            raise InputError(
                f"{place}: {name} misses its deadline of {format_time(timing.deadline_cycles(clock_hz) / clock_hz)} by "
                f"{format_time(late / clock_hz)} or more. The bound, set by {limit.resource}, rules out every plan. "
                + _CURE
            )


def check_deadlines(closest: ScenarioRun, constraints: Constraints, evaluations: int) -> None:
    responses = responses_of(closest, [limits[0] for limits in network_limits(constraints)])
    if missed := [missed_text(each, constraints.accelerator.clock_hz) for each in responses if not each.is_met]:
        raise InputError(
            f"{constraints.workload.name} on {constraints.accelerator.name}: none of {evaluations:,} plans meets every "
            f"deadline. In the closest, {' '.join(missed)} More evaluations may find one, and with 1 the default plan "
            f"is shown as it is. {_CURE}"
        )
