"""The one place that reads YAML, and that words what is wrong in it.

Every scalar stays the text that was typed, so a layer may be called `1e3` or `no`. A `Schema` then
says what each text means, and a `Node` knows the line to blame.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from stream_sim.errors import InputError, did_you_mean
from stream_sim.loops import LOOPS

MAX_FILE_BYTES = 4 * 2**20
MAX_VALUES = 500_000  # with every alias written out
MAX_DEPTH = 32

_NO_VALUE = "has no value. Give one, or leave it out if it is optional."
_TOO_DEEP = f"this is nested more than {MAX_DEPTH} levels deep. Look for brackets left open."
_TOO_MANY = f"this has more than {MAX_VALUES:,} values once its aliases are written out. Use fewer."
_STANDARD_TAGS = {f"tag:yaml.org,2002:{tag}" for tag in ("str", "int", "float", "bool", "null", "seq", "map")}

S = TypeVar("S", bound="Schema")
T = TypeVar("T")


@dataclass(frozen=True)
class Node:
    """A value of a file (text, None, list or dict), and where it stands."""

    data: Any
    file: str
    line: int | None = None
    path: str = ""

    def __getitem__(self, key: str | int) -> "Node":
        """The value under `key`. If the file has none, this is still the nearest place to blame."""
        data: Any = self.data
        if isinstance(self.data, dict) and key in data:
            path = f"{self.path}.{key}" if self.path else str(key)
        elif isinstance(self.data, list) and key in range(len(data)):
            path = f"{self.path}[{key}]"
        else:
            return self
        return Node(data[key], self.file, data.lines[key] if self.line else None, path)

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


def load(source: Path | Mapping[str, Any], label: str) -> Node:
    """Reads a file, or a dict of the same shape. Errors begin with `label`."""
    if not isinstance(source, Path):
        return Node(_from_python(source, Node(None, label), iter(range(MAX_VALUES))), label)
    root = _parse(_text_of(source, label), label)
    if root.data is None:
        raise InputError(f"{label}: the file is empty, or holds only comments.")
    if not isinstance(root.data, dict):
        raise root.error(f"expected lines of the form `key: value`, not {_describe(root.data)}.")
    return root


def _text_of(path: Path, label: str) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{label}: cannot be read ({error.strerror or error}).") from None
    if len(raw) > MAX_FILE_BYTES:
        raise InputError(f"{label}: larger than {MAX_FILE_BYTES >> 20} MiB. Is this the right file?")
    try:
        text = raw.decode(json.detect_encoding(raw))  # YAML tells UTF-8, -16 and -32 apart as JSON does
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{label}:{line}: this is not UTF-8 text. Save the file as YAML in UTF-8.") from None
    # No-break spaces come with text pasted from a web page, and no error could show them.
    return re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")


def _parse(text: str, label: str) -> Node:
    try:
        return _Builder(YAML(typ="safe", pure=True).parse(text), label).document()
    except InputError:
        raise
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{label}:{line}: remove the control character U+{error.character:04X}.") from None
    except MarkedYAMLError as error:
        raise _syntax_error(error, text, label) from None
    except (
        ValueError,
        OverflowError,
        AssertionError,
    ) as error:  # how ruamel refuses "\U99999999" or %YAML 1.9
        raise InputError(f"{label}: this is not valid YAML ({error}).") from None


def _syntax_error(error: MarkedYAMLError, text: str, label: str) -> InputError:
    mark, began = error.problem_mark or error.context_mark, error.context_mark
    line = text[text.rfind("\n", 0, mark.index) + 1 :].partition("\n")[0]
    if "\t" in line[: mark.column + 1]:
        problem = "YAML does not allow a tab here. Use spaces."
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

    def document(self) -> Node:
        root = Node(None, self.label)
        for event in self.stream:
            if isinstance(event, events.NodeEvent) and (data := self.value(event, 0)) is not None:
                if root.data is not None:
                    raise self.error(event, 'a second document begins here. Remove the "---" above it.')
                root = Node(data, self.label, _line(event))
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
                raise self.error(event, f'"{key}" is given twice, first on line {data.lines[key]}. Keep one.')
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
            for key in base:
                if key not in data:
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


def _from_python(value: Any, root: Node, budget: Iterator[int], depth: int = 0) -> Any:
    if depth > MAX_DEPTH or next(budget, None) is None:
        raise root.error(_TOO_DEEP if depth > MAX_DEPTH else _TOO_MANY)
    if isinstance(value, Mapping):
        return {str(key): _from_python(item, root, budget, depth + 1) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_from_python(item, root, budget, depth + 1) for item in value]
    return None if value is None else str(value)


# What schemas are made of. Each validator raises a ValueError that is worded for the user.


class _UnderKeyError(ValueError):
    """A fault that lies one level below the value being validated."""

    def __init__(self, key: str | int, message: str) -> None:
        super().__init__(message)
        self.keys = (key,)


class Schema(BaseModel):
    """Keys with values. Unknown, missing and empty keys are refused."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        fields = cls.model_fields
        if not isinstance(data, dict):
            raise unexpected(data, f"keys with values ({', '.join(fields)})")
        for key, value in data.items():
            if key not in fields:
                raise _UnderKeyError(key, f"unknown key. {did_you_mean(key, fields)}")
            # A list whose entries are all commented out is no slip, as long as none is its default.
            if value is None and fields[key].default_factory is not list:
                raise _UnderKeyError(key, _NO_VALUE)
        for key, field in fields.items():
            if field.is_required() and key not in data:
                raise ValueError(f'"{key}" is missing. Add it, as in `{key}: {(field.examples or ["..."])[0]}`.')
        return {key: value for key, value in data.items() if value is not None}


