"""Checks for learners, which are fitted through the harness's own model selection."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeClassifier

from bench_core.api.layout import Layout
from bench_core.api.learner import SharedValidation
from bench_core.api.skeleton import get_bone_indices
from bench_core.config.method import Method
from bench_core.descriptors.encoder import Rows, take_rows
from bench_core.devtools.checks.fixtures import list_sample_joints
from bench_core.devtools.checks.results import (
    CheckSkippedError,
    annotate_input,
    are_close,
    are_equal,
    assert_contract,
)
from bench_core.evaluation.model_selection import (
    SearchResult,
    TrainingSet,
    fit_stages,
    search_learner_options,
)
from bench_core.evaluation.pipeline import FittedPipeline
from bench_core.evaluation.worker_state import seed_global_generators
from bench_core.plugins.plugin_config import PluginConfig

_ROW_COUNT, _TEST_ROW_COUNT, _SUBJECT_COUNT = 48, 6, 4
_COLUMNS_PER_CLASS = 10
# Chance is 1/3, and this is six standard deviations above it for _ROW_COUNT rows.
_MAX_ACCURACY_ON_NOISE = 0.75
_MAX_EPOCHS = 2


@dataclass(frozen=True)
class _FrameShape:
    joint_count: int = 20
    coordinate_count: int = 3
    person_count: int = 1

    @property
    def value_count(self) -> int:
        return self.person_count * self.joint_count * self.coordinate_count

    def __str__(self) -> str:
        people = "one person" if self.person_count == 1 else "two people"
        return f"{people} with {self.joint_count} joints in {self.coordinate_count}D"


class LearnerChecks:
    def __init__(self, config: PluginConfig) -> None:
        self.config = config
        self.frame_shape = _FrameShape()
        learners = [config]
        if not hasattr(config.cls, "predict"):  # a transformer is checked through a classifier
            learners.append(PluginConfig.from_instance(RidgeClassifier()))
        self.method = Method(config.name, learners=tuple(learners), folds=2)

    def check_shapes(self) -> None:
        self._predict_rows(self._pipeline, self._test_rows)
        with annotate_input("two classes"):
            pipeline = self._fit_pipeline(self._make_training_set(class_count=2))
            self._predict_rows(pipeline, self._test_rows)

    def check_determinism(self) -> None:
        pipelines = self._pipeline, self._fit_pipeline(self._make_training_set())
        first, second = (self._predict_rows(pipeline, self._test_rows) for pipeline in pipelines)
        assert_contract(
            are_equal(first, second),
            "two fits with the same seed differ; "
            "draw all random numbers from a `random_state` option",
        )

    def check_inputs_unmodified(self) -> None:
        training, test_rows = self._make_training_set(), deepcopy(self._test_rows)
        self._fit_pipeline(training).predict(test_rows)
        assert_contract(
            are_equal(_get_arrays(training), _get_arrays(self._make_training_set())),
            "fit modified its arguments",
        )
        assert_contract(are_equal(test_rows, self._test_rows), "prediction modified X")

    def check_clips_independent(self) -> None:
        single_outputs = [
            self._predict_rows(self._pipeline, take_rows(self._test_rows, np.array([index])))
            for index in range(_TEST_ROW_COUNT)
        ]
        assert_contract(
            are_close(
                list(map(np.concatenate, zip(*single_outputs, strict=True))),
                self._predict_rows(self._pipeline, self._test_rows),
            ),
            "a test clip's result depends on the other test clips; compute statistics in `fit`",
        )

    def check_short_clips(self) -> None:
        rows = self._test_rows
        if isinstance(rows, list):
            with annotate_input("sequences of one and two frames"):
                self._predict_rows(self._pipeline, [rows[0][:1], rows[1][:2]])
        else:
            with annotate_input("a row of zeros, as from a clip with no motion"):
                self._predict_rows(self._pipeline, np.zeros_like(rows[:1]))

    def check_validation(self) -> None:
        training = self._make_training_set()
        is_first_fold = training.groups % 2 == 0
        training = replace(training, y=np.where((training.y == 1) & is_first_fold, 0, training.y))
        with annotate_input("a fold that lacks a class"):
            scores = self._search_options(training).inputs[-1].X
            assert_contract(
                1 not in scores[~is_first_fold].argmax(axis=1), "that class has the highest score"
            )

    def check_validation_holds_rows_out(self) -> None:
        if isinstance(self.config.build_plugin(), SharedValidation):
            accuracy = self._search_options(self._make_training_set(signal=0)).accuracy or 0
            assert_contract(
                accuracy <= _MAX_ACCURACY_ON_NOISE,
                f"validate scores {accuracy:.0%} on noise, so it trains on its validation rows",
            )

    @cached_property
    def _pipeline(self) -> FittedPipeline:
        return self._fit_pipeline(self._make_training_set())

    @cached_property
    def _test_rows(self) -> Rows:
        return take_rows(self._make_training_set(seed=1).X, np.arange(_TEST_ROW_COUNT))

    def _make_training_set(
        self,
        class_count: int = 3,
        signal: float = 1,
        seed: int = 0,
        frame_shape: _FrameShape | None = None,
    ) -> TrainingSet:
        """Return Gaussian rows or frames, with `signal` added to a block of columns per class."""
        rng, frame_shape = np.random.default_rng(seed), frame_shape or self.frame_shape
        column_count = self.config.tags.value_count or frame_shape.value_count
        y = np.arange(_ROW_COUNT) % class_count
        means = signal * (np.arange(column_count) // _COLUMNS_PER_CLASS == y[:, None])

        def add_noise(mean: np.ndarray, *shape: int) -> np.ndarray:
            return (mean + 0.5 * rng.standard_normal(shape)).astype(np.float32)

        X: Rows = add_noise(means, *means.shape)
        layout = None
        if self.config.tags.takes == "sequence":
            X = [add_noise(mean, 10 + i % 5, column_count) for i, mean in enumerate(means)]
        else:
            parts = np.array(["head", "spine", "left_hand", "right_hand", "left_foot"])
            part_indices = np.arange(column_count) * len(parts) // column_count
            layout = Layout(parts[part_indices], np.resize(["skeleton", "depth"], column_count))
        joints = list_sample_joints(frame_shape.joint_count)
        return TrainingSet(
            X,
            y,
            groups=np.arange(_ROW_COUNT) * _SUBJECT_COUNT // _ROW_COUNT,
            progress=np.ones(_ROW_COUNT),
            clips=np.arange(_ROW_COUNT),
            augmentations=np.full(_ROW_COUNT, ""),
            layout=layout,
            joints=joints,
            bones=get_bone_indices(joints),
        )

    def _fit_pipeline(self, training: TrainingSet) -> FittedPipeline:
        seed_global_generators(0)
        stages = fit_stages(self.method, SearchResult(inputs=[training]), seed=0)
        return FittedPipeline([], [], stages, np.arange(training.class_count))

    def _predict_rows(self, pipeline: FittedPipeline, X: Rows) -> tuple[np.ndarray, np.ndarray]:
        predictions, scores = pipeline.predict(deepcopy(X))
        shape = len(X), len(pipeline.classes)
        assert_contract(
            scores.shape == shape, f"scores must have shape {shape}, got {scores.shape}"
        )
        return predictions, scores

    def _search_options(self, training: TrainingSet) -> SearchResult:
        """A learner's own `validate` gets two candidates, which checks that axis of its output."""
        grid: dict[str, list[Any]] = {}
        if self.config.options and isinstance(self.config.build_plugin(), SharedValidation):
            name, value = next(iter(self.config.options.items()))
            grid = {f"{self.config.label}.{name}": [value, value]}
        method = replace(self.method, grid=grid)
        return search_learner_options(method, training, seed=0, force_validation=True)


