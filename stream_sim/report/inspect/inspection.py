"""What `stream-sim inspect` says of a network, of a chip, or of the one on the other."""

from typing import Any

from stream_sim.formats.deployment import read_deployment
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.model.mapping.constraints import as_folded_on, cores_of_kind, on_host_error
from stream_sim.report.inspect.chip import summarize_chip
from stream_sim.report.inspect.summary import summarize
from stream_sim.support.errors import InputError


def inspection_of(workload: Any, hardware: Any, strict: bool, batch: int = 1, **reading: Any) -> dict[str, Any]:
    if workload is None and hardware is None:
        raise InputError("inspect: give a WORKLOAD, or --hardware HW, or both.")
    if workload is None and (strict or batch != 1 or any(reading.values())):
        raise InputError(
            "inspect: --strict, --batch, --free-op, widths and shapes apply to a WORKLOAD. Give one, or leave them out."
        )
    accelerator = None if hardware is None else read_hardware(hardware)
    chip = {"hardware": summarize_chip(accelerator)} if accelerator else {}
    if workload is None:
        return chip
    network = read_deployment(workload, batch=batch, **reading)
    if accelerator:
        network = as_folded_on(accelerator, network)
    on_host = [x for x in network.layers if (not cores_of_kind(x, accelerator) if accelerator else x.kind == "host")]
    if strict and on_host:
        raise on_host_error(network, on_host)
    return summarize(network) | {"host_ops": [layer.name for layer in on_host]} | chip
