"""ST-GCN++, written from the description of its architecture.

Duan, Wang, Chen and Lin, PYSKL: towards good practices for skeleton action recognition,
ACM Multimedia 2022.
"""

import torch
from torch import Tensor, nn

from bench_plugins.networks.modules.graph_network import (
    GraphNetwork,
    apply_memory_format,
    build_convolution,
    build_max_pool,
    build_shortcut,
)

_BRANCH_COUNT = 6


class LearnedGraphLayer(nn.Module):
    """A graph convolution whose matrices start as the skeleton's and are then learned."""

    def __init__(self, in_channels: int, out_channels: int, adjacency: Tensor) -> None:
        super().__init__()
        self.adjacency = nn.Parameter(adjacency.clone())
        self.project = build_convolution(in_channels, len(adjacency) * out_channels)
        self.normalize = nn.BatchNorm2d(out_channels)
        self.shortcut = build_shortcut(in_channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        values = self.project(x).unflatten(1, (len(self.adjacency), -1))
        y = torch.einsum("nkctj,kij->ncti", values, self.adjacency)
        return torch.relu(self.normalize(apply_memory_format(y)) + self.shortcut(x))


class SixBranchLayer(nn.Module):
    """Three frames at dilations 1 to 4, a three-frame maximum and a 1 × 1, mixed by a 1 × 1."""

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        width, remainder = divmod(channels, _BRANCH_COUNT)
        self.widths = [width + remainder, *[width] * 4]
        self.reduce = nn.Sequential(
            build_convolution(channels, sum(self.widths)),
            nn.BatchNorm2d(sum(self.widths)),
            nn.ReLU(),
        )
        self.branches = nn.ModuleList(
            build_convolution(branch_width, branch_width, 3, stride, dilation)
            for dilation, branch_width in enumerate(self.widths[:4], start=1)
        )
        self.branches.append(build_max_pool(stride))
        self.pointwise = build_convolution(channels, width, stride=stride)
        self.mix = nn.Sequential(
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            build_convolution(channels, channels),
            nn.BatchNorm2d(channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        inputs = self.reduce(x).split(self.widths, dim=1)
        outputs = [branch(part) for branch, part in zip(self.branches, inputs, strict=True)]
        return self.mix(torch.cat([*outputs, self.pointwise(x)], dim=1))


class STGCNPlusPlus(GraphNetwork):
    """ST-GCN++. `width` is that of the first blocks: 64 is the published size."""

    def __init__(
        self, num_classes: int, in_channels: int, adjacency: Tensor, width: int = 64
    ) -> None:
        if width < _BRANCH_COUNT:
            raise ValueError(f"width must be >= {_BRANCH_COUNT}, got {width}")
        super().__init__(
            num_classes, in_channels, adjacency, width, LearnedGraphLayer, SixBranchLayer
        )
