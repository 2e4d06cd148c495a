"""The bundled transformers. They are built when asked for, since their sizes are parameters."""

import math
from collections.abc import Mapping

import onnx
from onnx import TensorProto, helper

from stream_sim.formats.onnx.graph_inputs import check_sizes
from stream_sim.formats.onnx.graph_writer import GraphWriter
from stream_sim.support.errors import InputError, did_you_mean

_MOST_LAYERS = 1000
_BERT = {"batch": 1, "sequence": 128, "layers": 12, "hidden": 768, "heads": 12, "ffn": 3072, "vocabulary": 30522}
_LLAMA = {"batch": 1, "layers": 16, "hidden": 2048, "heads": 32, "kv_heads": 8, "ffn": 8192, "vocabulary": 32000}
SIZES = {"bert": _BERT, "llama_prefill": _LLAMA | {"sequence": 128}, "llama_decode": _LLAMA | {"past": 1024}}


def build_transformer(name: str, dims: Mapping[str, int]) -> tuple[onnx.ModelProto, str]:
    """The model, and a sentence that gives its sizes."""
    for key in dims:
        if key not in SIZES[name]:
            raise InputError(f'{name}: it has no size "{key}". {did_you_mean(key, SIZES[name])}')
    check_sizes(dims)
    sizes = SIZES[name] | dict(dims)
    for whole, part in (("hidden", "heads"), ("heads", "kv_heads")):
        if sizes[whole] % sizes.get(part, 1):
            raise InputError(
                f"{name}: {whole}={sizes[whole]} is no multiple of {part}={sizes[part]}. Set both with --dim."
            )
    if sizes["layers"] > _MOST_LAYERS:
        raise InputError(f"{name}: layers={sizes['layers']} is past the limit of {_MOST_LAYERS}. Use fewer.")
    if name != "bert" and sizes["hidden"] // sizes["heads"] % 2:
        raise InputError(f"{name}: rotary positions need an even hidden / heads. Set both with --dim.")
    net = _Transformer(**{"sequence": 1, "past": 0, "kv_heads": sizes["heads"]} | sizes)
    if name == "bert":
        net.encoder()
    else:
        net.decoder()
    listed = ", ".join(f"{key}={size}" for key, size in sizes.items())
    return net.model(name), f"{name} has these sizes, which --dim can set: {listed}."


