"""What a run puts on the chip: one workload or several, for one input or a batch."""

from collections.abc import Mapping
from typing import Any

from stream_sim.formats.workload import positive, read_workload
from stream_sim.model.workload.batching import batched
from stream_sim.model.workload.network import Workload
from stream_sim.model.workload.unknown import op_names, with_free_ops
from stream_sim.support.errors import InputError

READING = ("batch", "activation_bits", "weight_bits", "dims", "input_shapes", "free_ops")  # options of a workload


def read_deployment(source: Any, *, batch: int = 1, free_ops: Any = None, **reading: Any) -> Workload:
    """`source` is what `read_workload` takes, or a list of such. `reading` are its options."""
    batch, sources = positive("--batch", batch), sources_of(source)
    if len(sources) == 1:
        workload = read_workload(sources[0], **reading)
    else:
        from stream_sim.formats.several import read_several  # it loads onnx

        workload = read_several(sources, **reading)
    return batched(with_free_ops(workload, op_names(free_ops or ())), batch)


def sources_of(source: Any) -> list[Any]:
    """A list of layers holds nothing but dicts, and none of them has the key "layers", as a workload's dict must."""
    if not isinstance(source, list | tuple):
        return [source]
    are_layers = [isinstance(entry, Mapping) and "layers" not in entry for entry in source]
    if all(are_layers):
        return [source]
    if any(are_layers):
        raise InputError(
            f"workload[{are_layers.index(True)}]: this is a layer, in a list of workloads. "
            'Put its network in a list of its own, or in a dict under "layers".'
        )
    return list(source)
