"""Shortens the first run: while this process compiles the mapper, a second one compiles the scheduler."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, Popen

from stream_sim.support.jit import on_compile
from stream_sim.support.process import processors


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """If nothing needs compiling, nothing is started. If the second process fails, this one does its work later."""
    command = [sys.executable, "-P", "-m", "stream_sim.engine.schedule.warm_up"]
    started: list[Popen[bytes] | None] = []

    def start() -> None:
        if not started:
            started.append(None)
            if processors() > 1 and not getattr(sys, "frozen", False):
                with suppress(OSError):
                    started[0] = Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)

    try:
        with on_compile(start):
            yield
        for process in filter(None, started):
            process.wait()
    finally:
        for process in filter(None, started):
            process.kill()
            process.wait()
