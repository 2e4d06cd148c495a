"""The Pareto front as a table, for the report and the notebook."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NotRequired  # pydantic needs this one before Python 3.12

from typing_extensions import TypedDict

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.support.tables import EXPORT, Column, Listing

_FIGURES_SHOWN = 4
_PJ_SECONDS = {"J·s": 1e12, "mJ·s": 1e9, "µJ·s": 1e6, "nJ·s": 1e3, "pJ·s": 1, "fJ·s": 1e-3}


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


def front_table(
    points: Sequence[FrontPoint], names: Sequence[str], objectives: Sequence[str], clock_hz: float
) -> Listing:
    """A page shows the objectives, and other figures as far as it has room."""
    figures = {
        "latency": Column("Latency", "time", [point["latency_cycles"] for point in points]),
        "energy": Column("Energy", "energy", [point["energy_pj"] for point in points]),
        "memory": Column("Peak memory", "size", [point["peak_memory_bits"] for point in points]),
        "offchip": Column("Off-chip", "size", [point["offchip_bits"] for point in points]),
        **{
            name: Column(name, "number", [point["function_values"][name] for point in points], "", 4)
            for name in points[0].get("function_values", ())
        },
        **({"edp": _edp_column(points, clock_hz)} if "edp" in objectives else {}),
        "throughput": Column("Throughput", "number", [point["throughput"] for point in points], "1/s", 1),
        "power": Column("Mean power", "number", [point["power_mw"] for point in points], "mW", 1),
    }
    shown = list(dict.fromkeys([*objectives, *figures]))[: max(len(objectives), _FIGURES_SHOWN)]
    columns = [
        Column("Solution", "text", names),
        *(column if name in shown else replace(column, view=EXPORT) for name, column in figures.items()),
        Column("Latency gap", "number", [point["latency_gap"] for point in points], "×", 2, view=EXPORT),
        Column("Energy gap", "number", [point["energy_gap"] for point in points], "×", 2, view=EXPORT),
    ]
    return Listing("Pareto front", columns)


def _edp_column(points: Sequence[FrontPoint], clock_hz: float) -> Column:
    products = [point["energy_pj"] * point["latency_cycles"] / clock_hz for point in points]
    unit = next((unit for unit, scale in _PJ_SECONDS.items() if min(products) >= scale), "fJ·s")
    return Column("Energy × latency", "number", [product / _PJ_SECONDS[unit] for product in products], unit, 3)
