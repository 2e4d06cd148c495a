"""Finds a language model, and gives the workload of any pass through it."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import onnx

from stream_sim.formats.decoders.config import DecoderConfig, read_config
from stream_sim.formats.decoders.families import BUNDLED
from stream_sim.formats.decoders.graph import decoder_model
from stream_sim.formats.onnx.graph_inputs import declared_shape, fed_inputs
from stream_sim.formats.onnx.reader import load_model
from stream_sim.formats.pytorch import is_module
from stream_sim.formats.text_file import read_text
from stream_sim.formats.workload import positive, read_workload
from stream_sim.model.workload.blocks import Blocks
from stream_sim.model.workload.decoders import cache_tensors, with_weight_groups
from stream_sim.model.workload.identical import form_of
from stream_sim.support.errors import InputError, errors_of

_BATCH, _ROWS, _PAST, _TOTAL = "batch", "new_length", "past_length", "total_length"
_INTEGERS = (onnx.TensorProto.INT32, onnx.TensorProto.INT64)


class Pass(NamedTuple):
    """Some new tokens of each sequence, through all the blocks."""

    blocks: Blocks
    sequence: list[int]  # for each block of the model, the first of `blocks` that is like it


@dataclass(frozen=True)
class Decoder:
    """It holds all its content, so it can travel to a worker."""

    name: str
    content: bytes  # a configuration as JSON, or an ONNX model without its weights
    is_onnx: bool
    batch: int
    weight_group: int | None
    reading: dict[str, Any]  # options of `read_workload`

    @cached_property
    def config(self) -> DecoderConfig | None:
        return None if self.is_onnx else read_config(json.loads(self.content), bool(self.reading.get("weight_bits")))

    @property
    def windows(self) -> set[int]:
        return {block.window for block in self.config.blocks if block.window} if self.config else set()

    @cached_property
    def takes_one_token(self) -> bool:
        """Whether it was exported for decoding alone."""
        return self.is_onnx and _ROWS not in _open_dims(onnx.ModelProto.FromString(self.content))

    def read(self, rows: int, past: int) -> Pass:
        if self.config:
            first, *later = self.config.blocks
            kinds = list(dict.fromkeys(later))
            model = decoder_model(self.config, [first, *kinds], self.name, self.batch, rows, past)
            workload = read_workload(model, **self.reading)
        else:
            model = onnx.ModelProto.FromString(self.content)
            named = _open_dims(model)
            sizes = {_BATCH: self.batch, _ROWS: rows, _PAST: past, _TOTAL: past + rows}
            dims = {name: size for name, size in sizes.items() if name in named} | (self.reading.get("dims") or {})
            reading: dict[str, Any] = self.reading | {"dims": dims}
            workload = read_workload(model, **reading)
            if not cache_tensors(workload):
                raise InputError(f"{self.name}: it gives no keys and values as outputs. Export it with its KV cache.")
        workload = with_weight_groups(workload, self.weight_group) if self.weight_group else workload
        blocks = Blocks(replace(workload, batch=self.batch, own_batch=self.batch, tokens=rows))
        if self.config:
            return Pass(blocks, [0, *(1 + kinds.index(block) for block in later)])
        firsts: dict[object, int] = {}
        forms = (tuple(map(form_of, blocks.layers_of(block))) for block in range(1, len(blocks.spans)))
        return Pass(blocks, [0, *(firsts.setdefault(form, block) for block, form in enumerate(forms, 1))])


def read_decoder(
    source: Any, start: Path = Path(), *, batch: int = 1, weight_group: int | None = None, **reading: Any
) -> Decoder:
    """`source` is a `config.json`, its folder or its content; the name of a bundled size; or an ONNX model."""
    group = None if weight_group is None else positive("--weight-group", weight_group)
    options = positive("--batch", batch), group, reading
    if is_module(source):
        raise InputError(
            "llm: a module's example inputs fix its lengths. Give its configuration, as model.config.to_dict(), "
            "or an ONNX export with open lengths."
        )
    place = os.fspath(source) if isinstance(source, str | os.PathLike) else "model"
    name, found = _located(source, start, place) if isinstance(source, str | os.PathLike) else (place, source)
    with errors_of(place):
        if isinstance(found, onnx.ModelProto):
            return Decoder(name, _with_open_lengths(found, name, batch).SerializeToString(), True, *options)
        if reading.get("dims"):
            raise InputError("--dim sets the open sizes of an ONNX file. Change the configuration instead.")
        read_config(found, bool(reading.get("weight_bits")))
    return Decoder(name, json.dumps(found, sort_keys=True, default=dict).encode(), False, *options)


def _located(source: str | os.PathLike[str], start: Path, place: str) -> tuple[str, object]:
    path = start / source
    if place in BUNDLED and not path.is_file() and not (path / "config.json").is_file():
        return place, BUNDLED[place]
    if path.is_dir():
        path, place = path / "config.json", str(Path(place, "config.json"))
    if not path.is_file():
        raise InputError(
            f"{place}: no such file. Give a config.json, its folder, an ONNX file, or a bundled size: "
            f"{', '.join(BUNDLED)}."
        )
    name = path.absolute().parent.name if path.stem.lower() in ("config", "model") else path.stem
    if path.suffix.lower() == ".onnx":
        with errors_of(place):
            return name or "model", _with_head_size(load_model(path), path.with_name("genai_config.json"))
    text = read_text(path, place)
    try:
        return name or "model", json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{place}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}. Mend it.") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{place}: not valid JSON: {error}. Give the model's config.json.") from None


def _open_dims(model: onnx.ModelProto) -> set[int | str]:
    return {dim for info in model.graph.input for dim in declared_shape(info.type) or ()}


def _with_head_size(model: onnx.ModelProto, config: Path) -> onnx.ModelProto:
    """ONNX Runtime GenAI leaves it open in the cache, and states it in a file beside the model."""
    with suppress(InputError, ValueError, LookupError, TypeError):
        size = json.loads(read_text(config, config.name))["model"]["decoder"]["head_size"]
        for info in (*model.graph.input, *model.graph.output, *model.graph.value_info):
            for dim in (dim for dim in info.type.tensor_type.shape.dim if dim.dim_param == "kv_cache_dim"):
                dim.dim_value = size
    return model


def _with_open_lengths(original: onnx.ModelProto, name: str, batch: int) -> onnx.ModelProto:
    """Exporters name these dimensions in many ways, so they are known by their places, and get our names."""
    model = onnx.ModelProto.FromString(original.SerializeToString())
    model.graph.name = name
    inputs = {info.name: info.type.tensor_type for info in fed_inputs(model.graph)}
    renamed: dict[str, str] = {}
    for own, tensor in inputs.items():
        dims = tensor.shape.dim
        if len(dims) == 2 and ("mask" in own or tensor.elem_type in _INTEGERS):
            wishes = {0: _BATCH, 1: _TOTAL if "mask" in own else _ROWS}
        else:
            wishes = {len(dims) - 4: _BATCH, len(dims) - 2: _PAST} if len(dims) in (4, 5) and "mask" not in own else {}
        for dim, wish in ((dims[axis], wish) for axis, wish in wishes.items()):
            if not dim.HasField("dim_value"):
                renamed.setdefault(dim.dim_param, wish)
                dim.dim_param = wish
    for info in (*model.graph.value_info, *model.graph.output):
        for dim in info.type.tensor_type.shape.dim:
            if dim.dim_param and dim.dim_param in renamed:
                dim.dim_param = renamed[dim.dim_param]
    found = _open_dims(model)
    tokens = (x.shape.dim for x in inputs.values() if x.elem_type in _INTEGERS and len(x.shape.dim) == 2)
    if any(length.dim_value == 1 for _, length in tokens):
        found.add(_ROWS)  # one token will do
    needs = {_ROWS: "tokens of (batch, length)", _PAST: "a KV cache of (batch, heads, past, features)"}
    for wish, what in (needs | {_BATCH: "its batch"} if batch > 1 else needs).items():
        if wish not in found:
            raise InputError(f"no input is {what}, with an open size. Export it so, or use run for one fixed pass.")
    return model
