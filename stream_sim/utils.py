"""Saves and loads results, under the names that users of Stream know."""

from stream_sim.evaluation.saved import load_scme, save_mapping, save_scme

__all__ = ["load_scme", "save_mapping", "save_scme"]
