"""Plans to start from."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from random import Random
from typing import NamedTuple

from stream_sim.engine.schedule.simulator import CostedPlan, Outcome, PreloadsTooLarge
from stream_sim.engine.tiling.plan import LayerPlan, Plan
from stream_sim.engine.tiling.tiler import TooFine
from stream_sim.model.loops import SPACE_LOOPS, WEIGHTS
from stream_sim.search.descent import measure
from stream_sim.search.draft import Draft
from stream_sim.search.heuristics import SeedingHeuristic, coarse_heuristics, first_heuristics, is_huge, lay_out
from stream_sim.search.sizes import in_pieces
from stream_sim.search.space import Space, cuts_of
from stream_sim.search.splits import SPLIT_LOOPS, even_option, soonest
from stream_sim.search.tuning import is_better, tuned_plan
from stream_sim.support.errors import InputError

_MANY_TILES = 10_000  # a plain plan of more has tiles that halving has left too small


class First(NamedTuple):
    """The plan that a search begins with."""

    job: CostedPlan
    outcome: Outcome
    obstacle: str | None = None  # why it is not the default plan


def plain_plan(space: Space) -> Plan:
    """Layer by layer, in whole tiles, each shared evenly over the cores that compute it soonest."""
    choices = {index: _default_choice(space, index) for index in dict.fromkeys(space.identical)}
    return space.plan([choices[first] for first in space.identical], [True] * len(space.layers), None)


def first_job(space: Space, starts: Sequence[Plan] = (), is_searched: bool = False) -> First:
    """The default plan, or else the first of some others that can be simulated. Its errors are the user's to see."""
    default = plain_plan(space)
    try:
        if is_searched and is_huge(space):  # the default plan would take longest of all to simulate
            return First(*simulated(space, seeded(space, default, *next(first_heuristics(space)))))
        return _default_job(space, default)
    except InputError as error:
        failure = error
    excess = failure.__context__ if isinstance(failure.__context__, TooFine) else None
    others: list[Callable[[], Plan]] = [
        *(partial(seeded, space, default, heuristic, None) for heuristic in coarse_heuristics()),
        *(partial(adopted, space, default, plan) for plan in starts),
        *(partial(seeded, space, default, *heuristic) for heuristic in first_heuristics(space)),
    ]
    tried = {default}
    for make in others:
        with suppress(InputError):
            if (plan := make()) not in tried:
                tried.add(plan)
                return First(*simulated(space, plan), f"it has {excess}." if excess else str(failure))
    raise _too_large(space, excess) if excess else failure


def _default_job(space: Space, plain: Plan) -> First:
    """Layers that are tuned alone may suit each other badly, so the plain plan stays unless they do better."""
    with suppress(InputError):
        tuned = plain if space.goals[0] == "memory" else tuned_plan(space, plain)
        other = First(*_with_preloads(space, tuned))
        if tuned == plain or space.simulator.cost(plain).tile_count > max(other.job.tile_count, _MANY_TILES):
            return other
        first = First(*_with_preloads(space, plain))
        now, then = first.outcome.figures, other.outcome.figures
        is_gain = then.excess_bits <= now.excess_bits and is_better(measure(space, then), measure(space, now))
        return other if is_gain else first
    return First(*_with_preloads(space, plain))


def _too_large(space: Space, excess: TooFine) -> InputError:
    """Unless the mapping sets the tiles, the largest that fit have been tried."""
    workload, rules = space.constraints.workload, space.constraints.rules
    if pinned := next((rule for rule in rules if rule.cores and (rule.tile or rule.tiles)), None):
        cure = f"Leave the tiles to the search, or make them larger ({pinned.where}). Or give a smaller workload"
    else:
        cure = "No choice of tiles helped. Give a smaller workload"
    return InputError(
        f"{workload.name} on {space.constraints.accelerator.name}: every plan tried passes the simulator's limit, the "
        f"default one with {excess}. {cure}: fewer layers, or a smaller --dim, --input-shape or --batch."
    )


