"""What a run puts on the chip: one workload, several, or a scenario, for one input or a batch."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stream_sim.formats.pytorch import exported, is_module
from stream_sim.formats.workload import positive, read_workload
from stream_sim.model.workload.batching import batched
from stream_sim.model.workload.experts import has_experts
from stream_sim.model.workload.network import Workload
from stream_sim.model.workload.unknown import op_names, with_free_ops
from stream_sim.support.errors import InputError, errors_of

if TYPE_CHECKING:
    from stream_sim.formats.yaml_file import YamlNode

# The options of a workload.
READING = ("batch", "activation_bits", "weight_bits", "kv_bits", "expert_skew", "dims", "input_shapes", "free_ops")


def read_deployment(source: Any, *, batch: int = 1, free_ops: Any = None, **reading: Any) -> Workload:
    """`source` is what `read_workload` takes, or a list of such. `reading` are its options."""
    batch, sources = positive("--batch", batch), sources_of(source)
    if scenario := _scenario_among(sources):
        return _read_scenario(*scenario, {"batch": batch if batch > 1 else None, "free_ops": free_ops} | reading)
    if batch > 1 and isinstance(sources[0], Workload) and sources[0].timings:
        raise InputError(f"{sources[0].name}: --batch: this scenario has been read already. Set it when it is read.")
    if len(sources) == 1:
        workload = read_workload(sources[0], **reading)
    else:
        from stream_sim.formats.several import read_several  # it loads onnx

        workload = read_several(sources, **reading)
    if batch > 1 and has_experts(workload):
        workload, batch = _with_shared_experts(sources, workload, batch, reading), 1
    return batched(with_free_ops(workload, op_names(free_ops or ())), batch)


def _scenario_among(sources: list[Any]) -> "tuple[YamlNode, Path] | None":
    from stream_sim.formats.scenario import scenario_in

    scenarios = list(filter(None, map(scenario_in, sources)))
    if len(sources) > 1 and (scenarios or any(isinstance(each, Workload) and each.timings for each in sources)):
        raise InputError("workloads: a scenario runs alone. Add the others to its networks, each with a rate.")
    return scenarios[0] if scenarios else None


def _read_scenario(root: "YamlNode", folder: Path, reading: dict[str, Any]) -> Workload:
    from stream_sim.formats.scenario import network_sources, read_scenario
    from stream_sim.formats.several import sizes_of_each

    given = {name: value for name, value in reading.items() if value is not None}
    free_ops, sources = op_names(given.pop("free_ops", ())), network_sources(root, folder)
    for index, source in enumerate(sources):
        with errors_of(root["networks"][index].where):
            sources[index] = exported(source)
    sizes = sizes_of_each(sources, given.pop("dims", None), given.pop("input_shapes", None))
    for name in given:
        if name in ("kv_bits", "expert_skew") or all(name in root["networks"][n] for n in range(len(sources))):
            flag = "--" + name.replace("_", "-")
            raise InputError(f'{root.file}: {flag} has no effect here. Give a network its own "{name}" in this file.')
    shared = [given | own for own in sizes]
    return with_free_ops(read_scenario(root, folder, sources, read_deployment, shared), free_ops)


def _with_shared_experts(sources: list[Any], one: Workload, batch: int, reading: dict[str, Any]) -> Workload:
    """The samples of a batch choose different experts, so the model is read anew with larger inputs."""
    inputs = [tensor for tensor in one.imported.inputs if tensor.shape and 0 not in tensor.shape]
    shapes = {tensor.name: (batch * tensor.shape[0], *tensor.shape[1:]) for tensor in inputs}
    dims = {name: size for name, size in (reading.get("dims") or {}).items() if "batch" not in name.casefold()}
    reading = reading | {"dims": dims, "input_shapes": shapes}
    with suppress(InputError):
        workload = read_workload(sources[0], **reading)
        if len(sources) == 1 and workload.total_macs == batch * one.total_macs:
            return replace(workload, batch=one.batch * batch, own_batch=one.batch * batch, tokens=one.tokens)
    raise InputError(
        f"{one.name}: --batch: the load on its experts depends on the batch, and its shapes cannot be changed here. "
        "Export it with the batch, or with an open one that --dim sets."
    )


def sources_of(source: Any) -> list[Any]:
    """A list of layers holds nothing but dicts, and none of them has the key "layers", as a workload's dict must."""
    if not isinstance(source, list | tuple) or is_module(source):
        return [exported(source)]
    are_layers = [
        isinstance(entry, Mapping) and not {"layers", "networks"} & {str(key).lower() for key in entry}
        for entry in source
    ]
    if all(are_layers):
        return [source]
    if any(are_layers):
        raise InputError(
            f"workload[{are_layers.index(True)}]: this is a layer, in a list of workloads. "
            'Put its network in a list of its own, or in a dict under "layers".'
        )
    return list(map(exported, source))
