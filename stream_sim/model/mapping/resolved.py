"""Constraints as a mapping again, so that a later search can be held to them."""

from stream_sim.model.mapping.constraints import Constraints
from stream_sim.model.mapping.rules import Mapping


def as_mapping(constraints: Constraints) -> Mapping:
    """One rule for each layer that a core runs. On the constraints' own workload, it resolves to the same."""
    layers = constraints.workload.layers
    stacks = tuple(tuple(layers[index].name for index in stack) for stack in constraints.stacks or ())
    return Mapping(stacks or "auto", tuple(rule for rule in constraints.rules if rule.cores), constraints.prefetch)
