"""Off-chip bandwidth and traffic by channel. Channels do not add up: a flash cannot lend its bandwidth to a DRAM."""

from typing import Any, NamedTuple

import numpy as np

from stream_sim.engine.bounds.model import offchip_text
from stream_sim.engine.schedule.timeline import Table
from stream_sim.evaluation.accounting.arrays import sum_by
from stream_sim.evaluation.accounting.events import Events
from stream_sim.model.hardware.accelerator import Accelerator, Link

_SUFFIXES = {"both": "", "read": " reads", "write": " writes", "weights": " weights"}


class Channel(NamedTuple):
    """The ports that can stand in for each other: those of one off-chip memory, in one direction."""

    name: str
    bits_per_cycle: float
    links: tuple[int, ...]


def is_offchip_port(link: Link, accelerator: Accelerator) -> bool:
    return any(link.memory == memory.name and not memory.is_endpoint for memory in accelerator.offchip)


def channels_of(accelerator: Accelerator) -> list[Channel]:
    links = enumerate(accelerator.links)
    return grouped({n: (x.memory, x.direction, x.bits_per_cycle) for n, x in links if is_offchip_port(x, accelerator)})


def grouped(ports: dict[int, tuple[Any, str, float]]) -> list[Channel]:
    """`ports` are (memory, direction, bits a cycle), by the index of their link."""
    groups: dict[tuple[str, str], list[int]] = {}
    for index, (memory, direction, _) in ports.items():
        groups.setdefault((memory, direction), []).append(index)
    return [
        Channel(offchip_text(memory) + _SUFFIXES[direction], sum(ports[n][2] for n in own), tuple(own))
        for (memory, direction), own in groups.items()
    ]


def traffic_bits(events: Events, channels: list[Channel]) -> Table:
    """In whole bursts: a row for each layer, and a column for each channel."""
    routes, count = events.schedule.routes, len(events.header["layers"])

    def column(channel: Channel) -> Table:
        ports = set(channel.links)
        own = np.array([not ports.isdisjoint(route) for route in routes], bool)[events.transfers["route"]]
        by_host = events.host_crossings[np.isin(events.host_crossings["link"], channel.links)]
        moved = sum_by(events.layer[own], events.moved["burst_bits"][own], count)
        return moved + sum_by(by_host["layer"], by_host["bits"], count)

    return np.stack([column(channel) for channel in channels], axis=1)


def busiest(channels: list[Channel], bits: Table) -> int:
    """The channel that needs longest for its share of `bits`."""
    return int(np.argmax(bits / np.array([channel.bits_per_cycle for channel in channels])))
