"""Each tile reads all that it depends on, and no more, in random models under random plans."""

import random

import pytest
from dependency_oracle import Oracle
from dependency_plans import random_mapping, schedule_of
from random_models import OPERATORS, conv_transpose, random_model

from stream_sim.checker import check_schedule
from stream_sim.support.errors import InputError

MOST_CLAIMS = 300  # tried for one schedule
# After these a box may be no box, and its enclosing box is read.
ENCLOSED = {
    *("Reshape", "Flatten", "DepthToSpace", "SpaceToDepth", "Tile", "Resize"),
    *("Gather", "GatherElements", "GatherND"),
}
# These read elements that matter only at some values or positions.
HIDDEN = {"PRelu", "Where", "Greater", "LessOrEqual", "ArgMax", "Trilu", "CumSum"}


def assert_reads_suffice(rng, model, schedule):
    assert check_schedule(schedule) == []
    claims = Oracle(model, schedule).claims()
    assert claims
    tried = rng.sample(claims, min(len(claims), MOST_CLAIMS))
    assert [claim.who for claim in tried if not claim.holds()] == []


@pytest.mark.parametrize("seed", range(80))
def test_reads_suffice_under_a_random_mapping(seed):
    rng = random.Random(seed)
    model = random_model(rng)
    assert_reads_suffice(rng, model, schedule_of(model, random_mapping(rng, model)))


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.__name__)
def test_reads_suffice_in_chains_rich_in_one_operator(operator):
    for seed in range(2):
        rng = random.Random(f"{operator.__name__} {seed}")
        model = random_model(rng, 5, OPERATORS | {operator: 150})
        assert_reads_suffice(rng, model, schedule_of(model, random_mapping(rng, model)))


def tight_schedule(model, memory_bytes):
    """The schedule in this much memory, doubled until the smallest tiles fit."""
    try:
        return schedule_of(model, memory_bytes=memory_bytes)
    except InputError:
        if memory_bytes > 4096:
            raise
        return tight_schedule(model, 2 * memory_bytes)


@pytest.mark.parametrize("seed", range(1000, 1030))
def test_reads_suffice_when_memory_forces_cuts(seed):
    rng = random.Random(seed)
    model = random_model(rng)
    assert_reads_suffice(rng, model, tight_schedule(model, rng.choice([24, 48, 96, 200])))


def has_exact_reads(probe):
    """Whether a layer's reads should be just the box that matters, and an experiment can find that box."""
    if probe.ops & (ENCLOSED | HIDDEN):
        return False
    return not any(node.op_type == "Sub" and len(set(node.input)) == 1 for node in probe.nodes)


@pytest.mark.parametrize("first_seed", range(2000, 2050, 5))
def test_only_what_matters_is_read(first_seed):
    tried = []
    for seed in range(first_seed, first_seed + 5):
        rng = random.Random(seed)
        # The box of a phase is enclosing too, and may begin one element early.
        model = random_model(rng, operators=OPERATORS | {conv_transpose: 0})
        oracle = Oracle(model, schedule_of(model, random_mapping(rng, model)))
        claims = [claim for claim in oracle.of_tiles() if has_exact_reads(claim.probe)]
        tried += rng.sample(claims, min(len(claims), 15))
    assert tried
    assert [fault for claim in tried for fault in claim.surplus()] == []
