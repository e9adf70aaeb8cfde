"""Classifies a sliding window, one frame at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bench_core.api.clip import Clip
from bench_core.api.dataset import Dataset
from bench_core.descriptors.variants import restrict_clip
from bench_core.inference.frames import FrameBuffer
from bench_core.inference.predictor import Prediction, TrainedModel


class Stream:
    """Gives, after each frame, the model's prediction for the last `window` frames as a clip.

    Create one with `TrainedModel.stream`.
    """

    def __init__(self, model: TrainedModel, dataset: Dataset | None) -> None:
        self.window = model.card.window
        self._model = model
        self._dataset = dataset
        self.reset()

    def reset(self) -> None:
        """Discard all frames, as between two actions or two people."""
        model = self._model
        self._followers = [(feature, feature.follow()) for feature in model.features]
        self._buffer = FrameBuffer(model.card, self._dataset, model.needs_depth, self.window)

    def push(
        self,
        positions: Any,
        pixels: ArrayLike | None = None,
        depth: ArrayLike | None = None,
        focal: float | None = None,
    ) -> Prediction:
        """Add a frame, and classify the window.

        Parameters
        ----------
        positions : array of shape (joints, values) or (people, joints, values), or None
            None if nobody is in view. If `card.frame_format` is "dataset", the frame is as in
            the training files: their unit, axes and confidence column, or their JSON object.
            Otherwise it has the joints `card.joints` in the coordinates of `Clip`, with NaN for
            an untracked joint.
        pixels : array of shape (joints, 2) or (people, joints, 2), optional
            Each joint's column and row in `depth`, unless the dataset projects the joints itself.
        depth : array of shape (rows, columns), optional
            Required if the model uses depth. In the unit of the training files, or millimetres.
        focal : float, optional
            The focal length in pixels. By default the dataset's, or that of a Kinect v1.

        Raises
        ------
        InputError
            If the frame is invalid. The stream is then unchanged.
        """
        self._buffer.add_frame(positions, pixels, depth, focal)
        clip = self._buffer.build_clip()
        descriptors = [follow(restrict_clip(feature, clip)) for feature, follow in self._followers]
        return next(self._model.predict_descriptors([descriptors]))


def replay_clip(model: TrainedModel, clip: Clip) -> Iterator[Prediction]:
    """Push each frame of a loaded clip to a new stream, and yield the predictions."""
    clip, stream = model.validate_clip(clip), Stream(model, dataset=None)
    positions = np.where(clip.tracked[..., None], clip.positions, np.nan)
    for index in range(clip.frames):
        pixels = None if clip.pixels is None else clip.pixels[:, index]
        depth = clip.depth[index] if model.needs_depth else None
        yield stream.push(positions[:, index], pixels, depth, clip.focal)
