"""Seeded inputs for the zoo.

With seeded weights an image model's output moves by only about 2% between inputs, which would hide a fault that mixes
samples up. So each sample has a scale of its own, or a length of its own.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.zoo import Cache, Model

Array = NDArray[Any]
Tensors = dict[str, Array]

# The deviation of each distinct sample. Above 0.8 the seeded EfficientNet and MobileNet are chaotic.
DEVIATIONS = (0.55, 0.8, 0.3, 0.68, 0.42, 0.74, 0.36, 0.61)
# The share of each distinct sample's tokens that are not padding.
LENGTHS = (0.7, 1.0, 0.3, 0.9, 0.5, 0.02, 0.8, 0.15)


def _decoder_sample(cache: Cache, past: int, kept: int, random: np.random.Generator) -> Tensors:
    """The padding comes first, as it does when a batch is generated."""
    sample: Tensors = {
        "input_ids": random.integers(5, 30000, (1, 1)),
        "attention_mask": (np.arange(past + 1) >= past - kept).astype(np.int64)[np.newaxis],
        "position_ids": np.full((1, 1), kept, np.int64),
    }
    for layer in range(cache.layers):
        for part in ("key", "value"):
            shape = (1, cache.heads, past, cache.head_size)
            sample[f"past.{layer}.{part}"] = random.standard_normal(shape, dtype=np.float32)
    return sample


@dataclass(frozen=True)
class Workload:
    """One batch for one model. `tokens` and `padded` matter to text models only."""

    model: Model
    batch: int
    # With none, the length at which the architecture is timed.
    tokens: int | None = None
    padded: bool = False

    @property
    def length(self) -> int:
        return self.tokens or self.model.architecture.tokens

    @property
    def label(self) -> str:
        return f"{self.batch}" if self.model.architecture.signal else f"{self.batch}x{self.length}"

    def order(self) -> list[int]:
        """Which distinct sample stands at each place in the batch.

        A large batch repeats a few, so that its reference is cheap. Neighbours differ and the order has no period,
        so a result that lands in the wrong place still shows.
        """
        distinct = len(DEVIATIONS)
        order = list(range(min(self.batch, distinct)))
        random = np.random.default_rng(0)
        while len(order) < self.batch:
            order.append((order[-1] + int(random.integers(1, distinct))) % distinct)
        return order

    def sample(self, index: int) -> Tensors:
        """A distinct sample as a batch of one, in the order of the model's inputs."""
        random = np.random.default_rng(index)
        if signal := self.model.architecture.signal:
            name, shape = signal
            return {name: random.standard_normal((1, *shape), dtype=np.float32) * np.float32(DEVIATIONS[index])}
        kept = max(1, round(self.length * LENGTHS[index])) if self.padded else self.length
        if cache := self.model.architecture.cache:
            return _decoder_sample(cache, self.length, kept, random)
        mask = (np.arange(self.length) < kept).astype(np.int64)[np.newaxis]
        return {"input_ids": random.integers(5, 30000, mask.shape) * mask, "attention_mask": mask}

    def inputs(self) -> Tensors:
        order = self.order()
        samples = {index: self.sample(index) for index in set(order)}
        return {name: np.concatenate([samples[index][name] for index in order]) for name in samples[0]}
