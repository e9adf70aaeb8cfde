"""Prediction with a saved model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bench_core.api.clip import Clip
from bench_core.api.dataset import Dataset
from bench_core.config import Registry, load_registry
from bench_core.config.jobs import get_prefixed_options
from bench_core.config.method import get_key_label
from bench_core.descriptors.variants import restrict_clip, validate_descriptor
from bench_core.errors import InputError
from bench_core.inference.card import conform_clip, iter_steps
from bench_core.inference.model_file import SavedModel, read_model
from bench_core.plugins.options import resolve_options
from bench_core.plugins.references import check_stored_references, trust_references
from bench_core.plugins.tags import PluginTags

if TYPE_CHECKING:
    from bench_core.inference.stream import Stream

_BATCH_SIZE = 128


@dataclass(frozen=True)
class Prediction:
    """A model's output for one clip."""

    label: str
    #: The last learner's score for each class, or an ensemble's fused score. Higher is likelier.
    scores: dict[str, float]
    #: Each class's probability, calibrated on held-out subjects; None if the model is uncalibrated.
    probabilities: dict[str, float] | None = None


class TrainedModel:
    """A model from `train` or `load_model`. Its metadata is in `card`."""

    def __init__(
        self,
        saved: SavedModel,
        registry: Registry,
        dataset_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.card = saved.card
        self.features = saved.fitted.features
        self.needs_depth = any(
            "depth" in PluginTags.from_plugin(feature).needs for feature in self.features
        )
        self.registry = registry
        #: Overrides of the training dataset's options, for the format of new frames and files.
        self.dataset_options = dict(dataset_options or {})
        #: "models:/NAME/VERSION", if `train` has just added the model to MLflow's registry.
        self.registered_uri: str | None = None
        self.fitted = saved.fitted
        self._calibration = saved.calibration

    def __repr__(self) -> str:
        return f"TrainedModel({self.card.method!r}, {len(self.card.classes)} classes)"

    @property
    def extras(self) -> list[str]:
        """The optional requirements of the model's plugins, such as "actionbench[torch]"."""
        plugins = [
            self.registry.plugins.by_kind[kind].get(name)
            for kind in ("feature", "learner")
            for name, _ in iter_steps(self.card.config, f"{kind}s")
        ]
        extras = [PluginTags.from_plugin(plugin.cls).extra for plugin in plugins if plugin]
        return sorted({extra[0] for extra in extras if extra})

    def predict(self, clip: Clip) -> Prediction:
        """Classify a clip.

        Parameters
        ----------
        clip : Clip
            It needs `card.joints` in any order, or standard joints from which they are derived,
            and depth if the method uses it.

        Raises
        ------
        InputError
            If the clip lacks a joint or depth, or has other dimensions than the training clips.
        """
        return next(self.predict_many([clip]))

    def predict_many(self, clips: Iterable[Clip]) -> Iterator[Prediction]:
        """Yield `predict` of each clip. This is faster, because the learners run on batches."""
        return self.predict_descriptors(map(self.describe_clip, clips))

    def stream(self) -> "Stream":
        """Return a new `Stream`, which classifies frames as they arrive."""
        from bench_core.inference.stream import Stream

        return Stream(self, self.build_frame_dataset())

    def validate_clip(self, clip: Clip) -> Clip:
        """Return the clip as the features expect it, or raise `InputError`."""
        clip = conform_clip(clip, self.card)
        if self.needs_depth and not clip.has_depth:
            raise InputError(f"the model ({self.card.method}) needs depth, and the clip has none")
        return clip

    def describe_clip(self, clip: Clip) -> list[np.ndarray]:
        """Return the clip's descriptor for each of `features`."""
        clip = self.validate_clip(clip)
        return [feature.describe(restrict_clip(feature, clip)) for feature in self.features]

    def predict_descriptors(self, clips: Iterable[Sequence[np.ndarray]]) -> Iterator[Prediction]:
        """Yield a prediction for each output of `describe_clip`."""
        classes, fitted, calibration = (
            self.card.classes,
            self.fitted,
            self._calibration,
        )
        for batch in batched(clips, _BATCH_SIZE, strict=False):
            by_feature = [list(map(validate_descriptor, each)) for each in zip(*batch, strict=True)]
            class_indices, scores = fitted.predict(fitted.encode_descriptors(by_feature))
            probabilities = calibration.predict_probabilities(scores) if calibration else None
            for row, class_index in enumerate(class_indices):
                yield Prediction(
                    classes[class_index],
                    _label_values(classes, scores[row]),
                    None if probabilities is None else _label_values(classes, probabilities[row]),
                )

    def get_dataset_options(self) -> dict[str, Any]:
        """Return the options with which the training dataset's plugin reads new data."""
        ((name, stored_options),) = self.card.dataset.items()
        cls: Any = self.registry.plugins.get("dataset", name).cls
        options = cls.restore_options(stored_options | self.card.detected_options)
        check_stored_references(cls, {k: options[k] for k in options.keys() - self.dataset_options})
        return options | self.dataset_options

    def build_frame_dataset(self) -> Dataset | None:
        """Return the dataset that converts frames, or None if they are in `Clip` coordinates."""
        if self.card.frame_format == "clip" and not self.dataset_options:
            return None
        (name,) = self.card.dataset
        cls = self.registry.plugins.get("dataset", name).cls
        if not converts_frames(cls):
            raise InputError(f"the options of the dataset {name} do not apply to single frames")
        dataset: Dataset = cls(**resolve_options(cls, self.get_dataset_options(), name))
        return dataset


def converts_frames(dataset_class: Any) -> bool:
    """Return whether the dataset has a frame format of its own."""
    return dataset_class.convert_frame is not Dataset.convert_frame


def load_model(
    file: str | Path,
    registry: str | Path | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
) -> TrainedModel:
    """Load a model that `train` saved.

    Parameters
    ----------
    file : str or Path
    registry : str or Path, optional
        The registry that names the model's plugin files or network. By default ./registry.yaml.
    settings : mapping, optional
        "dataset.OPTION" keys change the format of a stream's frames. A "PLUGIN.OPTION" key
        repeats a code reference that the model was trained with and that no registry names, such
        as {"torch.module": "model.py:Net"}, and so allows it to be imported.

    Raises
    ------
    InputError
        If the file is damaged, needs a plugin that is not loaded, or needs one that has changed.
    """
    settings = dict(settings or {})
    loaded_registry = load_registry(registry)
    plugin_settings = {k: v for k, v in settings.items() if get_key_label(k) != "dataset"}
    trust_references(plugin_settings, Path.cwd())
    saved = read_model(Path(file), loaded_registry.plugins)
    stored_settings = [
        (f"{name}.{option}", value)
        for group in ("features", "learners")
        for name, options in iter_steps(saved.card.config, group)
        for option, value in options.items()
    ]
    for key, value in plugin_settings.items():
        if (key, value) not in stored_settings:
            raise InputError(f"cannot set {key}={value}: a saved model accepts only dataset.OPTION")
    return TrainedModel(saved, loaded_registry, get_prefixed_options("dataset", settings))


def _label_values(classes: Sequence[str], values: np.ndarray) -> dict[str, float]:
    return dict(zip(classes, values.tolist(), strict=True))
