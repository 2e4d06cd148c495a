"""The text under the pointer, in Plotly's subset of HTML."""

from bisect import bisect_left, bisect_right
from functools import lru_cache

from stream_sim.engine.schedule.timeline import HOST, Schedule, Table
from stream_sim.model.loops import LOOPS
from stream_sim.support.units import format_bits, format_energy
from stream_sim.visualization.style import percent, printable

# Beside tags, Plotly reads $...$ as mathematics and %{...} as a template.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;", "%": "&#37;"})
_MOST_TARGETS = 4


@lru_cache(maxsize=4096)
def escaped(name: str, most: int = 100) -> str:
    return printable(name, most).translate(_ENTITIES)


def tile_text(schedule: Schedule, bar: Table) -> str:
    layer = schedule.header["layers"][bar["layer"]]
    heading = f"<b>{escaped(layer['name'])}</b> ({escaped(layer['op'])})"
    if bar["count"] > 1:
        return _text(bar, heading, f"{bar['count']:,} tiles, merged")
    if schedule.tiles["core"][bar["row"]] == HOST:
        return _text(bar, heading, "On the host")
    spans = zip(LOOPS, schedule.tiles["ranges"][bar["row"]].tolist(), strict=True)
    ranges = [f"{loop} {start}:{stop}" for loop, (start, stop) in spans if layer["dims"][loop] > 1]
    return _text(bar, heading, ", ".join(ranges) or "One point")


def flow_text(schedule: Schedule, bar: Table) -> str:
    """Of a bar on a resource's lane."""
    layer = f"<b>{escaped(schedule.header['layers'][bar['layer']]['name'])}</b>"
    if bar["count"] > 1:
        return f"{layer}<br>{bar['count']:,} flows, merged<br>{percent(float(bar['height']))} of the bandwidth"
    if (row := int(bar["row"]) - len(schedule.tiles)) < 0:
        return tile_text(schedule, bar)
    transfer, memories = schedule.transfers[row], schedule.memory_names
    block = schedule.blocks[transfer["block"]]
    tensor = schedule.header["tensors"][block["tensor"]]
    box = ", ".join(f"{start}:{stop}" for start, stop in block["box"][: len(tensor["shape"])].tolist())
    kind = "partial sums" if block["is_partial"] else "weights" if tensor["kind"] == "constant" else "activations"
    targets = [escaped(memories[memory]) for memory in _targets(schedule, row)]
    if len(targets) > _MOST_TARGETS:
        targets[_MOST_TARGETS:] = [f"{len(targets) - _MOST_TARGETS} more"]
    return _text(
        bar,
        f"{layer} ({format_bits(block['bits'])} of {kind})",
        f"{escaped(tensor['name'])} [{box}]",
        f"{escaped(memories[transfer['source']])} → {', '.join(targets)}",
        *[f"Arrives at {transfer['end']:,}"] * int(transfer["end"] > transfer["sent"]),
    )


def host_text(schedule: Schedule, row: int) -> str:
    call = schedule.tiles[row]
    layer = schedule.header["layers"][call["layer"]]
    heading = f"<b>{escaped(layer['name'])}</b> ({escaped(layer['op'])})"
    return f"{heading}<br>On the host at cycle {call['start']:,}, at no cost"


def _targets(schedule: Schedule, transfer: int) -> list[int]:
    # NumPy's own search would first copy the whole column, on every call.
    column = schedule.targets["transfer"]
    rows = slice(bisect_left(column, transfer), bisect_right(column, transfer))
    return list(schedule.targets["memory"][rows])


def _text(bar: Table, *lines: str) -> str:
    cycles, start, end = round(float(bar["cycles"]), 2), int(bar["start"]), int(bar["end"])
    time = f"{cycles:,.12g} cycle{'s' * (cycles != 1)}, from {start:,} to {end:,}"
    return "<br>".join([*lines, time, format_energy(float(bar["energy_pj"]))])
