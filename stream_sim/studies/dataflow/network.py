"""A workload's convolutions and matmuls, each with the ways in which the array can take it."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

from stream_sim.formats.pytorch import exported
from stream_sim.formats.several import settable_names
from stream_sim.formats.workload import read_workload, with_ifmaps
from stream_sim.model.loops import FX, FY, FZ
from stream_sim.model.workload.network import Layer, Workload
from stream_sim.studies.dataflow.options import DataflowOptions
from stream_sim.studies.dataflow.tiled import TiledLayer, tiled_layer
from stream_sim.support.errors import InputError, listing


class Part(NamedTuple):
    """What the array runs in one go."""

    layer: TiledLayer
    kernels: list[list[int]]


class CostedProduct(NamedTuple):
    data: dict[str, Any]
    ways: list[list[Part]]
    is_split: bool


class Network(NamedTuple):
    name: str
    entries: list[CostedProduct]
    assumptions: list[str]


def read_network(source: Any, options: DataflowOptions) -> Network:
    source = exported(source)  # once, since it may be read twice
    whole = _read(source, options, split=False)
    products = [layer for layer in whole.layers if layer.kind in ("conv", "matmul")]
    if not products:
        raise InputError(f"{whole.name}: it has no convolution and no matmul, so the array has nothing to do.")
    transposed = [layer for layer in products if layer.op == "ConvTranspose"]
    phases: dict[str, list[Layer]] = defaultdict(list)
    for layer in _read(source, options, split=True).layers if options.split and transposed else ():
        if layer.op == "ConvTranspose" and layer.kind == "conv":
            phases[layer.origin[0]].append(layer)
    entries = [_entry(x, phases[x.origin[0]] if x in transposed else [], options.combine) for x in products]
    return Network(whole.name, entries, [*whole.assumptions, *_notes(whole, entries, options)])


def _read(source: Any, options: DataflowOptions, split: bool) -> Workload:
    shapes = with_ifmaps(options.input_shapes, options.ifmap, options.ifmap3d)
    if len(shapes) == 1 and not options.input_shapes and len(inputs := settable_names(source, {})[1]) == 1:
        shapes = dict(zip(inputs, shapes.values(), strict=True))
    widths = {"activation_bits": options.bit_width, "weight_bits": options.bit_width}
    return read_workload(source, dims=options.dims, input_shapes=shapes, split_transposed=split, **widths)


def _entry(layer: Layer, phases: list[Layer], combine: bool) -> CostedProduct:
    rank = max(2, len(layer.inputs[0].axes) - 2) if layer.kind == "conv" else 2
    whole = tiled_layer([layer])

    def part(members: list[Layer], blank_outputs: int = 0) -> Part:
        kernels = [[member.dims[tap] for tap in (FX, FY, FZ)[:rank]] for member in members]
        return Part(tiled_layer(members)._replace(blank_outputs=blank_outputs), kernels)

    ways = [[part([layer])]]
    if phases:
        blank = max(0, whole.outputs - tiled_layer(phases).outputs)
        ways = [[part(phases[:1], blank), *(part([phase]) for phase in phases[1:])]]
        ways = [[part(phases, blank)]] * combine + ways
    reaches = ways[0][0].layer.reaches[::-1][:rank]
    strides = [reach.stride for reach in reaches]
    data = {
        "name": layer.name,
        "type": f"{rank}D" if layer.kind == "conv" else "FC",
        "ifmap": [*(reach.size for reach in reaches), whole.groups * whole.channels],
        "ofmap": [*whole.extents[::-1][:rank], whole.groups * whole.filters],
        "out_channel": whole.groups * whole.filters,
        "kernel": part([layer]).kernels[0],
        "stride": strides[0] if len(set(strides)) == 1 else strides,
        "groups": whole.groups,
        "batch": math.prod(whole.extents[:-rank]),
        "Deconv?": layer.op == "ConvTranspose",
    }
    return CostedProduct(data, ways, bool(phases))


def _notes(workload: Workload, entries: list[CostedProduct], options: DataflowOptions) -> list[str]:
    notes, costed = [], {entry.data["name"] for entry in entries}
    if others := [f"{x.name} ({x.op})" for x in workload.layers if x.name not in costed]:
        notes.append(f"INCOMPLETE: only convolutions and matmuls are costed. Left out: {listing(others)}.")
    if adding := [x.name for x in workload.layers if x.name in costed and len(x.inputs) > 2]:
        notes.append(f"What these layers add to their results is not moved: {listing(adding)}.")
    has_transposed = any(entry.data["Deconv?"] for entry in entries)
    if options.split and not has_transposed:
        notes.append("--split has no effect, since no layer is a transposed convolution.")
    if has_transposed and not options.split:
        notes.append("Transposed convolutions read and multiply their inserted zeros. --split skips them.")
    if options.combine and not (options.split and has_transposed):
        notes.append("--combine has no effect, since no layer is split.")
    if options.model_type:
        notes.append("--model_type has no effect: each layer says whether it is 2-D or 3-D.")
    return notes
