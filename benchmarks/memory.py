"""Peak memory, on Linux and macOS."""

import resource
import sys


def peak_memory_mb(usage: resource.struct_rusage | None = None) -> float:
    """By default, of this process."""
    return (usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
