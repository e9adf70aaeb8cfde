"""A bag of 3D points on each frame's outlines, and an action graph over shared postures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numba import njit
from pydantic import Field
from scipy.ndimage import binary_closing, binary_erosion
from scipy.special import softmax

from bench_core import Clip, Feature
from bench_plugins.learners.base import ScoringClassifier
from bench_plugins.literature.point_clouds import extract_point_clouds
from bench_plugins.solvers.parallel import map_in_threads

CITATION = "Li, Zhang, Liu, CVPR Workshops 2010"
#: The side of a pixel in the three projections, in metres.
_PIXEL_SIZE = 0.04
#: The axes of the front, side and top planes, and the fraction of the points that each gets.
_VIEWS = (((0, 1), 0.5), ((2, 1), 0.25), ((0, 2), 0.25))
#: Postures are clustered from every second point of at most this many frames.
_CLUSTERED_FRAMES = 1_500


@dataclass
class OutlinePoints(Feature):
    """3D points at equal spacing on the outlines of each frame's front, side and top views."""

    points: Annotated[int, Field(ge=4, le=1000, description="Points in a frame.")] = 80
    frames: Annotated[int, Field(ge=1, le=256, description="Frames sampled from a clip.")] = 20

    needs = ("depth",)
    yields = "sequence"
    modality = "outline"
    citation = CITATION

    def describe(self, clip: Clip) -> np.ndarray:
        """Return (frames, points × 3) in metres on a body of typical size; 0 in an empty frame."""
        clouds = extract_point_clouds(clip, _PIXEL_SIZE / 2)
        starts = clouds.find_frame_starts(clip.frames)
        counts = np.diff(
            np.rint(np.cumsum([0, *(fraction for _, fraction in _VIEWS)]) * self.points)
        )
        sampled = np.zeros((self.frames, self.points, 3), dtype=np.float32)
        for row, frame in enumerate(
            np.linspace(0, clip.frames - 1, self.frames).round().astype(int)
        ):
            if len(cloud := clouds.points[starts[frame] : starts[frame + 1]]):
                sampled[row] = np.concatenate(
                    [
                        cloud[sample_outline(cloud[:, axes], int(count))]
                        for (axes, _), count in zip(_VIEWS, counts, strict=True)
                    ]
                )
        return sampled.reshape(self.frames, -1)


def sample_outline(points: np.ndarray, count: int) -> np.ndarray:
    """Return `count` indices of the (points, 2) `points`, evenly spaced on their outline."""
    pixels = ((points - points.min(axis=0)) / _PIXEL_SIZE).astype(int) + 2
    indices = np.full(pixels.max(axis=0) + 3, -1)
    indices[*pixels.T] = np.arange(len(points))
    is_outline = (indices >= 0) & ~binary_erosion(binary_closing(indices >= 0))
    outline = indices[is_outline]
    return outline[_sample_farthest_points(points[outline], count)]


@njit(cache=True, nogil=True)
def _sample_farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """Repeatedly take the point farthest from those taken, which needs no traced contour."""
    taken, distances = np.zeros(count, dtype=np.int64), np.full(len(points), np.inf)
    for index in range(1, count):
        x, y = points[taken[index - 1]]
        distances = np.minimum(distances, (points[:, 0] - x) ** 2 + (points[:, 1] - y) ** 2)
        taken[index] = distances.argmax()
    return taken


