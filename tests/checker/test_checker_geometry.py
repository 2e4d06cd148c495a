"""The search for overlapping boxes agrees with comparing every pair."""

from itertools import combinations, product

from hypothesis import given
from hypothesis import strategies as st

from stream_sim.checker.geometry import find_overlap

RANGES = st.builds(lambda low, size: (low, low + size), st.integers(0, 7), st.integers(1, 4))
BOXES = st.integers(0, 3).flatmap(lambda rank: st.lists(st.tuples(*[RANGES] * rank), min_size=1, max_size=30))


def points(box):
    return set(product(*(range(*pair) for pair in box)))


@given(BOXES)
def test_against_every_pair(boxes):
    disjoint = []
    for box in boxes:
        trial = [*disjoint, box]
        pairs = {(i, j) for i, j in combinations(range(len(trial)), 2) if points(trial[i]) & points(trial[j])}
        assert find_overlap(trial) in (pairs or {None})
        if not pairs:
            disjoint = trial


def test_a_pinwheel_has_no_overlap():
    arms = [((0, 2), (0, 1)), ((2, 3), (0, 2)), ((1, 3), (2, 3)), ((0, 1), (1, 3))]
    assert find_overlap([*arms, ((1, 2), (1, 2))]) is None


def test_many_rows_beside_many_columns():
    count = 8_000  # Comparing every pair would take minutes.
    rows = [((n, n + 1), (0, count)) for n in range(count)]
    columns = [((0, count), (count + n, count + n + 1)) for n in range(count)]
    assert find_overlap(rows + columns) is None
