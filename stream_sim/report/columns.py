"""Tables as plain data, and what JSON cannot hold."""

import math
from typing import Any

from stream_sim.engine.schedule.timeline import Table


def rows_of(rows: Table) -> list[dict[str, Any]]:
    return [dict(zip(rows.dtype.names or (), row, strict=True)) for row in rows.tolist()]


def finite(figure: float | None) -> float | None:
    return figure if figure is not None and math.isfinite(figure) else None
