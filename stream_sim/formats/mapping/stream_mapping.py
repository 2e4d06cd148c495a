"""Reads Stream's mapping files of 2025: a list of entries, of which each layer takes one."""

import math
import re
from typing import Annotated, Any, NamedTuple

from pydantic import Field, PlainValidator

from stream_sim.formats.hardware.peers.notes import Notes
from stream_sim.formats.mapping.schema import Index
from stream_sim.formats.yaml_file import Repeat, YamlNode
from stream_sim.formats.yaml_schema import ForeignSchema, Listed, Name, entries, text_of, unexpected
from stream_sim.model.loops import LOOPS, C, G
from stream_sim.model.onnx_ops import onnx_ops
from stream_sim.model.rules import Mapping, Rule, Sizes
from stream_sim.model.workload.network import Layer, Workload

_DEFAULT = "default"
_OUR_OPS = {"Silu": "Swish"}
_WITHOUT_MEANING = {
    "spatial_mapping": 'Give the core "dataflows" in its hardware file.',
    "spatial_mapping_hint": 'Give the core "dataflows" in its hardware file.',
    "temporal_ordering": "The mapper chooses the order of loops.",
    "memory_operand_links": 'A memory\'s "operands" say what it holds.',
    "layer_dimension_names": "Loops have Stream's default names.",
    "core_allocation_is_fixed": 'A layer is pinned if "inter_core_tiling" has as many parts as it has cores.',
}


class Cut(NamedTuple):
    loop: str  # in Stream's words
    times: str  # a number, "all" or "*"


def _cut(word: str) -> PlainValidator:
    expected = f'a loop and a count, as in "K, 4" or "K, {word}"'

    def validate(value: Any) -> Cut:
        match = re.fullmatch(r"([A-Za-z]\w*) *, *(\S+)", text_of(value, expected))
        if not match or not (match[2].lower() == word or re.fullmatch("[1-9][0-9]{0,8}", match[2])):
            raise unexpected(value, expected)
        return Cut(match[1].upper(), match[2].lower())

    return PlainValidator(validate)


_Cores = Annotated[Listed[Index], entries(1)]


class StreamEntry(ForeignSchema):
    name: Name = Field(examples=[_DEFAULT])
    core_allocation: _Cores = Field(default=[0])
    inter_core_tiling: list[Annotated[Cut, _cut("*")]] = Field(default_factory=list)
    intra_core_tiling: list[Annotated[Cut, _cut("all")]] = Field(default_factory=list)
    spatial_mapping: Any = None
    spatial_mapping_hint: Any = None
    temporal_ordering: Any = None
    memory_operand_links: Any = None
    layer_dimension_names: Any = None
    core_allocation_is_fixed: Any = None


def is_stream_mapping(root: YamlNode) -> bool:
    return isinstance(root.data, list) or "fused_groups" in root or bool(_allocations(root))


def _allocations(root: YamlNode) -> list[Any]:
    layers = root["layers"]  # or the root itself
    keys = (
        layers.data
        if isinstance(layers.data, dict)
        else range(len(layers.data))
        if isinstance(layers.data, list)
        else ()
    )
    return [layers[key].get("core_allocation") for key in keys if "core_allocation" in layers[key]]


def stream_mapping(root: YamlNode, repeats: list[Repeat], workload: Workload | None) -> Mapping:
    """A rule for each layer, since what Stream's loop names mean depends on the layer."""
    notes = Notes()
    notes.repeated(repeats)
    by_name = _entries(root, notes)
    if workload is None:
        notes.say(f"{root.file} was read without its workload, so only its cores apply.")
        rules = _core_rules(by_name)
    else:
        rules = _layer_rules(by_name, workload, notes)
    return Mapping(rules=tuple(rules), stacks_where=root.file, notes=notes.sentences())


def _entries(root: YamlNode, notes: Notes) -> dict[str, tuple[StreamEntry, YamlNode]]:
    _refuse_other_dialects(root)
    if isinstance(root.data, dict):  # the scripts of 2023 keep entries in a dict, by name
        nodes = [_named(root[name], name) for name in root.data]
    else:
        nodes = [root[index] for index in range(len(root.data))]
    by_name = {}
    for node in nodes:
        entry = node.validate(StreamEntry)
        if entry.name in by_name:
            notes.add("Of mapping entries with the same name, the last counts: {}.", entry.name)
        for key in filter(entry.model_fields_set.__contains__, _WITHOUT_MEANING):
            notes.say(f'The mapping\'s "{key}" has no effect. {_WITHOUT_MEANING[key]}')
        by_name[entry.name] = entry, node
    if _DEFAULT not in by_name:
        raise root.error(f"Stream's mappings need an entry for all other layers. Add `- name: {_DEFAULT}`.")
    return by_name


