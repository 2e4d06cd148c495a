"""A core type at its own clock, and at the voltage of its operating point."""

from dataclasses import replace
from typing import Any

from stream_sim.formats.hardware.core_schema import CoreTypeEntry
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import CoreType, MemoryLevel
from stream_sim.support.errors import did_you_mean
from stream_sim.support.spelling import spelled

NOMINAL = "nominal"
MAX_CLOCK_RATIO = 1000
AT_THE_CHIPS_CLOCK = ("dma", "static_power", "gated_power", "wake_time")


def in_own_cycles(entry: CoreTypeEntry, node: YamlNode) -> CoreTypeEntry:
    """`entry` was read at the chip's clock."""
    if entry.clock is None:
        return entry
    own = node.validate(CoreTypeEntry, context=entry.clock)
    return own.model_copy(update={key: getattr(entry, key) for key in AT_THE_CHIPS_CLOCK if getattr(entry, key)})


def at_operating_point(core: CoreType, entry: CoreTypeEntry, node: YamlNode, chip_hz: float) -> CoreType:
    clock_hz, points = entry.clock or chip_hz, entry.operating_points or {}
    if points and entry.voltage is None:
        raise node["operating_points"].error('give the core type\'s "voltage" too: that at which its energies hold.')
    if entry.voltage and not points:
        raise node["voltage"].error(
            'this only says at which voltage the energies hold. Give "operating_points" to run at another.'
        )
    if (name := spelled(entry.operating_point or NOMINAL, [NOMINAL, *points])) in points:
        assert entry.voltage is not None
        clock_hz, core = points[name].clock, _at_voltage(core, points[name].voltage / entry.voltage)
    elif name != NOMINAL:
        raise node["operating_point"].error(f'there is no point "{name}". {did_you_mean(name, [NOMINAL, *points])}')
    if not 1 / MAX_CLOCK_RATIO <= clock_hz / chip_hz <= MAX_CLOCK_RATIO:
        raise node["clock"].error(f"give a clock within {MAX_CLOCK_RATIO:,} times the chip's, either way.")
    return replace(core, clock_ratio=clock_hz / chip_hz)


def _at_voltage(core: CoreType, ratio: float) -> CoreType:
    """Switching takes energy with the square of the voltage. Leakage is taken as a constant current."""

    def scaled(owner: object, *fields: str, power: int = 2) -> dict[str, Any]:
        return {key: pj * ratio**power for key in fields if (pj := getattr(owner, key))}

    def memory(level: MemoryLevel) -> MemoryLevel:
        ports = tuple(replace(port, **scaled(port, "read_pj_per_bit", "write_pj_per_bit")) for port in level.ports)
        return replace(level, ports=ports, **scaled(level, "read_pj_per_bit", "write_pj_per_bit"))

    of_macro = "adc_pj", "cell_pj", "row_pj", "column_pj", "macro_pj", "write_pj_per_bit"
    return replace(
        core,
        memories=tuple(map(memory, core.memories)),
        widths=tuple(replace(width, **scaled(width, "op_energy_pj")) for width in core.widths),
        post_processing=replace(core.post_processing, **scaled(core.post_processing, "op_energy_pj")),
        macro=core.macro and replace(core.macro, **scaled(core.macro, *of_macro)),
        **scaled(core, "op_energy_pj", "multicast_pj_per_bit", "reduction_pj_per_bit"),
        **scaled(core, "static_pj_per_cycle", "gated_pj_per_cycle", power=1),
    )
