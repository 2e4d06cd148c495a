"""Phrases for where the parts of a critical path are spent."""

import numpy as np

from stream_sim.engine.bounds.model import offchip_text
from stream_sim.engine.schedule.timeline import Table
from stream_sim.evaluation.accounting.arrays import sum_by
from stream_sim.evaluation.accounting.critical_path import PARTS
from stream_sim.evaluation.accounting.events import Events
from stream_sim.model.hardware.core_names import name_cores
from stream_sim.report.records import Chip, ChipLink, CoreUse

_MOST = 0.9


def resources_of(events: Events, path: Table, chip: Chip, cores: list[CoreUse]) -> dict[str, tuple[str, float]]:
    """For each part that takes time: where most of it is spent, and what share of it that is."""
    places = {}
    for number in np.unique(path["part"]).tolist():
        part, own = PARTS[number], path[path["part"] == number]
        if part in ("compute", "stall"):
            places[part] = _cores(events, own, np.array([core["busy_cycles"] for core in cores]))
        else:
            places[part] = ("the host", 1.0) if part == "host" else _link(events, own, chip)
    return places


def _cores(events: Events, segments: Table, busy_cycles: Table) -> tuple[str, float]:
    """The fewest that have most of it, and any as busy: the path passes only one of those that work side by side."""
    spent = sum_by(events.tiles["core"][segments["event"]], segments["end"] - segments["start"], len(busy_cycles))
    order = np.argsort(-spent, kind="stable")
    named = order[: np.searchsorted(spent[order].cumsum(), _MOST * spent.sum()) + 1]
    named = np.union1d(named, np.flatnonzero(busy_cycles >= _MOST * busy_cycles[named].max()))
    return name_cores(named.tolist()), float(spent[named].sum() / max(spent.sum(), 1))


def _link(events: Events, segments: Table, chip: Chip) -> tuple[str, float]:
    """Each transfer counts for its narrowest link. The ports of a memory count as one."""
    spent = sum_by(segments["event"] - len(events.tiles), segments["end"] - segments["start"], len(events.transfers))
    by_route = sum_by(events.transfers["route"], spent, len(events.schedule.routes))
    cycles: dict[str, int] = {}
    for route in np.flatnonzero(by_route):
        links = (chip["links"][index] for index in events.schedule.routes[route])
        link = min(links, key=lambda link: (link["bits_per_cycle"], not link["is_offchip"]))
        cycles[_name(link, chip)] = cycles.get(_name(link, chip), 0) + by_route[route]
    name = max(cycles, key=cycles.__getitem__)
    return name, float(cycles[name] / sum(cycles.values()))


def _name(link: ChipLink, chip: Chip) -> str:
    if link["memory"] is None:
        return link["name"] if link["kind"] == "bus" else f"the link {link['name']}"
    has_several = sum(other["memory"] == link["memory"] for other in chip["links"]) > 1
    return f"the {offchip_text(chip['nodes'][link['memory']]['name'])} port{'s' * has_several}"