def _describe(value: Any) -> str:
    if isinstance(value, str):
        return f'"{value}"' if len(value) <= 60 else f'"{value[:57]}..."'
    return "a list" if isinstance(value, list) else "keys with values"


def unexpected(value: Any, expected: str) -> ValueError:
    return ValueError(_NO_VALUE if value is None else f"expected {expected}, not {_describe(value)}.")


def text_of(value: Any, expected: str) -> str:
    if not isinstance(value, str) or not value:
        raise unexpected(value, expected)
    return value


def whole(least: int, most: int, *words: str) -> PlainValidator:
    """A whole number, or one of `words`."""
    expected = " or ".join([f"a whole number from {least} to {most:,}", *(f'"{word}"' for word in words)])

    def validate(value: Any) -> int | str:
        if value in words:
            return value
        # "1.000" is refused: it is a thousand in much of the world.
        number = re.fullmatch(r"\+?\d{1,20}(_\d{3}){0,6}(\.\d\d?)?([eE]\+?\d\d?)?", text_of(value, expected))
        if not number or Fraction(value).denominator != 1 or not least <= Fraction(value) <= most:
            raise unexpected(value, expected)
        return int(Fraction(value))

    return PlainValidator(validate)


def one_of(*words: str) -> PlainValidator:
    def validate(value: Any) -> str:
        if value not in words:
            raise unexpected(value, "one of " + ", ".join(words))
        return value

    return PlainValidator(validate)


def by_shape(expected: str, forms: dict[type, Any], *words: str) -> PlainValidator:
    """One of `words`, or else text, a list or a dict: `forms` gives the type to read each as."""
    expected = " or ".join([*(f'"{word}"' for word in words), expected])
    adapters = {shape: TypeAdapter(form) for shape, form in forms.items()}

    def validate(value: Any) -> Any:
        if value in words:
            return value
        for shape, adapter in adapters.items():
            if isinstance(value, shape):
                return adapter.validate_python(value)
        raise unexpected(value, expected)

    return PlainValidator(validate)


def entries(least: int, most: int = MAX_VALUES) -> AfterValidator:
    def validate(values: Any) -> Any:
        if not least <= len(values) <= most:
            limit = f"at least {least}" if len(values) < least else f"at most {most:,}"
            raise ValueError(f"has {len(values)} {'entry' if len(values) == 1 else 'entries'}. Give {limit}.")
        return values

    return AfterValidator(validate)


def _distinct(values: list[Any]) -> list[Any]:
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            raise _UnderKeyError(index, f'"{value}" is listed twice. Keep one.')
        seen.add(value)
    return values


def _as_list(value: Any) -> Any:
    if isinstance(value, str) and "," in value:
        raise ValueError(f"a list needs brackets. Write [{value}].")
    return [value] if isinstance(value, str) else value


def _flag(value: Any) -> bool:
    flags = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    if str(value).lower() not in flags:
        raise unexpected(value, '"true" or "false"')
    return flags[value.lower()]


Name = Annotated[str, PlainValidator(lambda value: text_of(value, "a name"))]
Flag = Annotated[bool, PlainValidator(_flag)]
Loop = Annotated[str, one_of(*LOOPS)]
Distinct = Annotated[list[T], BeforeValidator(_as_list), AfterValidator(_distinct)]
"""A list without repeats. A single entry needs no brackets."""
