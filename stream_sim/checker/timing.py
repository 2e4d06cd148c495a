"""Events start when their causes end, and no further ahead than launches and the prefetch depth allow."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from stream_sim.checker.records import HostCall, Schedule, Tile, Transfer
from stream_sim.checker.residencies import START, CheckedResidencies, CheckedResidency
from stream_sim.checker.violation import Violation


def check_timing(schedule: Schedule, residencies: CheckedResidencies) -> Iterator[Violation]:
    yield from _causes(schedule)
    yield from _launches(schedule)
    depth, most = schedule.prefetch, schedule.software.prefetch
    if most is not None and (depth is None or depth > most):
        yield Violation("prefetch", f"the plan prefetches further than the software's depth of {most}")
    if depth is not None or schedule.software.launch_cycles:
        yield from _prefetches(schedule, residencies)
    if schedule.prefetch == 0:
        yield from _write_backs(schedule, residencies)


def _causes(schedule: Schedule) -> Iterator[Violation]:
    launches = {tile.launched for tile in schedule.tiles if tile.launched}
    releases = {0, *(frame.release for frame in schedule.frames)}
    for event in schedule.events:
        since = {schedule.events_of(event.cause[0])[event.cause[1]].end} if event.cause else releases
        if event.start - schedule.software.launch_cycles in since and event.start in launches:
            continue
        if event.cause is None:
            if event.start not in releases:
                yield Violation("cause", f"{event} has no cause, but does not start at cycle 0 or at a release")
            continue
        cause = schedule.events_of(event.cause[0])[event.cause[1]]
        both_calls = isinstance(event, HostCall) and isinstance(cause, HostCall)
        if event.start not in (cause.end, cause.sent if isinstance(cause, Transfer) else None):
            yield Violation("cause", f"{event} does not start as its cause ends or is sent: {cause}")
        elif cause is event or (both_calls and cause.index > event.index):
            yield Violation("cause", f"{event} does not come after its cause: {cause}")


def _launches(schedule: Schedule) -> Iterator[Violation]:
    """The file has no stacks, so with a launch per stack only a core's first is known to be due."""
    software = schedule.software
    writers = {block: run for run in schedule.runs if software.launch_cycles for block in run.writes}
    for tiles in schedule.core_tiles if software.launch_cycles else ():
        free_at, launched = 0, set[object]()
        for tile in tiles:
            kernel = tile.layer if software.launch_per == "layer" else tile.frame
            if tile.launched or kernel not in launched:
                awaited = [
                    writers[block] for block in tile.reads if block in writers and software.launch_per == "layer"
                ]
                least = (
                    max([free_at, *(run.end for run in awaited if run.layer != tile.layer)]) + software.launch_cycles
                )
                if not least <= tile.launched <= tile.start:
                    yield Violation("launch", f"{tile} needs a launch, which cannot end before cycle {least}")
            free_at = tile.end
            launched.add(kernel)


def _prefetches(schedule: Schedule, residencies: CheckedResidencies) -> Iterator[Violation]:
    """A stay may be filled once any tile that it serves may fetch. Of one core's, that is the first."""
    depth = schedule.prefetch
    opens = [0] * len(schedule.tiles)  # The cycle from which each tile may fetch.
    for tiles in schedule.core_tiles:
        launched_at = 0
        for rank, tile in enumerate(tiles):
            launched_at = tile.launched or launched_at
            opens[tile.index] = max(
                launched_at, tiles[rank - depth - 1].end if depth is not None and rank > depth else 0
            )

    served: dict[CheckedResidency | None, Tile] = {}  # Of the tiles that a stay serves, the first that may fetch.
    for tile in sorted(schedule.tiles, key=lambda tile: opens[tile.index], reverse=True):
        served.update(dict.fromkeys(residencies.read_from[tile.index], tile))

    # Latest first, so that a stay has learnt whom its onward transfers serve before it is judged.
    for transfer in sorted(schedule.transfers, key=START, reverse=True):
        source = residencies.sent_from[transfer.index]
        for target in transfer.targets:
            stay = residencies.find(transfer.block, target, transfer.start)
            if stay is None or stay not in served:
                continue
            tile = served[stay]
            if transfer.start < opens[tile.index] and target not in schedule.buffer:
                limit = f"the prefetch depth and its launch allow that from cycle {opens[tile.index]}"
                yield Violation("prefetch", f"{transfer} fetches for {tile}, but {limit}")
            if source not in served or opens[tile.index] < opens[served[source].index]:
                served[source] = tile


def _write_backs(schedule: Schedule, residencies: CheckedResidencies) -> Iterator[Violation]:
    """At depth 0 a core waits while what it has just written leaves the chip."""
    leaving: dict[CheckedResidency | None, list[Transfer]] = defaultdict(list)
    for transfers in residencies.write_backs.values():
        for transfer in transfers:
            leaving[residencies.sent_from[transfer.index]].append(transfer)
    for core, tiles in zip(schedule.cores, schedule.core_tiles, strict=True):
        for last, tile in pairwise(tiles):
            for block in last.writes:
                stay = residencies.find(block, core.outputs, tile.start)
                for transfer in leaving.get(stay, []) if stay else []:
                    is_own = (
                        residencies.last_writer(block, transfer.start) or last
                    ) is last  # else another added to it
                    if is_own and transfer.start <= tile.start < transfer.end:
                        yield Violation("prefetch", f"{tile} starts during {transfer}, at depth 0")