def _with_preloads(space: Space, plan: Plan) -> tuple[CostedPlan, Outcome]:
    """In smaller tiles if preloaded weights need the room, or the rounding of compressed blocks does."""
    draft = Draft(space, Random(0), plan)
    for share in (0.9, 0.5, 0.25) if space.may_preload else ():
        with suppress(PreloadsTooLarge):
            preloading = Draft(space, Random(0), draft.plan())
            preload_what_fits(preloading, share)
            return simulated(space, preloading.plan())
    for count in (2, 4, 16, 64, 1024):
        with suppress(PreloadsTooLarge):
            return simulated(space, draft.plan())
        for index in space.on_chip:
            draft.set(index, in_pieces(space, index, draft.layers[index], SPACE_LOOPS, count))
    plan, fitter = draft.plan(), space.simulator.fitter.at_whole_bits()
    return simulated(space, plan._replace(layers=tuple(fitter.fit(*each) for each in enumerate(plan.layers))))


def simulated(space: Space, plan: Plan) -> tuple[CostedPlan, Outcome]:
    job = space.simulator.cost(plan)
    return job, space.simulator.simulate(job)


def seeded(space: Space, start: Plan, heuristic: SeedingHeuristic, prefetch: int | None) -> Plan:
    draft = Draft(space, Random(0), start._replace(prefetch=prefetch))
    lay_out(draft, 0, len(space.layers), heuristic)
    preload_what_fits(draft, 1 - heuristic.room_share)
    return draft.plan()


def adopted(space: Space, start: Plan, plan: Plan) -> Plan:
    """Somebody's plan, as far as the mapping allows it, and else as `start` has it."""
    draft = Draft(space, Random(0), start)
    draft.cuts, draft.prefetch, draft.priority = cuts_of(plan), plan.prefetch, plan.priority
    for index in space.on_chip:
        draft.set(index, plan.layers[index])
    return (
        draft.plan()
        if space.constraints.stacks or space.constraints.network_stacks
        else draft.plan()._replace(stacks=plan.stacks)
    )


def preload_what_fits(draft: Draft, share: float) -> None:
    """Where the mapping leaves it open, from the first layer on: later weights have time to be fetched."""
    space = draft.space
    free_bits = {p[WEIGHTS]: share * bits[WEIGHTS] for p, bits in zip(space.memories, space.capacity_bits, strict=True)}
    for index in space.on_chip:
        if space.constraints.rules[index].preload == "auto":
            choice, estimate = draft.layers[index], space.estimates[index]
            bits = estimate.bits(choice.partition(estimate.dims), "weights")
            left = free_bits.copy()
            for core in choice.cores:
                left[space.memories[core][WEIGHTS]] -= bits
            fits = bits > 0 and min(left.values()) >= 0
            free_bits = left if fits else free_bits
            draft.set(index, choice._replace(preload=fits))


def _default_choice(space: Space, index: int) -> LayerPlan:
    try:
        return space.settle(index, _even_and_soonest(space, index))
    except InputError:  # too many tiles for the memories of the soonest cores
        roomiest = sorted(space.cores[index], key=lambda core: -min(space.capacity_bits[core]))
        cores, split = roomiest[: space.partition_counts(index)[0]], space.constraints.rules[index].split or ()
        return space.settle(index, even_option(space, index, tuple(cores), split).choice)


def _even_and_soonest(space: Space, index: int) -> LayerPlan:
    layer, cores, pinned = space.layers[index], space.cores[index], space.constraints.rules[index].split
    if not cores:
        return space.whole(index, ())

    def splits() -> Iterator[tuple[tuple[int, int], ...]]:
        yield ()
        for count in range(2, len(cores) + 1):
            if count <= 4 or count == len(cores) or count.bit_count() == 1:
                yield from (((n, count),) for n in SPLIT_LOOPS if count <= layer.dims[n] and n not in layer.whole_loops)

    return soonest([even_option(space, index, cores, split) for split in (splits() if pinned is None else [pinned])], 0)
