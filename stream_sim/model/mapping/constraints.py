"""What a mapping means for one workload on one accelerator."""

import math
from collections import Counter
from dataclasses import dataclass, fields, replace
from fnmatch import fnmatchcase
from graphlib import CycleError
from itertools import accumulate, pairwise
from typing import Any, Literal

from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.hardware.macros import is_programmed_by_transfers
from stream_sim.model.hardware.widths import supports
from stream_sim.model.loops import LOOPS, G, K
from stream_sim.model.mapping.magnitudes import check_magnitudes
from stream_sim.model.mapping.scenarios import priority_of
from stream_sim.model.mapping.sparsity import with_sparsity
from stream_sim.model.mapping.widths import with_widths
from stream_sim.model.onnx_ops import onnx_ops
from stream_sim.model.rules import GivenStacks, Mapping, Rule, Sizes
from stream_sim.model.workload.attention import attentions_of
from stream_sim.model.workload.merging import network_of, prefix_of
from stream_sim.model.workload.network import Fold, Layer, Workload
from stream_sim.model.workload.unfolding import unfold
from stream_sim.support.assumptions import about
from stream_sim.support.errors import InputError, did_you_mean
from stream_sim.support.ordering import running_order
from stream_sim.support.spelling import spelled

Fusion = Literal["auto", "none", "all"]
Stacks = tuple[tuple[int, ...], ...]

_KEYS = [field.name for field in fields(Rule) if field.name not in ("match", "shares", "lenient", "where", "network")]
_RIVALS = {
    "tile": {"tiles"},
    "tiles": {"tile"},
    "order": {"stationary", "scan"},
    "stationary": {"order"},
    "scan": {"order"},
}


@dataclass(frozen=True)
class Constraints:
    workload: Workload
    accelerator: Accelerator
    rules: tuple[Rule, ...]  # one per layer. Its `cores` are those that may run it: none for the host
    stacks: Stacks | None  # None leaves the cuts to the search
    prefetch: int | Literal["unlimited"] | None
    assumptions: tuple[str, ...]
    priority: tuple[int, ...] | None = None  # as a plan's; None leaves it to the search
    network_stacks: Stacks = ()  # without `stacks`: those of the networks that pin theirs


def resolve(mapping: Mapping, workload: Workload, accelerator: Accelerator, fusion: Fusion = "auto") -> Constraints:
    """The constraints' workload has the layers that the chip needs, and the widths that the mapping sets."""
    workload, givers, assumptions = with_rules(mapping, workload, accelerator)
    check_magnitudes(workload, accelerator)
    names = {layer.name: index for index, layer in enumerate(workload.layers)}
    rules = tuple(_layer_rule(layer, given, accelerator) for layer, given in zip(workload.layers, givers, strict=True))
    if on_host := [f"{x.name} ({x.op})" for x, rule in zip(workload.layers, rules, strict=True) if not rule.cores]:
        assumptions.insert(0, about("host work", _host_note(", ".join(on_host), accelerator)))
    if fusion != "auto" and mapping.stacks not in ("auto", fusion):
        where = mapping.stacks_where
        raise InputError(f'{where}: this contradicts the option fusion "{fusion}". Leave one of them out.')
    stacks = _stacks(mapping.stacks if fusion == "auto" else fusion, mapping.stacks_where, workload, names)
    of_networks = () if stacks else _network_stacks(mapping, workload, names)
    if sum(map(len, of_networks)) == len(names):
        stacks, of_networks = of_networks, ()
    prefetch, most = mapping.prefetch, accelerator.software.prefetch
    if most is not None and prefetch is not None and (prefetch == "unlimited" or prefetch > most):
        assumptions.append(f"The mapping's prefetch depth is cut to {most}, the most that this chip's software has.")
        prefetch = most
    priority = priority_of(mapping, workload)
    return Constraints(workload, accelerator, rules, stacks, prefetch, tuple(assumptions), priority, of_networks)


