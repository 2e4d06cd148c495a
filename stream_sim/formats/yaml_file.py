"""The one place that reads YAML, and that words what is wrong in it.

Every scalar stays the text that was typed, so a layer may be called `1e3` or `no`. A `Schema` then
says what each text means, and a `YamlNode` knows the line to blame.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from stream_sim.formats.pytorch import is_module
from stream_sim.formats.text_file import read_text
from stream_sim.formats.yaml_schema import MAX_VALUES, Schema, describe, unexpected
from stream_sim.support.errors import InputError
from stream_sim.support.spelling import folded, spelled

MAX_DEPTH = 32

_TOO_DEEP = f"this is nested more than {MAX_DEPTH} levels deep. Look for brackets left open."
_TOO_MANY = f"this has more than {MAX_VALUES:,} values once its aliases are written out. Use fewer."
_STANDARD_TAGS = {f"tag:yaml.org,2002:{tag}" for tag in ("str", "int", "float", "bool", "null", "seq", "map")}

S = TypeVar("S", bound=Schema)


@dataclass(frozen=True)
class YamlNode:
    """A value of a file (text, None, list or dict), and where it stands."""

    data: Any
    file: str
    line: int | None = None
    path: str = ""

    def __getitem__(self, key: str | int) -> "YamlNode":
        """The value under `key`, in any letter case. If the file has none, this is the nearest place to blame."""
        data: Any = self.data
        if isinstance(self.data, dict) and (key := spelled(key, data)) in data:
            path = f"{self.path}.{key}" if self.path else str(key)
        elif isinstance(self.data, list) and key in range(len(data)):
            path = f"{self.path}[{key}]"
        else:
            return self
        return YamlNode(data[key], self.file, data.lines[key] if self.line else None, path)

    def __contains__(self, key: str) -> bool:
        """In any letter case. Before validation, a value may have any shape."""
        return isinstance(self.data, dict) and any(folded(each) == folded(key) for each in self.data)

    def get(self, key: str) -> Any:
        """The data under `key`, or None."""
        node = self[key]
        return None if node is self else node.data

    def rename(self, old: str, new: str) -> None:
        """Gives a key another name in place, unless that is taken. It keeps its line."""
        if old in self and new not in self and (key := spelled(old, self.data)) in self.data:
            self.data[new] = self.data.pop(key)
            if self.line:
                self.data.lines[new] = self.data.lines[key]

    @property
    def where(self) -> str:
        return self.file + (f":{self.line}" if self.line else "") + (f": {self.path}" if self.path else "")

    def error(self, message: str) -> InputError:
        return InputError(f"{self.where}: {message}")

    def validate(self, schema: type[S], context: Any = None) -> S:
        try:
            return schema.model_validate(self.data, context=context)
        except ValidationError as errors:
            first = errors.errors()[0]
        cause = first.get("ctx", {}).get("error")
        node = self
        for key in (*first["loc"], *getattr(cause, "keys", ())):
            node = node[key]
        expected = "a list, such as [a, b]" if first["type"] == "list_type" else "keys with values"
        raise node.error(str(cause or unexpected(first["input"], expected)))


class Repeat(NamedTuple):
    """A key that is given again, in place of its first value."""

    key: str
    where: str
    first_line: int


def load(source: Path | Mapping[str, Any] | list[Any], label: str, *, or_list: bool = False) -> YamlNode:
    """Reads a file, or a dict of the same shape. Errors begin with `label`."""
    root, repeats = load_with_repeats(source, label, or_list=or_list)
    refuse_repeats(repeats)
    return root


def parse(text: str, label: str) -> YamlNode:
    """The text of a file that `load` has taken."""
    return deepcopy(_parse(text, label)[0])


def refuse_repeats(repeats: list[Repeat]) -> None:
    if repeats:
        key, where, first_line = repeats[0]
        raise InputError(f'{where}: "{key}" is given twice, first on line {first_line}. Keep one.')


def load_with_repeats(
    source: Path | Mapping[str, Any] | list[Any], label: str, *, or_list: bool = False
) -> tuple[YamlNode, list[Repeat]]:
    """As `load`, but of a repeated key the last value counts."""
    if not isinstance(source, Path):
        return YamlNode(_from_python(source, YamlNode(None, label), iter(range(MAX_VALUES))), label), []
    root, repeats = deepcopy(_parse(read_text(source, label), label))
    if root.data is None:
        raise InputError(f"{label}: the file is empty, or holds only comments.")
    if not isinstance(root.data, (dict, list) if or_list else dict):
        raise root.error(f"expected lines of the form `key: value`, not {describe(root.data)}.")
    return root, repeats


@lru_cache(maxsize=8)  # a script evaluates on one chip many times, and ruamel is slow
def _parse(text: str, label: str) -> tuple[YamlNode, list[Repeat]]:
    try:
        builder = _Builder(YAML(typ="safe", pure=True).parse(text), label)
        return builder.document(), builder.repeats
    except InputError:
        raise
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{label}:{line}: remove the control character U+{error.character:04X}.") from None
    except MarkedYAMLError as error:
        raise _syntax_error(error, text, label) from None
    except (ValueError, OverflowError, AssertionError) as error:  # how ruamel refuses "\U99999999" or %YAML 1.9
        raise InputError(f"{label}: this is not valid YAML ({error}).") from None


def _syntax_error(error: MarkedYAMLError, text: str, label: str) -> InputError:
    mark, began = error.problem_mark or error.context_mark, error.context_mark
    line = text[text.rfind("\n", 0, mark.index) + 1 :].partition("\n")[0]
    if "\t" in line[: mark.column + 1]:
        problem = "YAML does not allow a tab here. Use spaces."
    elif line.startswith("```"):
        problem = "this is the fence of a code block. Remove it, and the one at the end."
    elif "alias" in (error.context or ""):
        problem = 'a "*" begins an alias in YAML. Put a glob in quotes.'
    else:
        since = f" in what begins on line {began.line + 1}" if began and began.line != mark.line else ""
        problem = f"this is not valid YAML{since} ({error.problem}). Check indentation, brackets and quotes."
    return InputError(f"{label}:{mark.line + 1}: {problem}")


class _Dict(dict[str, Any]):
    lines: dict[str, int]


class _List(list[Any]):
    lines: list[int]


class _Builder:
    """Turns the parser's events into data, so that limits hold before anything large is built."""

    def __init__(self, stream: Iterator[Any], label: str) -> None:
        self.stream, self.label = stream, label
        self.anchors: dict[str, tuple[Any, int]] = {}  # the data, and how many values it has
        self.count = 0
        self.repeats: list[Repeat] = []

    def document(self) -> YamlNode:
        root = YamlNode(None, self.label)
        for event in self.stream:
            if isinstance(event, events.NodeEvent) and (data := self.value(event, 0)) is not None:
                if root.data is not None:
                    raise self.error(event, 'a second document begins here. Remove the "---" above it.')
                root = YamlNode(data, self.label, _line(event))
        return root

    def value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self.error(event, _TOO_DEEP)
        if isinstance(event, events.AliasEvent):
            return self.alias(event)
        if event.tag is not None and str(event.tag) not in _STANDARD_TAGS:
            raise self.error(event, f'the tag "{event.tag}" is not supported. Remove it, or quote the text.')
        before = self.count
        self.add(event, 1)
        data: Any
        if isinstance(event, events.ScalarEvent):
            is_null = not event.style and event.value in ("", "~", "null", "Null", "NULL")
            data = None if is_null else _joined_surrogates(event.value)
        elif isinstance(event, events.SequenceStartEvent):
            data = self.sequence(depth + 1)
        else:
            data = self.mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = data, self.count - before
        return data

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            name = event.anchor
            raise self.error(event, f'"*{name}" needs a finished "&{name}" above it. Put a glob in quotes.')
        data, count = self.anchors[event.anchor]
        self.add(event, count)
        return data

    def sequence(self, depth: int) -> _List:
        data = _List()
        data.lines = []
        while not isinstance(event := next(self.stream), events.SequenceEndEvent):
            data.append(self.value(event, depth))
            data.lines.append(_line(event))
        return data

    def mapping(self, depth: int) -> _Dict:
        data = _Dict()
        data.lines = {}
        while not isinstance(event := next(self.stream), events.MappingEndEvent):
            key = self.value(event, depth) or getattr(event, "value", None)
            if not key or not isinstance(key, str):
                raise self.error(event, "a key must be a name. Look for doubled braces or a stray colon.")
            if key in data:
                self.repeats.append(Repeat(key, f"{self.label}:{_line(event)}", data.lines[key]))
            data[key], data.lines[key] = self.value(next(self.stream), depth), _line(event)
            # Inside braces, YAML reads both of these slips as a key without a value.
            if data[key] is None and key[0].isdigit():
                raise self.error(event, f'"{key}" stands alone. A number cannot have a comma in it.')
            if data[key] is None and ":" in key:
                raise self.error(event, f'"{key}" needs a space after the colon.')
        if "<<" in data:
            self.merge(data)
        return data

    def merge(self, data: _Dict) -> None:
        bases = data.pop("<<")
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, _Dict):
                raise InputError(f'{self.label}:{data.lines["<<"]}: "<<" takes keys, as in `<<: *base`.')
            given = {folded(key) for key in data}
            for key in base:
                if folded(key) not in given:
                    data[key], data.lines[key] = base[key], base.lines[key]

    def add(self, event: Any, count: int) -> None:
        self.count += count
        if self.count > MAX_VALUES:
            raise self.error(event, _TOO_MANY)

    def error(self, event: Any, message: str) -> InputError:
        return InputError(f"{self.label}:{_line(event)}: {message}")


def _line(event: Any) -> int:
    return event.start_mark.line + 1


def _joined_surrogates(text: str) -> str:
    """JSON writes a character beyond U+FFFF as two escapes."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _is_network(value: Any) -> bool:
    """As an object, which no file could hold."""
    return is_module(value) or not (value is None or isinstance(value, Iterable | os.PathLike | Number))


def _from_python(value: Any, root: YamlNode, budget: Iterator[int], depth: int = 0) -> Any:
    if depth > MAX_DEPTH or next(budget, None) is None:
        raise root.error(_TOO_DEEP if depth > MAX_DEPTH else _TOO_MANY)
    if isinstance(value, Mapping):
        return {
            str(key): item if key == "workload" and _is_network(item) else _from_python(item, root, budget, depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_from_python(item, root, budget, depth + 1) for item in value]
    return None if value is None else str(value)
