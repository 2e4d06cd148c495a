"""Reads a Hugging Face `config.json`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from stream_sim.formats.decoders.families import FAMILIES, SIZES, Family
from stream_sim.support.errors import InputError, did_you_mean

MOST_BLOCKS, _MOST_EXPERTS, _MOST_SIZE = 1000, 4096, 2**24
_ACTIVATIONS = {"silu": "silu", "swish": "silu", "relu": "relu"}
_ACTIVATIONS |= dict.fromkeys(("gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh"), "gelu")
# Of the keys that a family does not read, those that speak of a model's structure, unless they are known to be idle.
_STRUCTURAL = re.compile(
    "expert|moe|lora|quant|attn|attention|window|chunk|layer|head|kv|mamba|ssm|conv|vision|audio|mtp|shared|sparse"
    "|encoder|bias|norm|auto_map|intermediate|alibi|parallel",
    re.IGNORECASE,
)
_IDLE = re.compile(
    r"dropout|pdrop|_eps|epsilon|token_id|loss|jitter|^output_|_implementation|^_attn|^scale_attn|upcast|scalar|^transf"
)


class DecoderBlock(NamedTuple):
    window: int | None  # the keys that a query sees, its own among them
    has_experts: bool


@dataclass(frozen=True)
class DecoderConfig:
    family: Family
    keys: dict[str, Any]  # all that the family reads, by the usual names
    blocks: tuple[DecoderBlock, ...]

    def __getitem__(self, key: str) -> Any:
        """None, if the family has no such key."""
        return self.keys.get(key)

    def has_bias(self, kind: str) -> bool:
        flags = {"qkv": ("attention_bias", "qkv_bias"), "out": ("attention_bias",), "mlp": ("mlp_bias",)}
        return kind in self.family.biases or any(self[flag] for flag in flags.get(kind, ()))


def read_config(given: object, has_widths: bool) -> DecoderConfig:
    """With `has_widths`, the user's options stand for its `quantization_config`."""
    if not isinstance(given, Mapping):
        raise InputError("this is no model's configuration, which is a JSON object. Give its config.json.")
    if isinstance(name := given.get("model_type"), str):
        given = {**given, "model_type": name.strip().lower()}
    if given.get("model_type") == "gemma3" and isinstance(text := given.get("text_config"), Mapping):
        given = {"model_type": "gemma3_text", "quantization_config": given.get("quantization_config"), **text}
    family = _family(given.get("model_type"))
    own = {family.spellings.get(key, key): value for key, value in given.items() if value is not None}
    own |= {key: None for key, value in given.items() if value is None and key not in own and key != "hidden_act"}
    if isinstance(rope := own.get("rope_parameters"), Mapping) and "partial_rotary_factor" in rope:
        own["partial_rotary_factor"] = rope["partial_rotary_factor"]
    keys: dict[str, Any] = dict.fromkeys((*SIZES, "max_position_embeddings")) | family.defaults
    _refuse_unknown({key: value for key, value in own.items() if key not in keys}, str(given["model_type"]), has_widths)
    keys |= {key: own[key] for key in keys if key in own}
    _check(keys, family)
    keys["intermediate_size"] = keys["intermediate_size"] or 4 * keys["hidden_size"]
    keys["num_key_value_heads"] = keys.get("num_key_value_heads") or keys["num_attention_heads"]
    if not keys.get("head_dim"):
        _check_multiple(keys, "hidden_size", "num_attention_heads")
        keys["head_dim"] = keys["hidden_size"] // keys["num_attention_heads"]
    _check_multiple(keys, "num_attention_heads", "num_key_value_heads")
    keys["hidden_act"] = _ACTIVATIONS[keys["hidden_act"]]
    blocks = (DecoderBlock(_window(keys, family, n), _has_experts(keys, n)) for n in range(keys["num_hidden_layers"]))
    return DecoderConfig(family, keys, tuple(blocks))


def _family(name: object) -> Family:
    if not isinstance(name, str):
        raise InputError(f'it has no "model_type". Add one of: {", ".join(FAMILIES)}.')
    if name not in FAMILIES:
        raise InputError(
            f'model_type: the family "{name}" is not modelled. These are: {", ".join(FAMILIES)}. '
            "Export it to ONNX with its KV cache, and give that file."
        )
    return FAMILIES[name]


