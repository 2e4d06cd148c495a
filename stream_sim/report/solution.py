"""One solution in detail."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from stream_sim.engine.schedule.timeline import HOST, Table
from stream_sim.evaluation.accounting.arrays import max_by, sum_by
from stream_sim.evaluation.accounting.critical_path import PARTS, critical_path, cycles_by_part
from stream_sim.evaluation.accounting.events import Events
from stream_sim.evaluation.accounting.idleness import CAUSES, gaps_of
from stream_sim.evaluation.accounting.layers import layer_accounts, stack_numbers
from stream_sim.evaluation.accounting.offchip import channels_of, traffic_bits
from stream_sim.evaluation.accounting.roofline import peak_macs_per_cycle, roofline_points
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.report.columns import finite, rows_of
from stream_sim.report.gaps import idle_of, longest_of, rows_of_gaps
from stream_sim.report.loop_nests import LoopNests
from stream_sim.report.records.chip import Chip
from stream_sim.report.records.solution import (
    CoreUse,
    CriticalPath,
    Detail,
    Figures,
    FrameTimes,
    LayerUse,
    LinkUse,
    OperatorTimes,
    ResourceUse,
    RooflineRow,
    Times,
    Totals,
)
from stream_sim.report.resources import resources_of
from stream_sim.report.streams import networks_of, sustained_of
from stream_sim.report.tensors import TensorIndex
from stream_sim.report.timelines import memory_of, power_of, segments_of, timeline_of

_TOP, _TOP_GAPS = 10, 200


def detail_of(
    scme: StreamCostModelEvaluation,
    index: int,
    labels: list[str],
    chip: Chip,
    nests: LoopNests,
    threshold_cycles: float,
) -> Detail:
    events = Events(scme.schedule)
    path, gaps, accounts = critical_path(events), gaps_of(events), layer_accounts(events, scme.accelerator)
    layers, cores, longest = _layers(scme, accounts, path, nests), _cores(scme, events, gaps), longest_of(gaps)
    over = int((gaps["end"] - gaps["start"] > threshold_cycles).sum())
    channels, resources = channels_of(scme.accelerator), _resources(events)
    offchip_bits, traffic = traffic_bits(events, channels), TensorIndex(scme.schedule)
    roofline = roofline_points(scme.schedule.executed_macs, accounts, channels, offchip_bits)
    idle, timeline = idle_of(events, longest, traffic), timeline_of(events, chip["links"], traffic)
    return {
        "index": index,
        "labels": labels,
        "figures": _figures(scme, events, stacks=len({layer["stack"] for layer in layers})),
        "cores": cores,
        "gaps": rows_of_gaps(events, longest[:over]),
        "gaps_over_threshold": over,
        "longest_gaps": rows_of_gaps(events, longest[:_TOP_GAPS]),
        "idle": idle,
        "tensors": traffic.tensors(),
        "transfers": traffic.transfers(),
        "memory_names": scme.schedule.memory_names,
        "resources": resources,
        "links": _links(events, resources),
        "offchip_channel_bits": offchip_bits.sum(axis=0).tolist(),
        "critical_path": _critical_path(events, path, chip, cores),
        "energy": {"by_component": dict(scme.energy_breakdown)},
        "layers": layers,
        "totals": cast(Totals, _sums(layers, Totals) | {"overlapped_cycles": events.span_cycles}),
        "top_total": np.argsort(-accounts["sum_cycles"], kind="stable")[:_TOP].tolist(),
        "top_io": np.argsort(-accounts["io_cycles"], kind="stable")[:_TOP].tolist(),
        "by_op": _by_op(scme, layers),
        "roofline": [cast(RooflineRow, point._asdict()) for point in roofline],
        "timeline": timeline,
        "memory": memory_of(events, traffic),
        "steady_state": sustained_of(scme),
        "networks": networks_of(scme),
        "frames": cast(list[FrameTimes], scme.schedule.frames),
        "power": power_of(events, scme.accelerator.clock_hz),
    }


def _figures(scme: StreamCostModelEvaluation, events: Events, stacks: int) -> Figures:
    seconds, peak = (
        scme.latency / scme.accelerator.clock_hz,
        peak_macs_per_cycle(scme.accelerator, scme.workload) * scme.schedule.period_cycles,
    )
    executed = zip(scme.workload.layers, scme.schedule.executed_macs, strict=True)
    macs = sum(count for layer, count in executed if layer.name in scme.allocation)
    bits, is_weight = events.moved["burst_bits"], events.is_constant[events.moved["tensor"]]
    by_host = events.host_crossings["bits"][events.host_crossings["is_weight"]]
    weight_bits = int(bits[events.reads_offchip & is_weight].sum() + by_host.sum())
    return {
        "latency_cycles": scme.latency,
        "latency_ms": 1e3 * seconds,
        "span_cycles": events.span_cycles,
        "frames_per_second": finite(scme.throughput),
        "tokens_per_second": finite(scme.tokens_per_second),
        "energy_pj": scme.energy,
        "power_mw": scme.power_mw if seconds else None,
        "latency_gap": finite(scme.latency_gap),
        "energy_gap": finite(scme.energy_gap),
        "executed_macs": scme.executed_macs,
        "mac_utilization": macs / peak if peak else None,
        "peak_memory_bits": scme.peak_memory_bits,
        "offchip_read_bits": scme.offchip_read_bits,
        "offchip_weight_read_bits": weight_bits,
        "offchip_activation_read_bits": scme.offchip_read_bits - weight_bits,
        "offchip_write_bits": scme.offchip_write_bits,
        "offchip_bits_per_frame": (scme.offchip_read_bits + scme.offchip_write_bits) / scme.batch,
        "offchip_spill_bits": int(bits[_is_spill(events)].sum()),
        "tiles": int((events.tiles["core"] != HOST).sum()),
        "transfers": len(events.transfers),
        "prefetch": events.header["prefetch"],
        "stacks": stacks,
    }


def _is_spill(events: Events) -> Table:
    """Whether a transfer writes off-chip what neither the host nor the outputs need there."""
    for_host = {name for layer in events.header["layers"] if not layer["cores"] for name in layer["inputs"]}
    is_due = np.array([bool(t["output_boxes"]) or t["name"] in for_host for t in events.header["tensors"]])
    is_partial = events.schedule.blocks["is_partial"][events.transfers["block"]]
    return events.writes_offchip & (is_partial | ~is_due[events.moved["tensor"]])


def _critical_path(events: Events, path: Table, chip: Chip, cores: list[CoreUse]) -> CriticalPath:
    segments, is_aggregated = segments_of(events, path)
    places = resources_of(events, path, chip, cores)
    return {
        "cycles": cycles_by_part(path),
        "events": len(np.unique(path["event"])),
        "is_aggregated": is_aggregated,
        "segments": segments,
        "resources": {part: phrase for part, (phrase, _) in places.items()},
        "resource_shares": {part: share for part, (_, share) in places.items()},
        "offchip_weight_cycles": _weight_cycles(events, path),
    }


def _weight_cycles(events: Events, path: Table) -> int:
    """Of the critical path's off-chip part. The bits would mislead where weights have a slower memory."""
    offchip = path[path["part"] == PARTS.index("offchip")]
    is_weight = events.is_constant[events.moved["tensor"][offchip["event"] - len(events.tiles)]]
    return int((offchip["end"] - offchip["start"])[is_weight].sum())


