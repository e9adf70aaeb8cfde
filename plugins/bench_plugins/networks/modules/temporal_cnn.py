"""The network that the `torch` learner trains if no other is named."""

from torch import Tensor, nn


class TemporalCNN(nn.Module):
    """Two convolutions over time that see all joints at once, then a maximum over time."""

    def __init__(
        self, num_classes: int, num_joints: int, num_people: int, in_channels: int, width: int = 128
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(in_channels * num_joints * num_people, width, 5, padding=2),
            nn.BatchNorm1d(width),
            nn.ReLU(),
            nn.Conv1d(width, width, 5, stride=2, padding=2),
            nn.BatchNorm1d(width),
            nn.ReLU(),
        )
        self.head = nn.Linear(width, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.layers(x.permute(0, 1, 3, 4, 2).flatten(1, 3)).amax(dim=2))
