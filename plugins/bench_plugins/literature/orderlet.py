"""Orderlets: which of a few skeleton measurements is the smallest, boosted for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numba import njit
from pydantic import Field

from bench_core import Clip
from bench_plugins.early_prediction.prefix import JOINTS
from bench_plugins.learners.base import ScoringClassifier
from bench_plugins.literature.common import sample_rows_by_class, stack_sequences
from bench_plugins.literature.stumps import boost_stumps, compute_stump_errors
from bench_plugins.preprocessing.people import SkeletonFeature
from bench_plugins.preprocessing.relation import RELATION_WIDTH
from bench_plugins.preprocessing.skeleton import normalize_pose, select_key_joints
from bench_plugins.preprocessing.timeseries import resample_series, smooth_series
from bench_plugins.solvers.parallel import map_in_threads

CITATION = "Yu, Liu, Yuan, ACCV 2014"
#: Clips are resampled to this length, so a response is a count from 0 to this value.
FRAME_COUNT = 32
#: Orderlets are mined on at most this many clips. Boosting uses all of them.
MINING_ROWS = 500
#: The candidates grow with the fourth power of the joints, so a larger skeleton is sampled.
_MAX_JOINTS = 21
_FRAMES = np.arange(FRAME_COUNT)
#: The (lags, FRAME_COUNT) frames from which motion is measured, by the value of `multiscale`.
_REFERENCE_FRAMES = {
    False: np.abs(_FRAMES - 3)[None],
    True: np.array([np.maximum(_FRAMES - lag, 0) for lag in (1, 2, 4, 8, FRAME_COUNT)]),
}


@dataclass
class OrderletPrimitives(SkeletonFeature):
    """Each frame's distances between joints, joint coordinates, and distances that joints moved."""

    multiscale: Annotated[
        bool,
        Field(description="Measure motion over 1, 2, 4 and 8 frames and from the start, not 3."),
    ] = False

    yields = "sequence"
    citation = CITATION

    def describe_person(self, clip: Clip) -> np.ndarray:
        """Return (FRAME_COUNT, primitives), in metres on a body of typical size."""
        pose = normalize_pose(clip, _select_joints(clip.joints), position="clip").pose
        pose = resample_series(smooth_series(pose, clip.frames / FRAME_COUNT / 2), FRAME_COUNT)
        first, second = np.triu_indices(pose.shape[1], 1)
        distances = np.linalg.norm(pose[:, first] - pose[:, second], axis=2)
        motions = np.linalg.norm(pose - pose[_REFERENCE_FRAMES[self.multiscale]], axis=3)
        return np.hstack([distances, pose.reshape(FRAME_COUNT, -1), *motions])