def with_rules(
    mapping: Mapping, workload: Workload, accelerator: Accelerator
) -> tuple[Workload, list[dict[str, Rule]], list[str]]:
    """The workload as the chip folds it, at the mapping's widths; the first rule to give each layer each key; notes."""
    own_names = {layer.name for layer in workload.layers}
    workload = as_folded_on(accelerator, workload)
    givers: list[dict[str, Rule]] = [{} for _ in workload.layers]
    names = {layer.name: index for index, layer in enumerate(workload.layers)}
    notes = list(mapping.notes)
    for rule in mapping.rules:
        _check_core_ids(rule, accelerator)
        notes += _apply(rule, workload, names, givers)
    on_chip = [given if cores_of_kind(x, accelerator) else {} for x, given in zip(workload.layers, givers, strict=True)]
    for index, layer in enumerate(workload.layers):
        # A width given for a layer's result is meant for its activation too, on whichever chip.
        if layer.name not in own_names and (giver := on_chip[index - 1].get("activation_bits")):
            on_chip[index].setdefault("activation_bits", giver)
        # Its zeros are the activation's alone.
        if layer.name not in own_names and (giver := on_chip[index - 1].pop("activation_density", None)):
            on_chip[index].setdefault("activation_density", giver)
    return with_sparsity(with_widths(workload, on_chip), on_chip, accelerator), givers, notes


def _host_note(listed: str, accelerator: Accelerator) -> str:
    cure = ' Its speed is assumed: give yours as "host" in the hardware file.'
    return f"No core can run {listed}. The host does." + cure * bool(accelerator.host and accelerator.host.is_assumed)


def as_folded_on(accelerator: Accelerator, workload: Workload) -> Workload:
    """An activation stays folded only if every core that can run its layer folds it: all plans share one graph."""

    def stays(layer: Layer, fold: Fold) -> bool:
        count = sum(bool(each.activations) for each in layer.folds[: layer.folds.index(fold) + 1])
        return all(
            count <= core.post_processing.activations and (core.folds is None or fold.is_among(core.folds))
            for core in core_types
            if core.can_run(layer.kind, layer.op)
        )

    core_types = {core.name: core for core in accelerator.cores}.values()
    unfolded, names = unfold(workload, stays), {layer.name for layer in workload.layers}
    counts = Counter(layer.op for layer in unfolded.layers if layer.name not in names)
    if not counts:
        return workload
    note = (
        "These activations are layers of their own, since a core that can run the layer before does not fold them, "
        "or not so many: "
        f"{', '.join(f'{count} {op}' for op, count in counts.items())}."
    )
    return replace(unfolded, assumptions=(*unfolded.assumptions, note))


def _apply(rule: Rule, workload: Workload, names: dict[str, int], givers: list[dict[str, Rule]]) -> list[str]:
    """Lets a rule give what no earlier one has. Returns notes on what has no effect."""
    try:
        matched = _matches(rule.match, workload, names, f"{rule.where}.match", rule.network)
    except InputError:
        if not rule.lenient:
            raise
        return [f'{rule.where}: "{rule.match}" matches no layer, and has no effect.']
    notes = [
        f"{rule.where}.tile: {LOOPS[loop]} has no effect, as it is 1 in all these layers."
        for loop, _ in rule.tile or ()
        if matched and all(workload.layers[index].dims[loop] == 1 for index in matched)
    ]
    for key in (key for key in _KEYS if getattr(rule, key) is not None):
        rivals = _RIVALS.get(key, set())
        winners = [givers[index].setdefault(key, rule) for index in matched if rivals.isdisjoint(givers[index])]
        if matched and not rule.lenient and not any(winner is rule for winner in winners):
            notes.append(f"{rule.where}.{key} has no effect: earlier rules give it for all its layers.")
    return notes