def _cores(scme: StreamCostModelEvaluation, events: Events, gaps: Table) -> list[CoreUse]:
    count, on_core = len(scme.accelerator.cores), events.tiles["core"] != HOST
    busy = sum_by(events.tiles["core"][on_core], events.tile_cycles[on_core], count).tolist()
    idle = np.stack([sum_by(gaps["core"], cycles, count) for cycles in gaps["cycles"].T], axis=1).tolist()
    counts = np.bincount(gaps["core"], minlength=count).tolist()
    longest = max_by(gaps["core"], gaps["end"] - gaps["start"], count).tolist()
    return [
        {
            "busy_cycles": busy[core],
            "pe_utilization": scme.pe_utilization[core],
            "idle_cycles": dict(zip(CAUSES, idle[core], strict=True)),
            "gap_count": counts[core],
            "mean_gap_cycles": sum(idle[core]) / max(counts[core], 1),
            "longest_gap_cycles": longest[core],
        }
        for core in range(count)
    ]


def _resources(events: Events) -> list[ResourceUse]:
    busy = zip(events.schedule.resources, events.schedule.busy_cycles.round(3).tolist(), strict=True)
    return [{"name": resource["name"], "kind": resource["kind"], "busy_cycles": cycles} for resource, cycles in busy]


def _links(events: Events, resources: list[ResourceUse]) -> list[LinkUse]:
    routes, transfers, crossings = events.schedule.routes, events.transfers, events.host_crossings
    by_route = sum_by(transfers["route"], events.moved["bits"] / transfers["stripes"], len(routes))
    links = np.array([link for route in routes for link in route] + crossings["link"].tolist(), int)
    moved = np.append(by_route.repeat([len(route) for route in routes]), crossings["bits"])
    bits = sum_by(links, moved, len(events.header["links"])).tolist()
    return [{"busy_cycles": round(x["busy_cycles"]), "bits": round(n)} for x, n in zip(resources, bits, strict=False)]


def _layers(scme: StreamCostModelEvaluation, accounts: Table, path: Table, nests: LoopNests) -> list[LayerUse]:
    layers, rows = scme.workload.layers, cast(list[LayerUse], rows_of(accounts))
    critical = sum_by(path["layer"], path["end"] - path["start"], len(layers)).tolist()
    stacks, rules = stack_numbers(scme.workload, scme.mapping), {rule.match: rule for rule in scme.mapping.rules}
    for index, (layer, row) in enumerate(zip(layers, rows, strict=True)):
        row["stack"] = stacks[index]
        row["cores"] = list(scme.allocation.get(layer.name, ()))
        row["critical_cycles"] = critical[index]
        row["split"], row["partitions"] = (
            nests.of(index, rules[layer.name], scme.schedule.tiles) if row["cores"] else ({}, [])
        )
        row["loop_nest"] = nests.first_of(row["partitions"])
    return rows


def _by_op(scme: StreamCostModelEvaluation, rows: list[LayerUse]) -> list[OperatorTimes]:
    layers, groups = scme.workload.layers, list[OperatorTimes]()
    for op in dict.fromkeys(layer.op for layer in layers):
        own = [index for index, layer in enumerate(layers) if layer.op == op]
        times = cast(Times, _sums([rows[index] for index in own], Times))
        groups.append({"op": op, "layers": len(own), "macs": sum(layers[index].macs for index in own), **times})
    return sorted(groups, key=lambda group: -group["sum_cycles"])


def _sums(rows: Sequence[Mapping[str, Any]], record: type[Times]) -> dict[str, float]:
    return {key: sum(row[key] for row in rows) for key in record.__annotations__}
