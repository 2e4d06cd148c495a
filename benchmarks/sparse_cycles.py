"""The compute cycles of layers with N:M weights, beside those of SCALE-Sim 3, from the same two files."""

import itertools
import json
import tempfile
from pathlib import Path

from peers import run_peer

import stream_sim

CONFIG = """
[general]
run_name: sparse
[run_presets]
InterfaceBandwidth: CALC
UseRamulatorTrace: False
[architecture_presets]
ArrayHeight: {rows}
ArrayWidth: {cols}
Dataflow: {dataflow}
IfmapSramSzkB: 64
FilterSramSzkB: 64
OfmapSramSzkB: 64
IfmapOffset: 0
FilterOffset: 10000000
OfmapOffset: 20000000
ReadRequestBuffer: 32
WriteRequestBuffer: 32
[layout]
IfmapCustomLayout: False
IfmapSRAMBankBandwidth: 10
IfmapSRAMBankNum: 10
IfmapSRAMBankPort: 2
FilterCustomLayout: False
FilterSRAMBankBandwidth: 10
FilterSRAMBankNum: 10
FilterSRAMBankPort: 2
[sparsity]
SparsitySupport: true
SparseRep: ellpack_block
OptimizedMapping: false
RandomNumberGeneratorSeed: 40
"""
ARRAYS, DATAFLOWS, RATIOS = ((8, 4), (16, 32)), ("ws", "is", "os"), ("1:1", "2:4", "1:4", "3:4", "3:8")
TOPOLOGIES = {  # the reductions are 64, 33, 50, 3, and 72, 27, 147, 30, 16
    "gemm": ("Layer,M,N,K", ["10,6,64", "10,6,33", "40,37,50", "5,9,3"]),
    "conv": (
        "Layer,IFMAP Height,IFMAP Width,Filter Height,Filter Width,Channels,Num Filter,Strides",
        ["8,8,3,3,8,16,1", "9,7,3,3,3,10,1", "15,15,7,7,3,8,2", "6,6,1,1,30,40,2", "7,7,2,2,4,5,1"],
    ),
}


def write_files(folder: Path) -> list[tuple[str, str]]:
    """Each pair of a configuration and a topology."""
    for (rows, cols), dataflow in itertools.product(ARRAYS, DATAFLOWS):
        (folder / f"{dataflow}_{rows}x{cols}.cfg").write_text(CONFIG.format(rows=rows, cols=cols, dataflow=dataflow))
    for kind, (header, sizes) in TOPOLOGIES.items():
        lines = [f"layer{n},{row},{ratio},\n" for n, (row, ratio) in enumerate(itertools.product(sizes, RATIOS))]
        (folder / f"{kind}.csv").write_text("".join([f"{header},Sparsity,\n", *lines]))
    return list(itertools.product(*(sorted(map(str, folder.glob(names))) for names in ("*.cfg", "*.csv"))))


with tempfile.TemporaryDirectory() as scratch:
    pairs = write_files(Path(scratch))
    peer = run_peer("scalesim-3.0.0", ["scalesim==3.0.0", "numpy<2.3"], "in_scalesim.py", json.dumps(pairs))
    for (config, topology), last_cycles in zip(pairs, peer, strict=True):
        theirs = [last + 1 for last in last_cycles]
        ours = [stream_sim.cost_layer(topology, config, f"layer{n}").cycles for n in range(len(theirs))]
        unequal = {f"layer{n}": both for n, both in enumerate(zip(ours, theirs, strict=True)) if both[0] != both[1]}
        names = f"{Path(config).stem:9} {Path(topology).stem}"
        print(f"{names}: {len(ours) - len(unequal)} of {len(ours)} are equal", unequal or "")
