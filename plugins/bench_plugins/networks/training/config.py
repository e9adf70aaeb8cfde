"""The settings and inputs of a training, as plain data. This module does not import PyTorch."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

Stream = Literal["joint", "bone", "motion", "bone-motion"]
Sampling = Literal["crop", "random"]
Scaling = Literal["standard", "range", "none"]
Optimizer = Literal["adamw", "sgd"]
Schedule = Literal["cosine", "step", "plateau", "constant"]

_PLATEAU_EPOCHS = 5
_MIN_PLATEAU_FACTOR = 0.005


class TrainingError(ValueError):
    """The module or an option is unusable, for a reason that the message gives."""


@dataclass(frozen=True)
class InputShape:
    """The meaning of a frame's values, which are ordered by person, then joint, then channel."""

    person_count: int
    joint_count: int
    channel_count: int
    #: (parent, child) joint indices.
    bones: Sequence[Sequence[int]]


@dataclass(frozen=True)
class TrainingData:
    """The clips of a training. No test clip is among them."""

    #: (frames, values) arrays, which may load lazily.
    clips: Sequence[np.ndarray]
    #: (clips,) class indices, from 0.
    labels: np.ndarray
    shape: InputShape
    train_indices: np.ndarray
    #: The clips that choose the epoch. With none, the last epoch is kept.
    validation_indices: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))

    @property
    def class_count(self) -> int:
        return int(self.labels.max()) + 1


@dataclass(frozen=True)
class TrainingConfig:
    """The options of `TorchClassifier`, which documents them. These defaults turn features off."""

    frames: int
    epochs: int
    batch_size: int
    learning_rate: float
    arguments: Mapping[str, Any] = field(default_factory=dict)

    stream: Stream = "joint"
    scaling: Scaling = "none"
    median_filter: bool = False
    sampling: Sampling = "crop"
    min_crop: float = 1.0
    rotation: Sequence[float] = (0.0, 0.0, 0.0)
    scale_jitter: float = 0.0
    shear: float = 0.0
    swap_people: bool = False

    repeats: int = 1
    optimizer: Optimizer = "adamw"
    momentum: float = 0.9
    weight_decay: float = 0.0
    label_smoothing: float = 0.0
    max_gradient_norm: float | None = None
    schedule: Schedule = "constant"
    warmup: float = 0.0
    milestones: Sequence[float] = ()
    early_stopping: int | None = None

    mixed_precision: bool = True
    capture: bool = True
    compile: bool = False


def compute_learning_rate(
    config: TrainingConfig, progress: float, losses: Sequence[float]
) -> float:
    """Compute the learning rate of one step.

    Parameters
    ----------
    config : TrainingConfig
    progress : float
        The fraction of the training that is done at the middle of the step, in (0, 1).
    losses : sequence of float
        The mean training loss of each finished epoch, for the "plateau" schedule.
    """
    if progress < config.warmup:
        factor = progress / config.warmup
    elif config.schedule == "cosine":
        factor = (1 + math.cos(math.pi * (progress - config.warmup) / (1 - config.warmup))) / 2
    elif config.schedule == "step":
        factor = 0.1 ** sum(progress >= milestone for milestone in config.milestones)
    elif config.schedule == "plateau":
        factor = max(_MIN_PLATEAU_FACTOR, 0.5 ** _count_plateaus(losses))
    else:
        factor = 1.0
    return factor * config.learning_rate


def _count_plateaus(losses: Sequence[float]) -> int:
    min_loss, stale_epochs, plateau_count = math.inf, 0, 0
    for loss in losses:
        min_loss, stale_epochs = (loss, 0) if loss < min_loss else (min_loss, stale_epochs + 1)
        if stale_epochs == _PLATEAU_EPOCHS:
            stale_epochs, plateau_count = 0, plateau_count + 1
    return plateau_count
