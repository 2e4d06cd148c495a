"""Tables as HTML for a notebook. It has no script, and takes its colours from the notebook's theme."""

from collections.abc import Iterable
from html import escape

from stream_sim.support.tables import Column, Listing, Value
from stream_sim.support.units import format_energy

_BAR = '<td style="width: 70px"><div style="height: 9px; width: {:.0f}px; background: #4f8fcb"></div></td>'
_ROW = "display: flex; flex-wrap: wrap; align-items: start; gap: 8px 28px; max-height: 480px; overflow: auto"


def notebook_html(names: Iterable[str], is_complete: bool, assumptions: Iterable[str], *tables: Listing) -> str:
    """The tables stand side by side. Its classes keep MathJax from reading a name such as $x$."""
    title = ", ".join(dict.fromkeys(names)) + " (incomplete: layers on the host cost nothing)" * (not is_complete)
    notes = [f"<li>{escape(note)}</li>" for note in dict.fromkeys(assumptions)]
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{escape(title)}</strong></p>'
        f'<div style="{_ROW}">{"".join(map(_table, tables))}</div>'
        f"<details><summary>Assumptions ({len(notes)})</summary><ul>{''.join(notes)}</ul></details></div>"
    )


def _table(table: Listing) -> str:
    heads = "".join(_cell("th", x, x.title if x.kind == "energy" else x.heading) for x in table.columns)
    body = "".join(f"<tr>{''.join(map(_value, table.columns, row))}</tr>" for row in table.rows())
    return f'<table style="margin: 0"><thead><tr>{heads}</tr></thead><tbody>{body}</tbody></table>'


def _value(column: Column, value: Value) -> str:
    text = column.text(value)
    if isinstance(value, int | float) and (column.kind == "energy" or column.decimals):
        text = format_energy(value) if column.kind == "energy" else f"{value:,.{column.decimals}f}"
    bar = _BAR.format(70 * float(value or 0)) if column.kind == "share" else ""
    return _cell("td", column, text) + bar


def _cell(tag: str, column: Column, text: str) -> str:
    return (
        f'<{tag} style="text-align: {"left" if column.is_text else "right"}; padding: 3px 10px">{escape(text)}</{tag}>'
    )
