"""The order of a scenario's tiles: a list schedule, in which a frame keeps the pace that it has alone.

A frame that is held up is late by as much from then on. A core never leaves a tile unfinished, so an urgent frame
waits for the one that runs. After that, others get only those gaps of it into which their tiles fit.
"""

import numpy as np

from stream_sim.support.jit import INDEX, NONE, NUMBER, Array, helper, kernel, record

# A tile. Those of a frame lie together, in order. Times count from its release.
STEP = record(claim=NUMBER, cycles=NUMBER, core=INDEX, next_on_core=INDEX)
FRAME = record(release=NUMBER, lag=NUMBER, urgency=INDEX, cursor=INDEX, end=INDEX)  # the lowest urgency goes first


def interleaved(steps: Array, frames: Array, core_count: int) -> Array:
    """The steps in their order. `frames` are by release."""
    order = np.empty(len(steps), INDEX)
    _interleave(steps, frames, np.full((len(frames), core_count), NONE, INDEX), np.zeros(core_count, NUMBER), order)
    return order


@kernel
def _interleave(steps: Array, frames: Array, next_on_core: Array, free_at: Array, order: Array) -> None:
    for number in range(len(frames)):
        frames[number].lag = frames[number].release
        for index in range(frames[number].end - 1, frames[number].cursor - 1, -1):
            step = steps[index]
            step.next_on_core, next_on_core[number, step.core] = next_on_core[number, step.core], index
    first = 0
    for position in range(len(order)):
        while frames[first].cursor == frames[first].end:
            first += 1
        best, soonest = NONE, 0
        for number in range(first, len(frames)):
            frame = frames[number]
            if best != NONE and frame.release > soonest:
                break
            if frame.cursor < frame.end:
                step = steps[frame.cursor]
                start = max(step.claim + frame.lag, free_at[step.core])
                is_first = best == NONE or (start, frame.urgency) < (soonest, frames[best].urgency)
                if is_first and not _is_in_the_way(steps, frames, next_on_core, first, number, start):
                    best, soonest = number, start
        frame = frames[best]
        step, order[position] = steps[frame.cursor], frame.cursor
        frame.lag, frame.cursor = soonest - step.claim, frame.cursor + 1
        free_at[step.core], next_on_core[best, step.core] = soonest + step.cycles, step.next_on_core


@helper
def _is_in_the_way(steps: Array, frames: Array, next_on_core: Array, first: int, number: int, start: int) -> bool:
    """Whether a frame's next tile would hold up a more urgent frame that has been released."""
    step = steps[frames[number].cursor]
    for other in range(first, len(frames)):
        if frames[other].release > start:
            break
        due = next_on_core[other, step.core]
        is_rival = due != NONE and frames[other].urgency < frames[number].urgency
        if is_rival and steps[due].claim + frames[other].lag < start + step.cycles:
            return True
    return False
