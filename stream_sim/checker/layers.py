"""Each layer's work is done once, by cores that can do it, no faster than they can."""

from collections.abc import Iterator

from stream_sim.checker.geometry import clashes, find_overlap, volume
from stream_sim.checker.masks import visible_points
from stream_sim.checker.rates import trusted
from stream_sim.checker.records import Layer, Schedule, Tile
from stream_sim.checker.violation import Violation


def check_layers(schedule: Schedule) -> Iterator[Violation]:
    for tiles in schedule.core_tiles:
        for earlier, later in clashes(tiles):
            yield Violation("core-overlap", f"{later} starts while {earlier} runs")
        yield from _kept_weights(schedule, tiles)
    for layer in schedule.layers:
        yield from _tiles(schedule, layer)
        if layer.cores:
            yield from _whole_layer(schedule, layer)
    yield from _operands(schedule)


def _kept_weights(schedule: Schedule, tiles: list[Tile]) -> Iterator[Violation]:
    def weights(tile: Tile) -> tuple[str, set[int]]:
        return tile.layer.removesuffix(f"#{tile.frame}"), set(filter(schedule.is_constant, tile.reads))

    for last, tile in zip([None, *tiles], tiles, strict=False):
        if tile.keeps_weights and "weights" in schedule.software.reloads:
            yield Violation("kept-weights", f"{tile} keeps weights, but the software reloads them")
        elif tile.keeps_weights and (last is None or weights(last) != weights(tile)):
            yield Violation("kept-weights", f"{tile} keeps weights, but follows no tile of its layer that has the same")


def _tiles(schedule: Schedule, layer: Layer) -> Iterator[Violation]:
    mac_per_point = layer.macs == volume(layer.box)
    speeds = dict(zip(layer.cores, map(trusted, layer.speeds), strict=False))
    for tile in schedule.layer_tiles[layer.name]:
        if tile.core not in layer.cores:
            able = f"cores {layer.cores}" if layer.cores else "the host"
            yield Violation("core-allowed", f"{tile} is of a layer that only {able} can run")
        points, pes = volume(schedule.tile_boxes[tile.index]), schedule.cores[tile.core].pes
        ops = points * layer.ops_per_point
        if (tile.end - tile.start) * pes * speeds.get(tile.core, 1) < ops and not schedule.cores[tile.core].cost_model:
            yield Violation("tile-duration", f"{tile} is too short for {ops:.15g} operations on {pes} PEs")
        if tile.end - tile.start < tile.cycles:
            yield Violation("tile-duration", f"{tile} is shorter than its {tile.cycles} cycles at full speed")
        if tile.macs < 0 or (mac_per_point and tile.macs != points):
            yield Violation("macs", f"{tile} claims {tile.macs} MACs for {points} points")


def _whole_layer(schedule: Schedule, layer: Layer) -> Iterator[Violation]:
    tiles = schedule.layer_tiles[layer.name]
    boxes = [schedule.tile_boxes[tile.index] for tile in tiles]
    if pair := find_overlap(boxes):
        yield Violation("tile-cover", f"{tiles[pair[0]]} and {tiles[pair[1]]} compute the same points")
    elif (covered := sum(visible_points(layer, box) for box in boxes)) != (points := visible_points(layer, layer.box)):
        yield Violation("tile-cover", f"the tiles of {layer.name} cover {covered} of its {points} points")
    if (macs := sum(tile.macs for tile in tiles)) != layer.macs and not layer.mask:
        yield Violation("macs", f"the tiles of {layer.name} have {macs} MACs, but the layer has {layer.macs}")


def _operands(schedule: Schedule) -> Iterator[Violation]:
    for run in schedule.runs:
        layer = schedule.layer[run.layer]
        for index in run.reads:
            block = schedule.blocks[index]
            if block.tensor not in (layer.outputs if block.partial else layer.inputs):
                yield Violation("operand", f"{run} reads {block}, which is no input of its layer")
        for index in run.writes:
            block = schedule.blocks[index]
            if block.tensor not in layer.outputs:
                yield Violation("operand", f"{run} writes {block}, which is no output of its layer")
