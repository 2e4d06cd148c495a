"""What a mapping means in a scenario, whose networks may have mappings of their own."""

from dataclasses import replace

from stream_sim.model.rules import Mapping
from stream_sim.model.workload.network import Workload
from stream_sim.support.errors import InputError, did_you_mean
from stream_sim.support.spelling import spelled


def with_own_mappings(mapping: Mapping, workload: Workload) -> tuple[Mapping, Workload]:
    """Moves them from the workload to the end of the run's mapping, which so wins."""
    for network, own in zip(workload.networks, workload.mappings, strict=False):
        stacks = [(network, own.stacks, own.stacks_where)] * (own.stacks != "auto")
        mapping = replace(
            mapping,
            rules=(*mapping.rules, *(replace(rule, network=network) for rule in own.rules)),
            prefetch=own.prefetch if mapping.prefetch is None else mapping.prefetch,
            notes=(*mapping.notes, *own.notes),
            network_stacks=(*mapping.network_stacks, *stacks),
        )
    return mapping, replace(workload, mappings=()) if workload.mappings else workload


def priority_of(mapping: Mapping, workload: Workload) -> tuple[int, ...] | None:
    """The networks by their numbers."""
    names, where = mapping.priority, mapping.priority_where
    if names is None:
        return None
    if not workload.timings:
        raise InputError(f"{where}: only the networks of a scenario have priorities. Leave it out.")
    names = tuple(dict.fromkeys(spelled(name, workload.networks) for name in names))
    for name in names:
        if name not in workload.networks:
            raise InputError(f'{where}: the scenario has no network "{name}". {did_you_mean(name, workload.networks)}')
    if names and (missing := [name for name in workload.networks if name not in names]):
        raise InputError(f'{where}: "{missing[0]}" is missing. List every network, the most urgent first.')
    return tuple(map(workload.networks.index, names))
