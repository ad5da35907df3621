"""Fetches trained models from the Hugging Face hub, and gives each a folder with a real input, for bench.trained."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy
import skimage.data
from huggingface_hub import hf_hub_download
from PIL import Image
from tokenizers import Tokenizer

from bench import resnet18
from bench.workload import Array

SENTENCES = [
    "A cat sleeps on the windowsill in the afternoon sun.",
    "The kitten is napping by the window.",
    "Interest rates rose for the third time this year, and the bond market fell sharply in response.",
    "Hello!",
]


def _centre_crop(photo: Array, side: int, share: float) -> Array:
    height, width, _ = photo.shape
    half = share * min(height, width) / 2
    box = (width / 2 - half, height / 2 - half, width / 2 + half, height / 2 + half)
    return np.asarray(Image.fromarray(photo).resize((side, side), Image.Resampling.BICUBIC, box))


def _resnet18(folder: Path) -> None:
    repository = "timm/resnet18.a1_in1k"
    weights = safetensors.numpy.load_file(hf_hub_download(repository, "model.safetensors"))
    onnx.save(resnet18.export(weights), folder / "model.onnx")
    config = json.loads(Path(hf_hub_download(repository, "config.json")).read_text())["pretrained_cfg"]
    # This photo's six best classes lie well apart, so rounding cannot reorder the top five.
    photo = _centre_crop(skimage.data.coffee(), 224, config["crop_pct"])
    image = ((photo / 255 - config["mean"]) / config["std"]).astype(np.float32)
    np.savez(folder / "inputs.npz", image=np.ascontiguousarray(image.transpose(2, 0, 1)[np.newaxis]))
    # timm's repository does not name ImageNet's classes. This one does.
    labels = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text())["id2label"]
    (folder / "labels.txt").write_text("\n".join(labels[str(index)].split(",")[0] for index in range(len(labels))))


def _minilm(folder: Path) -> None:
    repository = "Xenova/all-MiniLM-L6-v2"
    shutil.copyfile(hf_hub_download(repository, "onnx/model.onnx"), folder / "model.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(SENTENCES)
    np.savez(
        folder / "inputs.npz",
        input_ids=np.array([encoding.ids for encoding in encodings], np.int64),
        attention_mask=np.array([encoding.attention_mask for encoding in encodings], np.int64),
        token_type_ids=np.array([encoding.type_ids for encoding in encodings], np.int64),
    )


def prepare(name: str, folder: Path) -> None:
    (folder / name).mkdir(parents=True, exist_ok=True)
    {"resnet18": _resnet18, "minilm": _minilm}[name](folder / name)
