"""A local worker: it answers each pickled job on standard input, and ends when that does."""

import os
import pickle
import signal
import sys
from contextlib import suppress


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C would pass for the end of a search. The sweep ends us.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that no library's print gets among them
    from stream_sim.studies.sweep.points import run_point

    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError), answers:
        while True:
            pickle.dump(run_point(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


if __name__ == "__main__":
    main()
