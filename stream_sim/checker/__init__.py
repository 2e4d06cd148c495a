"""Verifies a `schedule.json` against the rules of the machine, sharing no code with the scheduler."""

from stream_sim.checker.check import check_schedule as check_schedule
from stream_sim.checker.reading import read_schedule as read_schedule
from stream_sim.checker.violation import Violation as Violation
