"""The model, as imported and as scheduled."""

from stream_sim.report.records import Report
from stream_sim.report.tables.network import ends_table, layers_table, nodes_table, widths_table
from stream_sim.report.text.layout import Lines, heading, table
from stream_sim.support.tables import EXPORT

_KINDS = {"core": "on a core", "fused": "fused", "host": "on the host", "view": "views and constants"}


def lines(report: Report) -> Lines:
    totals, best = report["imported"]["totals"], report["solutions"][0]
    kinds = ", ".join(f"{totals[kind]:,} {words}" for kind, words in _KINDS.items())
    layers = layers_table(report, best).in_views("Tensors", "Formats", EXPORT)
    return [
        *heading("The model", "="),
        *table(ends_table(report)),
        *table(widths_table(report)),
        *table(nodes_table(report, best), f" as imported: {totals['nodes']:,} ({kinds}), {totals['macs']:,} MACs"),
        *table(layers, f" as scheduled: {len(report['layers']):,}, with {report['macs']:,} MACs"),
    ]
