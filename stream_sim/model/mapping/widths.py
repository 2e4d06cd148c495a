"""The bit widths that a mapping sets per layer."""

from dataclasses import replace

from stream_sim.model.rules import Rule
from stream_sim.model.workload.network import Layer, Tensor, Workload
from stream_sim.support.errors import InputError

WIDTH_KEYS = {"input_bits": "input", "weight_bits": "constant", "activation_bits": "activation"}


def tensors_by_key(layer: Layer) -> dict[str, list[Tensor]]:
    """The tensors whose width each key of a rule sets."""
    read = [s.tensor for operand in layer.inputs for s in operand.sources if s.tensor.kind != "activation"]
    tensors = dict.fromkeys([*read, *(operand.sources[0].tensor for operand in layer.outputs)])
    return {key: [tensor for tensor in tensors if tensor.kind == kind] for key, kind in WIDTH_KEYS.items()}


def with_widths(workload: Workload, givers: list[dict[str, Rule]]) -> Workload:
    """`givers` has, for each layer and key, the rule that gives it. A tensor's width holds for all its readers."""
    widths: dict[str, int] = {}
    for layer, given in zip(workload.layers, givers, strict=True):
        for key, tensors in tensors_by_key(layer).items():
            for tensor in tensors if key in given else ():
                bits = getattr(given[key], key)
                if widths.setdefault(tensor.name, bits) != bits:
                    raise InputError(
                        f'{given[key].where}.{key}: "{layer.name}" shares "{tensor.name}" with a layer that '
                        f"gives it {widths[tensor.name]} bits. Give both the same width."
                    )
    if not widths:
        return workload
    tensors_by_name = {name: replace(t, bits=widths.get(name, t.bits)) for name, t in workload.tensors.items()}
    note = f"The mapping sets the width of {len(widths)} tensor(s), whatever their type."
    notes = tuple(dict.fromkeys((*workload.assumptions, note)))
    return replace(workload.with_tensors(tensors_by_name), assumptions=notes)