class _Transformer(GraphWriter):
    def __init__(self, **sizes: int) -> None:
        super().__init__(sizes["batch"], sizes["sequence"])
        self.sizes, self.hidden, self.head_size = sizes, sizes["hidden"], sizes["hidden"] // sizes["heads"]

    def encoder(self) -> None:
        positions = self.weight("positions", self.sizes["sequence"], self.hidden)
        x = self.node("Add", "add_positions", self.embed(), positions)
        x = self.norm("LayerNormalization", "embedding_norm", x)
        for block in (f"block{n}" for n in range(self.sizes["layers"])):
            q, k, v = (self.heads(f"{block}.{part}", x, self.sizes["heads"]) for part in ("query", "key", "value"))
            x = self.node("Add", f"{block}.add1", x, self.attend(block, q, k, v, None))
            x = self.norm("LayerNormalization", f"{block}.norm1", x)
            up = self.node("Gelu", f"{block}.gelu", self.linear(f"{block}.up", x, self.hidden, self.sizes["ffn"]))
            x = self.node("Add", f"{block}.add2", x, self.linear(f"{block}.down", up, self.sizes["ffn"], self.hidden))
            x = self.norm("LayerNormalization", f"{block}.norm2", x)
        self.output(x, *self.rows, self.hidden)

    def decoder(self) -> None:
        """It predicts from the last position alone, and gives each block's keys and values as outputs."""
        x, (batch, sequence), ffn = self.embed(), self.rows, self.sizes["ffn"]
        angles = [self.weight(name, sequence, self.head_size) for name in ("cosines", "sines")]
        mask = self.causal_mask(sequence) if sequence > 1 else None
        for block in (f"block{n}" for n in range(self.sizes["layers"])):
            y = self.norm("RMSNormalization", f"{block}.norm1", x)
            q = self.rotate(self.heads(f"{block}.query", y, self.sizes["heads"]), *angles)
            k = self.cache(f"{block}.keys", self.rotate(self.heads(f"{block}.key", y, self.sizes["kv_heads"]), *angles))
            v = self.cache(f"{block}.values", self.heads(f"{block}.value", y, self.sizes["kv_heads"]))
            x = self.node("Add", f"{block}.add1", x, self.attend(block, q, k, v, mask))
            y = self.norm("RMSNormalization", f"{block}.norm2", x)
            gate, up = (self.linear(f"{block}.{part}", y, self.hidden, ffn) for part in ("gate", "up"))
            gate = self.node("Mul", f"{block}.silu", gate, self.node("Sigmoid", f"{block}.sigmoid", gate))
            y = self.linear(f"{block}.down", self.node("Mul", f"{block}.gated", gate, up), ffn, self.hidden)
            x = self.node("Add", f"{block}.add2", x, y)
        x = self.norm("RMSNormalization", "final_norm", self.slice("last", x, 1, sequence - 1, sequence))
        self.output(self.linear("logits", x, self.hidden, self.sizes["vocabulary"]), batch, 1, self.sizes["vocabulary"])

    def causal_mask(self, length: int) -> str:
        self.constants.append(helper.make_tensor("diagonal", TensorProto.INT64, [], [1]))
        fill = helper.make_tensor("hidden", TensorProto.FLOAT, [1], [-math.inf])
        hidden = self.node("ConstantOfShape", "hidden", self.numbers("hidden.shape", length, length), value=fill)
        return self.node("Trilu", "causal_mask", hidden, "diagonal")

    def embed(self) -> str:
        return self.node("Gather", "embedding", self.weight("table", self.sizes["vocabulary"], self.hidden), "tokens")

    def heads(self, name: str, x: str, count: int) -> str:
        return self.split_heads(name, self.linear(name, x, self.hidden, count * self.head_size), count, self.head_size)

    def rotate(self, x: str, cosines: str, sines: str) -> str:
        """The sign of the swapped half is in the table of sines."""
        half = self.head_size // 2
        halves = self.slice(f"{x}.high", x, 3, half, 2 * half), self.slice(f"{x}.low", x, 3, 0, half)
        swapped = self.node("Concat", f"{x}.swapped", *halves, axis=3)
        terms = self.node("Mul", f"{x}.cosine", x, cosines), self.node("Mul", f"{x}.sine", swapped, sines)
        return self.node("Add", f"{x}.rotated", *terms)

    def cache(self, name: str, x: str) -> str:
        """Appends to the cache, and repeats each of its heads for the queries that share it."""
        (batch, sequence), past, count = self.rows, self.sizes["past"], self.sizes["kv_heads"]
        if past:
            x = self.node("Concat", name, self.input(f"{name}.past", batch, count, past, self.head_size), x, axis=2)
        rest = (past + sequence, self.head_size)
        self.output(x, batch, count, *rest)
        repeats = self.numbers(f"{name}.repeats", batch, count, self.sizes["heads"] // count, *rest)
        x = self.node("Expand", f"{name}.repeated", self.reshape(f"{name}.grouped", x, batch, count, 1, *rest), repeats)
        return self.reshape(f"{name}.shared", x, batch, self.sizes["heads"], *rest)

    def attend(self, block: str, q: str, k: str, v: str, mask: str | None) -> str:
        name, scale = f"{block}.attention", self.scalar(f"{block}.scale", 1 / math.sqrt(self.head_size))
        x = self.node("MatMul", f"{name}.scores", q, self.node("Transpose", f"{name}.keys", k, perm=[0, 1, 3, 2]))
        x = self.node("Mul", f"{name}.scaled", x, scale)
        x = self.node("Add", f"{name}.masked", x, mask) if mask else x
        x = self.node("MatMul", f"{name}.context", self.node("Softmax", f"{name}.softmax", x, axis=-1), v)
        return self.linear(f"{block}.project", self.merge_heads(name, x), self.hidden, self.hidden)

    def norm(self, op: str, name: str, x: str) -> str:
        return self.node(op, name, x, self.weight(f"{name}.weight", self.hidden))