def _refuse_unknown(others: dict[str, Any], family: str, has_widths: bool) -> None:
    for key, value in others.items():
        if key == "quantization_config" and value and not has_widths:
            raise InputError(f"{key}: this key is not modelled. Give --weight-bits, and --weight-group, in its place.")
        # Phi-3's files name code of their own for what transformers has since taken in.
        is_idle = key == "quantization_config" or (key == "auto_map" and family.startswith("phi")) or _IDLE.search(key)
        if value and _STRUCTURAL.search(key) and not is_idle:
            raise InputError(
                f'{key}: this key may change the work, and is not modelled for "{family}". '
                "Remove it if it has no effect, or give the model as an ONNX file."
            )


def _check(keys: dict[str, Any], family: Family) -> None:
    for key, value in keys.items():
        default, most = family.defaults.get(key), {"num_hidden_layers": MOST_BLOCKS, "num_experts": _MOST_EXPERTS}
        if value is None and (key in SIZES or key.startswith(("num_exp", "moe_", "decoder_")) or "pattern" in key):
            if key != "intermediate_size" or key not in family.defaults:
                raise InputError(f'"{key}" is missing. Add it, as a whole number.')
        elif value is None:
            continue
        elif key == "hidden_act":
            if not isinstance(value, str) or value not in _ACTIVATIONS:
                raise InputError(f'{key}: "{value}" is not modelled. {did_you_mean(str(value), _ACTIVATIONS)}')
        elif isinstance(default, bool) or key in ("layer_types", "mlp_only_layers"):
            if not isinstance(value, kind := bool if isinstance(default, bool) else list):
                raise InputError(f"{key}: {value!r} will not do. Give {'a list' if kind is list else 'true or false'}.")
        elif key.endswith(("softcapping", "factor")):
            if type(value) not in (int, float) or not 0 < value <= (1 if key.endswith("factor") else _MOST_SIZE):
                raise InputError(f"{key}: {value!r} will not do. Give a positive number, and a share at most 1.")
        else:
            least = int(key not in ("max_window_layers", "sliding_window", "shared_expert_intermediate_size"))
            if type(value) is not int or not least <= value <= most.get(key, _MOST_SIZE):
                top = most.get(key, _MOST_SIZE)
                raise InputError(f"{key}: {value!r} will not do. Give a whole number from {least} to {top:,}.")
    if keys.get("num_experts_per_tok", 0) > keys.get("num_experts", 0):
        raise InputError(f"num_experts_per_tok: this is more than the {keys['num_experts']} experts. Give fewer.")
    if (types := keys.get("layer_types")) is not None:
        if len(types) != keys["num_hidden_layers"]:
            raise InputError(f"layer_types: it has {len(types)} entries. Give one for each of num_hidden_layers.")
        if other := [each for each in types if each not in ("full_attention", "sliding_attention")]:
            raise InputError(f'layer_types: "{other[0]}" is not modelled. Give the model as an ONNX file.')


def _check_multiple(keys: dict[str, Any], whole: str, part: str) -> None:
    if keys[whole] % keys[part]:
        raise InputError(f"{whole}: {keys[whole]} is no multiple of {part}, which is {keys[part]}. Change one.")


def _window(keys: dict[str, Any], family: Family, block: int) -> int | None:
    if family.windows == "none" or not keys.get("use_sliding_window", True):
        return None
    if keys.get("layer_types"):
        has_one = keys["layer_types"][block] == "sliding_attention"
    elif family.windows == "alternate":
        has_one = (block + 1) % keys["sliding_window_pattern"] > 0
    else:
        is_early = block < (keys.get("max_window_layers") or 0)
        has_one = {"all": True, "late": not is_early, "early alternate": is_early and block % 2 == 0}[family.windows]
    return keys["sliding_window"] or None if has_one else None


def _has_experts(keys: dict[str, Any], block: int) -> bool:
    is_sparse = (block + 1) % keys.get("decoder_sparse_step", 1) == 0
    return bool(keys.get("num_experts")) and is_sparse and block not in (keys.get("mlp_only_layers") or ())
