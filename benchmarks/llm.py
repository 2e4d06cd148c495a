"""Prefill and decoding against their lower bounds, and against a roofline by arithmetic.

Each case is the whole command, pictures and pages included, in a process of its own.
"""

import json
import tempfile
from pathlib import Path

from memory import peak_memory_mb, run_command

from stream_sim.formats.decoders.families import BUNDLED
from stream_sim.formats.examples import locate

GENERATE = 256
# MACs and off-chip bytes a second, from the hardware files.
PEAKS = {"phone_npu": (17_408 * 1196e6, 0.7 * 51.2e9), "hbm_matrix": (8 * 128 * 128 * 1050e6, 0.85 * 1200e9)}
CASES = [
    *(("llama_1b", "phone_npu", prompt, 8) for prompt in (512, 8192, 32768)),
    *(("llama_8b", "phone_npu", prompt, 4) for prompt in (512, 8192, 32768)),
    *((model, "hbm_matrix", 8192, 8) for model in ("llama_70b", "mixtral_8x7b", "qwen3_235b")),
]


def roofline_s(model: str, chip: str, prompt: int, bits: int) -> tuple[float, float]:
    """Of the prompt, and of one step in the middle of the generation: the MACs or the bytes, whichever take longer."""
    sizes, (macs_per_s, bytes_per_s) = BUNDLED[model], PEAKS[chip]
    hidden, heads, blocks = sizes["hidden_size"], sizes["num_attention_heads"], sizes["num_hidden_layers"]
    width, shared = (
        sizes.get("head_dim", hidden // heads) * sizes[f"num_{n}_heads"] for n in ("attention", "key_value")
    )
    experts, chosen = {"mixtral": (8, 2), "qwen3_moe": (128, 8)}.get(sizes["model_type"], (1, 1))
    attention, expert = (
        2 * hidden * (width + shared),
        3 * hidden * sizes.get("moe_intermediate_size", sizes["intermediate_size"]),
    )
    used, stored = (blocks * (attention + count * expert) for count in (chosen, experts))
    logits = hidden * sizes["vocab_size"]
    prefill = (prompt * used + blocks * width * prompt**2) / macs_per_s, (stored + logits) * bits / 8 / bytes_per_s
    cached = 2 * shared * blocks * (prompt + GENERATE / 2)
    return max(prefill), ((used + logits) * bits / 8 + cached) / bytes_per_s


with tempfile.TemporaryDirectory() as scratch:
    chips = {name: Path(scratch, f"{name}.yaml") for name in PEAKS}
    for name, path in chips.items():
        path.write_text(locate(name, "hardware").read_text("utf-8").replace("size: 32 GiB", "size: 256 GiB"), "utf-8")
    print("model, chip, prompt | first token (s), roofline, gap | tokens a second, roofline, gap | s, MB")
    for number, (model, chip, prompt, bits) in enumerate(CASES):
        options = [f"--hardware={chips[chip]}", f"--prompt={prompt}", f"--generate={GENERATE}", f"--weight-bits={bits}"]
        folder, (prefill_s, step_s) = Path(scratch, str(number)), roofline_s(model, chip, prompt, bits)
        seconds, usage = run_command("llm", model, *options, f"--out={folder}")
        result = json.loads((folder / "llm.json").read_text("utf-8"))
        print(
            f"{model}, {chip}, {prompt:,} | {result['time_to_first_token_s']:.3g}, {prefill_s:.3g}, "
            f"{result['prefill']['gap']:.2f} | {result['tokens_per_second']:.3g}, {1 / step_s:.3g}, "
            f"{result['decode']['gap']:.2f} | {seconds:.0f}, {peak_memory_mb(usage):,.0f}",
            flush=True,
        )
