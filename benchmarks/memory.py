"""Peak memory, on Linux and macOS."""

import os
import resource
import subprocess
import sys
import time


def peak_memory_mb(usage: resource.struct_rusage | None = None) -> float:
    """By default, of this process."""
    return (usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def run_command(*words: object, folder: str | None = None) -> tuple[float, resource.struct_rusage]:
    """The seconds of one of our commands, from its start to its files, and what its process used."""
    command, start = [sys.executable, "-m", "stream_sim.cli", *map(str, words)], time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    return time.perf_counter() - start, usage
