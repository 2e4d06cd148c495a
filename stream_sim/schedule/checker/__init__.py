"""Verifies a `schedule.json` against the rules of the machine, sharing no code with the scheduler."""

from stream_sim.schedule.checker.check import check_schedule
from stream_sim.schedule.checker.reading import read_schedule
from stream_sim.schedule.checker.violation import Violation

__all__ = ["Violation", "check_schedule", "read_schedule"]
