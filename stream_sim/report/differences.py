"""Sentences on all that two runs differ in besides their chips, so that no difference passes for the hardware's."""

from collections.abc import Callable, Iterator
from typing import Any, Final, Literal

from stream_sim.report.records import Report
from stream_sim.support.units import format_bits, format_energy, format_power

_WIDTHS: Final = ("input_bits", "weight_bits", "output_bits")
_CONVERGED = ("stagnation", "no new plans")
_Constraint = Literal["preload", "stacks", "pinned"]
_BY_LAYER: dict[
    _Constraint, tuple[str | None, str]
] = {  # a constraint, the setting that sums it up, and what to call it
    "preload": ("preload", "preloading"),
    "stacks": ("fusion", "the given stacks"),
    "pinned": (None, "what the mapping pins"),
}
_LIMITS: dict[str, Callable[[float], str]] = {
    "latency": "{:,.0f} cycles".format,
    "energy": format_energy,
    "memory": format_bits,
    "power": format_power,
    "throughput": "{:,.6g} a second".format,
}


def limit_text(name: str, limit: float) -> str:
    return f"{name} at {'least' if name == 'throughput' else 'most'} {_LIMITS.get(name, '{:,.6g}'.format)(limit)}"


def differences(a: Report, b: Report) -> Iterator[str]:
    left, right = _settings(a), _settings(b)
    unlike = [name for name in left if name in right and left[name] != right[name]]
    for name in unlike:
        yield f"They differ in {name}: {left[name]} in A, and {right[name]} in B."
    if not any(name.endswith("widths") for name in unlike):
        yield from _by_layer("the widths", _widths(a, b), _widths(b, a))
    yield from _shapes(a, b)
    held = [each for report in (a, b) if (each := report["search"].get("constraints"))]
    if len(held) == 2:
        shared = {layer["name"] for layer in a["layers"]} & {layer["name"] for layer in b["layers"]}
        for key, (setting, what) in _BY_LAYER.items():
            if setting not in unlike:
                yield from _by_layer(what, *(_of_layers(each[key], shared) for each in held))
    elif held:
        yield "One is an older report.json, which does not tell its mapping, fusion or preload. Give its pickle."
    shorter, longer = sorted((a["search"], b["search"]), key=lambda search: search["evaluations"])
    if shorter["evaluations"] < longer["evaluations"] and shorter["ending"] not in _CONVERGED:
        counts = (f"{report['search']['evaluations']:,}" for report in (a, b))
        yield "They differ in search effort: {} plan(s) in A, and {} in B.".format(*counts)


def _settings(report: Report) -> dict[str, str]:
    search, widths = report["search"], report["bit_widths"]
    limits = [limit_text(name, limit) for name, limit in sorted(search["limits"].items())]
    settings = {
        "workload": report["workload"],
        "batch": f"{report['batch']:,}",
        "activation widths": f"{'/'.join(map(str, widths['activations']))} bit",
        "weight widths": f"{'/'.join(map(str, widths['weights']))} bit" if widths["weights"] else "none",
        "objectives": " then ".join(search["objectives"]),
        "limits": " with ".join(limits) or "none",
        "seed": str(search["seed"]),
        "the version of stream-sim": report["versions"]["stream-sim"],
    }
    if held := search.get("constraints"):
        stacks = held["stacks"]
        settings["fusion"] = "searched" if stacks == "auto" else f"{len(stacks):,} given stack(s)" if stacks else "none"
        settings["preload"] = "on" if held["preload"] else "off"
        settings["prefetch depth"] = "searched" if held["prefetch"] is None else str(held["prefetch"])
    return settings


def _shapes(a: Report, b: Report) -> Iterator[str]:
    """A decoder has dozens of inputs that change together, so only the first is named."""
    left, right = ({x["name"]: "x".join(map(str, x["shape"])) for x in each["model"]["inputs"]} for each in (a, b))
    if names := [name for name in left if name in right and left[name] != right[name]]:
        first = names[0]
        yield f'They differ in {len(names):,} input shape(s): "{first}" is {left[first]} in A, and {right[first]} in B.'


def _widths(report: Report, other: Report) -> dict[str, Any]:
    """Of the layers that both have, and that their chips fold alike."""
    origins = {layer["name"]: layer["origin"] for layer in other["layers"]}
    return {x["name"]: [x[key] for key in _WIDTHS] for x in report["layers"] if origins.get(x["name"]) == x["origin"]}


def _of_layers(held: Any, names: set[str]) -> dict[str, Any]:
    """A constraint by layer. Stacks give each layer its stack."""
    if not isinstance(held, dict):
        stacks = [[name for name in stack if name in names] for stack in held] if isinstance(held, list) else []
        held = {name: stack for stack in stacks for name in stack}
    return {name: value for name, value in held.items() if name in names}


def _by_layer(what: str, left: dict[str, Any], right: dict[str, Any]) -> Iterator[str]:
    if names := [name for name in left | right if left.get(name) != right.get(name)]:
        yield f'They differ in {what}, for {len(names):,} layer(s) such as "{names[0]}".'
