"""The zoo: eight architectures as PyTorch exports them, with seeded weights.

A skeleton is an ONNX file whose large tensors hold only their mean and deviation. The `.opset14` files are the same
architectures from the older exporter, with norms and GELU decomposed. A tensor's name seeds its values, and the
exporters name tensors differently, so such a twin has weights of its own.
"""

import json
import zlib
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from bench.machine import CORES, WORK, write_whole

SKELETONS = Path(__file__).with_name("skeletons")
FOLDER = WORK / "zoo"
TIMED_TOKENS = 128


@dataclass(frozen=True)
class Architecture:
    name: str
    # The one float input, and its shape for one sample. A text model has none: it takes token ids and a mask.
    signal: tuple[str, tuple[int, ...]] | None = ("image", (3, 224, 224))
    large_batch: int = 64

    def batch_size(self, batch: str) -> int:
        return self.large_batch if batch == "large" else int(batch)


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in [
        Architecture("resnet50"),
        Architecture("mobilenet_v3_large"),
        Architecture("efficientnet_b0"),
        Architecture("convnext_tiny"),
        Architecture("vit_b16"),
        Architecture("bert_base", signal=None),
        Architecture("minilm_l6", signal=None),
        Architecture("whisper_base_encoder", signal=("input_features", (80, 3000)), large_batch=16),
    ]
}


@dataclass(frozen=True)
class Model:
    name: str
    architecture: Architecture

    @property
    def is_twin(self) -> bool:
        return self.name != self.architecture.name

    @property
    def skeleton(self) -> Path:
        return SKELETONS / f"{self.name}.skeleton"

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.name}.onnx"


MODELS = [
    Model(skeleton.stem, architecture)
    for architecture in ARCHITECTURES.values()
    for skeleton in sorted(SKELETONS.glob(f"{architecture.name}.*"), key=lambda path: len(path.name))
]


def _source_of(model: Model) -> Path:
    """A copy of the skeleton that the file was filled from. Times of change do not survive copying a checkout."""
    return WORK / "filled-from" / model.skeleton.name


def _fill_one(model: Model) -> None:
    proto = onnx.load_from_string(model.skeleton.read_bytes())
    for tensor in proto.graph.initializer:
        if tensor.doc_string.startswith('{"mean"'):
            stats = json.loads(tensor.doc_string)
            random = np.random.default_rng(zlib.crc32(tensor.name.encode()))
            values = random.standard_normal(tuple(tensor.dims), dtype=np.float32)
            tensor.raw_data = (values * np.float32(stats["std"]) + np.float32(stats["mean"])).tobytes()
            tensor.ClearField("doc_string")
    write_whole(model.path, proto.SerializeToString())
    write_whole(_source_of(model), model.skeleton.read_bytes())


def _is_filled(model: Model) -> bool:
    source = _source_of(model)
    return model.path.exists() and source.exists() and source.read_bytes() == model.skeleton.read_bytes()


def fill(models: Sequence[Model]) -> None:
    """Writes each model's runnable file, unless it is there already."""
    if missing := [model for model in models if not _is_filled(model)]:
        with ProcessPoolExecutor(min(CORES, len(missing))) as pool:
            list(pool.map(_fill_one, missing))
