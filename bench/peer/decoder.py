"""One step of a Llama-style decoder with 135M parameters: a token and the past keys and values in, the present out."""

import torch
from torch import nn
from torch.nn import functional

from bench.zoo import Cache

WIDTH, HIDDEN, VOCABULARY = 576, 1536, 49152


class RmsNorm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(WIDTH))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).to(x.dtype)


def _rotate(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    half = x.shape[-1] // 2
    return x * cos + torch.cat([-x[..., half:], x[..., :half]], -1) * sin


class Layer(nn.Module):
    def __init__(self, cache: Cache) -> None:
        super().__init__()
        self.head_size, self.group = cache.head_size, WIDTH // (cache.heads * cache.head_size)
        self.norm1, self.norm2 = RmsNorm(), RmsNorm()
        self.q, self.out = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(2))
        self.k, self.v = (nn.Linear(WIDTH, WIDTH // self.group, bias=False) for _ in range(2))
        self.gate, self.up = (nn.Linear(WIDTH, HIDDEN, bias=False) for _ in range(2))
        self.down = nn.Linear(HIDDEN, WIDTH, bias=False)

    def _for_each_query_head(self, x: torch.Tensor) -> torch.Tensor:
        return x.unsqueeze(2).expand(-1, -1, self.group, -1, -1).flatten(1, 2)

    def forward(
        self, x: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor, *turn: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        y = self.norm1(x)
        q, k, v = (part(y).unflatten(2, (-1, self.head_size)).transpose(1, 2) for part in (self.q, self.k, self.v))
        keys, values = torch.cat([keys, _rotate(k, *turn)], 2), torch.cat([values, v], 2)
        y = functional.scaled_dot_product_attention(
            _rotate(q, *turn), self._for_each_query_head(keys), self._for_each_query_head(values), mask
        )
        x = x + self.out(y.transpose(1, 2).flatten(2))
        y = self.norm2(x)
        return x + self.down(functional.silu(self.gate(y)) * self.up(y)), keys, values


class Decoder(nn.Module):
    def __init__(self, cache: Cache) -> None:
        super().__init__()
        self.head_size = cache.head_size
        self.embedding, self.norm = nn.Embedding(VOCABULARY, WIDTH), RmsNorm()
        nn.init.normal_(self.embedding.weight, std=0.5)
        self.layers = nn.ModuleList(Layer(cache) for _ in range(cache.layers))

    def forward(
        self, tokens: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        x, present = self.embedding(tokens), []
        rates = 1e4 ** (torch.arange(0, self.head_size, 2, dtype=torch.float32, device=x.device) / -self.head_size)
        angles = positions[:, None, :, None].float() * torch.cat([rates, rates])
        turn = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        mask = (1 - mask[:, None, None].to(x.dtype)) * torch.finfo(x.dtype).min
        for layer, keys, values in zip(self.layers, past[::2], past[1::2], strict=True):
            x, keys, values = layer(x, keys, values, mask, *turn)
            present += [keys, values]
        return functional.linear(self.norm(x), self.embedding.weight), *present
