"""One evaluation of row-tiled ResNet-18, per tile, beside Stream 0.0.8."""

import statistics

from cases import streams_resnet18
from peers import run_peer
from timing import time_fused

from stream_sim.formats.workload import read_workload

MODEL = streams_resnet18()
REQUIREMENTS = ["stream-dse==0.0.8", "zigzag-dse==2.4.2", "numpy<2", "plotly", "pandas", "six"]

peer = run_peer("stream-0.0.8", REQUIREMENTS, "in_stream_0_0_8.py", str(MODEL))
results = {
    "Stream 0.0.8": (peer["tiles"], statistics.median(peer["seconds"])),
    "stream-sim": time_fused(read_workload(MODEL), {"OY": 1}),
}
for name, (tiles, seconds) in results.items():
    print(f"{name:13} {tiles:5} tiles  {1e3 * seconds:8.3f} ms an evaluation  {1e6 * seconds / tiles:8.3f} us a tile")
theirs, ours = (seconds / tiles for tiles, seconds in results.values())
print(f"Per tile, an evaluation costs 1/{theirs / ours:.0f} of Stream's.")
