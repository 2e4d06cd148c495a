"""What the verdict says of a scenario's deadlines, and of the frame that has the least slack."""

from stream_sim.evaluation.accounting.critical_path import tightest_frame
from stream_sim.evaluation.wording import format_time
from stream_sim.report.records import Report
from stream_sim.report.records.solution import Detail, NetworkTimes

_MOST_LATE = 3  # networks that are told of


def deadlines(report: Report, solution: Detail) -> list[str]:
    networks = sorted(solution["networks"], key=lambda each: (each["is_met"], each["slack_cycles"]))
    if not networks:
        return []
    if networks[0]["is_met"]:
        return [f"Every deadline is met. {networks[0]['network']} has the least slack, {_slack(report, networks[0])}."]
    return [_miss(report, solution, each) for each in networks[:_MOST_LATE] if not each["is_met"]]


def on_the_path(solution: Detail) -> NetworkTimes:
    """The network whose frame the critical path is of."""
    name = solution["frames"][tightest_frame(solution["frames"])]["network"]
    return next(each for each in solution["networks"] if each["network"] == name)


def is_ruled_out(network: NetworkTimes) -> bool:
    return network["bound_cycles"] > network["deadline_cycles"]


def _miss(report: Report, solution: Detail, network: NetworkTimes) -> str:
    is_late = network["slack_cycles"] < 0
    fault = f"misses its deadline by {_slack(report, network)}" if is_late else "falls ever further behind"
    if is_late and network["worst_offsets"]:
        offsets = zip(solution["networks"], network["worst_offsets"], strict=True)
        listed = ", ".join(f"{each['network']} {cycles:,}" for each, cycles in offsets)
        fault += f", as the rates drift, at other offsets than those shown (in cycles: {listed})"
    verb = "rules" if is_ruled_out(network) else "does not rule"
    return f"{network['network']} {fault}. Its bound {verb} out a plan that is on time."


def _slack(report: Report, network: NetworkTimes) -> str:
    return format_time(abs(network["slack_cycles"]) / report["clock_hz"])
