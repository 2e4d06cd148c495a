"""ONNX's element types, and ours for the widths that it lacks."""

import re

from onnx import TensorProto

_CODES = 2**32  # past any number that a file can hold as a type


def codes_of(bits: int) -> int:
    """The type of quantised values of any width. ONNX must not be asked about such a value."""
    return _CODES + bits


def is_codes(element_type: int) -> bool:
    return element_type > _CODES


def bits_in_name(element_type: int) -> int | None:
    """None for a type such as FLOAT or BOOL."""
    if is_codes(element_type):
        return element_type - _CODES
    digits = re.search(r"\d+", TensorProto.DataType.Name(element_type))
    return int(digits[0]) if digits else None
