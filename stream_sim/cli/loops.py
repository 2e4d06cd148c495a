"""stream-sim loops"""

import json
from typing import Annotated, Any

import typer

from stream_sim.api import cost_layer
from stream_sim.cli import flags
from stream_sim.cli.assumptions import print_assumptions, unused
from stream_sim.cli.terminal import print_table, say
from stream_sim.support.assumptions import topics_of
from stream_sim.support.units import format_energy

_OWN = (
    flags.option("core", int | None, None, "[default: the one that runs the layer soonest]"),
    flags.option("mapping", str | None, None, "Take the tile and the core from a mapping.", "FILE"),
    flags.option("minimize", str | None, None, "[default: latency]", "latency|energy|edp|memory"),
    flags.option("nest", str | None, None, "Cost a loop nest of your own.", "FILE"),
    flags.option("from_offchip", bool, False, "Run the layer alone, from off-chip memory."),
)


@flags.with_options(_OWN, flags.READING)
def loops(
    workload: flags.Workload,
    hardware: flags.Hardware,
    layer: Annotated[str, typer.Option(metavar="NAME", help="As `inspect` lists it.")],
    **options: Any,
) -> None:
    """Show a layer's loop nest on a core, its accesses, and the reasons for its utilisation."""
    cost = cost_layer(workload, hardware, layer, **options)
    sizes = " ".join(f"{loop}={size}" for loop, size in cost.tile.items() if size > 1)
    which = "the whole layer" if cost.tile_count == 1 else f"the first of {cost.tile_count:,} tiles"
    say(f"{cost.layer} on core {cost.core} ({cost.core_type.name}), {which}: {sizes}")
    energy = format_energy(cost.energy_pj)
    say(f"{cost.cycles:,} cycles, {cost.steps:,} steps, {energy}, utilisation {cost.utilization:.1%}")
    for reason in cost.reasons:
        say(f"  - {reason}")
    say()
    _print_loops(cost.nest)
    say()
    rows = [(*key, f"{t.elements:,}", f"{t.bits:,}", f"{t.energy_pj:,.0f}") for key, t in cost.accesses.items()]
    print_table(("memory", "operand", "flow", "elements", "bits", "pJ"), rows, left=3)
    if cost.network_energy_pj:
        say(f"Multicast and reduction in the array take {cost.network_energy_pj:,.0f} pJ.")
    topics = topics_of(cost.assumptions)
    left_out = unused(topics) if options.get("from_offchip") else unused(topics, "system")
    print_assumptions(cost.assumptions, "the output of inspect", left_out)
    say()
    say("As a file for --nest:")
    for key, value in cost.nest.items():
        say(f"  {key}: {json.dumps(value)}")


def _print_loops(nest: dict[str, Any]) -> None:
    from stream_sim.report.inspect.layer_cost import loop_lines

    rows = [(" " * depth + line["loop"], ", ".join(line["held"])) for depth, line in enumerate(loop_lines(nest))]
    print_table(("loop", "held from here inward"), rows, left=2)
