"""Finds and explains the best ways to run a neural network on a multi-core accelerator."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stream_sim.analyzing import analyze
from stream_sim.api import check, cost_layer, evaluate, explore, inspect
from stream_sim.array_dataflow.job import dataflow
from stream_sim.comparing import compare
from stream_sim.errors import InputError
from stream_sim.optimization.optimize import optimize
from stream_sim.quantization.job import quantize
from stream_sim.sweeping.job import sweep
from stream_sim.version import __version__

if TYPE_CHECKING:
    from stream_sim.evaluation.scme import StreamCostModelEvaluation
    from stream_sim.workload.operators import register_operator

__all__ = [
    "InputError",
    "StreamCostModelEvaluation",
    "__version__",
    "analyze",
    "check",
    "compare",
    "cost_layer",
    "dataflow",
    "evaluate",
    "explore",
    "inspect",
    "optimize",
    "quantize",
    "register_operator",
    "sweep",
]

# Imported late, since they load NumPy and onnx.
_LATE = {"StreamCostModelEvaluation": "evaluation.scme", "register_operator": "workload.operators"}


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LATE[name]}"), name)
