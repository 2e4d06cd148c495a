"""Chips, plans and sweeps past a limit are refused, and sums near 64 bits are exact."""

import json
import subprocess
import sys

import pytest
from toys import chip, on

import stream_sim
from stream_sim import InputError

SLOW = {"bandwidth": "0.001 bit/cycle"}


def product(rows, inner, columns):
    return {"input": [rows, inner], "layers": [{"op": "matmul", "name": "m", "columns": columns}]}


def test_large_figures_are_exact():
    side = 2**15
    scme = stream_sim.evaluate(product(side, side, side), chip(size="4 GiB"), on(("m", [0]), prefetch=0))
    assert scme.latency == side**3 // 64 + 3 * side**2 // 8
    assert scme.offchip_read_bits == 2 * 8 * side**2


@pytest.mark.parametrize(
    "hardware",
    [
        chip(size="4 GiB", memory=SLOW),
        chip(size="4 GiB", offchip=SLOW | {"energy": "1 pJ/bit"}),
        chip(size="4 GiB", offchip={"bandwidth": "1 TB/s", "energy": "1 pJ/bit", "burst": "1 MiB"}),
        chip(core={"runs": ["pool"]}, host={"throughput": "0.0001 op/cycle"}),
    ],
    ids=["a memory's port", "the off-chip port", "bursts", "the host"],
)
def test_what_might_overflow_is_refused(hardware):
    with pytest.raises(InputError, match="more cycles or bits than can be counted"):
        stream_sim.evaluate(product(2**15, 2**15, 2**16), hardware)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
RINGS = [{"ring": [n * step % 1024 for n in range(1024)], "bandwidth": "8 bit/cycle"} for step in range(1, 20, 2)]
THOUSAND = list(range(1, 1001))
PAST = {
    "larger than 4 MiB": ("hardware", "#" * 2**23),
    "more than 32 levels": ("hardware", "[" * 100_000),
    "more than 500,000 values": ("hardware", BOMB),
    "at most 1,024 cores": ("hardware", chip() | {"cores": [{"type": "matrix", "count": 1024}] * 1000}),
    "16,384": ("hardware", chip(cores=1024, links=RINGS)),
    "PEs": ("hardware", chip(core={"array": {"rows": 2**24, "cols": 2**24}})),
    "limit is 2,000,000": ("mapping", on(("m", [0], {"tile": {"B": 1, "OX": 1, "K": 1, "C": 1}}))),
    "100,000": (
        "sweep",
        {"workloads": "bert", "hardware": "quad_core", "vary": dict.fromkeys(("seed", "batch", "patience"), THOUSAND)},
    ),
}
UNDER_CAPS = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
import stream_sim
workload = json.loads(sys.argv[1])
read = {
    "hardware": lambda path: stream_sim.evaluate(workload, path),
    "mapping": lambda path: stream_sim.evaluate(workload, "single_core", path),
    "sweep": lambda path: stream_sim.sweep(path, dry_run=True),
}
for path in sys.argv[2:]:
    try:
        print("taken", read[path.split("-")[0]](path))
    except stream_sim.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it caps memory as Linux does")
@pytest.mark.slow
def test_what_is_past_a_limit_is_refused_in_little_memory(tmp_path):
    names = [f"{kind}-{n}.yaml" for n, (kind, _) in enumerate(PAST.values())]
    for name, (_, data) in zip(names, PAST.values(), strict=True):
        (tmp_path / name).write_text(data if isinstance(data, str) else json.dumps(data), encoding="utf-8")
    command = [sys.executable, "-c", UNDER_CAPS, json.dumps(product(4096, 4096, 4096)), *names]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=300, check=True).stdout
    assert [line for limit, line in zip(PAST, said.splitlines(), strict=True) if limit not in line] == []
