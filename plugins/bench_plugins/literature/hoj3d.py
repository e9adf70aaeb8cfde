"""HOJ3D: spherical histograms of joints, quantised to codewords for hidden Markov models."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from scipy.linalg import eigh
from scipy.spatial.distance import cdist
from scipy.special import ndtr, softmax

from bench_core import Clip
from bench_plugins.learners.base import ScoringClassifier
from bench_plugins.preprocessing.people import SkeletonFeature
from bench_plugins.preprocessing.skeleton import normalize_pose, select_key_joints

CITATION = "Xia, Chen, Aggarwal, CVPR Workshops 2012"
JOINTS = (
    "head",
    *(f"{side}_{part}" for side in ("left", "right") for part in ("elbow", "hand", "knee", "foot")),
)
#: In degrees. The polar caps take the Gaussian's tails.
_INCLINATION_EDGES = np.array([-np.inf, 15, 45, 75, 105, 135, 165, np.inf])
_AZIMUTH_CENTRES = np.arange(15, 360, 30)
#: The prior count of every codeword and every allowed transition.
_PSEUDOCOUNT = 0.01


@dataclass
class HOJ3D(SkeletonFeature):
    """Each frame's histogram of nine joints' directions from the hips, in 7 × 12 bins."""

    spread: Annotated[
        float, Field(gt=0, le=90, description="Sigma of a joint's vote, in degrees.")
    ] = 15.0

    needs = ("3d",)
    yields = "sequence"
    citation = CITATION

    def describe_person(self, clip: Clip) -> np.ndarray:
        pose = normalize_pose(clip, select_key_joints(clip.joints, JOINTS)).pose
        x, y, z = np.moveaxis(pose[..., None], 2, 0)
        inclination = np.arctan2(np.hypot(x, z), y)
        bands = np.diff(ndtr((_INCLINATION_EDGES - np.degrees(inclination)) / self.spread))
        # Meridians meet at the poles, where the head and feet are: the same arc spans more of them.
        spread = self.spread / np.maximum(np.sin(inclination), 0.05)
        azimuth_offsets = (_AZIMUTH_CENTRES - np.degrees(np.arctan2(z, x)) + 180) % 360 - 180
        sectors = ndtr((azimuth_offsets + 15) / spread) - ndtr((azimuth_offsets - 15) / spread)
        sectors /= sectors.sum(axis=2, keepdims=True)
        return (bands.mT @ sectors).reshape(clip.frames, -1).astype(np.float32)


@dataclass(eq=False, repr=False)
class PostureHMM(ScoringClassifier):
    """LDA and k-means quantise frames; each class has a left-to-right discrete HMM.

    A class's score is the log-likelihood of the clip's codewords, per frame.
    """

    words: Annotated[int, Field(ge=1, le=4096, description="Number of codewords.")] = 125
    states: Annotated[int, Field(ge=1, le=64, description="States of each HMM.")] = 6
    stages: Annotated[
        int, Field(ge=1, le=16, description="Temporal segments per class that LDA separates.")
    ] = 3
    shrinkage: Annotated[
        float, Field(gt=0, le=1, description="Shrinkage of LDA's scatter matrix.")
    ] = 0.8
    blur: Annotated[
        float, Field(ge=0, description="Smoothing of emissions over similar codewords.")
    ] = 1.0
    iterations: Annotated[int, Field(ge=1, description="Maximum Baum-Welch iterations.")] = 10
    random_state: int | None = None

    takes: ClassVar[str] = "sequence"
    extra: ClassVar[tuple[str, str]] = ("actionbench[hmm]", "hmmlearn")
    citation: ClassVar[str] = CITATION

    def fit(self, X: Sequence[np.ndarray], y: Any) -> Self:
        from sklearn.cluster import KMeans

        self.classes_, class_indices = np.unique(y, return_inverse=True)
        frames = np.concatenate(list(X)).astype(np.float64)
        stages = [
            class_index * self.stages + _assign_segments(len(clip), self.stages)
            for clip, class_index in zip(X, class_indices, strict=True)
        ]
        self.projection_ = compute_discriminant_axes(frames, np.concatenate(stages), self.shrinkage)
        points = frames @ self.projection_
        codeword_count = min(self.words, len(np.unique(points.round(6), axis=0)))
        clusters = KMeans(codeword_count, n_init=1, max_iter=30, random_state=self.random_state)
        self.vocabulary_ = clusters.fit(points).cluster_centers_
        models = [
            self._fit_hmm(
                [self._quantize_frames(clip) for clip in compress(X, class_indices == class_index)]
            )
            for class_index in range(len(self.classes_))
        ]
        self.transitions_ = np.array([model.transmat_ for model in models])
        self.emissions_ = (
            np.array([model.emissionprob_ for model in models]) @ self._compute_confusion_matrix()
        )
        return self

    def _compute_scores(self, X: Sequence[np.ndarray]) -> np.ndarray:
        models = [
            self._build_hmm(*pair) for pair in zip(self.transitions_, self.emissions_, strict=True)
        ]
        sequences = (self._quantize_frames(clip)[:, None] for clip in X)
        return np.array(
            [
                [model.score(codewords) / len(codewords) for model in models]
                for codewords in sequences
            ]
        )

    def _quantize_frames(self, frames: np.ndarray) -> np.ndarray:
        return cdist(frames @ self.projection_, self.vocabulary_, "sqeuclidean").argmin(axis=1)

    def _fit_hmm(self, sequences: Sequence[np.ndarray]) -> Any:
        """Run Baum-Welch, starting from equal segments of each sequence for the states."""
        counts = np.full((self.states, len(self.vocabulary_)), _PSEUDOCOUNT)
        for codewords in sequences:
            np.add.at(counts, (_assign_segments(len(codewords), self.states), codewords), 1)
        transitions = 0.85 * np.eye(self.states) + 0.15 * np.eye(self.states, k=1)
        model = self._build_hmm(
            *(table / table.sum(axis=1, keepdims=True) for table in (transitions, counts))
        )
        with _suppress_hmmlearn_warnings():
            return model.fit(
                np.concatenate(sequences)[:, None], [len(codewords) for codewords in sequences]
            )

    def _build_hmm(self, transitions: np.ndarray, emissions: np.ndarray) -> Any:
        from hmmlearn.hmm import CategoricalHMM

        model = CategoricalHMM(
            self.states,
            n_features=emissions.shape[1],
            transmat_prior=1 + _PSEUDOCOUNT,
            emissionprob_prior=1 + _PSEUDOCOUNT,
            n_iter=self.iterations,
            params="te",
            init_params="",
            implementation="scaling",
        )
        model.startprob_ = np.eye(self.states)[0]
        model.transmat_, model.emissionprob_ = transitions, emissions
        return model

    def _compute_confusion_matrix(self) -> np.ndarray:
        """Return (codewords, codewords) substitution probabilities, which fall with distance."""
        if self.blur == 0 or len(self.vocabulary_) == 1:
            return np.eye(len(self.vocabulary_))
        distances = cdist(self.vocabulary_, self.vocabulary_, "sqeuclidean")
        neighbor_distance = np.median(np.sort(distances)[:, 1])
        return softmax(-distances / (self.blur * neighbor_distance), axis=1)


def compute_discriminant_axes(
    frames: np.ndarray, labels: np.ndarray, shrinkage: float
) -> np.ndarray:
    """Compute Fisher's discriminant axes. Unlike scikit-learn's LDA, it allows one frame per label.

    Parameters
    ----------
    frames : ndarray of shape (frames, values)
    labels : ndarray of shape (frames,)
    shrinkage : float in (0, 1]
        Weight of an isotropic matrix in the within-class scatter.

    Returns
    -------
    ndarray of shape (values, axes)
    """
    _, label_indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
    means = np.array(
        [frames[label_indices == label_index].mean(axis=0) for label_index in range(len(counts))]
    )
    residuals, offsets = frames - means[label_indices], means - frames.mean(axis=0)
    within, between = residuals.T @ residuals, (offsets.T * counts) @ offsets
    isotropic = np.eye(len(within)) * (within.diagonal().mean() + 1e-9)
    axes = eigh(between, (1 - shrinkage) * within + shrinkage * isotropic)[1][:, ::-1]
    return axes[:, : max(len(counts) - 1, 1)] * np.sqrt(len(frames))


def _assign_segments(frame_count: int, segment_count: int) -> np.ndarray:
    """Return each frame's index among `segment_count` equal segments."""
    return np.arange(frame_count) * segment_count // frame_count


@contextmanager
def _suppress_hmmlearn_warnings() -> Iterator[None]:
    """Silence warnings about few samples and a falling likelihood, which the priors explain."""
    logger = logging.getLogger("hmmlearn")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():  # hmmlearn reshapes arrays in a way that NumPy deprecates
            warnings.filterwarnings("ignore", category=DeprecationWarning, module="hmmlearn")
            yield
    finally:
        logger.setLevel(level)
