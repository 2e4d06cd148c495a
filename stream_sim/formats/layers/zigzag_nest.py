"""One layer of a ZigZag workload as a loop nest over our loops, before it is joined to the others."""

from typing import NamedTuple

from stream_sim.formats.layers.zigzag_schema import OPERATORS, LayerEntry, Relation, operand_indices, relations
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.loops import FX, FY, FZ, LOOPS, OX, OY, OZ, B, C, Extents, G, K, Kind
from stream_sim.model.workload.network import Axis, IndexMap

_NAMED = {name: loop for loop, name in enumerate(LOOPS)} | {"D": OX, "H": G}


class ZigZagNest(NamedTuple):
    op: str
    kind: Kind
    dims: Extents
    axes: dict[str, IndexMap]  # of O, I and, if it holds data, W. Batch first, then channels, then space
    open_windows: frozenset[int]  # the loops of windows for which the file gives no input size and no padding


def nest_of(entry: LayerEntry, node: YamlNode) -> ZigZagNest:
    _check_lengths(entry, node)
    op, kind = OPERATORS[entry.operator_type]
    sizes = dict(zip(entry.loop_dims, entry.loop_sizes, strict=True))
    indices = operand_indices(node["equation"])
    windows = relations(node["dimension_relations"], entry.loop_dims, indices["O"])
    _check_indices(entry, node, indices, windows)
    has_filters = kind in ("conv", "matmul")
    loops = _our_loops(sizes, indices["O"], has_filters, node)
    if not _has_second_operand(entry, node, has_filters, indices["W"]):
        del indices["W"]

    def axis(index: str) -> Axis:
        if index in windows:
            return _window(index, windows[index], entry, sizes, loops, node)
        return Axis(sizes[index], ((loops[index], 1),) if index in loops else ())

    axes = {operand: _in_order([axis(index) for index in its]) for operand, its in indices.items()}
    dims = {loop: sizes[name] for name, loop in loops.items()}
    stated = entry.pr_loop_dims if entry.pr_loop_sizes or entry.padding else []
    unstated = [name for index, w in windows.items() if index not in stated for name in (w.position, w.tap)]
    if kind == "elementwise" and not set(loops) <= set(indices["O"]):
        kind = "pool"
    extents = tuple(dims.get(loop, 1) for loop in range(len(LOOPS)))
    return ZigZagNest(op, kind, extents, axes, frozenset(loops[name] for name in unstated if name in loops))


def _check_lengths(entry: LayerEntry, node: YamlNode) -> None:
    for key, names in (("loop_sizes", "loop_dims"), ("pr_loop_sizes", "pr_loop_dims"), ("padding", "pr_loop_dims")):
        given, wanted = len(getattr(entry, key)), len(getattr(entry, names))
        if given != wanted and (given or key == "loop_sizes"):
            raise node[key].error(f'this has {given} entries. Give one for each of the {wanted} "{names}".')


def _check_indices(
    entry: LayerEntry, node: YamlNode, indices: dict[str, list[str]], windows: dict[str, Relation]
) -> None:
    used = set()
    for operand, its in indices.items():
        loops = [name for i in its for name in ((windows[i].position, windows[i].tap) if i in windows else (i,))]
        if unknown := [name for name in loops if name not in entry.loop_dims]:
            raise node["equation"].error(
                f'"{unknown[0].lower()}" is unknown. Add {unknown[0]} to "loop_dims", or to "dimension_relations".'
            )
        if len(set(loops)) < len(loops):
            raise node["equation"].error(f"a loop indexes {operand} twice. Give each axis its own.")
        used.update(loops)
    for name, size in zip(entry.loop_dims, entry.loop_sizes, strict=True):
        if size > 1 and name not in used:
            raise node["loop_dims"].error(f"{name} indexes nothing, yet would multiply the work by {size}. Remove it.")
    for index in entry.pr_loop_dims:
        if index not in windows:
            raise node["pr_loop_dims"].error(f'{index} is not defined. Add it to "dimension_relations".')


def _has_second_operand(entry: LayerEntry, node: YamlNode, has_filters: bool, indices: list[str]) -> bool:
    bits = entry.operand_precision.W
    is_another_layers = entry.operand_source.get("W", entry.id) != entry.id
    if (not bits and (has_filters or is_another_layers)) or (bits is None and indices):
        raise node["operand_precision"].error("W needs a width. Give it one, as in `W: 8`.")
    return has_filters or bool(bits and (indices or is_another_layers))


def _our_loops(sizes: dict[str, int], of_output: list[str], has_filters: bool, node: YamlNode) -> dict[str, int]:
    """Our loop for each that is longer than 1: its namesake if that reduces when it does, or else a free one."""
    loops: dict[str, int] = {}
    wishes = [(name, _NAMED.get(name)) for name in sizes]
    if not has_filters:  # their channels are G, whatever the file calls them
        wishes = [(name, G) for name in ("G", "K", "C") if name in sizes] + wishes
    for name, loop in (*wishes, *((name, loop) for name in sizes for loop in (K, OX, OY, OZ, G, B, C, FX, FY, FZ))):
        suits = loop is not None and (loop in (C, FZ, FY, FX)) != (name in of_output)
        if suits and loop is not None and sizes[name] > 1 and name not in loops and loop not in loops.values():
            loops[name] = loop
    if any(size > 1 and name not in loops for name, size in sizes.items()):
        raise node["loop_dims"].error("a layer has at most 6 loops over its output and 4 that reduce. Merge some.")
    return loops


def _window(
    index: str, relation: Relation, entry: LayerEntry, sizes: dict[str, int], loops: dict[str, int], node: YamlNode
) -> Axis:
    position, stride, tap, dilation = relation
    reach = stride * (sizes[position] - 1) + dilation * (sizes[tap] - 1) + 1
    before, after = dict(zip(entry.pr_loop_dims, entry.padding, strict=False)).get(index, (0, 0))
    size = dict(zip(entry.pr_loop_dims, entry.pr_loop_sizes, strict=False)).get(index, reach - before - after)
    if size < 1 or before >= reach:
        raise node["padding"].error(f"the windows along {index} span {reach} positions, all of them padding. Use less.")
    terms = sorted((loops[name], step) for name, step in ((position, stride), (tap, dilation)) if name in loops)
    return Axis(size, tuple(terms), -before)


def _in_order(axes: list[Axis]) -> IndexMap:
    """One layout for all tensors, whatever the equation's, so that a reader's axes meet its producer's."""

    def rank(axis: Axis) -> int:
        return min({FZ: OZ, FY: OY, FX: OX}.get(loop, loop) for loop, _ in axis.terms)

    ordered = sorted((axis for axis in axes if axis.terms), key=rank)
    channels = [axis for axis in ordered if axis.terms in (((G, 1),), ((K, 1),), ((C, 1),))]
    if len(channels) > 1 and channels[0].terms == ((G, 1),):  # groups, and the channels of each, are one axis
        groups, inner = channels[:2]
        ordered.remove(inner)
        ordered[ordered.index(groups)] = Axis(groups.size * inner.size, ((G, inner.size), *inner.terms))
    return tuple(ordered) or (Axis(1),)
