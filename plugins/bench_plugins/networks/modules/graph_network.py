"""The ten-block trunk that ST-GCN++ and CTR-GCN share."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

#: Builds a layer from (input channels, output channels, adjacency).
type GraphLayerFactory = Callable[[int, int, Tensor], nn.Module]
#: Builds a layer from (channels, stride).
type TemporalLayerFactory = Callable[[int, int], nn.Module]


def build_convolution(
    in_channels: int,
    out_channels: int,
    kernel_size: int = 1,
    stride: int = 1,
    dilation: int = 1,
    *,
    copies: int = 1,
) -> nn.Conv2d:
    """Build a convolution over the frames of (N, C, T, V) tensors, with He initialisation.

    With `copies` > 1, that many independent convolutions of `out_channels` each are computed as
    one, which needs fewer GPU kernels.
    """
    padding = dilation * (kernel_size - 1) // 2
    convolution = nn.Conv2d(
        in_channels,
        copies * out_channels,
        (kernel_size, 1),
        (stride, 1),
        (padding, 0),
        (dilation, 1),
    )
    nn.init.normal_(convolution.weight, std=math.sqrt(2 / (out_channels * kernel_size)))
    nn.init.zeros_(convolution.bias)
    return convolution


def build_shortcut(in_channels: int, out_channels: int, stride: int = 1) -> nn.Module:
    """Build the identity, or a normalised 1 × 1 convolution where the shape changes."""
    if in_channels == out_channels and stride == 1:
        return nn.Identity()
    return nn.Sequential(
        build_convolution(in_channels, out_channels, stride=stride), nn.BatchNorm2d(out_channels)
    )


def build_max_pool(stride: int) -> nn.Module:
    """Build a maximum over three frames."""
    return nn.MaxPool2d((3, 1), (stride, 1), (1, 0))


def apply_memory_format(x: Tensor) -> Tensor:
    """Lay out an (N, C, T, V) tensor channels-last under mixed precision, for the tensor cores."""
    if torch.is_autocast_enabled(x.device.type):
        return x.contiguous(memory_format=torch.channels_last)
    return x.contiguous()


class GraphBlock(nn.Module):
    """A graph layer, a temporal layer, an optional shortcut and a ReLU."""

    def __init__(self, graph: nn.Module, temporal: nn.Module, shortcut: nn.Module | None) -> None:
        super().__init__()
        self.graph, self.temporal, self.shortcut = graph, temporal, shortcut

    def forward(self, x: Tensor) -> Tensor:
        y = self.temporal(self.graph(x))
        return apply_memory_format(torch.relu(y if self.shortcut is None else y + self.shortcut(x)))


class GraphNetwork(nn.Module):
    """Input normalisation, ten blocks whose weights all people share, pooling and a linear layer.

    The input normalisation has a channel for each joint and coordinate of `normalized_people`
    people: 1 shares it between the people.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        adjacency: Tensor,
        width: int,
        graph_layer: GraphLayerFactory,
        temporal_layer: TemporalLayerFactory,
        normalized_people: int = 1,
    ) -> None:
        super().__init__()
        self.normalize = nn.BatchNorm1d(normalized_people * adjacency.shape[-1] * in_channels)
        widths = [in_channels, *[width] * 4, *[2 * width] * 3, *[4 * width] * 3]
        self.blocks = nn.Sequential()
        for index, (in_width, out_width) in enumerate(pairwise(widths)):
            stride = 2 if index in (4, 7) else 1
            block = GraphBlock(
                graph_layer(in_width, out_width, adjacency),
                temporal_layer(out_width, stride),
                build_shortcut(in_width, out_width, stride) if index > 0 else None,
            )
            self.blocks.append(block)
        self.head = nn.Linear(widths[-1], num_classes)

    def forward(self, x: Tensor) -> Tensor:
        clips, channels, frames, joints, people = x.shape
        x = x.permute(0, 4, 3, 1, 2).reshape(-1, self.normalize.num_features, frames)
        x = self.normalize(x).view(clips * people, joints, channels, frames).permute(0, 2, 3, 1)
        x = self.blocks(apply_memory_format(x))
        return self.head(x.mean(dim=(2, 3)).view(clips, people, -1).mean(dim=1))
