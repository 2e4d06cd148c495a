"""Modes 1 to 3: the fixed-point model, and what it loses."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from stream_sim.studies.quantize.bit_true import CHECKED_SAMPLES, BitTrueOutcome, check_products
from stream_sim.studies.quantize.choices import WidthChoices
from stream_sim.studies.quantize.float_model import load_float_model
from stream_sim.studies.quantize.mixed import Candidate, MixedSearch
from stream_sim.studies.quantize.network import FloatNetwork
from stream_sim.studies.quantize.options import QuantizeOptions
from stream_sim.studies.quantize.problem import Front, QuantizeProblem
from stream_sim.studies.quantize.qdq import FixedPoint, fixed_point
from stream_sim.studies.quantize.samples import RANDOM_SAMPLES, Data, Samples, inputs_of, random_samples
from stream_sim.studies.quantize.sites import QuantizerSite, Sites
from stream_sim.studies.quantize.snr import alone_powers, inner_powers, output_powers, total, worst_db
from stream_sim.support.errors import InputError, listing

_FLOAT_MARK = 63  # a width that no integer type has
Say = Callable[[str], None]


@dataclass
class Accuracy:
    problem: QuantizeProblem  # with the widths that were chosen
    network: FloatNetwork
    sites: Sites
    fixed: FixedPoint
    front: Front
    sample_count: int
    notes: list[str]
    candidates: list[Candidate]
    snr_db: dict[str, float] = field(default_factory=dict)  # by output
    outcomes: dict[str, BitTrueOutcome] = field(default_factory=dict)  # by node
    by_node: dict[str, dict[str, float]] = field(default_factory=dict)


def measure_accuracy(
    source: Any, problem: QuantizeProblem, options: QuantizeOptions, objective: str, label: str, say: Say
) -> Accuracy:
    say("Loading the weights")
    model = load_float_model(source, problem.workload.imported, label)
    problem, samples, count, notes = _with_samples(model, problem, options)
    choices = None if options.min_snr is None else WidthChoices(problem, options, objective)
    if choices and not choices.all:
        raise InputError("--min-snr has nothing to choose, since every width is set. Leave out --weight-bits or so.")
    sites = choices.sites if choices else Sites(problem.constraints().workload)
    say("Calibrating")
    network = FloatNetwork(model, sites, samples, options.kept_percentile, label)
    if options.mode > 1 and not network.outputs:
        raise InputError(f"{label}: no output is a float, so there is no SNR. Export the scores too, or give --mode 1.")

    candidates, front = [], None
    if choices and options.min_snr is not None:
        candidates = MixedSearch(problem, network, choices, say).candidates(options.min_snr)
        enough = [each for each in candidates if each.snr_db >= options.min_snr]
        _, problem, _, front = min(enough, key=lambda each: (getattr(each.front[0], objective), -each.snr_db))
        sites = Sites(problem.constraints().workload)
    fixed = fixed_point(network, sites.widths)
    say("Scheduling the fixed-point model")
    front = front or problem.scheduled(problem.read(fixed.model))
    notes += _notes(problem, network, fixed, options)
    accuracy = Accuracy(problem, network, sites, fixed, front, count, notes, candidates)
    if options.mode > 1:
        _measure_outputs(accuracy, options.mode, say)
    return accuracy


def _with_samples(
    model: Any, problem: QuantizeProblem, options: QuantizeOptions
) -> tuple[QuantizeProblem, Samples, int, list[str]]:
    """The problem as read from this form of the model."""
    if options.data is None:
        workload = problem.read(model)
        note = (
            f"No data is given, so the model is calibrated on {RANDOM_SAMPLES} seeded random inputs. Any SNR is only "
            "indicative, and quantized.onnx is not fit to deploy."
        )
        samples = random_samples(model, workload.imported, problem.search.get("seed", 0))
        return replace(problem, workload=workload), samples, RANDOM_SAMPLES, [note]
    data = Data(options.data, inputs_of(model))
    count = sum(1 for _ in data())  # so a fault in any sample comes before the work
    note = f"The same {count:,} samples calibrate the model and measure it, so other data may fare worse."
    return replace(problem, workload=problem.read(model)), data, count, [*data.notes, *[note] * (options.mode > 1)]


def _notes(problem: QuantizeProblem, network: FloatNetwork, fixed: FixedPoint, options: QuantizeOptions) -> list[str]:
    share = options.kept_percentile
    ranges = "least to their greatest value" if share == 100 else f"{100 - share:.6g}th to their {share:g}th percentile"
    notes = [
        f"Weights are symmetric, with a scale per output channel. Activations have one scale, from their {ranges}.",
        "Only what a layer stores is rounded. What folds into it, and the inside of a softmax or a norm, is exact.",
    ]
    if network.masked:
        notes.append(
            f"Values of -9,000 or less before a softmax are masks, and saturate: {listing(sorted(network.masked))}."
        )
    marked = problem.read(fixed.model, activation_bits=_FLOAT_MARK, weight_bits=_FLOAT_MARK)
    if floats := [name for name, tensor in marked.operands.items() if tensor.bits == _FLOAT_MARK]:
        notes.append(
            "These tensors stay float in quantized.onnx, as those inside a fused or recurrent operator must. They are "
            f"scheduled as narrow ones, so the SNR is too high: {listing(floats)}."
        )
    return notes


def _measure_outputs(accuracy: Accuracy, mode: int, say: Say) -> None:
    network, fixed, sites = accuracy.network, accuracy.fixed, accuracy.sites
    say("Measuring the SNR")
    powers, notes = output_powers(network, fixed)
    accuracy.snr_db = {name: power.snr_db for name, power in powers.items()}
    accuracy.notes += notes
    say("Checking against integer arithmetic")
    accuracy.outcomes = check_products(network, fixed, sites)
    if accuracy.sample_count > CHECKED_SAMPLES:
        accuracy.notes.append(f"The bit-true check takes the first {CHECKED_SAMPLES} samples.")
    measured = {node: site for node, site in sites.by_node.items() if site.results} if mode == 3 else {}
    results = [name for site in measured.values() for name in site.results]
    inner = inner_powers(network, fixed, results) if results else {}
    for number, (node, site) in enumerate(measured.items(), 1):
        say(f"Quantising each layer alone: {number} of {len(measured)}")
        is_image = site.layers[0].kind in ("conv", "pool") or len(site.layers[0].output.shape) > 3
        only_site = fixed_point(network, site.widths)
        alone, median_db = alone_powers(network, only_site, list(site.results), 1 if is_image else -1)
        accuracy.by_node[node] = {
            "snr_db": total(inner[name] for name in site.results).snr_db,
            "snr_alone_db": total(alone[name] for name in site.results).snr_db,
            "channel_snr_alone_db": median_db,
            "output_snr_alone_db": worst_db(alone, network.outputs),
            "weight_peak_ratio": _peak_ratio(network, site),
        }


def _peak_ratio(network: FloatNetwork, site: QuantizerSite) -> float:
    """The largest weight over the root mean square of the others."""
    ratios = []
    for name in site.weights.keys() & network.constants.keys():
        squares = np.square(network.constants[name], dtype=np.float64).ravel()
        if (others := np.delete(squares, squares.argmax())).any():
            ratios.append(math.sqrt(squares.max() / others.mean()))
    return max(ratios, default=math.nan)
