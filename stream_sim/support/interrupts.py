"""Ctrl-C, once there is work that it must not discard."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_MOST_HELD = 2  # a hasty second press is no wish to lose the front
_WAIT = b"\nFinishing, to keep what was found. One more Ctrl-C gives that up.\n"


class InterruptGuard:
    """After `hold`, Ctrl-C raises nothing, and work that can end early looks at `is_pressed`."""

    def __init__(self) -> None:
        self.release()

    def hold(self) -> None:
        self._is_holding = True

    def release(self) -> None:
        self._is_holding, self._presses = False, 0

    @property
    def is_pressed(self) -> bool:
        return self._presses > 0

    def __call__(self, *_: object) -> None:
        if not self._is_holding or self._presses == _MOST_HELD:
            raise KeyboardInterrupt
        self._presses += 1
        if self._presses == _MOST_HELD:
            with suppress(OSError):
                os.write(2, _WAIT)  # print is not safe in a handler


@contextmanager
def interrupt_guard() -> Iterator[InterruptGuard]:
    """Nested blocks share one guard, so a hold that a search begins lasts until its caller has saved the result."""
    is_main = threading.current_thread() is threading.main_thread()
    handler = signal.getsignal(signal.SIGINT) if is_main else None
    if isinstance(handler, InterruptGuard):
        yield handler
    elif handler is not signal.default_int_handler:  # a program's own handler stays
        yield InterruptGuard()
    else:
        signal.signal(signal.SIGINT, guard := InterruptGuard())
        try:
            yield guard
        finally:
            signal.signal(signal.SIGINT, handler)