class NetworkChecks(LearnerChecks):
    """Checks a learner together with the network that one of its options names.

    A network may be written for one skeleton, so the checks use the first on which it runs.
    """

    _FRAME_SHAPES = (
        _FrameShape(),
        _FrameShape(joint_count=25),
        _FrameShape(joint_count=25, person_count=2),
        _FrameShape(joint_count=15, coordinate_count=2),
    )

    def __init__(self, config: PluginConfig) -> None:
        if config.options.get("epochs", 0) > _MAX_EPOCHS:
            config = config.with_options({"epochs": _MAX_EPOCHS})
        super().__init__(config)

    def check_shapes(self) -> None:
        valid_shapes = [shape for shape in self._FRAME_SHAPES if shape not in self._errors]
        if not valid_shapes:
            raise self._errors[self.frame_shape]
        self.frame_shape = valid_shapes[0]
        super().check_shapes()

    def check_other_skeletons(self) -> None:
        reasons = [
            f"it fails on {shape}: {str(error).partition('\n')[0]}"
            for shape, error in self._errors.items()
        ]
        if reasons:
            raise CheckSkippedError("; ".join(reasons))

    @cached_property
    def _errors(self) -> dict[_FrameShape, Exception]:
        errors = {}
        for shape in self._FRAME_SHAPES:
            training = self._make_training_set(frame_shape=shape)
            try:
                with annotate_input(str(shape)):
                    self._predict_rows(self._fit_pipeline(training), training.X[:2])
            except Exception as error:
                errors[shape] = error
        return errors


def _get_arrays(training: TrainingSet) -> list[np.ndarray]:
    layout = [training.layout.parts, training.layout.modalities] if training.layout else []
    return [*training.X, training.y, training.groups, training.progress, *layout]
