"""Phrases for where the parts of a critical path are spent."""

from collections import Counter

import numpy as np

from stream_sim.engine.bounds.model import offchip_text
from stream_sim.engine.schedule.timeline import Table
from stream_sim.evaluation.accounting.arrays import NONE, at, sum_by
from stream_sim.evaluation.accounting.critical_path import PARTS
from stream_sim.evaluation.accounting.events import Events
from stream_sim.model.hardware.core_names import name_cores
from stream_sim.report.records.chip import Chip, ChipLink
from stream_sim.report.records.solution import CoreUse

_MOST = 0.9
_OF_ENGINES = {"issue": "DMA issue logic", "requests": "DMA request slots", "set-up": "DMA set-up"}

_Place = tuple[str, tuple[int, ...]]  # a phrase, and the cores that it leaves to be named


def resources_of(events: Events, path: Table, chip: Chip, cores: list[CoreUse]) -> dict[str, tuple[str, float]]:
    """For each part that takes time: where most of it is spent, and what share of it that is."""
    places, busy = {}, np.array([core["busy_cycles"] for core in cores])
    for number in np.unique(path["part"]).tolist():
        part, own = PARTS[number], path[path["part"] == number]
        if part in ("compute", "stall"):
            places[part] = _cores(events, own, busy)
        elif part in ("launch", "turn"):
            places[part] = "the software" if part == "launch" else "other frames", 1.0
        elif part == "latency":
            places[part] = _routes(events, own)
        else:
            places[part] = ("the host", 1.0) if part == "host" else _resource(events, own, chip)
    return places


def _cores(events: Events, segments: Table, busy: Table) -> tuple[str, float]:
    """The fewest that have most of it, and any as busy: the path passes only one of those that work side by side."""
    spent = sum_by(events.tiles["core"][segments["event"]], segments["end"] - segments["start"], len(busy))
    order = np.argsort(-spent, kind="stable")
    named = order[: np.searchsorted(spent[order].cumsum(), _MOST * spent.sum()) + 1]
    named = np.union1d(named, np.flatnonzero(busy >= _MOST * busy[named].max()))
    return name_cores(named.tolist()), float(spent[named].sum() / max(spent.sum(), 1))


def _routes(events: Events, segments: Table) -> tuple[str, float]:
    is_offchip = events.is_offchip[segments["event"] - len(events.tiles)]
    share = float(np.average(is_offchip, weights=segments["end"] - segments["start"]))
    return ("off-chip routes", share) if share >= 0.5 else ("on-chip routes", 1 - share)


def _resource(events: Events, segments: Table, chip: Chip) -> tuple[str, float]:
    """Each event counts for its tightest resource. A memory's ports count as one, and so do like parts of cores."""
    places, resource = _places(events, chip), events.tightest[segments["event"]]
    transfer, count = segments["event"] - len(events.tiles), len(events.schedule.resources)
    is_sent = (transfer >= 0) & (segments["start"] >= at(events.transfers["sent"], np.maximum(transfer, NONE)))
    resource[is_sent] = count + events.engine[transfer[is_sent]]
    spent, cycles = sum_by(resource, segments["end"] - segments["start"], len(places)), Counter[str]()
    for index in np.flatnonzero(spent):
        cycles[places[index][0]] += int(spent[index])
    [(phrase, most)] = cycles.most_common(1)
    # As with cores, the path passes only one of those that work side by side.
    busy = np.append(events.schedule.busy_cycles, np.zeros(len(places) - count))
    alike = np.array([own == phrase for own, _ in places])
    named = alike & ((spent > 0) | (busy > _MOST * busy[alike].max()))
    cores = {core for index in np.flatnonzero(named) for core in places[index][1]}
    return phrase + (f" of {name_cores(cores)}" if cores else ""), most / cycles.total()


def _places(events: Events, chip: Chip) -> list[_Place]:
    """Of each resource, and then of each engine's set-up."""
    ports = Counter(link["memory"] for link in chip["links"])
    places: dict[str, _Place] = {x["name"]: (_name(x, chip, ports[x["memory"]] > 1), ()) for x in chip["links"]}
    for memory in events.header["memories"]:
        name, cores = (memory["name"], []) if "buffer" in memory else (memory["name"].split(".", 1)[1], memory["cores"])
        for port in memory["ports"]:
            direction = f" {port['direction']}" * (port.get("direction", "both") != "both")
            places.setdefault(port["name"], (f"the {name}{direction} port", tuple(cores)))
        for kind, part in _OF_ENGINES.items() if "dma" in memory else ():
            places[f"{memory['dma']} {kind}"] = f"the {part}" + f" of {name}" * (not cores), tuple(cores[:1])
    setups = [f"{dma['name']} set-up" for dma in events.header.get("dmas", ())]
    # The engine of a core whose memories are all another's issues nothing.
    return [
        places.get(name, ("", ())) for name in [resource["name"] for resource in events.schedule.resources] + setups
    ]


def _name(link: ChipLink, chip: Chip, has_several: bool) -> str:
    if link["memory"] is None:
        return link["name"] if link["kind"] == "bus" else f"the link {link['name']}"
    return f"the {offchip_text(chip['nodes'][link['memory']]['name'])} port{'s' * has_several}"
