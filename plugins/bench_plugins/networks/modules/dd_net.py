"""DD-Net, written from the description of its architecture.

Yang, Sakti, Wu and Nakamura, Make skeleton-based action recognition model smaller, faster and
better, ACM Multimedia Asia 2019.
"""

import torch
from torch import Tensor, nn


def _build_unit(in_channels: int, out_channels: int, kernel_size: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(in_channels, out_channels, kernel_size, padding=kernel_size // 2, bias=False),
        nn.BatchNorm1d(out_channels),
        nn.LeakyReLU(0.2),
    )


def _build_embedding(in_channels: int, width: int, pool_size: int) -> nn.Module:
    return nn.Sequential(
        _build_unit(in_channels, 2 * width, 1),
        nn.Dropout1d(0.1),
        _build_unit(2 * width, width, 3),
        nn.Dropout1d(0.1),
        _build_unit(width, width, 1),
        nn.MaxPool1d(pool_size, ceil_mode=True),
        nn.Dropout1d(0.1),
    )


def _build_stage(in_channels: int, out_channels: int, pool_size: int) -> nn.Module:
    return nn.Sequential(
        _build_unit(in_channels, out_channels, 3),
        _build_unit(out_channels, out_channels, 3),
        nn.MaxPool1d(pool_size, ceil_mode=True),
        nn.Dropout1d(0.1),
    )


def _build_dense_layer(in_features: int, out_features: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(in_features, out_features, bias=False),
        nn.BatchNorm1d(out_features),
        nn.LeakyReLU(0.2),
        nn.Dropout(0.5),
    )


def _compute_differences(x: Tensor) -> Tensor:
    """Frame differences of (N, values, T), with a last one of 0 so that T is kept."""
    return torch.diff(x, dim=2, append=x[:, :, -1:])


class DDNet(nn.Module):
    """DD-Net. A `width` of 64 is the published size. Two people count as one larger skeleton."""

    def __init__(
        self, num_classes: int, num_joints: int, num_people: int, in_channels: int, width: int = 64
    ) -> None:
        super().__init__()
        point_count = num_joints * num_people
        pairs = torch.triu_indices(point_count, point_count, offset=1)
        self.register_buffer("pairs", pairs, persistent=False)
        self.distances = _build_embedding(pairs.shape[1], width, pool_size=2)
        self.slow_motion = _build_embedding(point_count * in_channels, width, pool_size=2)
        self.fast_motion = _build_embedding(point_count * in_channels, width, pool_size=1)
        self.stages = nn.Sequential(
            _build_stage(3 * width, 2 * width, pool_size=2),
            _build_stage(2 * width, 4 * width, pool_size=2),
            _build_stage(4 * width, 8 * width, pool_size=1),
        )
        self.head = nn.Sequential(
            _build_dense_layer(8 * width, 128),
            _build_dense_layer(128, 128),
            nn.Linear(128, num_classes),
        )

    def forward(self, x: Tensor) -> Tensor:
        points = x.flatten(3).transpose(2, 3)  # (N, C, points, T)
        offsets = points[:, :, self.pairs[0]] - points[:, :, self.pairs[1]]
        coordinates = points.flatten(1, 2)
        embeddings = [
            self.distances(offsets.square().sum(dim=1).sqrt()),
            self.slow_motion(_compute_differences(coordinates)),
            self.fast_motion(_compute_differences(coordinates[:, :, ::2])),
        ]
        return self.head(self.stages(torch.cat(embeddings, dim=1)).amax(dim=2))
