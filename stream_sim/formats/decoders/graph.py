"""The ONNX graph of one pass through a configured decoder."""

import math
from collections.abc import Sequence

import onnx

from stream_sim.formats.decoders.config import DecoderBlock, DecoderConfig
from stream_sim.formats.onnx.graph_writer import GraphWriter

_ROTARY_TABLES = ("cosines", "sines")


def decoder_model(
    config: DecoderConfig, blocks: Sequence[DecoderBlock], name: str, batch: int, rows: int, past: int
) -> onnx.ModelProto:
    """With only these blocks. It takes `rows` new tokens of each sequence, after `past` that are cached."""
    net = _Decoder(config, batch, rows, past)
    x = net.embedding()
    for number, block in enumerate(blocks):
        x = net.block(f"block{number}", x, block)
    net.head(x)
    return net.model(name)


class _Decoder(GraphWriter):
    def __init__(self, config: DecoderConfig, batch: int, rows: int, past: int) -> None:
        super().__init__(batch, rows)
        self._config, self._family, self._past = config, config.family, past
        self._hidden, self._head_size = config["hidden_size"], config["head_dim"]
        self._turned = int(self._head_size * (config["partial_rotary_factor"] or 1)) // 2 * 2
        for table in () if self._family.has_learned_positions else _ROTARY_TABLES:
            self.weight(table, 1, rows, self._turned // 2)

    def embedding(self) -> str:
        x = self.node("Gather", "embedding", self.weight("table", self._config["vocab_size"], self._hidden), "tokens")
        if self._family.scales_embedding:
            x = self.node("Mul", "embedding.scaled", x, self.scalar("embedding.scale", math.sqrt(self._hidden)))
        if self._family.has_learned_positions:
            table = self.weight("positions", self._config["max_position_embeddings"], self._hidden)
            positions = self.node("Gather", "positions.used", table, self.indices("position_ids"))
            x = self.node("Add", "add_positions", x, positions)
        return x

    def block(self, name: str, x: str, block: DecoderBlock) -> str:
        y = self._norm(f"{name}.norm1", x, self._hidden)
        x = self.node("Add", f"{name}.add1", x, self._post(f"{name}.post1", self._attention(name, y, block.window)))
        y = y if self._family.is_parallel else self._norm(f"{name}.norm2", x, self._hidden)
        y = self._experts(name, y) if block.has_experts else self._mlp(name, y, self._config["intermediate_size"])
        return self.node("Add", f"{name}.add2", x, self._post(f"{name}.post2", y))

    def head(self, x: str) -> None:
        vocabulary, count = self._config["vocab_size"], math.prod(self.rows)
        x = self.reshape("final_rows", self._norm("final_norm", x, self._hidden), count, self._hidden)
        table = (
            "table" if self._config["tie_word_embeddings"] else self.weight("logits.weight", vocabulary, self._hidden)
        )
        bias = [self.weight("logits.bias", vocabulary)] if self._config.has_bias("head") else []
        y = self.node("Gemm", "logits", x, table, *bias, transB=1)
        if self._config["final_logit_softcapping"]:
            y = self.node("Tanh", "logits.capped", y)
        self.output(y, count, vocabulary)

    def _attention(self, block: str, x: str, window: int | None) -> str:
        config, (batch, rows) = self._config, self.rows
        heads, groups = config["num_attention_heads"], config["num_key_value_heads"]
        q = self._positioned(f"{block}.query", self._heads(f"{block}.query", x, heads))
        k = self._positioned(f"{block}.key", self._heads(f"{block}.key", x, groups))
        v = self._heads(f"{block}.value", x, groups)
        past = min(self._past, window - 1) if window else self._past  # a window's cache is a ring
        caches = f"{block}.keys", f"{block}.values"
        pasts = [self.input(f"{name}.past", batch, groups, past, self._head_size) for name in caches if past]
        for name in caches:
            self.output(name, batch, groups, past + rows, self._head_size)
        reach = {"left_window_size": window - 1} if window else {}
        cap = float(config["attn_logit_softcapping"] or 0)
        y = self.node(
            "Attention", f"{block}.attention", q, k, v, "", *pasts, further=caches, is_causal=1, softcap=cap, **reach
        )
        y = self.merge_heads(f"{block}.attention", y)
        return self.linear(f"{block}.project", y, heads * self._head_size, self._hidden, config.has_bias("out"))

    def _heads(self, name: str, x: str, count: int) -> str:
        y = self.linear(name, x, self._hidden, count * self._head_size, self._config.has_bias("qkv"))
        return self.split_heads(name, y, count, self._head_size)

    def _positioned(self, name: str, x: str) -> str:
        if self._family.has_head_norms or self._config["qk_layernorm"]:
            x = self._norm(f"{name}.norm", x, self._head_size)
        if self._family.has_learned_positions or not self._turned:
            return x
        return self.node("RotaryEmbedding", f"{name}.rotary", x, *_ROTARY_TABLES, rotary_embedding_dim=self._turned)

    def _mlp(self, name: str, x: str, width: int) -> str:
        def widened(part: str) -> str:
            return self.linear(f"{name}.{part}", x, self._hidden, width, self._config.has_bias("mlp"))

        y, activation = widened("gate" if self._family.has_gate else "up"), self._config["hidden_act"]
        if activation == "silu":
            y = self.node("Mul", f"{name}.silu", y, self.node("Sigmoid", f"{name}.sigmoid", y))
        else:
            y = self.node(activation.capitalize(), f"{name}.{activation}", y)
        y = self.node("Mul", f"{name}.gated", y, widened("up")) if self._family.has_gate else y
        return self.linear(f"{name}.down", y, width, self._hidden, self._config.has_bias("mlp"))

    def _experts(self, block: str, x: str) -> str:
        config, name, hidden = self._config, f"{block}.experts", self._hidden
        count, width = config["num_experts"], config["moe_intermediate_size"] or config["intermediate_size"]
        logits = self.reshape(f"{block}.routes", self.linear(f"{block}.router", x, hidden, count), -1, count)
        gate, up = (self.weight(f"{name}.{part}", count, width, hidden) for part in ("gate", "up"))
        y = self.node(
            *("MoE", name, x, logits, gate, "", self.weight(f"{name}.down", count, hidden, width), "", up),
            domain="com.microsoft",
            k=config["num_experts_per_tok"],
            activation_type=config["hidden_act"],
            normalize_routing_weights=int(config["norm_topk_prob"] is not False),
        )
        if not (width := config["shared_expert_intermediate_size"]):
            return y
        share = self.node("Sigmoid", f"{block}.share", self.linear(f"{block}.shared_gate", x, hidden, 1))
        shared = self.node("Mul", f"{block}.shared", self._mlp(f"{block}.shared", x, width), share)
        return self.node("Add", f"{block}.with_shared", y, shared)

    def _norm(self, name: str, x: str, width: int) -> str:
        if self._family.has_layer_norms:
            scale, bias = (self.weight(f"{name}.{part}", width) for part in ("weight", "bias"))
            return self.node("LayerNormalization", name, x, scale, bias)
        return self.node("RMSNormalization", name, x, self.weight(f"{name}.weight", width))

    def _post(self, name: str, x: str) -> str:
        return self._norm(name, x, self._hidden) if self._family.has_post_norms else x
