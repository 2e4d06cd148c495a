"""What the schemas of YAML files are made of.

Each validator raises a ValueError that is worded for the user, and tells JSON Schema what it takes.
Our keys and words may be typed in any letter case, and are spelled our way once validated.
"""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from inspect import signature
from typing import Annotated, Any, ClassVar, Literal, TypeVar, Union

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    PlainValidator,
    TypeAdapter,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from stream_sim.model.loops import LOOPS
from stream_sim.support.errors import did_you_mean
from stream_sim.support.spelling import folded, spelled

MAX_VALUES = 500_000  # in one file, with every alias written out

_NO_VALUE = "has no value. Give one, or leave it out if it is optional."

T = TypeVar("T")
V = TypeVar("V")


class _UnderKeyError(ValueError):
    """A fault that lies one level below the value being validated."""

    def __init__(self, key: str | int, message: str) -> None:
        super().__init__(message)
        self.keys = (key,)


class Schema(BaseModel):
    """Keys with values. Unknown, missing and empty keys are refused."""

    model_config = {"extra": "forbid"}
    null_is_not_given: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        fields = cls.model_fields
        if not isinstance(data, dict):
            raise unexpected(data, f"keys with values ({', '.join(fields)})")
        data = {spelled(key, fields): value for key, value in _distinct_keys(data).items()}
        for key, value in data.items():
            if key not in fields:
                raise _UnderKeyError(key, f"unknown key. {did_you_mean(key, fields)}")
            # A list whose entries are all commented out is no slip, as long as none is its default.
            if value is None and fields[key].default_factory is not list and not cls.null_is_not_given:
                raise _UnderKeyError(key, _NO_VALUE)
        data = without_nulls(data)
        for key, field in fields.items():
            if field.is_required() and key not in data:
                raise ValueError(f'"{key}" is missing. Add it, as in `{key}: {(field.examples or ["..."])[0]}`.')
        return data


class ForeignSchema(Schema):
    """Of another tool's file, where null stands for a key that is left out."""

    null_is_not_given = True


def _distinct_keys(data: Any) -> Any:
    first: dict[str, str] = {}
    for key in data if isinstance(data, dict) else ():
        if (other := first.setdefault(folded(key), key)) != key:
            raise _UnderKeyError(key, f'this is given twice, first as "{other}". Keep one.')
    return data


def without_nulls(data: Any) -> Any:
    return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


def describe(value: Any) -> str:
    if isinstance(value, str):
        return f'"{value}"' if len(value) <= 60 else f'"{value[:57]}..."'
    return "a list" if isinstance(value, list) else "keys with values"


def unexpected(value: Any, expected: str) -> ValueError:
    return ValueError(_NO_VALUE if value is None else f"expected {expected}, not {describe(value)}.")


def text_of(value: Any, expected: str) -> str:
    if not isinstance(value, str) or not value:
        raise unexpected(value, expected)
    return value


def scalar(validate: Callable[..., Any], **json_schema: Any) -> PlainValidator:
    """`json_schema` describes the value as an editor sees it, for which 8 is a number and not text."""
    return PlainValidator(validate, json_schema_input_type=Annotated[Any, WithJsonSchema(json_schema)])


def quantity(read: Callable[..., float], example: str) -> PlainValidator:
    """A number with a unit. If `read` takes a clock in Hz too, that is the validation's context."""
    is_clocked = "clock_hz" in signature(read).parameters

    def validate(value: Any, info: ValidationInfo) -> float:
        text = text_of(value, f"a number with a unit, such as {example}")
        return read(text, info.context) if is_clocked else read(text)

    return scalar(validate, type="string", pattern=r"\d.*[^\d\s.]", examples=[example])


def number(expected: str, least: float, most: float) -> PlainValidator:
    def validate(value: Any) -> float:
        try:
            found = float(text_of(value, expected))
        except ValueError:
            found = math.nan
        if not least <= found <= most:
            raise unexpected(value, expected)
        return found

    return scalar(validate, type="number", minimum=least, maximum=most)


def whole(least: int, most: int, *words: str) -> PlainValidator:
    """A whole number, or one of `words`."""
    expected = " or ".join([f"a whole number from {least} to {most:,}", *(f'"{word}"' for word in words)])

    def validate(value: Any) -> int | str:
        if (word := spelled(value, words)) in words:
            return word
        # "1.000" is refused: it is a thousand in much of the world.
        number = re.fullmatch(r"\+?\d{1,20}(_\d{3}){0,6}(\.\d\d?)?([eE]\+?\d\d?)?", text_of(value, expected))
        if not number or Fraction(value).denominator != 1 or not least <= Fraction(value) <= most:
            raise unexpected(value, expected)
        return int(Fraction(value))

    numbers = {"type": "integer", "minimum": least, "maximum": most}
    return scalar(validate, anyOf=[numbers, {"enum": list(words)}]) if words else scalar(validate, **numbers)


def one_of(*words: str) -> PlainValidator:
    def validate(value: Any) -> str:
        if (word := spelled(value, words)) not in words:
            raise unexpected(value, "one of " + ", ".join(words))
        return word

    return scalar(validate, enum=list(words))


def by_shape(expected: str, forms: dict[type, Any], *words: str) -> PlainValidator:
    """One of `words`, or else text, a list or a dict: `forms` gives the type to read each as."""
    expected = " or ".join([*(f'"{word}"' for word in words), expected])
    adapters = {shape: TypeAdapter(form) for shape, form in forms.items()}

    def validate(value: Any, info: ValidationInfo) -> Any:
        if (word := spelled(value, words)) in words:
            return word
        for shape, adapter in adapters.items():
            if isinstance(value, shape):
                return adapter.validate_python(value, context=info.context)
        raise unexpected(value, expected)

    taken = (*forms.values(), *(Literal[word] for word in words))
    return PlainValidator(validate, json_schema_input_type=Union[taken])  # noqa: UP007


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


class _OrBare:
    """To JSON Schema: a list, or its one entry."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        listed = handler(schema)
        return {"anyOf": [listed, listed["items"]]}


def _as_list(value: Any) -> Any:
    if isinstance(value, str) and "," in value:
        raise ValueError(f"a list needs brackets. Write [{value}].")
    return [value] if isinstance(value, str) else value


def _flag(value: Any) -> bool:
    flags = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    if str(value).lower() not in flags:
        raise unexpected(value, '"true" or "false"')
    return flags[value.lower()]


Name = Annotated[str, scalar(lambda value: text_of(value, "a name"), type=["string", "number", "boolean"])]
Flag = Annotated[bool, scalar(_flag, enum=[True, False, "yes", "no", "on", "off"])]
Loop = Annotated[str, one_of(*LOOPS)]
Listed = Annotated[list[T], BeforeValidator(_as_list), _OrBare()]
"""A list. A single entry needs no brackets."""
Distinct = Annotated[Listed[T], AfterValidator(_distinct)]
Keyed = Annotated[dict[T, V], BeforeValidator(_distinct_keys)]
"""A dict whose keys are words of ours, such as loops."""
