"""The SCME, its accounting and its files."""

from stream_sim.evaluation import storage  # noqa: F401 (it tells pickle how to store an SCME)
