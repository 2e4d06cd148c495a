"""Walks a sweep's points, and runs those that are not stored. It holds only a few jobs at a time."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from functools import cache, lru_cache
from typing import Any

from stream_sim.evaluation.storage import to_json
from stream_sim.studies.sweep.networks import OF_THE_READER
from stream_sim.studies.sweep.points import PointJob, PointOutcome, failed, model_version
from stream_sim.studies.sweep.pools import Pool
from stream_sim.studies.sweep.shipping import packed_models
from stream_sim.studies.sweep.store import Store
from stream_sim.studies.sweep.study import Design, Study
from stream_sim.support.assumptions import Topic, topics_of
from stream_sim.support.errors import InputError

Row = dict[str, Any]
_JOBS_PER_WORKER = 2  # so that the next is there as one ends
_LOOK_S = 2.0


class Driver:
    def __init__(self, study: Study, store: Store | None) -> None:
        self._study, self._store = study, store
        self.rows: list[Row] = []
        self.stored_count = self.run_count = 0
        self.notes: dict[str, int] = {}  # the points' assumptions, and how many make each
        self.topics: dict[str, Topic] = {}  # of those notes. A chip reaches its worker without them
        self._waiting: dict[str, list[Row]] = {}  # by key. Points may be alike, as if a varied size is not theirs
        self._models = cache(packed_models)  # once, since a model's own caches may fill meanwhile
        self._chip = lru_cache(maxsize=256)(self._changed_chip)

    def jobs(self) -> Iterator[tuple[str, PointJob]]:
        """Those still to run, with their keys. On its way, it makes every row."""
        study = self._study

        def reading(number: int) -> str:
            options = study.options_of(study.designs[number])
            return json.dumps([options.get(key) for key in OF_THE_READER])

        order = sorted(range(len(study.designs)), key=reading)  # so that a workload is read once for each reading
        for workload in range(len(study.networks.labels)):
            for number in order:
                row: Row = {"design": number, "workload": workload}
                self.rows.append(row)
                if job := self._job(study.designs[number], workload, row):
                    key = job.key
                    if key in self._waiting:
                        self._waiting[key].append(row)
                    elif self._store and (figures := self._store.figures(key)):
                        self._fill(row, key, figures)
                        self.stored_count += 1
                    else:
                        self._waiting[key] = [row]
                        yield key, job

    def run(self, pool: Pool, on_change: Callable[[int], None]) -> None:
        """`on_change` is given the number of workers.

        A job may be lost to another that shares its worker, its queue or its machine's memory. So those that are lost
        run again at the end, each alone, and only a loss there is the job's own.
        """
        lost = list(self._run(self.jobs(), pool, on_change))
        for key, job, _ in lost:
            for *_, error in self._run(iter([(key, job)]), pool, on_change):
                self._finish(key, failed(f"It failed alone too. {type(error).__name__}: {error}"))

    def _run(
        self, jobs: Iterator[tuple[str, PointJob]], pool: Pool, on_change: Callable[[int], None]
    ) -> Iterator[tuple[str, PointJob, BaseException]]:
        """Finishes those that return, and yields those that the pool loses."""
        running: dict[Future[PointOutcome], tuple[str, PointJob]] = {}
        workers, looked_at = 0, -float("inf")
        while True:
            if time.monotonic() - looked_at >= _LOOK_S:
                workers, looked_at = pool.count_workers(), time.monotonic()
            while len(running) < _JOBS_PER_WORKER * max(workers, 1) and (pair := next(jobs, None)):
                running[pool.submit(pair[1])] = pair
            if not running:
                return
            on_change(workers)
            for future in wait(running, _LOOK_S, FIRST_COMPLETED).done:
                key, job = running.pop(future)
                try:
                    outcome = future.result()
                except (Exception, CancelledError) as error:
                    pool.count_workers()  # it raises if the whole pool is lost
                    yield key, job, error
                else:
                    self._finish(key, outcome)

    def _finish(self, key: str, outcome: PointOutcome) -> None:
        is_kept = outcome.figures["status"] != "failed"  # a failure may be the machine's, so it is tried again
        if self._store and is_kept:
            self._store.add(key, outcome)
        for row in self._waiting.pop(key):
            self._fill(row, key if self._store and is_kept else None, outcome.figures)
            self.run_count += 1

    def _fill(self, row: Row, key: str | None, figures: dict[str, Any]) -> None:
        row.update(figures, point=key and f"points/{key}")
        self.topics |= row.pop("assumption_topics", {})
        for note in row.pop("assumptions", ()):
            self.notes[note] = self.notes.get(note, 0) + 1

    def _job(self, design: Design, workload: int, row: Row) -> PointJob | None:
        study = self._study
        try:
            chip, row["area_mm2"], models = self._chip(design.chip, json.dumps(study.changes_of(design)))
            if (budget := study.file.area.budget) and row["area_mm2"] > budget:
                row.update(status="over budget", reason=f"It takes {row['area_mm2']:.5g} mm2, of {budget:g}.")
                return None
            return PointJob(model_version(), chip, study.networks.setting(workload, study.options_of(design)), models)
        except InputError as error:
            row.update(status="infeasible", reason=str(error))
            return None

    def _changed_chip(self, index: int, changes: str) -> tuple[bytes, float, bytes]:
        chip, area_mm2 = self._study.chips[index].changed([(tuple(keys), value) for keys, value in json.loads(changes)])
        self.topics |= topics_of(chip.assumptions)
        names = frozenset(core.cost_model for core in chip.cores if core.cost_model)
        return to_json(chip), float(f"{area_mm2:.12g}"), self._models(names)
