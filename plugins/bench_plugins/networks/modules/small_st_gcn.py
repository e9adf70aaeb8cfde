"""A small ST-GCN that trains on a CPU from a few hundred clips."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

_KERNEL_SIZE = 5


class _Block(nn.Module):
    """A graph convolution, then a temporal one that halves the frames, with a shortcut."""

    def __init__(self, in_channels: int, out_channels: int, adjacency: Tensor) -> None:
        super().__init__()
        self.register_buffer("adjacency", adjacency.clone(), persistent=False)
        self.edge_weights = nn.Parameter(torch.ones_like(adjacency))
        kernel, stride, padding = (_KERNEL_SIZE, 1), (2, 1), (_KERNEL_SIZE // 2, 0)
        self.layers = nn.Sequential(
            nn.Conv2d(len(adjacency) * in_channels, out_channels, 1, bias=False),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(),
            nn.Conv2d(out_channels, out_channels, kernel, stride, padding, bias=False),
            nn.BatchNorm2d(out_channels),
        )
        self.shortcut = nn.Conv2d(in_channels, out_channels, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        neighbours = torch.einsum("nctj,kij->nkcti", x, self.adjacency * self.edge_weights)
        return torch.relu(self.layers(neighbours.flatten(1, 2)) + self.shortcut(x))


class SmallSTGCN(nn.Module):
    """One block for each of `widths`. Velocities and a second person are further channels."""

    def __init__(
        self,
        num_classes: int,
        num_joints: int,
        num_people: int,
        in_channels: int,
        adjacency: Tensor,
        widths: Sequence[int] = (64, 64),
    ) -> None:
        super().__init__()
        channels = [2 * num_people * in_channels, *widths]
        self.normalize = nn.BatchNorm1d(num_joints * channels[0])
        self.blocks = nn.Sequential(*(_Block(*pair, adjacency) for pair in pairwise(channels)))
        self.head = nn.Sequential(nn.Dropout(0.3), nn.Linear(num_joints * widths[-1], num_classes))

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 4, 1, 3, 2).flatten(1, 2)  # (N, M × C, V, T)
        x = torch.cat([x, torch.diff(x, dim=3, prepend=x[..., :1])], dim=1)
        x = self.normalize(x.flatten(1, 2)).view(x.shape).transpose(2, 3)
        return self.head(self.blocks(x).mean(dim=2).flatten(1))