def on_host_error(workload: Workload, layers: list[Layer]) -> InputError:
    listed = ", ".join(f"{layer.name} ({layer.op})" for layer in layers[:20]) + ", ..." * (len(layers) > 20)
    return InputError(
        f"{workload.name}: no core can run {listed}, and strict forbids the host. "
        "Add a core that runs them, describe them with stream_sim.register_operator, or leave strict out."
    )


def able_cores(layer: Layer, accelerator: Accelerator) -> tuple[int, ...]:
    """None means the host. A width that no core supports is an error instead, since the host would hide its cost."""
    cores, bits = cores_of_kind(layer, accelerator), layer.operand_bits
    able = tuple(core for core in cores if supports(accelerator.cores[core], bits))
    if cores and not able and all(accelerator.cores[core].macro for core in cores):
        raise InputError(
            f'{accelerator.name}: no macro has the columns for one {bits.weights}-bit weight of "{layer.name}". '
            'Give it more "columns" or a wider "cell", or make the weights narrower.'
        )
    if cores and not able:
        pairs = sorted({(w.activation_bits, w.weight_bits) for core in cores for w in accelerator.cores[core].widths})
        raise InputError(
            f'{accelerator.name}: no core runs "{layer.name}" ({layer.op}) with {bits.activations}-bit activations'
            f"{f' and {bits.weights}-bit weights' if bits.weights else ''}. Its cores support these "
            "widths of activations x weights: "
            f'{", ".join(f"{a} x {w}" for a, w in pairs)}. Choose one of those, or add to a core type\'s "widths".'
        )
    return able


def cores_of_kind(layer: Layer, accelerator: Accelerator) -> tuple[int, ...]:
    """Those that run such layers, at some width."""
    has_weights = len(layer.inputs) > 1 and layer.inputs[1].is_constant
    return tuple(
        index
        for index, core in enumerate(accelerator.cores)
        if core.can_run(layer.kind, layer.op) and (has_weights or not is_programmed_by_transfers(core))
    )


def _check_core_ids(rule: Rule, accelerator: Accelerator) -> None:
    for core in rule.cores or ():
        if not 0 <= core < len(accelerator.cores):
            raise InputError(
                f"{rule.where}.cores: {accelerator.name} has no core {core}. "
                f"Use ids from 0 to {len(accelerator.cores) - 1}."
            )


def _matches(pattern: str, workload: Workload, names: dict[str, int], where: str, network: str = "") -> list[int]:
    """A layer's own name means that layer alone, even if it looks like a glob or an op type."""
    prefix = prefix_of(network)
    if prefix + pattern in names:
        return [names[prefix + pattern]]
    layers = [layer for layer in workload.layers if layer.name.startswith(prefix)]
    if found := [names[x.name] for x in layers if x.op == pattern or fnmatchcase(x.name, prefix + pattern)]:
        return found
    if owner := next((layer.name for layer in layers if prefix + pattern in layer.origin), None):
        raise InputError(f'{where}: "{pattern}" is folded into the layer "{owner}". Name that layer.')
    if pattern in onnx_ops():
        return []
    known = [*(layer.name.removeprefix(prefix) for layer in layers), *dict.fromkeys(layer.op for layer in layers)]
    if (word := spelled(pattern, [*known, *onnx_ops()])) != pattern:
        return _matches(word, workload, names, where, network)
    name = network or workload.name
    raise InputError(f'{where}: "{pattern}" matches no layer of {name}. {did_you_mean(pattern, known)}')


