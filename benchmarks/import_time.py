"""Reading a decoder without weights: at 7 billion parameters, and with an eighth and eight times its blocks."""

import time

from memory import peak_memory_mb

from stream_sim.formats.onnx.transformers import build_transformer
from stream_sim.formats.workload import read_workload

SIZES = {"hidden": 4096, "heads": 32, "kv_heads": 32, "ffn": 11008}

read_workload("llama_decode", dims={"layers": 1})  # loads the libraries
for layers in (4, 32, 256):
    model, _ = build_transformer("llama_decode", SIZES | {"layers": layers})
    start = time.process_time()
    read_workload(model)
    seconds, nodes = time.process_time() - start, len(model.graph.node)
    print(f"{nodes:7,} nodes  {seconds:6.2f} s  {1e6 * seconds / nodes:4.0f} us a node  peak {peak_memory_mb():.0f} MB")
