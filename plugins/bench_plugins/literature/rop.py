"""Random occupancy patterns: which random boxes in space and time contain part of the body."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numba import njit
from pydantic import Field
from scipy.ndimage import uniform_filter
from scipy.optimize import minimize

from bench_core import Clip, Feature, InputError, predict_class_scores
from bench_plugins.learners.base import ScoringClassifier
from bench_plugins.learners.libsvm import LIBSVM
from bench_plugins.literature.common import compute_class_variances, sample_rows_by_class
from bench_plugins.literature.point_clouds import extract_point_clouds
from bench_plugins.preprocessing.scaling import ModalityScaler

CITATION = "Wang, Liu, Chorowski, Chen, Wu, ECCV 2012"
#: The volume's cells along x, y, z and time.
SHAPE = (40, 40, 40, 10)
#: The volume's corners, in metres from the median point of a typical adult.
_LOWER, _UPPER = np.array([-1.0, -1.0, -1.0]), np.array([1.0, 1.4, 0.6])
#: Separability is scored in blocks of this many cells.
_BLOCK = (4, 4, 4, 1)
#: Boxes are sampled and selected on at most this many clips. The SVM uses all of them.
SELECTION_ROWS = 1_000
_MIN_RELATIVE_WEIGHT = 0.01


@dataclass
class OccupiedCells(Feature):
    """The cells of a 40 × 40 × 40 × 10 volume in space and time that contain part of the actor."""

    needs = ("depth",)
    yields = "sequence"
    modality = "occupancy"
    citation = CITATION

    def describe(self, clip: Clip) -> np.ndarray:
        """Return (cells, 4) indices. A clip with no reading gives one row outside the volume."""
        clouds = extract_point_clouds(clip, 0.025)
        cells = np.floor((clouds.points - _LOWER) / (_UPPER - _LOWER) * SHAPE[:3]).astype(int)
        is_inside = ((cells >= 0) & (cells < SHAPE[:3])).all(axis=1)
        frames = np.zeros((clip.frames, *SHAPE[:3]), dtype=bool)
        frames[clouds.frames[is_inside], *cells[is_inside].T] = True
        # A step with no frame of its own, in a short clip, takes the frame in which it starts.
        volume = np.logical_or.reduceat(frames, np.arange(SHAPE[3]) * clip.frames // SHAPE[3])
        occupied = np.argwhere(np.moveaxis(volume, 0, 3))
        return (occupied if len(occupied) else np.full((1, 4), -1)).astype(np.float32)


@dataclass(eq=False, repr=False)
class RandomOccupancySVM(ScoringClassifier):
    """Samples boxes where classes differ, selects them by elastic nets, and fits a linear SVM.

    Attributes
    ----------
    boxes_ : ndarray of shape (boxes, 2, 4)
        The start and stop cell of each selected box.
    """

    boxes: Annotated[int, Field(ge=1, le=200_000, description="Boxes sampled.")] = 20_000
    strength: Annotated[float, Field(gt=0, description="Weight of the elastic net's penalty.")] = (
        1.0
    )
    l1_ratio: Annotated[
        float, Field(ge=0, lt=1, description="Fraction of that penalty that is the L1 norm.")
    ] = 0.002
    C: Annotated[float, Field(gt=0, description="Cost of a margin violation.")] = 10.0
    random_state: int | None = None

    takes: ClassVar[str] = "sequence"
    value_count: ClassVar[int] = len(SHAPE)
    lazy: ClassVar[bool] = True
    citation: ClassVar[str] = CITATION

    def fit(self, X: Sequence[np.ndarray], y: Any) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        sample = sample_rows_by_class(labels, SELECTION_ROWS)
        clips = [X[int(index)] for index in sample]
        rng = np.random.default_rng(self.random_state)
        self.boxes_ = sample_boxes(score_separability(clips, labels[sample]), self.boxes, rng)
        penalties = self.strength * self.l1_ratio, self.strength * (1 - self.l1_ratio)
        targets = np.eye(len(self.classes_))[labels[sample]]
        weights = fit_elastic_nets(self._compute_patterns(clips), targets, *penalties)
        weights = np.linalg.norm(weights, axis=1)
        is_kept = weights >= _MIN_RELATIVE_WEIGHT * weights.max()
        self.boxes_, self.weights_ = self.boxes_[is_kept], weights[is_kept]
        self.scaler_ = ModalityScaler(power=1, damping=1000)
        patterns = self.scaler_.fit_transform(self._compute_patterns(X) * self.weights_)
        self.svm_ = LIBSVM(C=self.C, multiclass="one-vs-rest").fit(patterns, labels)
        return self

    def _compute_scores(self, X: Sequence[np.ndarray]) -> np.ndarray:
        patterns = self.scaler_.transform(self._compute_patterns(X) * self.weights_)
        return predict_class_scores(self.svm_, patterns, len(self.classes_))

    def _compute_patterns(self, X: Sequence[np.ndarray]) -> np.ndarray:
        return np.array([compute_occupancy(cells, self.boxes_) for cells in X])


def fit_elastic_nets(X: np.ndarray, targets: np.ndarray, l1: float, l2: float) -> np.ndarray:
    """Minimise ‖Xw + b − y‖² / (2 rows) + l1 ‖w‖₁ + l2 ‖w‖² / 2 for each column y of `targets`.

    It runs L-BFGS on the dual, which is smooth and has one unknown for each row. On thousands of
    overlapping boxes, scikit-learn's coordinate descent takes many times as long.

    Returns
    -------
    ndarray of shape (columns, targets)
    """
    X = np.subtract(X, X.mean(axis=0), dtype=np.float32)
    targets = targets - targets.mean(axis=0)

    def compute_weights(residuals: np.ndarray) -> np.ndarray:
        correlations = X.T @ (residuals.reshape(targets.shape) / len(X)).astype(np.float32)
        return (correlations - correlations.clip(-l1, l1)) / l2

    def evaluate_dual(residuals: np.ndarray) -> tuple[float, np.ndarray]:
        weights, errors = compute_weights(residuals), residuals - targets.ravel()
        value = errors @ errors + len(X) * l2 * np.square(weights).sum(dtype=np.float64)
        return value / 2, errors + (X @ weights).ravel()

    options = {"ftol": 1e-6}
    solution = minimize(
        evaluate_dual, np.zeros(targets.size), jac=True, method="L-BFGS-B", options=options
    )
    return compute_weights(solution.x)


def score_separability(clips: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """Return each cell's ratio of between-class to within-class scatter, in an array of `SHAPE`.

    The scatter is that of the eight Haar responses of 2 × 2 × 2 blocks about the cell. They are an
    orthogonal transform of the blocks' counts, so its trace is the sum of the blocks' variances.
    """
    grid = np.floor_divide(SHAPE, _BLOCK)
    counts = np.zeros((len(clips), *grid), dtype=np.float32)
    for clip_counts, cells in zip(counts, clips, strict=True):
        np.add.at(clip_counts, tuple((_get_valid_cells(cells) // _BLOCK).T), 1)
    between, within = compute_class_variances(counts, labels)
    between, within = (uniform_filter(x, (2, 2, 2, 1), mode="constant") for x in (between, within))
    # The constant keeps a cell that one or two clips touch from scoring high.
    return np.kron(np.maximum(between, 0) / (within + 1), np.ones(_BLOCK))


def sample_boxes(scores: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw (count, 2, 4) uniform boxes, each accepted in proportion to its mean cell score."""
    integral = compute_integral_image(scores + 1e-6)
    boxes = np.sort(rng.integers(0, scores.shape, (20 * count, 2, 4)), axis=1)
    boxes[:, 1] += 1
    means = sum_boxes(integral, boxes) / (boxes[:, 1] - boxes[:, 0]).prod(axis=1)
    return boxes[rng.choice(len(boxes), count, replace=False, p=means / means.sum())]


