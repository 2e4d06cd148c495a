"""Where jobs run: on local processes, or on a Dask cluster."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from stream_sim.studies.sweep.points import PointJob, PointOutcome, failed, run_point
from stream_sim.support.errors import InputError

_CONNECT_S, _DYING_S = 10, 2
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Pool(NamedTuple):
    submit: Callable[[PointJob], "Future[PointOutcome]"]  # the future raises if the job is lost with its worker
    count_workers: Callable[[], int]  # it raises if the pool is lost


@contextmanager
def local_pool(count: int) -> Iterator[Pool]:
    workers = _Processes()
    with ThreadPoolExecutor(count) as threads:
        try:
            yield Pool(lambda job: threads.submit(workers.run, job), lambda: count)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            workers.close()


class _Processes:
    """One for each thread that asks. multiprocessing's pools would run a user's script again in each worker unless it
    guards its main, and when one worker dies they cannot tell which job it had.
    """

    def __init__(self) -> None:
        self._by_thread: dict[int, subprocess.Popen[bytes]] = {}
        self._lock, self._is_closed = threading.Lock(), False

    def run(self, job: PointJob) -> PointOutcome:
        if (process := self._own()) is None:
            return failed("The sweep was ended.")
        assert process.stdin and process.stdout
        try:
            pickle.dump(job, process.stdin)
            process.stdin.flush()
            outcome: PointOutcome = pickle.load(process.stdout)
            return outcome
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                process.wait(_DYING_S)  # for its own status, rather than that of our kill
            _end(process)
        cure = "Memory may be short." if process.returncode < 0 else "It gave its reason on standard error."
        raise ChildProcessError(f"its worker died with status {process.returncode}. {cure}")

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for process in self._by_thread.values():
                _end(process)

    def _own(self) -> "subprocess.Popen[bytes] | None":
        with self._lock:
            process = self._by_thread.get(threading.get_ident())
            if not self._is_closed and (process is None or process.poll() is not None):
                command = [sys.executable, "-P", "-m", "stream_sim.studies.sweep.worker"]
                paths = os.pathsep.join(map(os.path.abspath, sys.path))
                environment = _ONE_THREAD | dict(os.environ) | {"PYTHONPATH": paths}
                process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
                self._by_thread[threading.get_ident()] = process
            return None if self._is_closed else process


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()


@contextmanager
def dask_pool(scheduler: Any) -> Iterator[Pool]:
    """`scheduler` is an address, or a Client, which stays open."""
    client = _connected(scheduler) if isinstance(scheduler, str) else scheduler

    def count_workers() -> int:
        with suppress(OSError):
            if client.status == "running":
                return int(sum(client.nthreads().values()))
        raise InputError("The Dask scheduler is gone. The points that are stored are kept: run the sweep again.")

    try:
        executor = client.get_executor(pure=False)
        try:
            yield Pool(partial(executor.submit, run_point), count_workers)
        finally:
            if client.status == "running":
                executor.shutdown(wait=False)  # it cancels what is left
    finally:
        if client is not scheduler:
            client.close()


def _connected(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. Install stream-sim with its extra, as pip install ".[cluster]", or leave it out.'
        ) from None
    try:
        return Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise InputError(
            f'--scheduler: no Dask scheduler answers at "{address}". Give the address that `dask scheduler` prints, '
            "such as tcp://127.0.0.1:8786."
        ) from None
