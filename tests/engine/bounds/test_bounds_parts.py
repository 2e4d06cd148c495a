"""The pieces of the bounds, against slow and obvious twins."""

import itertools
import math
from random import Random

import numpy as np
import pytest
from random_models import random_model

from stream_sim.engine.bounds.footprints import Footprint, elements_read, leading_box
from stream_sim.engine.bounds.sharing import least_time
from stream_sim.formats.workload import read_workload
from stream_sim.model.hardware.core_names import name_cores


def walked(read):
    """The elements that a read touches, point by point."""
    points = set(itertools.product(*map(range, read.extents)))
    for index_map in read.maps:
        points = {image for point in points for image in itertools.product(*(indices(a, point) for a in index_map))}
    return points


def indices(axis, point):
    first = (sum(coefficient * point[source] for source, coefficient in axis.terms) + axis.offset) // axis.divisor
    reached = (index % axis.size if axis.wraps else index for index in range(first, first + axis.span))
    return [index for index in reached if 0 <= index < axis.size]


@pytest.mark.slow
def test_the_elements_read_are_those_of_walking_the_points():
    partial = joined = 0
    for seed in range(120):
        rng, reads = Random(seed), {}
        for layer in read_workload(random_model(rng, rng.randint(1, 6))).layers:
            for operand in layer.inputs if math.prod(layer.dims) < 1500 else ():
                for source in operand.sources:
                    extents = tuple(rng.choice([size, size, rng.randint(1, size)]) for size in layer.dims)
                    reads.setdefault(source.tensor, set()).add(Footprint(extents, (operand.axes, *source.view)))
        for tensor, each in reads.items():
            touched = {read: walked(read) for read in each}
            union = set().union(*touched.values())
            assert elements_read(tensor.shape, each) == len(union), seed
            for read, elements in touched.items():
                assert set(itertools.product(*map(range, leading_box(read)))) <= elements, seed
                assert math.prod(leading_box(read)) == len(elements) or len(elements) < math.prod(tensor.shape), seed
            partial += len(union) < math.prod(tensor.shape)
            joined += len(union) > max(map(len, touched.values()))
    assert partial >= 50
    assert joined >= 3


def best_two_core_time(cycles):
    """Layers go to the first core in the order in which they favour it, and one of them is cut."""
    ordered = sorted(cycles.tolist(), key=lambda pair: pair[0] / pair[1])
    times = []
    for cut, (first, second) in enumerate(ordered):
        before, after = sum(pair[0] for pair in ordered[:cut]), sum(pair[1] for pair in ordered[cut + 1 :])
        share = min(max((after + second - before) / (first + second), 0), 1)
        times.append(max(before + share * first, after + (1 - share) * second))
    return min(times)


def test_two_cores_share_work_as_a_greedy_cut_does():
    rng = np.random.default_rng(0)
    for _ in range(100):
        cycles = rng.integers(1, 1000, (rng.integers(1, 9), 2)).astype(float)
        assert least_time(cycles)[0] == pytest.approx(best_two_core_time(cycles))


def test_alike_cores_take_as_long_as_their_most_crowded_subset():
    rng = np.random.default_rng(1)
    for _ in range(100):
        work, allowed = rng.integers(1, 1000, 8), rng.random((8, 5)) < 0.3
        allowed[np.arange(8), rng.integers(0, 5, 8)] = True
        subsets = [np.array(flags) for flags in itertools.product([True, False], repeat=5) if any(flags)]
        crowded = max(work[~(allowed & ~subset).any(axis=1)].sum() / subset.sum() for subset in subsets)
        assert least_time(np.where(allowed, work[:, None], np.inf))[0] == pytest.approx(crowded)


def test_cores_are_named_in_runs():
    assert [name_cores(cores) for cores in ([4], [3, 0, 1, 2, 5])] == ["core 4", "cores 0-3 and 5"]


@pytest.mark.parametrize("cores", [1, 2, 3, 64])
def test_cores_that_differ_only_in_speed_work_as_one_with_the_sum_of_their_speeds(cores):
    rng = np.random.default_rng(cores)
    work, speeds = 10 ** rng.uniform(0, 12, 600), rng.uniform(1, 1000, cores)
    time, prices = least_time(work[:, None] / speeds)
    assert time == pytest.approx(work.sum() / speeds.sum(), rel=1e-11)
    assert prices == pytest.approx(speeds / speeds.sum())


@pytest.mark.parametrize(
    ("cycles", "time", "prices"),
    [
        ([[9, np.inf], [2, 4]], 9, [1, 0]),
        ([[np.inf, 9], [4, 2]], 9, [0, 1]),
        ([[2, np.inf], [6, 6], [np.inf, 2]], 5, [0.5, 0.5]),
        ([[3, np.inf, np.inf], [4, np.inf, np.inf], [np.inf, np.inf, 6]], 7, [1, 0, 0]),
    ],
)
def test_cores_with_time_to_spare_have_no_price(cycles, time, prices):
    found = least_time(np.array(cycles))
    assert (found[0], found[1].tolist()) == (time, prices)
