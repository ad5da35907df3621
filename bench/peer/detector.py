"""A one-stage detector in the style of YOLO, up to its raw heads."""

import torch
from torch import nn
from torch.nn import functional


def _conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    norm = nn.BatchNorm2d(outputs)
    # Near zero SiLU grows faster than its input, so with the default norm a deep chain would explode or vanish.
    nn.init.constant_(norm.weight, 3)
    nn.init.normal_(norm.bias)
    return nn.Sequential(convolution, norm, nn.SiLU())


class PartialStage(nn.Module):
    """Half of the channels go through a chain of blocks, and every link of the chain reaches the output."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, *, residual: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.residual = residual
        self.enter, self.leave = _conv(inputs, outputs), _conv((2 + depth) * half, outputs)
        self.blocks = nn.ModuleList(nn.Sequential(_conv(half, half, 3), _conv(half, half, 3)) for _ in range(depth))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        links = list(self.enter(x).chunk(2, 1))
        for block in self.blocks:
            links.append(links[-1] + block(links[-1]) if self.residual else block(links[-1]))
        return self.leave(torch.cat(links, 1))


class PoolPyramid(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter, self.leave = _conv(width, width // 2), _conv(2 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        levels = [self.enter(x)]
        for _ in range(3):
            levels.append(functional.max_pool2d(levels[-1], 5, 1, 2))
        return self.leave(torch.cat(levels, 1))


class Head(nn.Module):
    """For each place, 16 bins for each side of a box, and 80 classes."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(_conv(width, hidden, 3), _conv(hidden, hidden, 3), nn.Conv2d(hidden, outputs, 1))
            for hidden, outputs in [(64, 64), (128, 80)]
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([branch(x) for branch in self.branches], 1)


def _halve(width: int, depth: int) -> nn.Module:
    return nn.Sequential(_conv(width // 2, width, 3, 2), PartialStage(width, width, depth, residual=True))


def _enlarged_onto(coarse: torch.Tensor, fine: torch.Tensor) -> torch.Tensor:
    return torch.cat([functional.interpolate(coarse, scale_factor=2), fine], 1)


class Detector(nn.Module):
    """A name's number is the stride of the features that it gives."""

    def __init__(self) -> None:
        super().__init__()
        self.body8 = nn.Sequential(_conv(3, 32, 3, 2), _halve(64, 1), _halve(128, 2))
        self.body16 = _halve(256, 2)
        self.body32 = nn.Sequential(_halve(512, 1), PoolPyramid(512))
        self.up16, self.up8 = PartialStage(768, 256), PartialStage(384, 128)
        self.shrink16, self.down16 = _conv(128, 128, 3, 2), PartialStage(384, 256)
        self.shrink32, self.down32 = _conv(256, 256, 3, 2), PartialStage(768, 512)
        self.head8, self.head16, self.head32 = Head(128), Head(256), Head(512)

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        x8 = self.body8(image)
        x16 = self.body16(x8)
        x32 = self.body32(x16)
        x16 = self.up16(_enlarged_onto(x32, x16))
        x8 = self.up8(_enlarged_onto(x16, x8))
        x16 = self.down16(torch.cat([self.shrink16(x8), x16], 1))
        x32 = self.down32(torch.cat([self.shrink32(x16), x32], 1))
        return self.head8(x8), self.head16(x16), self.head32(x32)
