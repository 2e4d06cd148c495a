"""A workload as plain data, as `stream-sim inspect --json` prints it."""

from typing import Any

from stream_sim.model.workload.network import Workload
from stream_sim.model.workload.unknown import unknown_layers


def summarize(workload: Workload) -> dict[str, Any]:
    return {
        "total_macs": workload.total_macs,
        "assumptions": list(map(str, workload.assumptions)),
        "host_ops": [layer.name for layer in workload.layers if layer.kind == "host"],
        "unknown_ops": [layer.name for layer in unknown_layers(workload)],
        "layers": [
            {
                "name": layer.name,
                "op": layer.op,
                "origin": list(layer.origin),
                "dims": layer.named_dims,
                "macs": layer.macs,
                "output_shape": list(layer.output.shape),
            }
            for layer in workload.layers
        ],
    }