def _layer_rule(layer: Layer, given: dict[str, Rule], accelerator: Accelerator) -> Rule:
    def where(key: str) -> str:
        return f"{given[key].where}.{key}"

    able = able_cores(layer, accelerator)
    if not able and not ("cores" in given and prefix_of(given["cores"].network) + given["cores"].match == layer.name):
        return Rule(layer.name, cores=())
    values: dict[str, Any] = {key: getattr(giver, key) for key, giver in given.items()}
    rule = Rule(layer.name, **values, where=next((where(key) for key in ("tile", "tiles") if key in given), "mapping"))
    cores = tuple(filter(set(able).__contains__, rule.cores)) if rule.cores else able
    if not cores:
        at = " at its bit widths" * any(core in cores_of_kind(layer, accelerator) for core in rule.cores or ())
        cure = f"Cores {list(able)} can." if able else "No core can: leave it to the host."
        raise InputError(f'{where("cores")}: none of these cores can run "{layer.name}" ({layer.op}){at}. {cure}')
    if isinstance(rule.dataflow, int):
        cores = tuple(core for core in cores if rule.dataflow < len(accelerator.cores[core].dataflows))
        if not cores:
            raise InputError(
                f'{where("dataflow")}: no core allowed for "{layer.name}" has a dataflow {rule.dataflow}. '
                "Count a core type's dataflows from 0."
            )
    if rule.order:
        rule = replace(rule, order=tuple(dict.fromkeys(_own_loop(layer, loop) for loop in rule.order)))
    if rule.tiles:
        rule = replace(rule, tiles=_capped(layer, rule.tiles, math.inf))
    if rule.split and given["split"].lenient:
        rule = replace(rule, split=_capped(layer, rule.split, len(cores)))
    if rule.split:
        rule = replace(rule, split=tuple((loop, parts) for loop, parts in rule.split if parts > 1))
        _check_split(layer, rule, cores, where("split"))
        rule = replace(rule, shares=_scaled(layer, given["split"], where("split")))
    for loop, size in rule.tile or ():
        if loop in layer.uncut_loops and size < layer.dims[loop]:
            raise InputError(f"{where('tile')}: {_stays_whole(layer, loop)}")
    return replace(rule, cores=cores)


def _own_loop(layer: Layer, loop: int) -> int:
    """The channels of a layer without filters are G."""
    return G if loop == K and layer.dims[K] == 1 and layer.kind not in ("conv", "matmul") else loop


def _capped(layer: Layer, counts: Sizes, most: float) -> Sizes:
    """Counts per loop as far as a layer can meet them, and `most` in all."""
    capped: dict[int, int] = {}
    for loop, count in counts:
        loop = _own_loop(layer, loop)
        if loop not in layer.whole_loops:
            before = capped.pop(loop, 1)
            capped[loop] = int(min(before * count, layer.dims[loop], most / math.prod(capped.values())))
    return tuple(capped.items())


def _check_split(layer: Layer, rule: Rule, cores: tuple[int, ...], where: str) -> None:
    for loop, parts in rule.split or ():
        if loop in layer.whole_loops:
            raise InputError(f"{where}: {_stays_whole(layer, loop)}")
        if parts > layer.dims[loop]:
            is_grouped = loop == K and layer.dims[G] > 1
            cure = "Its channels are G." if is_grouped else "Split another loop, or match fewer layers."
            raise InputError(
                f'{where}: "{layer.name}" has {LOOPS[loop]} = {layer.dims[loop]}, too few for {parts} parts. {cure}'
            )
    parts = math.prod(parts for _, parts in rule.split or ())
    if parts > len(cores):
        raise InputError(
            f'{where}: {parts} parts of "{layer.name}" need {parts} cores, but only {list(cores)} may run it. '
            "Give it more cores, or fewer parts."
        )


