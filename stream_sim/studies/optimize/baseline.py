"""The baseline: nothing folded or split, one core for each kind of layer, layer by layer, and no overlap."""

from dataclasses import replace

from stream_sim.model.mapping.constraints import Constraints, able_cores, as_folded_on, resolve
from stream_sim.model.mapping.sparsity import SPARSITY_KEYS
from stream_sim.model.mapping.widths import WIDTH_KEYS
from stream_sim.model.rules import Mapping, Rule
from stream_sim.model.workload.network import Fold, Layer, Workload
from stream_sim.model.workload.unfolding import unfold
from stream_sim.pipeline.compiling import compiling_ahead
from stream_sim.pipeline.options import Options
from stream_sim.pipeline.steps import read_network
from stream_sim.search.space import Space
from stream_sim.studies.optimize.steps import OF_RUN, StepGraph, StepSetting


def baseline_setting(of_run: Constraints, whole: Workload | None, strict: bool) -> tuple[StepSetting, list[str]]:
    """With all switched off, and what that assumes. `whole` has the transposed convolutions unsplit, if any."""
    graphs = {OF_RUN: of_run, StepGraph(is_split=True): _unfolded(of_run, strict)}
    graphs[StepGraph(is_folded=True)] = unsplit = of_run if whole is None else _unsplit(of_run, whole)
    graphs[StepGraph()] = graphs[StepGraph(is_split=True)] if whole is None else _unfolded(unsplit, strict)
    usable: dict[str, tuple[int, ...]] = {}
    baseline_cores: dict[str, int] = {}
    for graph in [StepGraph(is_split=True)] * (whole is not None) + [StepGraph()]:
        with compiling_ahead():
            space = Space(graphs[graph], ("latency",))
        usable |= {layer.name: cores for layer, cores in zip(space.layers, space.cores, strict=True)}
        baseline_cores |= _baseline_cores(space)
    setting = StepSetting(graphs, usable, baseline_cores, StepGraph())
    return setting, _notes(setting)


def unsplit_workload(split: Constraints, options: Options) -> Workload | None:
    """The workload with its transposed convolutions whole, if that is another."""

    def loops(workload: Workload) -> list[tuple[int, ...]]:
        return [layer.dims for layer in workload.layers if layer.op == "ConvTranspose"]

    on_chip = {layer.op for layer, rule in zip(split.workload.layers, split.rules, strict=True) if rule.cores}
    whole = read_network(options, split_transposed=False) if "ConvTranspose" in on_chip else split.workload
    return None if loops(whole) == loops(split.workload) else whole


def _unsplit(split: Constraints, whole: Workload) -> Constraints:
    """A layer that stands for several phases takes the cores, the widths, the zeros and the stack of the first."""
    whole, layers = as_folded_on(split.accelerator, whole), split.workload.layers
    own = {layer.name: layer for layer in whole.layers}
    by_origin = {(layer.op, layer.origin[:1]): layer for layer in whole.layers}
    heirs = [own.get(layer.name) or by_origin[layer.op, layer.origin[:1]] for layer in layers]
    first = {heir: index for index, heir in reversed(list(enumerate(heirs)))}
    rules = [
        rule
        if (heir.name, heir.dims) == (layer.name, layer.dims)
        else Rule(heir.name, cores=rule.cores, **{key: getattr(rule, key) for key in (*WIDTH_KEYS, *SPARSITY_KEYS)})
        for heir, index in first.items()
        for layer, rule in [(layers[index], split.rules[index])]
    ]
    stacks = [
        tuple(heirs[index].name for index in stack if first[heirs[index]] == index) for stack in split.stacks or ()
    ]
    return _resolved(split, whole, rules, stacks)


def _resolved(old: Constraints, workload: Workload, rules: list[Rule], stacks: list[tuple[str, ...]]) -> Constraints:
    fused = tuple(stack for stack in stacks if len(stack) > 1)
    mapping = Mapping("auto" if old.stacks is None else fused or "none", tuple(r for r in rules if r.cores))
    return resolve(replace(mapping, prefetch=old.prefetch), workload, old.accelerator)


def _unfolded(folded: Constraints, strict: bool) -> Constraints:
    chip = folded.accelerator

    def stays(layer: Layer, fold: Fold) -> bool:
        """On a host that is only assumed, the baseline would measure our assumption."""
        is_barred = strict or not chip.host or chip.host.is_assumed
        return is_barred and not any(core.can_run("elementwise", fold.op) for core in chip.cores)

    workload, own = unfold(folded.workload, stays), {rule.match: rule for rule in folded.rules}
    if len(workload.layers) == len(own):
        return folded
    rules: list[Rule] = []
    families: list[list[str]] = []  # each folded layer, with those that come out of it
    for layer in workload.layers:
        if layer.name in own:
            families.append([layer.name])
            rules.append(own[layer.name])
            is_confined = own[layer.name].cores != able_cores(layer, chip)
            confines = own[layer.name].cores or () if is_confined else ()
        else:
            families[-1].append(layer.name)
            able = able_cores(layer, chip)
            cores, density = tuple(core for core in confines if core in able) or able, rules[-1].activation_density
            rules[-1] = replace(rules[-1], activation_density=None)  # the zeros are the activation's
            rules.append(Rule(layer.name, cores=cores, activation_density=density))
    fused = [stack for stack in folded.stacks or () if len(stack) > 1]
    return _resolved(folded, workload, rules, [tuple(name for i in stack for name in families[i]) for stack in fused])


def _baseline_cores(space: Space) -> dict[str, int]:
    """For each kind, the core that runs most of its layers, and computes them soonest; and so on for any left."""
    baseline_cores: dict[str, int] = {}
    left = [index for index in space.on_chip if not space.constraints.rules[index].split]
    while left:
        cycles: dict[int, dict[int, float]] = {}  # by core and layer
        for index in (index for index in left if space.layers[index].kind == space.layers[left[0]].kind):
            for core, pace in space.estimates[index].by_core.items():
                cycles.setdefault(core, {})[index] = pace.total_cycles
        *_, chosen = min((-len(taken), sum(taken.values()), core) for core, taken in cycles.items())
        baseline_cores |= {space.layers[index].name: chosen for index in cycles[chosen]}
        left = [index for index in left if index not in cycles[chosen]]
    return baseline_cores


def _notes(setting: StepSetting) -> list[str]:
    layers = setting.allowed.workload.layers
    pairs = dict.fromkeys(
        f"{x.kind} on core {setting.baseline_cores[x.name]}" for x in layers if x.name in setting.baseline_cores
    )
    notes = [f"In the baseline, each kind of layer has the core that computes it soonest: {', '.join(pairs)}."]
    if kept := dict.fromkeys(fold.op for layer in layers for fold in layer.folds):
        notes.append(
            f"These stay folded in the baseline too, since no core could run them as layers: {', '.join(kept)}."
        )
    folded = {layer.name for layer in setting.on(is_folded=True).allowed.workload.layers}
    if hosted := dict.fromkeys(x.op for x in layers if x.name not in folded and not setting.usable[x.name]):
        notes.append(f"Until they are folded, the host runs these, since no core can: {', '.join(hosted)}.")
    return notes if pairs else notes[1:]
