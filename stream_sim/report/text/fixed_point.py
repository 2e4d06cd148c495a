"""What `quantize` adds to the report."""

from collections import Counter
from typing import Any

from stream_sim.report.records import Report
from stream_sim.report.tables.findings import assignments_table, fixed_layers_table
from stream_sim.report.text.layout import Lines, heading, paragraph, plain_table, table
from stream_sim.support.tables import cell, named_values

_MOST_NAMES = 4
_OUTLIER_RATIO = 100  # at 8 bits, a weight of usual size is then about one step


def lines(report: Report) -> Lines:
    if not (fixed := report["fixed_point"]):
        return []
    float_ops, fixed_ops = (Counter(row["op"] for row in fixed[key]) for key in ("float_nodes", "layers"))
    return [
        *heading("Fixed point", "="),
        *summary_lines(fixed),
        *paragraph("Files made", [", ".join(fixed["files"])]),
        *plain_table(
            "Operators: the float model's nodes, and the fixed-point model's layers",
            ("Operator", "Float", "Fixed point"),
            [(op, float_ops[op], fixed_ops[op]) for op in float_ops | fixed_ops],
        ),
        *table(fixed_layers_table(fixed["layers"], fixed["mode"])),
    ]


def summary_lines(fixed: dict[str, Any]) -> Lines:
    rows: list[tuple[str, Any]] = [
        *((key.replace("_", " "), ", ".join(map(str, bits)) or None) for key, bits in fixed["widths"].items()),
        ("frames a second", fixed["frames_per_second"]),
        ("inference time (ms)", fixed["latency_ms"]),
        ("energy (pJ)", fixed["energy_pj"]),
        ("nodes on the host", len(fixed["host_ops"])),
    ]
    traffic = [(name, own["bytes"], own["gigabytes_per_second"]) for name, own in fixed["traffic"].items()]
    candidates = assignments_table(sorted(fixed["candidates"], key=lambda each: each["latency_cycles"]))
    target = f", with a target of {cell(fixed['min_snr_db'])} dB (A is activations, and W weights)"
    return [
        *table(named_values("Fixed-point summary", "Figure", rows)),
        *plain_table("Off-chip traffic", ("Traffic", "Bytes", "GB/s"), traffic),
        *(table(candidates, target) if fixed["candidates"] else ()),
        *paragraph("Accuracy", fixed["findings"]),
    ]


def findings_of(fixed: dict[str, Any]) -> list[str]:
    if not (check := fixed["bit_true"]):
        return ["The SNR is not measured below mode 2."]
    data = "random inputs, so it is only indicative" if fixed["is_indicative"] else f"{fixed['samples']:,} sample(s)"
    found = [
        f'The SNR of "{name}" is {"not finite" if snr_db is None else f"{snr_db:.2f} dB"}, on {data}.'
        for name, snr_db in fixed["snr_db"].items()
    ]
    return (
        found
        + _of_layers(fixed)
        + _of_the_check(check, {layer["name"]: layer["bit_true"] for layer in fixed["layers"]})
    )


def _of_layers(fixed: dict[str, Any]) -> list[str]:
    if fixed["weakest_layer"] is None:
        return []
    layers = fixed["layers"]
    weakest = next(layer for layer in layers if layer["name"] == fixed["weakest_layer"])
    median_db = weakest["channel_snr_alone_db"]
    found = [
        f'The weakest layer is "{weakest["name"]}": quantised alone, it has {weakest["snr_alone_db"]:.1f} dB'
        + ("." if median_db is None else f", and its median channel {median_db:.1f} dB.")
    ]
    if rated := [layer for layer in layers if layer["output_snr_alone_db"] is not None]:
        worst = min(rated, key=lambda layer: layer["output_snr_alone_db"])
        found.append(
            f'The outputs lose most to "{worst["name"]}", which alone leaves {worst["output_snr_alone_db"]:.1f} dB.'
        )
    peaked = max(layers, key=lambda layer: layer["weight_peak_ratio"] or 0)
    if (peaked["weight_peak_ratio"] or 0) > _OUTLIER_RATIO:
        found.append(
            f'"{peaked["name"]}" has an outlier: a weight {peaked["weight_peak_ratio"]:,.0f} times the usual size.'
        )
    return found


def _of_the_check(check: dict[str, Any], outcomes: dict[str, Any]) -> list[str]:
    def needs(name: str, key: str) -> str:
        return f"{name} ({outcomes[name][key]} bits of {outcomes[name]['core_accumulator_bits']})"

    found = []
    if check["differing"]:
        found.append(
            f"The bit-true check FAILS, by up to {check['difference_steps']:,} steps: {_some(check['differing'])}."
        )
    elif check["checked"]:
        found.append(f"Bit-true: all {check['checked']:,} convolutions and matmuls checked match integer arithmetic.")
    if check["unchecked"]:
        found.append(f"Not checked, as they are fused or an operand has no one scale: {_some(check['unchecked'])}.")
    if check["overflows"]:
        listed = _some([needs(name, "accumulator_bits") for name in check["overflows"]])
        found.append(f"Accumulators OVERFLOW on these samples, which the SNR does not show: {listed}.")
    if others := [name for name in check["could_overflow"] if name not in check["overflows"]]:
        listed = _some([needs(name, "worst_accumulator_bits") for name in others])
        found.append(f"Accumulators could overflow on the worst input: {listed}.")
    return found or ["There is no convolution or matmul for the bit-true check."]


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMES]) + f" and {len(names) - _MOST_NAMES:,} more" * (len(names) > _MOST_NAMES)
