"""Finds and explains the best ways to run a neural network on a multi-core accelerator."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stream_sim.api import check, cost_layer, evaluate, explore, inspect
from stream_sim.studies.analyze import analyze
from stream_sim.studies.calibrate.job import calibrate, validate
from stream_sim.studies.compare import compare
from stream_sim.studies.dataflow.job import dataflow
from stream_sim.studies.export import export
from stream_sim.studies.llm.job import llm
from stream_sim.studies.optimize.job import optimize
from stream_sim.studies.quantize.job import quantize
from stream_sim.studies.sweep.job import sweep
from stream_sim.support.errors import InputError
from stream_sim.support.version import __version__

if TYPE_CHECKING:
    from stream_sim.evaluation.scme import StreamCostModelEvaluation
    from stream_sim.formats.onnx.operators import register_operator
    from stream_sim.model.cost_models import Cost, CostModel, Tile, register_cost_model
    from stream_sim.search.measures import Measures
    from stream_sim.studies.sparsity import measure_sparsity
    from stream_sim.studies.traffic import simulate_traffic

__all__ = [
    "Cost",
    "CostModel",
    "InputError",
    "Measures",
    "StreamCostModelEvaluation",
    "Tile",
    "__version__",
    "analyze",
    "calibrate",
    "check",
    "compare",
    "cost_layer",
    "dataflow",
    "evaluate",
    "explore",
    "export",
    "inspect",
    "llm",
    "measure_sparsity",
    "optimize",
    "quantize",
    "register_cost_model",
    "register_operator",
    "simulate_traffic",
    "sweep",
    "validate",
]

# Imported late, since they load NumPy and onnx.
_LATE = {
    **dict.fromkeys(("Cost", "CostModel", "Tile", "register_cost_model"), "model.cost_models"),
    "Measures": "search.measures",
    "StreamCostModelEvaluation": "evaluation.scme",
    "measure_sparsity": "studies.sparsity",
    "register_operator": "formats.onnx.operators",
    "simulate_traffic": "studies.traffic",
}


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LATE[name]}"), name)
