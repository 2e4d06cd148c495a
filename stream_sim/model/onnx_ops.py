"""The op types by which hardware files and mappings name layers."""

from functools import cache


@cache
def onnx_ops() -> tuple[str, ...]:
    import onnx.defs  # slow to import, and most files name only kinds and layers

    return tuple(sorted({schema.name for schema in onnx.defs.get_all_schemas()}))
