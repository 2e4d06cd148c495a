"""PyTorch modules, against PyTorch's own count of their operations."""

import os
import sys
from importlib import import_module

import pytest
from toys import chip

import stream_sim
from stream_sim.formats.deployment import read_deployment
from stream_sim.formats.workload import read_workload

if not os.environ.get("STREAM_SIM_FULL_TESTS"):
    pytest.importorskip("onnxscript", reason="needs the extra [torch]")
torch, attention, flop_counter = map(import_module, ("torch", "torch.nn.attention", "torch.utils.flop_counter"))
nn = torch.nn


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2))
        self.depthwise, self.fc = nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.Linear(16, 10)
        self.dropout = nn.Dropout()

    def forward(self, x):
        x = self.stem(x)
        return self.fc(self.dropout((x + self.depthwise(self.depthwise(x))).mean((2, 3))))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.norm, self.qkv = nn.Embedding(100, 64), nn.LayerNorm(64), nn.Linear(64, 192)
        self.mlp = nn.Sequential(nn.Linear(64, 128), nn.GELU(), nn.Linear(128, 64))

    def forward(self, tokens):
        x = self.embedding(tokens)
        q, k, v = self.qkv(self.norm(x)).view(1, -1, 3, 4, 16).permute(2, 0, 3, 1, 4)
        return self.mlp(x + nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))


def upscaler():
    return nn.Sequential(
        nn.Conv2d(1, 32, 5, padding=2), nn.PReLU(32), nn.Conv2d(32, 4, 3, padding=1), nn.PixelShuffle(2)
    )


CASES = {
    "cnn": lambda: (Residual(), torch.zeros(2, 3, 32, 32)),
    "transformer": lambda: (Block(), {"tokens": torch.zeros(1, 12, dtype=torch.long)}),
    "upscaler": lambda: (upscaler(), (torch.zeros(1, 1, 20, 20),)),
}
NAMES = {
    "cnn": {"stem.0", "stem.3", "depthwise", "depthwise_2", "fc"},
    "transformer": {"embedding", "norm", "qkv", "mlp.0", "mlp.2"},
    "upscaler": {"0", "2"},
}


@pytest.mark.parametrize(
    ("case", "device"), [("cnn", "cpu"), ("cnn", "meta"), ("transformer", "meta"), ("upscaler", "cpu")]
)
def test_macs_are_pytorchs_and_layers_have_their_modules_names(case, device):
    with torch.device(device):
        module, inputs = CASES[case]()
    with attention.sdpa_kernel(attention.SDPBackend.MATH), flop_counter.FlopCounterMode(display=False) as counter:
        module(**inputs) if isinstance(inputs, dict) else module(*inputs) if isinstance(inputs, tuple) else module(
            inputs
        )
    scme = stream_sim.evaluate((module, inputs), chip(), strict=True)
    assert 2 * scme.workload.total_macs == counter.get_total_flops()
    assert NAMES[case] <= set(scme.allocation), list(scme.allocation)
    assert module.training and stream_sim.check(scme) == []


def test_every_function_that_takes_a_workload_takes_a_module(tmp_path):
    pair, macs = (nn.Linear(64, 32), torch.zeros(1, 64)), 64 * 32
    with torch.no_grad():
        pair[0].weight[:, ::2] = 0
    assert stream_sim.evaluate([pair, pair], chip()).workload.total_macs == 2 * macs
    scenario = {"networks": [{"workload": pair, "rate": "30 Hz"}]}
    assert stream_sim.evaluate(scenario, chip()).workload.total_macs == macs
    assert stream_sim.measure_sparsity(pair).rules[0].weight_density == 0.5
    assert (
        stream_sim.quantize(pair, chip(), mode=1, out=tmp_path / "q", evaluations=1, plots=False)["workload"]
        == "Linear"
    )
    stream_sim.optimize(pair, chip(), evaluations=1)
    file = {
        "workloads": {"workload": pair},
        "hardware": chip(),
        "vary": {"sram.size": ["1 MiB"]},
        "search": {"evaluations": 1},
    }
    assert stream_sim.sweep(file, jobs=1)["rows"][0]["status"] == "ok"


def test_a_module_is_exported_once(monkeypatch):
    pair, calls, export = (nn.Linear(8, 4), torch.zeros(1, 8)), [], torch.onnx.export
    monkeypatch.setattr(torch.onnx, "export", lambda *x, **keywords: calls.append(x) or export(*x, **keywords))
    scenario, shapes = {"networks": [{"workload": pair, "rate": "30 Hz"}]}, {"input": [2, 8]}
    assert read_deployment(scenario, input_shapes=shapes).total_macs == 2 * 8 * 4
    file = {"workloads": [{"workload": pair}, {"workload": scenario}], "hardware": chip()}
    stream_sim.sweep(file | {"vary": {"weight_bits": [4, 8]}, "search": {"input_shapes": shapes}}, dry_run=True)
    assert len(calls) == 3


def test_errors_say_what_to_do(monkeypatch):
    with pytest.raises(stream_sim.InputError, match=r"Linear: .* Give \(module, example_inputs\)"):
        read_workload(nn.Linear(4, 4))
    with pytest.raises(stream_sim.InputError, match=r"Linear: PyTorch cannot export it: .* Check the example inputs"):
        read_workload((nn.Linear(4, 4), torch.zeros(1, 5)))
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(stream_sim.InputError, match=r'pip install ".\[torch\]"'):
        read_workload((nn.Linear(4, 4), torch.zeros(1, 4)))
