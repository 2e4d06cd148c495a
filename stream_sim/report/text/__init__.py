"""`report.log`: the report as text tables, made from the report alone."""

from collections.abc import Sequence

from stream_sim.report.records import Report
from stream_sim.report.text import answers, fixed_point, network, overview, solution
from stream_sim.report.text.layout import heading


def render_text(report: Report, target_fps: float | None = None, groups: Sequence[str] = ()) -> str:
    lines = [*overview.lines(report), *answers.lines(report, target_fps, groups), *network.lines(report)]
    lines += fixed_point.lines(report)
    for each in report["solutions"]:
        labels = f" ({', '.join(each['labels'])})" * bool(each["labels"])
        lines += [*heading(f"Solution {each['index']}{labels}", "="), *solution.lines(report, each)]
    return "\n".join(lines).strip() + "\n"
