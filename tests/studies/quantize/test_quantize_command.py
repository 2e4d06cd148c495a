"""The command: its data, its files and its refusals; and a real model."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from fixed_cases import cnn, images, plain_snr_db
from toys import chip

import stream_sim
from stream_sim.cli import main


@pytest.fixture
def command(tmp_path, capsys, monkeypatch):
    """Gives quantization.json, or the error."""
    monkeypatch.chdir(tmp_path)
    onnx.save(cnn(batch="n"), "net.onnx")
    np.savez("data.npz", x=images())

    def run(flags, model="net.onnx", hardware="mixed_width"):
        with pytest.raises(SystemExit) as end:
            main(["quantize", model, "--hardware", hardware, "--evaluations=1", "--out=out", *flags.split()])
        assert end.value.code in (0, 2)
        if end.value.code:
            assert not Path("out").exists()
            return capsys.readouterr().err.splitlines()[-1]
        return json.loads(Path("out/quantization.json").read_text("utf-8"))

    return run


def test_every_file_listed_is_made_and_the_report_keeps_its_section(command):
    result = command("--mode 3 --data data.npz --min-snr 41 --save-tensors")
    assert sorted(result["files"]) == sorted(path.name for path in Path("out").iterdir())
    assert {"quantized.onnx", "widths.yaml", "tradeoff.png", "snr.png", "tensors.npz"} <= set(result["files"])
    assert stream_sim.analyze("out")["fixed_point"] == result
    assert f"{result['snr_db']['y']:.2f} dB" in Path("out/report.log").read_text(encoding="utf-8")
    with pytest.raises(SystemExit, match="0"):
        main(["check", "out"])


def test_the_four_widths_set_the_traffic(command):
    """1,024 inputs, 32 outputs, 3 x 2,304 + 8,192 weights, and 48 biases of at least 8 bits."""
    for weight_bits in (4, 8, 16):
        result = command(f"--mode 0 --no-plots --input-bits 16 --output-bits 16 --weight-bits {weight_bits}")
        constants = (15_104 * weight_bits + 48 * max(weight_bits, 8)) / 8
        assert [each["bytes"] for each in result["traffic"].values()] == [2048, 64, constants]
        assert list(result["widths"].values()) == [[16], [16], [8], [weight_bits]]


def test_every_form_of_the_data_gives_the_same(command):
    for folder in ("singles", "mixed"):
        Path(folder).mkdir()
    for number, image in enumerate(images()):
        np.save(f"singles/{number}.npy", image if number % 2 else image[None])
    Path("singles/notes.txt").touch()
    np.savez_compressed("mixed/a.npz", x=images()[:4].astype(">f8"), labels=np.arange(4))
    np.savez("mixed/b.npz", np.asfortranarray(images()[4:, None]))
    np.save("all.npy", images())
    results = [command(f"--no-plots --data {data}") for data in ("data.npz", "singles", "mixed", "all.npy")]
    assert {(result["samples"], result["snr_db"]["y"]) for result in results} == {(6, results[0]["snr_db"]["y"])}


def with_nan():
    data = images()
    data[4, 0, 0, 0] = np.nan
    return data


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": images().transpose(0, 2, 3, 1)}, '"x" has the shape [6, 8, 8, 16], and the model takes [any, 16, 8, 8]'),
        ({"x": with_nan()}, 'sample 4 of "x" has NaN'),
        ({"x": images().astype(float) * 1e300}, "NaN or infinity"),
        ({"a": images(), "b": images()}, 'no array for the input "x", only a, b'),
        ({"x": images(0)}, "no sample"),
        ({"x": images().astype(object)}, "cannot be read"),
        ({"x": images().astype(str)}, "Give numbers"),
    ],
)
def test_bad_data_is_named(command, arrays, message):
    np.savez("bad.npz", **arrays)
    error = command("--data bad.npz")
    assert error.startswith("bad.npz: ") and message in error


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--data absent.npz", "absent.npz: cannot be read: No such file"),
        ("--data net.onnx", "net.onnx: cannot be read"),
        ("--mode 4", "--mode: 4 will not do"),
        ("--weight-bits 3", "--weight-bits: 3 will not do. Give 4 or 8 or 16."),
        ("--input-bits 4", "--input-bits: 4 will not do"),
        ("--mode 0 --data data.npz", "--data has no effect in mode 0"),
        ("--mode 1 --min-snr 0", "--min-snr has no effect in mode 1"),
        ("--min-snr 200", "no widths reach 200 dB"),
        ("--min-snr 9 --weight-bits 8 --activation-bits 8", "nothing to choose"),
        ("--min-snr 9 --objectives memory", "latency or for energy"),
        ("--percentile 99 --calibration minmax", "--percentile has no effect"),
    ],
)
def test_a_bad_option_is_named(command, flags, message):
    assert message in command(flags)


def test_absent_weights_are_named_but_mode_0_needs_none(command):
    onnx.save(cnn(), "apart.onnx", save_as_external_data=True, location="apart.bin")
    Path("apart.bin").unlink()
    assert "apart.onnx: its weights are absent: apart.bin is missing" in command("--mode 1", "apart.onnx")
    for example in ("resnet18", "bert", "flownet"):
        assert "need the trained weights" in command("--mode 3", example)
    assert command("--mode 0 --no-plots", "apart.onnx")["snr_db"] == {}


def test_weights_are_never_read_from_outside_the_models_folder(command):
    Path("inner").mkdir()
    onnx.save(cnn(), "apart.onnx", save_as_external_data=True, location="apart.bin")
    for location in ("../apart.bin", str(Path("apart.bin").resolve())):
        model = onnx.load("apart.onnx", load_external_data=False)
        for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
            entry.value = location if entry.key == "location" else entry.value
        Path("inner/net.onnx").write_bytes(model.SerializeToString())
        assert "outside the model's folder" in command("--mode 1", "inner/net.onnx")
    assert command("--mode 1 --no-plots", "apart.onnx")["mode"] == 1


def test_a_quantised_model_an_unsupported_width_and_a_missing_extra_are_named(command, monkeypatch):
    onnx.save(stream_sim.quantize(cnn(), chip(), mode=1, evaluations=1).model, "fixed.onnx")
    assert "fixed.onnx: this model is already quantised" in command("--mode 0", "fixed.onnx")
    Path("chip.yaml").write_text(json.dumps(chip(core={"widths": [{"activations": "8 bit"}]})), encoding="utf-8")
    assert '"conv1" (Conv) with 8-bit activations and 4-bit weights' in command("--weight-bits 4", hardware="chip.yaml")
    Path("odd.yaml").write_text("layers: [{match: fc, weight_bits: 6}]", encoding="utf-8")
    assert "odd.yaml:1: layers[0].weight_bits: ONNX Runtime cannot run 6 bits" in command("--mapping odd.yaml")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert 'pip install ".[quantize]"' in command("--mode 1")
    assert command("--mode 0 --no-plots")["mode"] == 0


@pytest.mark.skipif(not os.environ.get("STREAM_SIM_FULL_TESTS"), reason="downloads a model from Hugging Face")
@pytest.mark.slow
def test_a_pretrained_transformer_on_sentences_of_any_length(tmp_path):
    from huggingface_hub import hf_hub_download

    model, words = (hf_hub_download("Xenova/all-MiniLM-L6-v2", file) for file in ("onnx/model.onnx", "tokenizer.json"))
    vocabulary, samples = json.loads(Path(words).read_bytes())["model"]["vocab"], []
    for number, sentence in enumerate(Path(__file__).with_name("sentences.txt").read_text("utf-8").splitlines()):
        tokens = ["[CLS]", *re.findall(r"\w+|\S", sentence.lower()), "[SEP]"]
        ids = [vocabulary.get(token, vocabulary["[UNK]"]) for token in tokens] + [0] * (number % 3)  # 0 pads
        arrays = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": np.zeros_like(ids)}
        samples.append({name: np.array([values]) for name, values in arrays.items()})
        np.savez(tmp_path / f"{number}.npz", **samples[-1])
    result = stream_sim.quantize(model, "mixed_width", data=tmp_path, activation_bits=16, evaluations=1)
    assert result["snr_db"]["last_hidden_state"] == pytest.approx(plain_snr_db(model, result.model, samples), abs=0.1)
    assert (result["bit_true"]["matches"], result["bit_true"]["checked"]) == (True, 6 * 8)
    assert not [note for note in result["assumptions"] if "stay float" in note or "optimiser" in note]
