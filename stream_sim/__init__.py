"""Finds and explains the best ways to run a neural network on a multi-core accelerator."""

from stream_sim.api import cost_layer, evaluate, explore
from stream_sim.errors import InputError

__all__ = ["InputError", "cost_layer", "evaluate", "explore"]
