"""Fetches two pretrained models from Hugging Face, and writes them with real data into a folder.

The photographs are those that scikit-image and scikit-learn ship. It runs in an environment of its own.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from skimage import data
from sklearn.datasets import load_sample_images
from tokenizers import Tokenizer
from transformers import ResNetForImageClassification

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)

photos = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket(), data.camera(), data.stereo_motorcycle()[0]]
crops = [ImageOps.fit(Image.fromarray(x).convert("RGB"), (224, 224)) for x in [*photos, *load_sample_images().images]]
pixels = (np.stack(crops) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
np.savez(folder / "resnet50.npz", pixel_values=pixels.transpose(0, 3, 1, 2).astype(np.float32))
torch.onnx.export(
    ResNetForImageClassification.from_pretrained("microsoft/resnet-50", return_dict=False).eval(),
    (torch.zeros(1, 3, 224, 224),),
    folder / "resnet50.onnx",
    input_names=["pixel_values"],
    output_names=["logits"],
    dynamo=False,
)

shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "minilm.onnx")
tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
tokenizer.enable_padding(length=32)
tokenizer.enable_truncation(32)
sentences = (
    (Path(__file__).parents[1] / "tests/studies/quantize/sentences.txt").read_text(encoding="utf-8").splitlines()
)
keys = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
encoded = tokenizer.encode_batch(sentences)
np.savez(folder / "minilm.npz", **{name: [getattr(each, key) for each in encoded] for name, key in keys.items()})
print("{}")