def _scaled(layer: Layer, rule: Rule, where: str) -> tuple[int, ...] | None:
    """A rule's proportions as the sizes of a layer's parts."""
    if not (rule.split and rule.shares):
        return None
    loop, total = rule.split[0][0], sum(rule.shares)
    edges = [layer.dims[loop] * done // total for done in accumulate(rule.shares, initial=0)]
    if len(set(edges)) < len(edges):
        raise InputError(
            f'{where}: "{layer.name}" has {LOOPS[loop]} = {layer.dims[loop]}, so one of the parts {list(rule.shares)} '
            "would be empty. Make them more even, or fewer."
        )
    return tuple(b - a for a, b in pairwise(edges))


def _stays_whole(layer: Layer, loop: int) -> str:
    return f'"{layer.name}" ({layer.op}) needs all of {LOOPS[loop]} at once. Cut another loop.'


def _network_stacks(mapping: Mapping, workload: Workload, names: dict[str, int]) -> Stacks:
    stacks = (
        tuple(index for index in stack if network_of(workload.layers[index].name) == network)
        for network, given, where in mapping.network_stacks
        for stack in _stacks(given, where, workload, names, network) or ()
    )
    return tuple(filter(None, stacks))


def _stacks(
    stacks: GivenStacks, where: str, workload: Workload, names: dict[str, int], network: str = ""
) -> Stacks | None:
    if stacks == "attention":
        leaders = list(range(len(workload.layers)))
        for attention in attentions_of(workload):
            for index in attention.layers:
                leaders[index] = attention.layers[-1]
        return _in_order(workload, leaders, sorted(set(leaders)), where)
    if isinstance(stacks, str):
        everything = tuple(range(len(workload.layers)))
        return {"auto": None, "none": tuple((index,) for index in everything), "all": (everything,)}[stacks]
    leader: dict[int, int] = {}  # a layer's stack, named by its first layer
    for number, patterns in enumerate(stacks):
        members = sorted({i for x in patterns for i in _matches(x, workload, names, f"{where}[{number}]", network)})
        for index in members:
            if index in leader:
                raise InputError(f'{where}[{number}]: "{workload.layers[index].name}" is in two stacks. Keep one.')
            leader[index] = members[0]
    leaders = [leader.get(index, index) for index in range(len(workload.layers))]
    is_full = len(leader) == sum(name.startswith(prefix_of(network)) for name in names)  # it gives the order too
    turns = [*leader.values(), *leaders] if is_full else sorted(leaders)
    return _in_order(workload, leaders, list(dict.fromkeys(turns)), where)


def _in_order(workload: Workload, leaders: list[int], turns: list[int], where: str) -> Stacks:
    number = {leader: turn for turn, leader in enumerate(turns)}
    members: list[list[int]] = [[] for _ in turns]
    for index, leader in enumerate(leaders):
        members[number[leader]].append(index)
    turn_of = {layer: number[leader] for layer, leader in zip(workload.layers, leaders, strict=True)}
    awaited: dict[int, set[int]] = {turn: set() for turn in range(len(turns))}
    for a, b in workload.graph.edges:
        awaited[turn_of[b]] |= {turn_of[a]} - {turn_of[b]}
    try:
        return tuple(tuple(members[turn]) for turn in running_order(awaited))
    except CycleError as error:
        first, second = (workload.layers[turns[turn]].name for turn in error.args[1][:2])
        raise InputError(
            f'{where}: the stack of "{first}" must run both before and after "{second}". '
            "A stack must hold every layer that lies between two of its own."
        ) from None


def as_mapping(constraints: Constraints) -> Mapping:
    """To hold a later search to them. On the constraints' own workload, it resolves to the same."""
    layers, priority = constraints.workload.layers, constraints.priority
    stacks = tuple(tuple(layers[index].name for index in stack) for stack in constraints.stacks or ())
    of_networks: dict[str, list[tuple[str, ...]]] = {}
    for stack in constraints.network_stacks:
        own = tuple(layers[index].name.partition("/")[2] for index in stack)
        of_networks.setdefault(network_of(layers[stack[0]].name), []).append(own)
    return Mapping(
        stacks or "auto",
        tuple(rule for rule in constraints.rules if rule.cores),
        constraints.prefetch,
        priority=None if priority is None else tuple(constraints.workload.networks[n] for n in priority),
        network_stacks=tuple((network, tuple(own), "mapping: stacks") for network, own in of_networks.items()),
    )
