"""The Pareto front as a table, for the report and the notebook."""

import math
from collections.abc import Sequence
from typing import NotRequired  # pydantic needs this one before Python 3.12

from typing_extensions import TypedDict

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.support.tables import EXPORT, Column, Listing, shown_in


class FrontPoint(TypedDict):
    index: int
    latency_cycles: int
    energy_pj: float
    peak_memory_bits: int
    offchip_bits: int
    throughput: float | None
    power_mw: float
    latency_gap: float | None
    energy_gap: float | None
    function_values: NotRequired[dict[str, float]]


def points_of(front: Sequence[StreamCostModelEvaluation]) -> list[FrontPoint]:
    return [
        {
            "index": index,
            "latency_cycles": scme.latency,
            "energy_pj": scme.energy,
            "peak_memory_bits": scme.peak_memory_bits,
            "offchip_bits": scme.offchip_read_bits + scme.offchip_write_bits,
            "throughput": scme.throughput if scme.interval_cycles else None,
            "power_mw": scme.power_mw,
            "latency_gap": scme.latency_gap if math.isfinite(scme.latency_gap) else None,
            "energy_gap": scme.energy_gap if math.isfinite(scme.energy_gap) else None,
            "function_values": scme.function_values,
        }
        for index, scme in enumerate(front)
    ]


def front_table(points: Sequence[FrontPoint], names: Sequence[str]) -> Listing:
    columns = [
        Column("Solution", "text", names),
        Column("Latency", "time", [point["latency_cycles"] for point in points]),
        Column("Energy", "energy", [point["energy_pj"] for point in points]),
        Column("Peak memory", "size", [point["peak_memory_bits"] for point in points]),
        Column("Off-chip", "size", [point["offchip_bits"] for point in points]),
        *(
            Column(name, "number", [point["function_values"][name] for point in points], "", 4)
            for name in points[0].get("function_values", ())
        ),
        *shown_in(
            EXPORT,
            Column("Throughput", "number", [point["throughput"] for point in points], "1/s", 1),
            Column("Mean power", "number", [point["power_mw"] for point in points], "mW", 1),
            Column("Latency gap", "number", [point["latency_gap"] for point in points], "×", 2),
            Column("Energy gap", "number", [point["energy_gap"] for point in points], "×", 2),
        ),
    ]
    return Listing("Pareto front", columns)
