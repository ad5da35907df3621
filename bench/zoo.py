"""Architectures as PyTorch exports them, with seeded weights: the suites `zoo` and `wide`.

A skeleton is an ONNX file whose large tensors hold only their mean and deviation. The `.opset14` files are the same
architectures from the older exporter, with norms and GELU decomposed. A tensor's name seeds its values, and the
exporters name tensors differently, so such a twin has weights of its own.
"""

import functools
import json
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from bench.machine import CORES, WORK, write_whole

SKELETONS = Path(__file__).with_name("skeletons")


@dataclass(frozen=True)
class Cache:
    """The sizes of a decoder's keys and values."""

    layers: int
    heads: int
    head_size: int


@dataclass(frozen=True)
class Architecture:
    name: str
    # The products and convolutions of one timed sample, as bench.export counts them.
    gflop: float
    # The one float input, and its shape for one sample. A text model has none: it takes token ids and a mask.
    signal: tuple[str, tuple[int, ...]] | None = ("image", (3, 224, 224))
    # A decoder takes one token, its position, and the keys and values of the tokens before it.
    cache: Cache | None = None
    # The timed length of a text, or of a decoder's past.
    tokens: int = 128
    large_batch: int = 64
    suite: str = "zoo"

    def batch_size(self, batch: str) -> int:
        return self.large_batch if batch == "large" else int(batch)


_wide = functools.partial(Architecture, large_batch=5, suite="wide")
ARCHITECTURES = {
    architecture.name: architecture
    for architecture in [
        Architecture("resnet50", 8.18),
        Architecture("mobilenet_v3_large", 0.43),
        Architecture("efficientnet_b0", 0.77),
        Architecture("convnext_tiny", 8.91),
        Architecture("vit_b16", 35.1),
        Architecture("bert_base", 22.35, signal=None),
        Architecture("minilm_l6", 2.87, signal=None),
        Architecture("whisper_base_encoder", 87.4, ("input_features", (80, 3000)), large_batch=16),
        _wide("detector", 10.23, ("image", (3, 352, 416))),
        _wide("unet", 26.9, ("image", (3, 240, 304))),
        _wide("regnet_y_1_6gf", 3.435, ("image", (3, 203, 251))),
        _wide("densenet121", 5.178, ("image", (3, 235, 197))),
        _wide("swin_t", 8.981, ("image", (3, 224, 224))),
        _wide("t5_small_encoder", 13.93, signal=None, tokens=333),
        _wide("decoder_135m", 0.292, signal=None, tokens=333, cache=Cache(layers=30, heads=3, head_size=64)),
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
        return WORK / self.architecture.suite / f"{self.name}.onnx"


def _files_of(suite: str) -> list[Model]:
    return [
        Model(skeleton.stem, architecture)
        for architecture in ARCHITECTURES.values()
        if architecture.suite == suite
        for skeleton in sorted(SKELETONS.glob(f"{architecture.name}.*"), key=lambda path: len(path.name))
    ]


SUITES = {suite: _files_of(suite) for suite in ("zoo", "wide")}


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
        # NumPy draws without the interpreter's lock, and a fork would not be safe beside other threads.
        with ThreadPoolExecutor(min(CORES, len(missing))) as pool:
            list(pool.map(_fill_one, missing))
