"""Results as HTML for a notebook. It has no script, and takes its colours from the notebook's theme."""

from collections.abc import Iterable, Sequence
from html import escape

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.evaluation.wording import ENERGY_COMPONENTS, time_of
from stream_sim.support.units import format_bits, format_energy

_MOST_ROWS = 16
_COLUMNS = ("", "Latency (cycles)", "Time", "× bound", "Energy", "× bound", "Peak memory", "Off-chip traffic")


def scme_html(scme: StreamCostModelEvaluation) -> str:
    figures = [
        ("Latency", f"{scme.latency:,} cycles ({time_of(scme)})"),
        ("Latency over its bound", f"{scme.latency_gap:.2f} ×"),
        ("Inferences a second", f"{scme.throughput:,.2f}"),
        ("Energy", format_energy(scme.energy)),
        ("Energy over its bound", f"{scme.energy_gap:.2f} ×"),
        ("Peak memory", format_bits(scme.peak_memory_bits)),
        ("Off-chip reads", format_bits(scme.offchip_read_bits)),
        ("Off-chip writes", format_bits(scme.offchip_write_bits)),
    ]
    cores = [(f"Core {n} ({scme.accelerator.cores[n].name})", share) for n, share in scme.core_utilization.items()]
    busy = [*cores, *scme.link_utilization.items()]
    busiest = sorted(busy, key=lambda pair: -pair[1])[:_MOST_ROWS]
    energies = sorted(scme.energy_breakdown.items(), key=lambda pair: -pair[1])
    tables = (
        _table(("Figures", ""), ([_cell(name, "left"), _cell(text)] for name, text in figures)),
        _shares("Busy" if len(busy) == len(busiest) else f"The {len(busiest)} busiest of {len(busy)}", busiest),
        _shares("Energy", [(ENERGY_COMPONENTS[key], pj / scme.energy) for key, pj in energies if pj]),
    )
    row = f'<div style="display: flex; flex-wrap: wrap; align-items: start; gap: 8px 28px">{"".join(tables)}</div>'
    return _frame([scme], row)


def front_html(front: Sequence[StreamCostModelEvaluation]) -> str:
    rows = [
        (
            f"[{index}]",
            f"{scme.latency:,}",
            time_of(scme),
            f"{scme.latency_gap:.2f}",
            format_energy(scme.energy),
            f"{scme.energy_gap:.2f}",
            format_bits(scme.peak_memory_bits),
            format_bits(scme.offchip_read_bits + scme.offchip_write_bits),
        )
        for index, scme in enumerate(front)
    ]
    table = _table(_COLUMNS, (map(_cell, row) for row in rows))
    return _frame(front, f'<div style="max-height: 440px; overflow: auto">{table}</div>')


def _frame(results: Sequence[StreamCostModelEvaluation], body: str) -> str:
    """Its classes keep MathJax from reading a name such as $x$."""
    title = ", ".join(dict.fromkeys(f"{scme.workload.name} on {scme.accelerator.name}" for scme in results))
    if not all(scme.is_complete for scme in results):
        title += " (incomplete: layers on the host cost nothing)"
    notes = dict.fromkeys(note for scme in results for note in scme.assumptions)
    items = "".join(f"<li>{escape(note)}</li>" for note in notes)
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{escape(title)}</strong></p>{body}'
        f"<details><summary>Assumptions ({len(notes)})</summary><ul>{items}</ul></details></div>"
    )


def _shares(title: str, shares: Iterable[tuple[str, float]]) -> str:
    bar = '<td style="width: 70px"><div style="height: 9px; width: {:.0f}px; background: #4f8fcb"></div></td>'
    rows = ([_cell(name, "left"), _cell(f"{share:.1%}"), bar.format(70 * share)] for name, share in shares)
    return _table((title, "", ""), rows)


def _table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    heads = [_cell(text, "right" if column else "left", "th") for column, text in enumerate(header)]
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    return f'<table style="margin: 0"><thead><tr>{"".join(heads)}</tr></thead><tbody>{body}</tbody></table>'


def _cell(text: str, align: str = "right", tag: str = "td") -> str:
    return f'<{tag} style="text-align: {align}; padding: 3px 10px">{escape(text)}</{tag}>'
