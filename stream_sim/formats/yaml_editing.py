"""Changes values in the text of a YAML file, and keeps its comments and its layout."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events

from stream_sim.formats import yaml_file
from stream_sim.support.errors import InputError
from stream_sim.support.spelling import spelled

Keys = tuple[str | int, ...]
_Edit = tuple[int, int, str]  # a span of the text, and what takes its place
_MOST_EDITS = 2000


@dataclass
class _Node:
    event: Any  # that it begins with
    end: int
    children: "dict[Any, _Node]" = field(default_factory=dict)  # those that are written here, and not merged in
    keys: "dict[Any, _Node]" = field(default_factory=dict)

    @property
    def start(self) -> int:
        return self.event.start_mark.index

    @property
    def is_flow(self) -> bool:
        return bool(getattr(self.event, "flow_style", False))


def yaml_text(data: Any, is_inline: bool = False) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = is_inline or None, 2**30 if is_inline else 120
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(_typed(data), text)
    return text.getvalue()


def edited(text: str, data: Any) -> str:
    """The text that reads as `data`. It is read anew after each edit, since one at an anchor changes its aliases."""
    data = _as_typed(data, yaml_file.parse(text, "").data)
    with suppress(InputError):  # a block that is written anew may take with it an anchor that is still needed
        for _ in range(_MOST_EDITS):
            if (now := yaml_file.parse(text, "").data) == data:
                return text
            start, end, new = _first_edit(text, _tree(text), now, data)
            text = text[:start] + new + text[end:]
    return yaml_text(data)


def lines_of(text: str, places: Sequence[Keys]) -> Iterator[tuple[int, Keys]]:
    """The line of each value, from 0, and the keys that tell it from others there."""
    root = _tree(text)
    for keys in places:
        node, outer = root, 0
        for depth, ours in enumerate(keys):
            key = spelled(ours, node.children)
            if key not in node.children:  # it comes from an anchor
                node = node.children.get("<<", node)
                break
            if not node.is_flow:
                outer = depth + 1
            node = node.children[key]
        yield text.count("\n", 0, node.end), keys[outer:]


def _as_typed(data: Any, typed: Any) -> Any:
    """`data`, with its keys in the letter case that they have in `typed`."""
    if isinstance(data, dict) and isinstance(typed, dict):
        keys = {key: spelled(key, typed.keys() - data.keys()) if key not in typed else key for key in data}
        return {keys[key]: _as_typed(value, typed.get(keys[key])) for key, value in data.items()}
    if isinstance(data, list) and isinstance(typed, list) and len(data) == len(typed):
        return list(map(_as_typed, data, typed))
    return data


def _first_edit(text: str, node: _Node, now: Any, wanted: Any) -> _Edit:
    if isinstance(node.event, events.SequenceStartEvent) and isinstance(wanted, list) and len(now) == len(wanted):
        index = next(n for n in node.children if now[n] != wanted[n])
        return _first_edit(text, node.children[index], now[index], wanted[index])
    if isinstance(now, dict) and isinstance(wanted, dict):
        dropped, added = [key for key in now if key not in wanted], [key for key in wanted if key not in now]
        differing = {key: value for key, value in wanted.items() if key not in now or now[key] != value}
        if dropped and added and (old := node.keys.get(dropped[0])):
            return old.start, old.end, added[0]
        if not dropped and isinstance(node.event, events.AliasEvent):
            return node.start, node.end, f"{{<<: {text[node.start : node.end]}, {_inline(differing)[1:]}"
        if not dropped and node.children:
            for key in node.children:  # in the order of the text, so an anchor is settled before its aliases
                if key in differing:
                    return _first_edit(text, node.children[key], now[key], wanted[key])
            return _addition(text, node, differing)
    anchor = node.event.anchor and not isinstance(node.event, events.AliasEvent)
    return node.start, node.end, (f"&{node.event.anchor} " if anchor else "") + _inline(wanted)


def _addition(text: str, node: _Node, entries: dict[str, Any]) -> _Edit:
    end = list(node.children.values())[-1].end
    pairs = [_inline({key: value})[1:-1] for key, value in entries.items()]
    if node.is_flow:
        return end, end, "".join(f", {pair}" for pair in pairs)
    end += len(text[end:].partition("\n")[0])  # past a comment
    indent = " " * next(iter(node.keys.values())).event.start_mark.column
    return end, end, "".join(f"\n{indent}{pair}" for pair in pairs)


def _tree(text: str) -> _Node:
    stream = YAML(typ="safe", pure=True).parse(text)

    def node_of(event: Any) -> _Node:
        node = _Node(event, event.end_mark.index)
        if getattr(event, "style", None) in ("|", ">"):  # its span takes in the line ends that follow
            node.end = len(text[: node.end].rstrip())
        if isinstance(event, events.CollectionStartEvent):
            while not isinstance(inner := next(stream), events.CollectionEndEvent):
                key: str | int = len(node.children)
                if isinstance(event, events.MappingStartEvent):
                    key = getattr(inner, "value", "")
                    node.keys[key], inner = node_of(inner), next(stream)
                node.children[key] = node_of(inner)
                node.end = node.children[key].end
            node.end = inner.end_mark.index if node.is_flow else node.end
        return node

    return node_of(next(event for event in stream if isinstance(event, events.NodeEvent)))


def _inline(data: Any) -> str:
    """Quoted as it must be inside braces."""
    return yaml_text({"x": data}, is_inline=True).removeprefix("{x: ").removesuffix("}\n")


def _typed(data: Any) -> Any:
    """Our reader keeps numbers as text, which a writer would put in quotes."""
    if isinstance(data, dict):
        return {key: _typed(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(_typed, data))
    if isinstance(data, str) and re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", data):
        number = float(data) if "." in data else int(data)
        return number if str(number) == data else data
    return data
