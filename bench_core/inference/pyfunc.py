"""The MLflow loader module of registered models, which store this module's import path."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench_core.api.clip import Clip
from bench_core.api.hooks import PROJECT
from bench_core.errors import InputError
from bench_core.inference.frames import FrameBuffer
from bench_core.inference.predictor import TrainedModel, load_model
from bench_core.tracking.model_registry import PyfuncPackage

_LABEL_COLUMN = "label"


class PyfuncModel:
    """Adapts a `TrainedModel` to arrays in and a DataFrame out."""

    def __init__(self, model: TrainedModel) -> None:
        self._model = model
        self._dataset = model.build_frame_dataset()
        class_columns = [f"class: {c}" if c == _LABEL_COLUMN else c for c in model.card.classes]
        self._columns = [_LABEL_COLUMN, *class_columns]

    def build_package(self, content: bytes) -> PyfuncPackage:
        """Return the signature and the loader for `content`, the model's file."""
        card = self._model.card
        leading_axes = (-1,) * (3 if card.person_count > 1 else 2)  # clips, [people,] frames
        joint_axes = (*leading_axes, len(card.joints))
        value_count = -1 if self._dataset or card.planar else 3
        inputs = {"positions": ((*joint_axes, value_count), "float32")}
        if self._model.needs_depth:
            inputs["depth"] = (-1, -1, -1, -1), "float32" if self._dataset else "uint16"
            if self._dataset is None:
                inputs |= {"pixels": ((*joint_axes, 2), "float32"), "focal": ((-1,), "float64")}
        return PyfuncPackage(
            content=content,
            loader_module=__name__,
            model_config={"registry": None, "settings": {}},
            inputs=inputs,
            output_columns=self._columns,
            requirements=[f"{PROJECT}=={version(PROJECT)}", *self._model.extras],
        )

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Return each clip's label and class probabilities, or scores if it is uncalibrated.

        `model_input` is the array of positions or, if the model uses depth, a dict of arrays.
        Frames are as for `Stream.push`. Trailing frames that are all NaN are padding.
        """
        arrays = model_input if isinstance(model_input, dict) else {"positions": model_input}
        if len({len(array) for array in arrays.values()}) > 1:
            lengths = {name: len(array) for name, array in arrays.items()}
            raise InputError(f"the arrays must have the same number of clips, got {lengths}")
        clips = (
            self._build_clip(**dict(zip(arrays, clip_arrays, strict=True)))
            for clip_arrays in zip(*arrays.values(), strict=True)
        )
        rows = [
            [prediction.label, *(prediction.probabilities or prediction.scores).values()]
            for prediction in self._model.predict_many(clips)
        ]
        return pd.DataFrame(rows, columns=self._columns)

    def _build_clip(
        self, positions: Any, depth: Any = None, pixels: Any = None, focal: Any = None
    ) -> Clip:
        frames = np.moveaxis(np.asarray(positions, np.float32), -3, 0)
        pixel_frames = None if pixels is None else np.moveaxis(pixels, -3, 0)
        is_padding = np.isnan(frames).reshape(len(frames), -1).all(axis=1)
        frame_count = len(frames) - int(is_padding[::-1].argmin())
        model = self._model
        buffer = FrameBuffer(model.card, self._dataset, model.needs_depth, frame_count)
        for index in range(frame_count):
            buffer.add_frame(
                frames[index],
                None if pixel_frames is None else pixel_frames[index],
                None if depth is None else depth[min(index, len(depth) - 1)],
                None if focal is None else float(focal),
            )
        return buffer.build_clip()


def _load_pyfunc(path: str, model_config: Mapping[str, Any] | None = None) -> PyfuncModel:
    """MLflow calls this. `model_config` may hold the arguments of `load_model` after `file`."""
    return PyfuncModel(load_model(Path(path), **(model_config or {})))
