"""Runs inside ZigZag's environment: times its search of each distinct layer of its own ResNet-18 on `tpu_like`."""

import json

from in_zigzag_search import INPUTS, MODEL, search

HARDWARE = str(INPUTS / "hardware/tpu_like.yaml")
seconds = {cost.layer.name: spent for cost, spent in search(HARDWARE, "tpu_like", lpf_limit=6, mixes_loops=False)}
print(json.dumps({"model": MODEL, "hardware": HARDWARE, "seconds": seconds}))
