"""stream-sim llm"""

from pathlib import Path
from typing import Annotated, Any

import typer

from stream_sim.cli import flags
from stream_sim.cli.assumptions import print_assumptions, unused_by
from stream_sim.cli.terminal import print_files, print_table, say, warn
from stream_sim.studies.llm import job
from stream_sim.studies.llm.options import Request
from stream_sim.studies.llm.results import RUNS, Generation
from stream_sim.support.files import default_folder
from stream_sim.support.units import format_bits, format_energy

_OWN = (
    flags.option("prompt", int, Request.prompt, "Tokens of each sequence's prompt.", "N"),
    flags.option("generate", int, Request.generate, "Tokens to generate after the first.", "N"),
    flags.option("prefill_chunk", int | None, None, "Tokens of the prompt in one pass.  [default: the fastest]", "N"),
    flags.option("batch", int, 1, "Sequences that go through the chip together.", "N"),
    flags.option("weight_group", int | None, None, "Weights that share a 16-bit scale.  [default: no scales]", "N"),
    flags.option("dims", list[str] | None, None, "Another open dimension of an ONNX file. May be repeated.", "NAME=N"),
    flags.option("evaluations", int | None, None, "Plans to simulate in each search.  [default: by their work]"),
)
_MODEL = "A Hugging Face config.json or its folder, a decoder's ONNX file, or a bundled size such as llama_3b."


@flags.with_options(_OWN, flags.WIDTHS, flags.DECODERS, flags.SEED, flags.NO_PLOTS)
def llm(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL)],
    hardware: flags.Hardware,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: outputs/<model>-<hardware>-llm]")] = None,
    **options: Any,
) -> None:
    """Give a language model's time to first token, tokens a second, energy per token and DRAM."""
    path = Path(model).absolute()
    path = path.parent if path.stem.lower() in ("config", "model") else path
    name = path.name.replace(".", "_") if path.is_dir() else model
    folder, plots = out or default_folder([name], hardware, "-llm"), not options.pop("no_plots", False)
    try:
        result = job.llm(model, hardware, folder, plots=plots, progress=True, **options)
    except KeyboardInterrupt:
        warn("Interrupted.")
        raise typer.Exit(130) from None
    _print(result)
    print_assumptions(result.assumptions, folder / job.FILES[0], unused_by(*(x[0] for x in result.results.values())))
    print_files("The results are in:", folder, (*job.FILES, *(f"{name}/" for name in RUNS)))


def _print(result: Generation) -> None:
    from stream_sim.evaluation.wording import format_time

    dram, batch = result.dram, f", a batch of {result.batch:,}" * (result.batch > 1)
    say(
        f"{result.model} on {result.hardware}: {result.parameters:,} parameters, a prompt of {result.prompt:,} tokens, "
        f"{result.generate:,} more{batch}"
    )
    say(f"Time to first token: {format_time(result.time_to_first_token_s)}")
    say(
        f"Tokens a second: {result.tokens_per_second:,.4g}, from {result.first_tokens_per_second:,.4g} at the start "
        f"to {result.last_tokens_per_second:,.4g} at the end{', over the whole batch' * (result.batch > 1)}"
    )
    say(f"Energy per token: {format_energy(result.energy_per_token_pj)}")
    say(
        f"DRAM: {format_bits(result.dram_bits)}, of which {format_bits(dram.weight_bits)} are weights "
        f"and {format_bits(dram.kv_cache_bits)} the KV cache"
    )
    rows = [
        (
            name,
            x.bound_by,
            format_time(x.seconds),
            format_time(x.bound_seconds),
            f"{x.gap:.2f}",
            format_energy(x.energy_pj),
        )
        for name, x in (("prefill", result.prefill), ("decode", result.decode))
    ]
    say()
    print_table(("phase", "bound by", "time", "bound", "gap", "energy"), rows, left=2)
    say(result.interpolation)