@dataclass(eq=False, repr=False)
class ActionGraph(ScoringClassifier):
    """Postures shared by all classes, each a mixture over points, with transitions for each class.

    A frame's values are x, y, z triples. A class's score is the log-likelihood, per frame, of its
    most likely path through the postures.

    Attributes
    ----------
    mixtures_ : ndarray of shape (components, postures, 7)
        The coefficients of 1, x, y, z, x², y² and z² in each component's weighted log-density.
    log_priors_ : ndarray of shape (classes, postures)
    log_transitions_ : ndarray of shape (classes, postures, postures)
    """

    postures: Annotated[int, Field(ge=1, le=1000, description="Number of postures.")] = 80
    components: Annotated[int, Field(ge=1, le=64, description="Gaussians in a posture.")] = 8
    evidence: Annotated[
        float, Field(gt=0, description="Independent points that a frame's likelihood counts as.")
    ] = 20.0
    random_state: int | None = None

    takes: ClassVar[str] = "sequence"
    citation: ClassVar[str] = CITATION

    def fit(self, X: Sequence[np.ndarray], y: Any) -> Self:
        from sklearn.cluster import AgglomerativeClustering

        self.classes_, labels = np.unique(y, return_inverse=True)
        frames = np.concatenate(list(X), dtype=np.float32).reshape(-1, X[0].shape[1] // 3, 3)
        frames = np.random.default_rng(self.random_state).permutation(frames)[:_CLUSTERED_FRAMES]
        postures = np.zeros(len(frames), dtype=int)
        if len(frames) > 1:
            clustering = AgglomerativeClustering(
                min(self.postures, len(frames)), metric="precomputed", linkage="complete"
            )
            postures = clustering.fit_predict(compute_hausdorff_distances(frames[:, ::2].copy()))
        mixtures = [self._fit_mixture(frames[postures == index]) for index in np.unique(postures)]
        self.mixtures_ = np.stack(mixtures, axis=1, dtype=np.float32)
        self._fit_transitions(self._compute_log_likelihoods(X), labels)
        return self

    def _fit_transitions(self, likelihoods: Sequence[np.ndarray], labels: np.ndarray) -> None:
        posture_count = self.mixtures_.shape[1]
        counts = np.zeros((len(self.classes_), posture_count, posture_count))
        for clip, label in zip(likelihoods, labels, strict=True):
            posteriors = softmax(clip, axis=1)
            counts[label] += np.vstack([posteriors[:1], posteriors[:-1]]).T @ posteriors
        priors = counts.sum(axis=1) + 0.01
        priors /= priors.sum(axis=1, keepdims=True)
        # An unseen transition falls back on how often the class shows its target.
        counts += priors[:, None]
        self.log_priors_ = np.log(priors)
        self.log_transitions_ = np.log(counts / counts.sum(axis=2, keepdims=True))

    def _compute_scores(self, X: Sequence[np.ndarray]) -> np.ndarray:
        scores = []
        for likelihoods in self._compute_log_likelihoods(X):
            best = self.log_priors_ + likelihoods[0]
            for frame in likelihoods[1:]:
                best = (best[:, :, None] + self.log_transitions_).max(axis=1) + frame
            scores.append(best.max(axis=1) / len(likelihoods))
        return np.array(scores)

    def _fit_mixture(self, frames: np.ndarray) -> np.ndarray:
        from sklearn.mixture import GaussianMixture

        points = frames.reshape(-1, 3).astype(np.float64)
        points = np.resize(points, (max(len(points), self.components, 2), 3))
        mixture = GaussianMixture(
            self.components,
            covariance_type="diag",
            tol=1e-2,
            reg_covar=_PIXEL_SIZE**2,
            init_params="k-means++",
            random_state=self.random_state,
        ).fit(points)
        means, precisions = mixture.means_, mixture.precisions_
        constants = (np.log(precisions / (2 * np.pi)) - means**2 * precisions).sum(axis=1) / 2
        return np.column_stack(
            [np.log(mixture.weights_) + constants, means * precisions, -precisions / 2]
        )

    def _compute_log_likelihoods(self, X: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return (frames, postures) log-likelihoods for each clip."""

        def score_clip(clip: np.ndarray) -> np.ndarray:
            points = clip.reshape(-1, 3).T
            terms = np.vstack([np.ones_like(points[0]), points, points**2], dtype=np.float32)
            # The floor keeps one stray point from ruling out a posture.
            densities = np.exp(np.maximum(self.mixtures_ @ terms, -10)).sum(axis=0)
            by_frame = np.log(densities).reshape(len(densities), len(clip), -1)
            return self.evidence * by_frame.mean(axis=2).T

        return map_in_threads(score_clip, X)


@njit(cache=True, nogil=True, fastmath=True)
def compute_hausdorff_distances(frames: np.ndarray) -> np.ndarray:
    """Return the (frames, frames) modified Hausdorff distances of (frames, points, 3) point sets.

    That is the larger of the two mean distances from one set's points to the other set. The
    classical maximum would depend on a single stray point.
    """
    frame_count, point_count, _ = frames.shape
    coordinates = np.ascontiguousarray(frames.transpose(1, 2, 0))
    totals = np.zeros((frame_count, frame_count), dtype=np.float32)
    nearest = np.empty(frame_count, dtype=np.float32)
    for frame in range(frame_count):
        for x, y, z in frames[frame]:
            nearest[:] = 1e30
            for point in range(point_count):
                xs, ys, zs = coordinates[point, 0], coordinates[point, 1], coordinates[point, 2]
                for other in range(frame_count):
                    squared = (xs[other] - x) ** 2 + (ys[other] - y) ** 2 + (zs[other] - z) ** 2
                    nearest[other] = squared if squared < nearest[other] else nearest[other]
            totals[frame] += np.sqrt(nearest)
    return np.maximum(totals, totals.T) / point_count