def _select_joints(joints: Sequence[str]) -> Sequence[str]:
    selected = select_key_joints(joints, JOINTS)
    return selected[:: -(-len(selected) // _MAX_JOINTS)]


def get_primitive_groups(joints: Sequence[str] | None, value_count: int) -> list[np.ndarray]:
    """Return the indices of each kind of primitive. Values of any other feature are one kind."""
    count = len(_select_joints(joints)) if joints else 0
    sizes_by_width = {}
    for reference_frames in _REFERENCE_FRAMES.values():
        sizes = [count * (count - 1) // 2, 3 * count, len(reference_frames) * count]
        sizes_by_width[sum(sizes)] = sizes
        sizes_by_width[2 * (sum(sizes) + RELATION_WIDTH)] = 2 * sizes  # two people
    groups = np.split(np.arange(value_count), np.cumsum(sizes_by_width.get(value_count, [0])))
    return [group for group in groups if len(group)]


@dataclass(eq=False, repr=False)
class OrderletBoost(ScoringClassifier):
    """Mines orderlets for each class, and boosts thresholds on how many frames each fires in.

    An orderlet is a set of primitives of one kind. It fires where its first is the smallest.

    Attributes
    ----------
    orderlets_ : ndarray of shape (orderlets, size)
        Indices of primitives. A smaller orderlet repeats its last one.
    votes_ : ndarray of shape (orderlets, FRAME_COUNT + 1)
        What each response of each orderlet adds to its class's score.
    class_indices_ : ndarray of shape (orderlets,)
    """

    size: Annotated[int, Field(ge=2, le=8, description="Maximum primitives in an orderlet.")] = 4
    candidates: Annotated[
        int, Field(ge=1, le=1000, description="Orderlets kept for each class, kind and size.")
    ] = 30
    rounds: Annotated[int, Field(ge=1, le=10_000, description="Boosting rounds a class.")] = 100

    takes: ClassVar[str] = "sequence"
    citation: ClassVar[str] = CITATION

    def fit(self, X: Sequence[np.ndarray], y: Any, joints: Sequence[str] | None = None) -> Self:
        """Fit sequences of primitives. `joints` determines which values are of one kind."""
        self.classes_, labels = np.unique(y, return_inverse=True)
        clips, sample = stack_sequences(X, FRAME_COUNT), sample_rows_by_class(labels, MINING_ROWS)
        groups = get_primitive_groups(joints, clips.shape[2])
        mined = map_in_threads(
            lambda group: group[
                self._mine_orderlets(clips[sample].take(group, axis=2), labels[sample])
            ],
            groups,
        )
        pools = np.concatenate(mined, axis=1)

        def boost_class(label: int) -> tuple[np.ndarray, ...]:
            responses = count_firing_frames(clips, pools[label])
            votes = boost_stumps(responses, labels == label, FRAME_COUNT + 1, self.rounds)
            is_used = votes.any(axis=1)
            return pools[label, is_used], votes[is_used], np.full(is_used.sum(), label)

        models = zip(*map_in_threads(boost_class, range(len(self.classes_))), strict=True)
        self.orderlets_, self.votes_, self.class_indices_ = map(np.concatenate, models)
        return self

    def _compute_scores(self, X: Sequence[np.ndarray]) -> np.ndarray:
        responses = count_firing_frames(stack_sequences(X, FRAME_COUNT), self.orderlets_)
        votes = np.take_along_axis(self.votes_, responses, axis=1)
        return votes.T @ np.eye(len(self.classes_))[self.class_indices_]

    def _mine_orderlets(self, clips: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return (classes, orderlets, size) indices into the primitives of `clips`."""
        primitives = np.arange(clips.shape[2])

        def score_extensions(orderlets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            extended = np.column_stack(
                [orderlets.repeat(len(primitives), axis=0), np.tile(primitives, len(orderlets))]
            )
            return extended, count_firing_frames(clips, extended)

        pairs, pair_responses = score_extensions(primitives[:, None])
        pools = []
        for label in range(len(self.classes_)):
            is_class = labels == label
            errors = compute_stump_errors(pair_responses, is_class, FRAME_COUNT + 1)
            # One pair for each marked primitive: the best pairs overall are near-duplicates.
            best = _find_best_extensions(errors, len(primitives))
            levels = [pairs[best[np.argsort(errors[best], kind="stable")[: self.candidates]]]]
            for _ in range(2, self.size):
                extended, responses = score_extensions(levels[-1])
                errors = compute_stump_errors(responses, is_class, FRAME_COUNT + 1)
                levels.append(extended[_find_best_extensions(errors, len(primitives))])
            padded = [np.pad(x, [(0, 0), (0, self.size - x.shape[1])], "edge") for x in levels]
            pools.append(np.concatenate(padded))
        return np.array(pools)


def _find_best_extensions(errors: np.ndarray, primitive_count: int) -> np.ndarray:
    """Return the index of the least error in each run of `primitive_count` `errors`."""
    offsets = errors.reshape(-1, primitive_count).argmin(axis=1)
    return offsets + primitive_count * np.arange(len(offsets))


@njit(cache=True, nogil=True, fastmath={"nnan", "reassoc"})
def count_firing_frames(clips: np.ndarray, orderlets: np.ndarray) -> np.ndarray:
    """Count the frames in which each orderlet's first primitive is less than all its others.

    Parameters
    ----------
    clips : ndarray of shape (clips, frames, primitives)
    orderlets : ndarray of shape (orderlets, size)

    Returns
    -------
    uint8 ndarray of shape (orderlets, clips)
    """
    counts = np.zeros((len(orderlets), len(clips)), dtype=np.uint8)
    others = np.empty(clips.shape[1], dtype=clips.dtype)
    for clip in range(len(clips)):
        series = np.ascontiguousarray(clips[clip].T)
        for index in range(len(orderlets)):
            others[:] = np.inf
            for member in range(1, orderlets.shape[1]):
                other = np.uint64(orderlets[index, member])
                for frame in range(len(others)):
                    others[frame] = min(others[frame], series[other, frame])
            marked, count = np.uint64(orderlets[index, 0]), 0
            for frame in range(len(others)):
                count += series[marked, frame] < others[frame]
            counts[index, clip] = count
    return counts
