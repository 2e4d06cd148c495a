import json
from pathlib import Path

import onnx
import pytest
from toys import chain, chip

from stream_sim.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line beside toy.onnx and chip.yaml. Gives its status, its output and its errors."""

    def call(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        return ended.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    model = chain(("a", 16, 3), ("b", 32, 1), ("c", 8, 3))
    model.ir_version = 10  # for ONNX Runtime
    onnx.save(model, "toy.onnx")
    ring = {"ring": [0, 1, 2], "bandwidth": "32 bit/cycle", "energy": "1 pJ/bit"}
    Path("chip.yaml").write_text(json.dumps(chip(3, size="6 KiB", links=[ring])), encoding="utf-8")
    return call
