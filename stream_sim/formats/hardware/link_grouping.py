"""Finds the entries of a hardware file that give an accelerator's links, in their order."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, product
from typing import Any, NamedTuple

from stream_sim.formats.hardware.topologies import Way, grid_ways
from stream_sim.model.hardware.accelerator import Accelerator, Link


class LinkGroup(NamedTuple):
    shape: dict[str, Any]  # the keys that say what is joined to what
    link: Link  # one of them, for its figures
    interface_bits_per_cycle: float | None


def listed_routers(accelerator: Accelerator) -> list[str]:
    """Those that no `interface` makes."""
    made = {end for link in accelerator.links if link.is_interface for end in link.cores}
    return [name for name in accelerator.routers if accelerator.node_of(name) not in made]


def link_groups(accelerator: Accelerator) -> Iterator[LinkGroup]:
    core_count = len(accelerator.cores)
    interfaces = {max(link.cores): link for link in accelerator.links if link.is_interface}  # by router
    names: list[object] = [*range(core_count), *(m.name for m in accelerator.offchip + accelerator.buffers)]
    names += accelerator.routers
    for router, link in interfaces.items():  # an entry names the core in place of its router
        names[router] = min(link.cores)

    def interface(link: Link) -> float | None:
        """That of all its cores. If they differ, other entries of its network state them."""
        widths = {
            interfaces[end].bits_per_cycle if end in interfaces else None
            for end in link.cores
            if end < core_count or end in interfaces
        }
        return widths.pop() if len(widths) == 1 else None

    def figures(link: Link) -> tuple[Link, float | None]:
        return replace(link, name="", cores=(), dimension=None if link.dimension is None else 0), interface(link)

    links = (link for link in accelerator.links if link.kind != "port" and not link.is_interface)
    for (alike, width), group in groupby(links, figures):
        run, at = list(group), 0
        while at < len(run):
            key, rows, further, count = _next_shape(run, at)
            members = [[names[end] for end in row] for row in rows]
            yield LinkGroup({key: members if key in ("mesh", "torus") else members[0], **further}, alike, width)
            at += count


def _next_shape(run: list[Link], at: int) -> tuple[str, list[list[int]], dict[str, Any], int]:
    """The topology, members and further keys of an entry that begins with this link, and how many links it gives."""
    first = run[at]
    if first.kind == "bus":
        return "bus", [list(first.cores)], {}, 1
    if first.dimension is None:
        has_way_back = any(link.cores == first.cores[::-1] for link in run[at + 1 : at + 2])
        is_one_way = not has_way_back and len(set(first.cores)) > 1
        return "between", [list(first.cores)], {"one_way": is_one_way or None}, 1 + has_way_back
    # Only a grid has dimensions. If the whole of it cannot be found, a pair is a grid too.
    routing = "yx" if first.dimension else "xy"
    actual = [(link.cores, link.dimension) for link in run[at:]]
    fits = []
    for rows, wraps, is_one_way in product((_rows(run[at:]), [list(first.cores)]), (False, True), (False, True)):
        ways = list(grid_ways(rows, wraps, is_one_way, routing).items()) if _is_grid(rows) else []
        if ways == actual[: len(ways)]:
            further = {"one_way": is_one_way or None, "routing": routing}
            fits.append(("torus" if wraps else "mesh", rows, further, len(ways)))
    return max(fits, key=lambda fit: fit[-1])


def _rows(run: list[Link]) -> list[list[int]]:
    """The chains of the first links, which a grid lists along its rows."""
    rows: list[list[int]] = []
    ways: list[Way] = [(x.cores[0], x.cores[1]) for x in next(groupby(run, lambda link: link.dimension))[1]]
    for tail, head in ways:
        if not rows or tail not in rows[-1]:
            rows.append([tail, head])
        elif head not in rows[-1]:
            rows[-1].append(head)
    return rows


def _is_grid(rows: list[list[int]]) -> bool:
    members = [end for row in rows for end in row]
    return len(set(map(len, rows))) == 1 and len(set(members)) == len(members)
