"""Reads several networks as one, giving each the sizes that it has names for."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import onnx

from stream_sim.formats.examples import is_built_to_size, locate
from stream_sim.formats.layers.asv import IFMAPS, is_asv_list
from stream_sim.formats.layers.reader import CSV_SUFFIXES, TEXT_SUFFIXES, read_layers
from stream_sim.formats.layers.scalesim import is_topology
from stream_sim.formats.onnx.decided import inner_names, is_among
from stream_sim.formats.onnx.graph_inputs import fed_inputs, open_dims
from stream_sim.formats.onnx.reader import load_model
from stream_sim.formats.onnx.transformers import SIZES, build_transformer
from stream_sim.formats.scenario import network_sources, scenario_in
from stream_sim.formats.text_file import read_text
from stream_sim.formats.workload import checked_dims, read_workload
from stream_sim.model.workload.experts import has_experts
from stream_sim.model.workload.limits import within_limits
from stream_sim.model.workload.merging import merged
from stream_sim.model.workload.network import Workload
from stream_sim.support.errors import InputError, did_you_mean, errors_of


class Settable(NamedTuple):
    """The names that `--dim` and `--input-shape` can set in a workload."""

    dims: Sequence[str] = ()
    inputs: Sequence[str] = ()
    inner: frozenset[str] = frozenset()  # of what the data may decide

    def takes_dim(self, name: str, others: "Sequence[Settable]") -> bool:
        """The name of an open dimension means nothing else, in any of the workloads."""
        return name in self.dims or (is_among(name, self.inner) and not any(name in each.dims for each in others))


def read_several(
    sources: list[Any],
    dims: Mapping[str, int] | None = None,
    input_shapes: Mapping[str, tuple[int, ...]] | None = None,
    kv_bits: int | None = None,
    expert_skew: float | None = None,
    **others: Any,
) -> Workload:
    sizes = sizes_of_each(sources, dims, input_shapes)
    readers = [partial(read_workload, source, **own, **others) for source, own in zip(sources, sizes, strict=True)]
    workloads = [read() for read in readers]
    if expert_skew:  # if none has experts, the first says so
        for n in [n for n, workload in enumerate(workloads) if has_experts(workload)] or [0]:
            workloads[n] = readers[n](expert_skew=expert_skew)
    if len({workload.batch // workload.own_batch for workload in workloads}) > 1:
        raise InputError("These workloads have different batches. Give them without one, and set batch for all.")
    together = merged(workloads)
    return read_workload(within_limits(together, together.name), kv_bits=kv_bits)


def sizes_of_each(
    sources: list[Any], dims: Mapping[str, int] | None, input_shapes: Mapping[str, tuple[int, ...]] | None
) -> list[dict[str, Any]]:
    dims = checked_dims(dims)
    shapes = input_shapes or {}
    settable = [settable_names(source, dims) if dims or shapes else Settable() for source in sources]
    for n, (flag, given, what) in enumerate((("--dim", dims, "open dimension"), ("--input-shape", shapes, "input"))):
        known = dict.fromkeys(name for names in settable for name in names[n])
        for name in given:
            if name not in known and (n or not any(each.takes_dim(name, settable) for each in settable)):
                cure = did_you_mean(name, known) if known else "Leave it out."
                raise InputError(f'{flag} {name}: none of the workloads has an {what} "{name}". {cure}')
    own_dims = [{name: size for name, size in dims.items() if each.takes_dim(name, settable)} for each in settable]
    return [
        {"dims": own, "input_shapes": _among(shapes, each.inputs)} for own, each in zip(own_dims, settable, strict=True)
    ]


def _among(given: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name in names}


def settable_names(source: Any, dims: Mapping[str, int]) -> Settable:
    if scenario := scenario_in(source):
        own_dims, inputs, inner = zip(*(settable_names(each, dims) for each in network_sources(*scenario)), strict=True)
        return Settable([*chain(*own_dims)], [*chain(*inputs)], frozenset(chain(*inner)))
    if is_built_to_size(source):
        own = list(SIZES[source])
        return Settable(own, [info.name for info in build_transformer(source, _among(dims, own))[0].graph.input])
    is_file = isinstance(source, str | os.PathLike)
    found, place = (locate(source, "workloads"), str(source)) if is_file else (source, "workload")
    if isinstance(found, Path) and found.suffix.lower() not in TEXT_SUFFIXES:
        with errors_of(place):
            found = load_model(found)
    elif isinstance(found, Mapping) or (isinstance(found, Path) and found.suffix.lower() not in CSV_SUFFIXES):
        found = read_layers(found, place, {}, {})[0]
    elif isinstance(found, Path) and is_asv_list(text := read_text(found, place)):
        return Settable(inputs=[] if is_topology(text, place) else list(IFMAPS))
    if not isinstance(found, onnx.ModelProto):  # it states every size
        return Settable()
    given = [info.name for info in fed_inputs(found.graph)]
    return Settable(open_dims(found.graph), given, frozenset(inner_names(found.graph)))
