"""A small spatial-temporal graph convolutional network, on the trainer of `networks`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from bench_core import InputError, get_bone_indices
from bench_plugins.baselines.series import COMMON_JOINTS, Joints
from bench_plugins.networks.base import (
    BatchSize,
    Device,
    Epochs,
    LearningRate,
    NetworkClassifier,
    RandomState,
)
from bench_plugins.networks.training.config import InputShape, TrainingConfig, TrainingData
from bench_plugins.preprocessing.people import PersonCount

_MIN_FRAME_COUNT = 9


@dataclass(eq=False, repr=False)
class STGCN(NetworkClassifier):
    """A small spatial-temporal graph convolutional network, in PyTorch.

    X is a (frames, people × joints × channels) array for each clip, as from `joint-series` with
    the same `joints` and `person_count`. All are resampled to the median training length.
    """

    joints: Joints = COMMON_JOINTS
    widths: Annotated[
        Sequence[Annotated[int, Field(ge=1, le=1024)]],
        Field(min_length=1, max_length=12, description="Channels of each block; each halves time."),
    ] = (64, 64)
    epochs: Epochs = 60
    batch: BatchSize = 16
    rate: LearningRate = 0.005
    device: Device = "auto"
    random_state: RandomState = None
    person_count: PersonCount = None

    citation = (
        "Yan, Xiong and Lin, Spatial temporal graph convolutional networks for skeleton-based "
        "action recognition, AAAI 2018"
    )

    def load_module_class(self) -> Callable[..., Any]:
        from bench_plugins.networks.modules.small_st_gcn import SmallSTGCN

        return SmallSTGCN

    def plan_training(
        self, X: Sequence[np.ndarray], y: np.ndarray, *_: Any
    ) -> tuple[TrainingConfig, TrainingData]:
        person_count, joint_count = self.person_count or 1, len(self.joints)
        channel_count, remainder = divmod(X[0].shape[1], person_count * joint_count)
        if remainder:
            raise InputError(
                f"st-gcn needs a multiple of {person_count} × {joint_count} values in each frame, "
                f"got {X[0].shape[1]}; give it and its feature the same `joints` and `person_count`"
            )
        shape = InputShape(person_count, joint_count, channel_count, get_bone_indices(self.joints))
        config = TrainingConfig(
            frames=max(_MIN_FRAME_COUNT, int(np.median([len(clip) for clip in X]))),
            epochs=self.epochs,
            batch_size=self.batch,
            learning_rate=self.rate,
            arguments={"widths": list(self.widths)},
            min_crop=0.7,
            shear=0.1,
            swap_people=True,
            weight_decay=0.05,
            label_smoothing=0.1,
            schedule="cosine",
            warmup=0.3,
        )
        return config, TrainingData(X, y, shape, np.arange(len(y)))
