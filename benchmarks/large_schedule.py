"""The memory that `run` takes, and what it writes, for one plan of ResNet-18 with memories of 2 KiB."""

import json
import tempfile
from pathlib import Path

from cases import bundled_chip
from memory import peak_memory_mb, run_command

for name in ("quad_core", "single_core"):
    chip = bundled_chip(name)
    for memory in (memory for core in chip["core_types"].values() for memory in core["memories"]):
        if memory["name"].startswith("sram"):
            memory["size"] = "2 KiB"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "chip.yaml").write_text(json.dumps(chip), "utf-8")
        words = ["run", "resnet18", "--hardware", "chip.yaml", "--evaluations", "1", "--out", "out"]
        seconds, usage = run_command(*words, folder=folder)
        written_mb = sum(path.stat().st_size for path in Path(folder, "out").iterdir()) / 1e6
    print(f"{name}: {seconds:.0f} s and {peak_memory_mb(usage):,.0f} MB, and it writes {written_mb:.1f} MB.")
