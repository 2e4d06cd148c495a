"""The options of a run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, get_args

from stream_sim.model.mapping.constraints import Fusion
from stream_sim.support.errors import InputError, check_flag
from stream_sim.support.process import MOST_JOBS, processors

DEFAULT_EVALUATIONS = 10_000
_LEAST = {
    "batch": 1,
    "seed": 0,
    "evaluations": 1,
    "patience": 1,
    "nb_ga_individuals": 2,
    "nb_ga_generations": 0,
    "jobs": 1,
}


@dataclass(frozen=True, kw_only=True)
class Options:
    workload: Any  # a path, an example's name, an onnx.ModelProto, or a Workload; or a list of them
    hardware: Any  # a path, an example's name, a dict shaped like the file, or an Accelerator
    mapping: Any = None  # a path, a dict shaped like the file, a Mapping, or a function that makes one for a Workload
    activation_bits: int | None = None  # of float tensors; 8 by default
    weight_bits: int | None = None
    kv_bits: int | None = None  # of a KV cache; by default, as activations
    expert_skew: float | None = None  # of the load on experts; 0 is even
    dims: dict[str, int] | None = None
    input_shapes: dict[str, tuple[int, ...]] | None = None
    batch: int = 1  # inputs that go through the chip together
    free_ops: str | Sequence[str] | None = None  # operators whose work is unknown, to take as none
    strict: bool = False  # makes an operator on the host an error
    fusion: Fusion = "auto"
    objectives: Any = ("latency", "energy")  # names, or functions of a plan's figures
    preload: bool = False  # lets weights lie on chip from the start, where they fit
    max_latency: float | str | None = None  # cycles, or text with a unit
    max_energy: float | str | None = None  # pJ
    max_memory: float | str | None = None  # bits
    max_power: float | str | None = None  # mW, in the mean
    min_throughput: float | str | None = None  # inferences a second, sustained
    limits: Any = None  # a dict: the most that each function may give
    baseline: Any = None  # a mapping to start from, and to compare with
    resume: Any = None  # a hall of fame, its pickle, or the folder of its run
    seed: int = 0
    evaluations: int | None = None
    patience: int | None = None  # evaluations with no progress, after which the search ends
    nb_ga_individuals: int = 64
    nb_ga_generations: int | None = None
    time_limit: float | None = None  # seconds
    jobs: int | None = None  # processes; they never change the result
    progress: bool | None = None  # a bar on standard error; by default, if that is a terminal

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            value = getattr(self, name)
            if value is None and getattr(Options, name) is None:
                continue
            if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
                raise InputError(f"{name}: {value!r} will not do. Give a whole number, at least {least}.")
            object.__setattr__(self, name, int(value))
        if (self.jobs or 1) > MOST_JOBS:
            raise InputError(f"jobs: {self.jobs} is more than {MOST_JOBS}. Give about one per processor.")
        for name in ("strict", "preload"):
            check_flag(name, getattr(self, name))
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, Real) and 0 < limit < math.inf):
            raise InputError(f"time_limit: {limit!r} will not do. Give a positive number of seconds.")
        if self.fusion not in get_args(Fusion):
            raise InputError(f"fusion: {self.fusion!r} will not do. Give auto, none or all.")

    @property
    def processes(self) -> int:
        # Few children are bred at a time, so more would mostly wait.
        return self.jobs or min(processors(), 4)