def _named(node: YamlNode, name: str) -> YamlNode:
    return YamlNode({"name": name, **node.data}, node.file, None, node.path) if isinstance(node.data, dict) else node


def _refuse_other_dialects(root: YamlNode) -> None:
    has_groups = any(isinstance(ids, list) and ids and isinstance(ids[0], list) for ids in _allocations(root))
    if has_groups or "layers" in root or "fused_groups" in root:
        raise root.error(
            "this is a mapping of Stream 1.13, which is not read. Use Stream's dialect of 2025, or ours: "
            '"core_allocation" is "cores", "inter_core_tiling" is "split", and "fused_groups" are "stacks" with '
            'a "tile", as in `layers: [{match: Conv, cores: [0, 1], split: {K: 2}}]`.'
        )
    if "match" in root[0]:
        raise root.error('a list of rules needs the key "layers" above it.')


def _core_rules(by_name: dict[str, tuple[StreamEntry, YamlNode]]) -> list[Rule]:
    rules = []
    for name in sorted(by_name, key=lambda name: (name == _DEFAULT, name in onnx_ops())):
        entry, node = by_name[name]
        cores = tuple(dict.fromkeys(entry.core_allocation))
        rules.append(Rule("*" if name == _DEFAULT else name, cores=cores, lenient=True, where=node.where))
    return rules


def _layer_rules(by_name: dict[str, tuple[StreamEntry, YamlNode]], workload: Workload, notes: Notes) -> list[Rule]:
    keys = {_OUR_OPS.get(name, name): name for name in by_name} | {name: name for name in by_name}
    rules, unused = [], dict.fromkeys(name for name in by_name if name != _DEFAULT)
    for layer in workload.layers:
        if layer.kind != "host":
            name = next(keys[key] for key in (layer.name, layer.op, _DEFAULT) if key in keys)
            unused.pop(name, None)
            rules.append(_rule(layer, *by_name[name], by_name[_DEFAULT][0], notes))
    notes.add("No layer takes these entries of the mapping: {}.", *unused)
    if any(rule.tiles for rule in rules):
        notes.say('"intra_core_tiling" also cuts a layer that is not fused, which Stream would leave whole.')
    return rules


def _rule(layer: Layer, entry: StreamEntry, node: YamlNode, default: StreamEntry, notes: Notes) -> Rule:
    cores = tuple(dict.fromkeys(entry.core_allocation))
    shares = entry.inter_core_tiling or default.inter_core_tiling
    split = None
    if all(cut.times != "*" for cut in shares):
        split = _counts(layer, shares, notes)
    elif len(cores) > 1:
        notes.say('Where "inter_core_tiling" has a "*", the search chooses the loop as well as the number of parts.')
    if len(cores) < max(len(entry.core_allocation), math.prod(count for _, count in split or ())):
        notes.add(
            "A core takes one part of a layer at most, and each core that is listed counts once, in: {}.", layer.name
        )
    tiles = _counts(layer, entry.intra_core_tiling or default.intra_core_tiling, notes) or None
    return Rule(layer.name, cores=cores, split=split, tiles=tiles, lenient=True, where=node.where)


def _counts(layer: Layer, cuts: list[Cut], notes: Notes) -> Sizes:
    loops, counts = _loops_by_streams_names(layer), []
    for cut in cuts:
        loop = loops.get(cut.loop)
        if loop is not None and loop not in layer.whole_loops:
            size = layer.dims[loop]
            counts.append((loop, size if cut.times == "all" else min(size, int(cut.times))))
        elif cut.times != "1" and (loop is not None or cut.loop not in loops):
            notes.add(
                "The mapping's cuts of loops that a layer lacks or needs whole are dropped: {}.",
                f"{cut.loop} of {layer.name}",
            )
    return tuple((loop, count) for loop, count in counts if count > 1)


def _loops_by_streams_names(layer: Layer) -> dict[str, int | None]:
    """None for a loop that the layer has, but only once round."""
    if layer.kind in ("conv", "pool"):
        own: dict[str, int | None] = {name: loop for loop, name in enumerate(LOOPS)}
        return own | {"K": G} if layer.kind == "pool" else own
    along = [axis.terms[0][0] if axis.terms else None for axis in layer.outputs[0].axes]
    if layer.kind == "matmul":
        batch, matrix = zip("BH", along[:-2], strict=False), zip("KD", along[::-1], strict=False)
        return {**dict(batch), **dict(matrix), "C": C}
    return dict(zip("BHDK", along, strict=False))