def compute_occupancy(cells: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return whether each of the (boxes, 2, 4) `boxes` contains one of the (cells, 4) `cells`."""
    volume = np.zeros(SHAPE, dtype=np.int32)
    volume[*_get_valid_cells(cells).T] = 1
    return sum_boxes(compute_integral_image(volume), boxes) > 0


def _get_valid_cells(cells: np.ndarray) -> np.ndarray:
    if cells.shape[1] != len(SHAPE):
        raise InputError(
            f"rop-svm needs {len(SHAPE)} cell indices in each row, as from the feature "
            f"occupied-cells, got {cells.shape[1]} values"
        )
    return cells[((cells >= 0) & (cells < SHAPE)).all(axis=1)].astype(int)


def compute_integral_image(volume: np.ndarray) -> np.ndarray:
    """Return the sums over all boxes that start at the origin, with one more index on each axis."""
    integral = np.pad(volume, (1, 0))
    for axis in range(volume.ndim):
        slabs = np.moveaxis(integral, axis, 0)
        for index in range(1, len(slabs)):  # several times as fast as np.cumsum
            slabs[index] += slabs[index - 1]
    return integral


@njit(cache=True, nogil=True)
def sum_boxes(integral: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return the (boxes,) sums in (boxes, 2, 4) start and stop indices, from an integral image."""
    sums = np.zeros(len(boxes), dtype=integral.dtype)
    for index in range(len(boxes)):
        box = boxes[index]
        for corner in range(16):
            x, y, z, t = corner >> 3, corner >> 2 & 1, corner >> 1 & 1, corner & 1
            value = integral[box[x, 0], box[y, 1], box[z, 2], box[t, 3]]
            sums[index] += -value if (x + y + z + t) % 2 else value
    return sums
