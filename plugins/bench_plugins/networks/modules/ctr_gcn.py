"""CTR-GCN, written from the description of its architecture.

Chen, Zhang, Yuan, Li, Deng and Hu, Channel-wise topology refinement graph convolution for
skeleton-based action recognition, ICCV 2021.
"""

import math

import torch
from torch import Tensor, nn

from bench_plugins.networks.modules.graph_network import (
    GraphNetwork,
    apply_memory_format,
    build_convolution,
    build_max_pool,
    build_shortcut,
)

_MIN_RELATION_WIDTH = 8


class RefinedGraphLayer(nn.Module):
    """A graph convolution in which every clip and output channel refines the shared graph."""

    def __init__(self, in_channels: int, out_channels: int, adjacency: Tensor) -> None:
        super().__init__()
        subset_count, relation_width = len(adjacency), max(_MIN_RELATION_WIDTH, in_channels // 8)
        self.adjacency = nn.Parameter(adjacency.clone())
        self.refinement_scale = nn.Parameter(torch.zeros(()))
        self.relate = build_convolution(in_channels, relation_width, copies=2 * subset_count)
        self.lift_weight = nn.Parameter(
            math.sqrt(2 / out_channels) * torch.randn(subset_count, out_channels, relation_width)
        )
        self.lift_bias = nn.Parameter(torch.zeros(subset_count, out_channels, 1, 1))
        self.project = build_convolution(in_channels, out_channels, copies=subset_count)
        self.normalize = nn.BatchNorm2d(out_channels)
        nn.init.constant_(self.normalize.weight, 1e-6)
        self.shortcut = build_shortcut(in_channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        subset_count = len(self.adjacency)
        # A 1 × 1 convolution commutes with the mean over frames, so the mean comes first.
        summary = self.relate(x.mean(dim=2, keepdim=True)).squeeze(2)
        target, source = summary.unflatten(1, (2, subset_count, -1)).unbind(1)
        relations = torch.tanh(target.unsqueeze(-1) - source.unsqueeze(-2))
        refinement = torch.einsum("kcr,nkrij->nkcij", self.lift_weight, relations) + self.lift_bias
        graphs = self.adjacency.unsqueeze(1) + self.refinement_scale * refinement
        values = self.project(x).unflatten(1, (subset_count, -1))
        y = torch.einsum("nkctj,nkcij->ncti", values, graphs)
        return torch.relu(self.normalize(apply_memory_format(y)) + self.shortcut(x))


class FourBranchLayer(nn.Module):
    """Five frames at dilations 1 and 2, a three-frame maximum and a 1 × 1, concatenated."""

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        width = channels // 4
        self.reduce = nn.Sequential(
            build_convolution(channels, width, copies=3), nn.BatchNorm2d(3 * width), nn.ReLU()
        )
        self.branches = nn.ModuleList(
            [
                *(build_convolution(width, width, 5, stride, dilation) for dilation in (1, 2)),
                build_max_pool(stride),
            ]
        )
        self.pointwise = build_convolution(channels, width, stride=stride)
        self.normalize = nn.BatchNorm2d(channels)

    def forward(self, x: Tensor) -> Tensor:
        inputs = self.reduce(x).chunk(3, dim=1)
        outputs = [branch(part) for branch, part in zip(self.branches, inputs, strict=True)]
        return self.normalize(torch.cat([*outputs, self.pointwise(x)], dim=1))


class CTRGCN(GraphNetwork):
    """CTR-GCN. `width`, a multiple of 4, is that of the first blocks: 64 is the published size."""

    def __init__(
        self,
        num_classes: int,
        num_people: int,
        in_channels: int,
        adjacency: Tensor,
        width: int = 64,
    ) -> None:
        if width < 4 or width % 4:
            raise ValueError(f"width must be a positive multiple of 4, got {width}")
        super().__init__(
            num_classes,
            in_channels,
            adjacency,
            width,
            RefinedGraphLayer,
            FourBranchLayer,
            normalized_people=num_people,
        )
        nn.init.normal_(self.head.weight, std=math.sqrt(2 / num_classes))
