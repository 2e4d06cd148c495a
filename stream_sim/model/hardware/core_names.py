"""Sets of cores, in words."""

from collections.abc import Collection, Iterable
from itertools import groupby


def format_cores(cores: Iterable[int]) -> str:
    """Such as "0-1, 4, 8-15"."""
    words = []
    for _, group in groupby(enumerate(sorted(cores)), key=lambda ranked: ranked[1] - ranked[0]):
        run = [str(core) for _, core in group]
        words += [f"{run[0]}-{run[-1]}"] if len(run) > 1 else run
    return ", ".join(words)


def name_cores(cores: Collection[int]) -> str:
    """Such as "core 4", or "cores 0-3 and 5"."""
    return f"core{'s' * (len(cores) > 1)} {' and '.join(format_cores(cores).rsplit(', ', 1))}"
