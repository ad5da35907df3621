"""A U-Net for segmentation, with transposed convolutions and concatenated skips."""

import itertools

import torch
from torch import nn
from torch.nn import functional

WIDTHS = (32, 64, 128, 256, 512)
CLASSES = 5


def _block(inputs: int, outputs: int) -> nn.Module:
    layers = []
    for width in (inputs, outputs):
        layers += [nn.Conv2d(width, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        steps = list(itertools.pairwise(WIDTHS))
        self.enter, self.leave = _block(3, WIDTHS[0]), nn.Conv2d(WIDTHS[0], CLASSES, 1)
        self.down = nn.ModuleList(_block(narrow, wide) for narrow, wide in steps)
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for narrow, wide in reversed(steps))
        self.up = nn.ModuleList(_block(wide, narrow) for narrow, wide in reversed(steps))

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        x, skips = self.enter(image), []
        for block in self.down:
            skips.append(x)
            x = block(functional.max_pool2d(x, 2))
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            x = block(torch.cat([skips.pop(), enlarge(x)], 1))
        return self.leave(x)
