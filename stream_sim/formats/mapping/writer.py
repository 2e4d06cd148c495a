"""Writes a mapping as the text of a file that reads back the same."""

import re
from collections.abc import Iterable

from stream_sim.formats.mapping.schema import RuleEntry
from stream_sim.model.loops import LOOPS
from stream_sim.model.rules import Mapping, Rule, Sizes
from stream_sim.support.plain_text import escaped

# Quoted although our reader would not need all of them, so that other YAML tools read names as names.
_RESERVED = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}


def mapping_text(mapping: Mapping, header: str = "") -> str:
    """One line per stack and per rule, under `header` as a comment. Save it as UTF-8."""
    lines = [f"# {escaped(line)}".rstrip() for line in header.splitlines()]
    if isinstance(mapping.stacks, str):
        lines.append(f"stacks: {mapping.stacks}")
    else:
        lines += _block("stacks", [_list(map(_name, stack)) for stack in mapping.stacks])
    if mapping.prefetch is not None:
        lines.append(f"prefetch: {mapping.prefetch}")
    if mapping.priority is not None:
        lines.append(f"priority: {_list(map(_name, mapping.priority)) if mapping.priority else 'deadline'}")
    lines += _block("layers", [_rule(rule) for rule in mapping.rules])
    return "\n".join(lines) + "\n"


def _block(key: str, items: list[str]) -> list[str]:
    return [f"{key}:", *(f"  - {item}" for item in items)] if items else [f"{key}: []"]


def _rule(rule: Rule) -> str:
    values = {key: getattr(rule, key) for key in RuleEntry.model_fields} | {
        "match": _name(rule.match),
        "cores": None if rule.cores is None else _list(map(str, rule.cores)),
        "split": _sizes(rule.split, "none", rule.shares),
        "tile": _sizes(rule.tile, "whole"),
        "order": rule.order and _list(LOOPS[loop] for loop in rule.order),
        "sparsity": rule.sparsity and _name(str(rule.sparsity)),
        "preload": None if rule.preload is None else str(rule.preload).lower(),
    }
    return _dict((key, value) for key, value in values.items() if value is not None)


def _sizes(sizes: Sizes | None, empty: str, shares: tuple[int, ...] | None = None) -> str | None:
    if not sizes:
        return None if sizes is None else empty
    values: dict[str, object] = {LOOPS[loop]: number for loop, number in sizes}
    return _dict((values | ({LOOPS[sizes[0][0]]: _list(map(str, shares))} if shares else {})).items())


def _list(items: Iterable[str]) -> str:
    return "[" + ", ".join(items) + "]"


def _dict(items: Iterable[tuple[str, object]]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in items) + "}"


def _name(name: str) -> str:
    if re.fullmatch(r"[A-Za-z_/][A-Za-z0-9_/.-]*", name) and name.lower() not in _RESERVED:
        return name
    # Python's escapes (\n, \x85, \u2028) are YAML's too.
    return '"' + escaped(name.replace("\\", "\\\\").replace('"', '\\"')) + '"'
