"""EigenJoints: principal components of joint differences, matched frame by frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, TransformerMixin

from bench_core import Clip
from bench_plugins.learners.base import ScoringClassifier
from bench_plugins.preprocessing.people import SkeletonFeature, sort_pair
from bench_plugins.preprocessing.skeleton import normalize_pose
from bench_plugins.solvers.parallel import map_in_threads, split_range

CITATION = "Yang, Tian, CVPR Workshops 2012"
#: NBNN compares this many frames with the training frames at once, which bounds its memory.
_QUERY_BATCH_SIZE = 256
#: NBNN keeps at most about this many training frames, so its time is linear in the clips.
MAX_STORED_FRAMES = 100_000
#: When training frames are skipped, so are a query's, down to this many.
_MIN_QUERY_FRAMES = 24


@dataclass
class EigenJoints(SkeletonFeature):
    """Principal components of joint differences within a frame, to the previous and the first."""

    components: Annotated[
        int, Field(ge=1, description="Principal components; at most 9 per joint.")
    ] = 128

    yields = "sequence"
    encoder_options = ("components",)
    citation = CITATION

    def describe_person(self, clip: Clip) -> np.ndarray:
        """Return (frames, 3, joints, 3): each frame's pose, the previous pose and the first."""
        return _stack_history(normalize_pose(clip, position="clip").pose)

    def combine_people(self, descriptors: Sequence[np.ndarray], relation: np.ndarray) -> np.ndarray:
        """Return (frames, 3, points, 3), with the relation's values as further points."""
        points = sort_pair(list(relation)).reshape(relation.shape[1], -1, 3)
        return np.concatenate([sort_pair(descriptors, axis=2), _stack_history(points)], axis=2)

    def make_person_encoder(self) -> DifferencePCA:
        return DifferencePCA(self.components)


def _stack_history(pose: np.ndarray) -> np.ndarray:
    indices = np.arange(len(pose))
    return pose[np.column_stack([indices, np.maximum(indices - 1, 0), 0 * indices])]


def compute_joint_differences(poses: np.ndarray) -> np.ndarray:
    """Map (frames, 3, joints, 3) `poses` to (frames, differences); 20 joints give 2,970."""
    pairs = poses[:, :1, :, None] - poses[:, :, None]
    first, second = np.triu_indices(poses.shape[2], 1)
    parts = pairs[:, 0, first, second], pairs[:, 1:]
    return np.hstack([part.reshape(len(poses), -1) for part in parts])


@dataclass(eq=False, repr=False)
class DifferencePCA(TransformerMixin, BaseEstimator):
    """The exact PCA of the joint differences, without computing them.

    They are a linear map A of three poses. With Aᵀ = QR, multiplying by Rᵀ gives the same
    distances in 180 dimensions as A does in 2,970.
    """

    components: int = 128

    def fit(self, X: Sequence[np.ndarray], y: Any = None) -> Self:
        size = X[0][0].size
        embedding = np.linalg.qr(
            compute_joint_differences(np.eye(size).reshape(size, 3, -1, 3)).T
        ).R.T
        total, products, frame_count = np.zeros(size), np.zeros((size, size)), 0
        for poses in X:
            frames = poses.reshape(-1, size).astype(np.float64)
            total += frames.sum(axis=0)
            products += frames.T @ frames
            frame_count += len(frames)
        self.mean_ = total / frame_count
        scatter = embedding.T @ (products - np.outer(total, self.mean_)) @ embedding
        axes = np.linalg.eigh(scatter).eigenvectors[:, ::-1]
        self.projection_ = embedding @ axes[:, : self.components]
        return self

    def transform(self, X: Sequence[np.ndarray]) -> list[np.ndarray]:
        centred = (poses.reshape(len(poses), -1) - self.mean_ for poses in X)
        return [(frames @ self.projection_).astype(np.float32) for frames in centred]


@dataclass(eq=False, repr=False)
class NBNN(ScoringClassifier):
    """Naive-Bayes nearest neighbour: each frame is matched with its nearest in every class.

    A class's score is minus the mean squared distance of those matches. Past
    `MAX_STORED_FRAMES` training frames, only every `stride_`-th is kept.
    """

    takes: ClassVar[str] = "sequence"
    citation: ClassVar[str] = f"Boiman, Shechtman, Irani, CVPR 2008; {CITATION}"

    def fit(self, X: Sequence[np.ndarray], y: Any) -> Self:
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        self.stride_ = -(-sum(map(len, X)) // MAX_STORED_FRAMES)
        self.frames_ = [
            np.concatenate(list(compress(X, class_indices == class_index)))[:: self.stride_].copy()
            for class_index in range(len(self.classes_))
        ]
        return self

    def _compute_scores(self, X: Sequence[np.ndarray]) -> np.ndarray:
        sampled = [clip[:: min(self.stride_, len(clip) // _MIN_QUERY_FRAMES or 1)] for clip in X]
        queries = np.concatenate(sampled)

        def compute_nearest_distances(frames: np.ndarray) -> np.ndarray:
            half_norms, minima = np.vecdot(frames, frames) / 2, []
            for batch in split_range(len(queries), _QUERY_BATCH_SIZE):
                products = queries[batch] @ frames.T
                minima.append(np.subtract(half_norms, products, out=products).min(axis=1))
            return 2 * np.concatenate(minima) + np.vecdot(queries, queries)

        nearest = np.array(map_in_threads(compute_nearest_distances, self.frames_), np.float64).T
        clips = np.split(nearest, np.cumsum([len(clip) for clip in sampled])[:-1])
        return -np.array([distances.mean(axis=0) for distances in clips])
