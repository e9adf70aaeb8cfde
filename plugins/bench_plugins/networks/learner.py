"""The `torch` learner: the options of the trainer, for any module."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from bench_core import CodeReference, InputError, load_reference, make_subject_folds
from bench_plugins.networks.base import (
    BatchSize,
    Device,
    Epochs,
    LearningRate,
    NetworkClassifier,
    RandomState,
)
from bench_plugins.networks.training.config import (
    InputShape,
    Optimizer,
    Sampling,
    Scaling,
    Schedule,
    Stream,
    TrainingConfig,
    TrainingData,
)

#: Early stopping validates on one of this many folds of the training subjects.
_VALIDATION_FOLD_COUNT = 5
#: (people, channels) by the number of values that a frame has for each joint.
_LAYOUTS = {2: (1, 2), 3: (1, 3), 4: (2, 2), 6: (2, 3)}

_Fraction = Annotated[float, Field(ge=0, lt=1)]
_Degrees = Annotated[float, Field(ge=0, le=180)]


@dataclass(eq=False, repr=False)
class TorchClassifier(NetworkClassifier):
    """Trains any PyTorch module from (N, C, T, V, M) tensors to (N, classes) logits.

    X is a (frames, people × joints × channels) array for each clip, as from `joint-positions`.
    """

    module: Annotated[
        CodeReference | type,
        Field(description='The module class: "model.py:Net" or "package.module:Net".'),
    ] = "bench_plugins.networks.modules.temporal_cnn:TemporalCNN"
    arguments: Annotated[
        dict[str, Any], Field(description="Further arguments of the module's constructor.")
    ] = field(default_factory=dict)

    frames: Annotated[int, Field(ge=2, le=10_000, description="T: frames in the input.")] = 32
    stream: Annotated[
        Stream, Field(description="Joints, joints minus parents, or frame differences of either.")
    ] = "joint"
    scaling: Annotated[
        Scaling,
        Field(description="Standardise each input value, map each clip to [-1, 1], or neither."),
    ] = "standard"
    median_filter: Annotated[bool, Field(description="Take medians over three frames.")] = False

    sampling: Annotated[
        Sampling, Field(description="Interpolate a random crop, or draw frames at random.")
    ] = "crop"
    min_crop: Annotated[
        float, Field(gt=0, le=1, description="The shortest crop, as a fraction of the clip.")
    ] = 0.7
    rotation: Annotated[
        tuple[_Degrees, _Degrees, _Degrees],
        Field(description="The largest random rotation about x, y and z, in degrees."),
    ] = (10, 20, 10)
    scale_jitter: Annotated[_Fraction, Field(description="The largest change of size.")] = 0.1
    shear: Annotated[_Fraction, Field(description="The deviation of a random shear.")] = 0.0
    swap_people: Annotated[bool, Field(description="Give two people a random order.")] = True

    epochs: Epochs = 60
    repeats: Annotated[int, Field(ge=1, le=1000, description="Passes in each epoch.")] = 1
    batch_size: BatchSize = 16
    optimizer: Annotated[Optimizer, Field(description="AdamW, or Nesterov's SGD.")] = "adamw"
    learning_rate: LearningRate = 0.003
    momentum: Annotated[_Fraction, Field(description="SGD's momentum, or AdamW's β₁.")] = 0.9
    weight_decay: Annotated[float, Field(ge=0, description="On all parameters.")] = 0.05
    label_smoothing: Annotated[_Fraction, Field(description="Of the cross-entropy.")] = 0.1
    max_gradient_norm: Annotated[
        Annotated[float, Field(gt=0)] | None, Field(description="Clip the gradient to this norm.")
    ] = 1.0
    schedule: Annotated[Schedule, Field(description="Of the learning rate.")] = "cosine"
    warmup: Annotated[_Fraction, Field(description="The fraction of steps that warm up.")] = 0.1
    milestones: Annotated[
        Sequence[_Fraction],
        Field(description="The fractions of training at which `step` divides the rate by 10."),
    ] = (0.5, 0.75)
    early_stopping: Annotated[
        Annotated[int, Field(ge=1)] | None,
        Field(description="Stop after this many epochs without a lower validation loss."),
    ] = None

    device: Device = "auto"
    mixed_precision: Annotated[bool, Field(description="On a GPU, train in bfloat16.")] = True
    capture: Annotated[bool, Field(description="On a GPU, replay steps as a CUDA graph.")] = True
    compile: Annotated[bool, Field(description="On a GPU, use torch.compile.")] = False
    random_state: RandomState = None

    def load_module_class(self) -> Callable[..., Any]:
        return load_reference(self.module)

    def plan_training(
        self,
        X: Sequence[np.ndarray],
        y: np.ndarray,
        joints: Sequence[str] | None,
        bones: Sequence[Sequence[int]] | None,
        groups: np.ndarray | None,
        augmentations: Sequence[str] | None,
    ) -> tuple[TrainingConfig, TrainingData]:
        config = TrainingConfig(
            **{option.name: getattr(self, option.name) for option in fields(TrainingConfig)}
        )
        shape = _infer_input_shape(X[0].shape[1], joints, bones)
        if "bone" in self.stream and not shape.bones:
            raise InputError(f"stream={self.stream!r} needs a skeleton with bones, but it has none")
        if self.early_stopping is None:
            return config, TrainingData(X, y, shape, np.arange(len(y)))
        train_indices, validation_indices = _split_subjects(
            np.arange(len(y)) if groups is None else groups
        )
        if augmentations is not None:
            is_original = np.asarray(augmentations)[validation_indices] == ""
            validation_indices = validation_indices[is_original]
        return config, TrainingData(X, y, shape, train_indices, validation_indices)


def _infer_input_shape(
    value_count: int, joints: Sequence[str] | None, bones: Sequence[Sequence[int]] | None
) -> InputShape:
    """Without `joints`, a frame is one person's joints with three channels each."""
    joint_count = len(joints) if joints else max(1, value_count // 3)
    if value_count % joint_count or value_count // joint_count not in _LAYOUTS:
        raise InputError(
            f"torch needs (1 or 2 people) × {joint_count} joints × (2 or 3 channels) values in "
            f"each frame, as from the feature joint-positions, got {value_count}"
        )
    person_count, channel_count = _LAYOUTS[value_count // joint_count]
    return InputShape(person_count, joint_count, channel_count, list(bones or ()))


def _split_subjects(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    folds = make_subject_folds(groups, _VALIDATION_FOLD_COUNT)
    if len(folds) < 2:
        raise InputError("early_stopping needs at least 2 training subjects, got 1")
    return folds[-1]
