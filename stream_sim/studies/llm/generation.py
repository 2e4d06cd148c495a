"""A prompt, and the tokens that follow it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from stream_sim.engine.cost.table import SharedCosts, sharing_costs
from stream_sim.evaluation.hall_of_fame import HallOfFame
from stream_sim.formats.decoders.reader import Decoder, Pass
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.workload.unknown import check_known
from stream_sim.pipeline.options import Options
from stream_sim.studies.llm.options import Request
from stream_sim.studies.llm.passes import PassFigures, PassSimulator
from stream_sim.studies.llm.phases import Step, Steps, phase_of, with_bound
from stream_sim.studies.llm.results import Generation
from stream_sim.studies.llm.storage import check_fits, dram_of
from stream_sim.support.errors import InputError

_FIRST_TOKENS, _FIRST_ROWS = 256, 32  # the shortest chunk that is tried: of the batch, and of a sequence
_LEAST_GAIN = 0.02
_OPEN_LENGTH = "Export it with an open length, or give its config.json."
_WORK = {"prefill": 20_000_000, "decode": 6_000_000, "logits": 1_000_000}  # of each search


def generation_of(
    decoder: Decoder,
    chip: Accelerator,
    request: Request,
    options: Options,
    costs: SharedCosts,
    say: Callable[[str], None] = lambda _: None,
) -> Generation:
    prompt, generate, batch = request.prompt, request.generate, decoder.batch
    notes = _length_notes(decoder, prompt + generate)
    if decoder.takes_one_token:
        request = _one_token_at_a_time(request, decoder.name)
        notes.append(f"This file takes one token at a time, so its prompt is slow. {_OPEN_LENGTH}")
    last = decoder.read(1, prompt + generate - 1)
    check_known(last.blocks.workload)
    dram, parameters = dram_of(last)
    check_fits(decoder.name, chip, dram)
    simulator = PassSimulator(options, chip, last, dram)
    runs = _Runs(decoder, simulator, decoder.windows | _windows_of(decoder, last, prompt + generate), say)
    with sharing_costs(costs):
        head = runs.logits(last)
        decoded = runs.phase("decode", decode_steps := Steps(1, range(prompt, prompt + generate)))
        prefill_steps, prefilled = runs.prefill(request)
    chunk, results = prefill_steps.rows, runs.results
    scratch_bits = max(each.scratch_bits for each in (head, *decoded.values(), *prefilled.values()))
    check_fits(decoder.name, chip, dram := replace(dram, activation_bits=scratch_bits))
    prefill = phase_of(prefill_steps, prefilled, head, False, chip.clock_hz, batch)
    if chunk < prompt and not request.prefill_chunk:  # our choice of chunks is no excuse
        prefill = with_bound(prefill, simulator.bound_of(decoder.read(prompt, 0))[0], head, chip.clock_hz)
    decode = phase_of(decode_steps, decoded, head, True, chip.clock_hz, batch)
    return Generation(
        model=decoder.name,
        hardware=chip.name,
        parameters=parameters,
        batch=batch,
        prompt=prompt,
        generate=generate,
        prefill_chunk=chunk,
        time_to_first_token_s=prefill.seconds,
        tokens_per_second=batch * generate / decode.seconds,
        first_tokens_per_second=decode.samples[0].tokens_per_second,
        last_tokens_per_second=decode.samples[-1].tokens_per_second,
        energy_per_token_pj=decode.energy_pj / (batch * generate),
        dram_bits=dram.total_bits,
        dram=dram,
        prefill=prefill,
        decode=decode,
        interpolation=_interpolation(sorted(prefilled), sorted(decoded), len(last.sequence)),
        assumptions=[*notes, *_notes(request, chunk), *_run_notes(results)],
        results=results,
    )


@dataclass
class _Runs:
    """Simulates the sampled passes, and keeps the front of each search."""

    decoder: Decoder
    simulator: PassSimulator
    windows: set[int]
    say: Callable[[str], None]
    results: dict[str, HallOfFame] = field(default_factory=dict)

    def logits(self, last: Pass) -> PassFigures:
        self.say("logits")
        note = "This is what follows the last block, for one token of each sequence."
        planned, self.results["logits"] = self.simulator.search(last.blocks.head(), "logits", _WORK["logits"], note)
        return self.simulator.measure_alone(planned)

    def prefill(self, request: Request) -> tuple[Steps, dict[Step, PassFigures]]:
        self.say("prefill")
        prompt = request.prompt
        chunk = min(request.prefill_chunk or _best_chunk(self.decoder, self.simulator, prompt), prompt)
        steps = Steps(chunk, range(0, prompt - chunk + 1, chunk), prompt % chunk)
        try:
            return steps, self.phase("prefill", steps)
        except InputError as error:
            raise InputError(str(error) + " A smaller --prefill-chunk may help." * (chunk > 1)) from None

    def phase(self, name: str, steps: Steps) -> dict[Step, PassFigures]:
        measured: dict[Step, PassFigures] = {}
        for step in steps.sampled(self.windows):
            self.say(f"{name}, {step.rows:,} new token(s) after {step.past:,}")
            one = self.decoder.read(*step)
            if not measured:
                sample = self.simulator.sample_of(one)
                note = f"This is one pass of {name}, after {step.past:,} tokens, through {len(sample)} block(s)."
                part = f"{len(sample)} of {len(one.sequence)} blocks"
                planned, self.results[name] = self.simulator.search(one.blocks.body(sample), part, _WORK[name], note)
            measured[step] = self.simulator.measure(one, planned, is_searched=not measured)
        return measured


def _one_token_at_a_time(request: Request, name: str) -> Request:
    if (request.prefill_chunk or 1) > 1:
        raise InputError(f"{name}: --prefill-chunk: it takes one token at a time. {_OPEN_LENGTH}")
    return replace(request, prefill_chunk=1)


def _best_chunk(decoder: Decoder, simulator: PassSimulator, prompt: int) -> int:
    """Long chunks reuse the weights, and short ones keep the activations on chip. It doubles while that gains."""
    best, least, rows = prompt, math.inf, max(_FIRST_TOKENS // decoder.batch, _FIRST_ROWS)
    while rows < prompt or least < math.inf:
        try:
            cycles = simulator.rough_cycles(decoder.read(rows := min(rows, prompt), 0)) / rows
        except InputError:  # too many tiles
            return rows if least == math.inf else best
        if cycles > least * (1 - _LEAST_GAIN):
            break
        best, least, rows = rows, cycles, 2 * rows
        if best == prompt:
            break
    return best


def _windows_of(decoder: Decoder, last: Pass, length: int) -> set[int]:
    """Of an ONNX file: the keys of its last step, in the blocks that see fewer than all."""
    if not decoder.is_onnx:
        return set()
    return {layer.output.shape[-1] for layer in last.blocks.workload.layers if layer.online_outputs} - {length}


def _length_notes(decoder: Decoder, length: int) -> list[str]:
    most = decoder.config and decoder.config["max_position_embeddings"]
    if not most or length <= most:
        return []
    if decoder.config and decoder.config.family.has_learned_positions:
        raise InputError(f"{decoder.name}: it has {most:,} positions, not {length:,}. Lower --prompt or --generate.")
    return [f"The context of {length:,} tokens is longer than the model's max_position_embeddings of {most:,}."]


def _interpolation(prefill: list[Step], decode: list[Step], blocks: int) -> str:
    def listed(steps: list[Step]) -> str:
        return ", ".join(f"{past:,}" for past in sorted(step.past for step in steps))

    return (
        f"Prefill is simulated after {listed(prefill)} cached tokens, and decoding after {listed(decode)}. "
        f"Other passes are linear between those. Of the {blocks} blocks, each kind is simulated, "
        "and what one more adds is multiplied."
    )


def _notes(request: Request, chunk: int) -> list[str]:
    chunks = f"The prompt is read {chunk:,} tokens at a time (--prefill-chunk), and only its last token gets logits."
    return [
        *[chunks] * (chunk < request.prompt),
        "Passes follow one another, and so do the logits. Each begins with its weights and KV cache off-chip.",
        "Choosing a token from the logits takes no time.",
    ]


def _run_notes(results: dict[str, HallOfFame]) -> list[str]:
    """Without those that speak of one pass."""
    runs = (results[name][0] for name in ("prefill", "decode"))
    return list(dict.fromkeys(x for run in runs for x in run.assumptions if run.assumption_topics.get(x) != "one run"))
