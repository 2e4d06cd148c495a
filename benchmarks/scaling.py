"""Time per tile at 10,000 and 100,000 tiles: FSRCNN in rows, on an image ten times as tall."""

import resource
import sys

from timing import time_fused

from stream_sim.workload.reader import read_workload

name = next(tensor.name for tensor in read_workload("fsrcnn").tensors.values() if tensor.kind == "input")
per_tile = []
for height in (1_250, 12_500):
    tiles, seconds = time_fused(read_workload("fsrcnn", input_shapes={name: (1, 1, height, 960)}), {"OY": 1})
    per_tile.append(seconds / tiles)
    print(f"{tiles:7,} tiles  {1e3 * seconds:7.2f} ms an evaluation  {1e6 * per_tile[-1]:6.3f} us a tile")
peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(f"Ratio {per_tile[1] / per_tile[0]:.2f}. The whole process peaked at {peak_bytes / 1e6:.0f} MB.")
