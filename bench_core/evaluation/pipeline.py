"""Fitted methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench_core.api.feature import Feature
from bench_core.api.layout import Layout
from bench_core.api.learner import expand_class_scores, predict_class_scores
from bench_core.descriptors.encoder import Rows, concatenate_blocks, encode_descriptors
from bench_core.evaluation.fusion import fuse_scores, get_fused_kind
from bench_core.plugins.tags import PluginTags
from bench_core.results import ScoreKind, Weights


@dataclass(frozen=True)
class FittedPipeline:
    features: Sequence[Feature]
    encoders: Sequence[Any]
    stages: Sequence[Any]
    #: The dataset's class for each of the learners' 0 … classes − 1.
    classes: np.ndarray

    @property
    def score_kind(self) -> ScoreKind:
        return get_score_kind(self.stages[-1])

    def encode_descriptors(self, descriptors: Sequence[Sequence[np.ndarray]]) -> Rows:
        """Return the learners' input, given a sequence of descriptors for each feature."""
        triples = zip(self.features, self.encoders, descriptors, strict=True)
        return concatenate_blocks([encode_descriptors(*triple) for triple in triples])

    def predict(self, X: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's class in the dataset's numbering, and (rows, len(classes)) scores."""
        labels, scores = predict_labels(self.stages[-1], self._transform(X), len(self.classes))
        return self.classes[labels], scores

    def predict_probabilities(self, X: Rows) -> np.ndarray | None:
        """Return (rows, len(classes)) probabilities, if the learner has them besides margins."""
        if self.score_kind != "margin" or not hasattr(self.stages[-1], "predict_proba"):
            return None
        return np.asarray(self.stages[-1].predict_proba(self._transform(X)))

    def compute_weight_norms(self, layout: Layout | None, class_count: int) -> Weights | None:
        """Return the first learner's weight norm on each part and modality, if it is linear."""
        coefficients = np.asarray(getattr(self.stages[0], "coef_", ()))
        if layout is None or coefficients.shape != (len(self.classes), len(layout)):
            return None
        parts, part_indices = np.unique(layout.parts, return_inverse=True)
        modalities, modality_indices = np.unique(layout.modalities, return_inverse=True)
        blocks = part_indices * len(modalities) + modality_indices
        block_count = len(parts) * len(modalities)
        squares = np.zeros((class_count, block_count))
        squares[self.classes] = [np.bincount(blocks, r, block_count) for r in coefficients**2]
        return Weights(
            parts=list(map(str, parts)),
            modalities=list(map(str, modalities)),
            values=np.sqrt(squares).reshape(class_count, len(parts), -1).round(6).tolist(),
        )

    def _transform(self, X: Rows) -> Rows:
        for stage in self.stages[:-1]:
            X = predict_class_scores(stage, X, len(self.classes)).astype(np.float32)
        return X


@dataclass(frozen=True)
class FittedEnsemble:
    """It has the interface of a `FittedPipeline` whose features are those of all its members."""

    members: Sequence[FittedPipeline | FittedEnsemble]
    weights: Sequence[float]
    #: The factor that puts each member's scores on a common scale.
    scales: Sequence[float]

    @property
    def features(self) -> Sequence[Feature]:
        return [feature for member in self.members for feature in member.features]

    @property
    def classes(self) -> np.ndarray:
        return self.members[0].classes

    @property
    def score_kind(self) -> ScoreKind:
        return get_fused_kind([member.score_kind for member in self.members])

    def encode_descriptors(self, descriptors: Sequence[Sequence[np.ndarray]]) -> list[Rows]:
        remaining = iter(descriptors)
        return [m.encode_descriptors([next(remaining) for _ in m.features]) for m in self.members]

    def predict(self, X: Sequence[Rows]) -> tuple[np.ndarray, np.ndarray]:
        triples = zip(self.members, self.scales, X, strict=True)
        scores = [scale * member.predict(rows)[1] for member, scale, rows in triples]
        fused = fuse_scores(scores, [member.score_kind for member in self.members], self.weights)
        return self.classes[fused.argmax(axis=1)], fused


def get_score_kind(learner: Any) -> ScoreKind:
    """Return the kind of scores that `predict_class_scores` gives for this learner."""
    if hasattr(learner, "decision_function"):
        return "margin"
    return "probability" if hasattr(learner, "predict_proba") else "vote"


def predict_labels(learner: Any, X: Rows, class_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a learner's predictions and its (rows, class_count) scores."""
    has_scores = get_score_kind(learner) != "vote"
    scores = predict_class_scores(learner, X, class_count) if has_scores else None
    if scores is not None and PluginTags.from_plugin(learner).predicts_argmax:
        return scores.argmax(axis=1), scores
    predictions = np.asarray(learner.predict(X))
    if predictions.shape != (len(X),) or set(predictions.tolist()) - set(range(class_count)):
        raise ValueError(
            f"predict must give a training class for each row, got {predictions!r:.80}"
        )
    labels = predictions.astype(int)
    return labels, np.eye(class_count)[labels] if scores is None else scores


def expand_scores(
    scores: np.ndarray, kind: ScoreKind, classes: np.ndarray, class_count: int
) -> np.ndarray:
    """Expand scores for `classes` to float32 (rows, class_count), where no other class can win."""
    scores = scores.astype(np.float32)
    if kind == "margin":
        return expand_class_scores(scores, classes, class_count)
    expanded = np.zeros((len(scores), class_count), dtype=np.float32)
    expanded[:, classes] = scores
    return expanded
