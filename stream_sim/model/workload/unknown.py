"""Operators whose work we cannot know. A run refuses them, unless the user names them as free."""

from collections.abc import Iterable
from dataclasses import replace

from stream_sim.model.workload.network import Layer, Workload
from stream_sim.support.errors import InputError, did_you_mean


def unknown_layers(workload: Workload) -> list[Layer]:
    return [layer for layer in workload.layers if layer.kind == "host" and layer.host_operations is None]


def check_known(workload: Workload) -> None:
    if unknown := unknown_layers(workload):
        listed = ", ".join(f"{layer.name} ({layer.op})" for layer in unknown[:20]) + ", ..." * (len(unknown) > 20)
        flags = " ".join(f"--free-op {op}" for op in dict.fromkeys(layer.op for layer in unknown))
        raise InputError(
            f"{workload.name}: the work of {listed} cannot be known, so no figure would be true. "
            f"Describe it with stream_sim.register_operator, or if it is negligible, add {flags} (free_ops in Python)."
        )


def op_names(names: object) -> tuple[str, ...]:
    listed = [names] if isinstance(names, str) else list(names) if isinstance(names, Iterable) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise InputError(f'free_ops: {names!r} will not do. Give operator types, such as ["acme.Decode"].')
    return tuple(dict.fromkeys(map(str, listed)))


def with_free_ops(workload: Workload, names: tuple[str, ...]) -> Workload:
    """A name is an operator's type, with or without its domain, or a layer's name."""
    if not names:
        return workload
    open_layers = [x for x in workload.layers if x.kind == "host" and not x.host_operations]
    free: dict[Layer, None] = {}
    for name in names:
        if not (own := [x for x in open_layers if name in (x.name, x.op, x.op.rpartition(".")[2])]):
            cure = did_you_mean(name, {x.op: None for x in open_layers}) if open_layers else "Leave it out."
            raise InputError(f"--free-op {name}: {workload.name} has no such operator whose work is unknown. {cure}")
        free |= dict.fromkeys(own)
    note = f"As asked, these take no operations, and only move their operands: {', '.join(x.name for x in free)}."
    return replace(
        workload,
        layers=tuple(replace(layer, host_operations=0) if layer in free else layer for layer in workload.layers),
        assumptions=tuple(dict.fromkeys((note, *workload.assumptions))),
    )
