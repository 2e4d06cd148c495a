"""Runs every check."""

from typing import Any

from stream_sim.checker.blocks import check_blocks
from stream_sim.checker.buffers import check_buffers
from stream_sim.checker.figures import check_figures
from stream_sim.checker.frames import check_frame_numbers, check_frames, written_out
from stream_sim.checker.host import check_host
from stream_sim.checker.layers import check_layers
from stream_sim.checker.memories import check_memories
from stream_sim.checker.offchip import check_offchip
from stream_sim.checker.ports import check_port_cycles
from stream_sim.checker.reading import parse
from stream_sim.checker.reads import check_reads
from stream_sim.checker.reductions import check_reductions
from stream_sim.checker.residencies import CheckedResidencies
from stream_sim.checker.resources import check_resources
from stream_sim.checker.structure import check_ranges, check_references
from stream_sim.checker.timing import check_timing
from stream_sim.checker.transfers import check_durations, trace_transfers
from stream_sim.checker.violation import Violation
from stream_sim.support.process import collector_paused


@collector_paused()
def check_schedule(schedule: dict[str, Any]) -> list[Violation]:
    """Every way in which `schedule` breaks the rules. Data not in the format raises `InputError`."""
    parsed = parse(schedule, "schedule")
    # The other checks follow references and measure ranges, so those must be sound first.
    if unsound := list(check_frame_numbers(parsed)):
        return unsound
    parsed = written_out(parsed) if parsed.frames else parsed
    if unsound := list(check_references(parsed)) or list(check_ranges(parsed)):
        return unsound
    residencies = CheckedResidencies(parsed)
    passages, misrouted = trace_transfers(parsed)
    return [
        *check_layers(parsed),
        *check_host(parsed),
        *check_blocks(parsed),
        *check_reductions(parsed),
        *check_reads(parsed, residencies),
        *check_memories(parsed, residencies),
        *check_offchip(parsed, residencies),
        *check_buffers(parsed),
        *misrouted,
        *check_durations(parsed, passages),
        *check_port_cycles(parsed, residencies),
        *check_resources(parsed, passages),
        *check_timing(parsed, residencies),
        *check_frames(parsed),
        *check_figures(parsed),
    ]
