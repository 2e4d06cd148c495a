"""A small topology and a configuration in the formats of SCALE-Sim."""

HEADER = "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, Strides,\n"
TOPOLOGY = HEADER + "first, 16, 11, 3, 1, 4, 6, 2,\nsecond_DP, 9, 9, 3, 3, 5, 2, 1,\n"
CONFIG = """\
[general]
run_name = small
[architecture_presets]
ArrayHeight: {rows}
arraywidth = {cols}  # columns
IfmapSramSzkB: 1024
FilterSramSzkB: 512
OfmapSramSzkB: 256
IfmapOffset: 0
Dataflow : {dataflow}
Bandwidth : 10
[run_presets]
InterfaceBandwidth: USER
"""
SMALL = CONFIG.format(rows=4, cols=6, dataflow="ws")
