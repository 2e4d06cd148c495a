"""When each of the networks that share a chip is done."""

import numpy as np

from stream_sim.engine.schedule.timeline import Schedule
from stream_sim.model.workload.merging import network_of


def latencies_of(schedule: Schedule, networks: tuple[str, ...]) -> dict[str, int]:
    """The end of each network's last tile, host call or transfer."""
    index_of = {name: index for index, name in enumerate(networks)}
    of_layer, of_tensor = (
        np.array([index_of[network_of(entry["name"])] for entry in schedule.header[key]])
        for key in ("layers", "tensors")
    )
    tiles, transfers, ends = schedule.tiles, schedule.transfers, np.zeros(len(networks), np.int64)
    np.maximum.at(ends, of_layer[tiles["layer"]], tiles["end"])
    np.maximum.at(ends, of_tensor[schedule.blocks["tensor"][transfers["block"]]], transfers["end"])
    return dict(zip(networks, ends.tolist(), strict=True))
