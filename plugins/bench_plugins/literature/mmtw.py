"""Maximum-margin temporal warping: a template for each class, trained as a latent SVM."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numba import njit
from pydantic import Field

from bench_plugins.learners.base import ScoringClassifier
from bench_plugins.literature.common import stack_sequences
from bench_plugins.solvers.parallel import map_in_threads, split_range

CITATION = "Wang, Wu, ICCV 2013"
_BATCH_SIZE = 16
#: However many clips there are, each round of training passes over them at least once.
_MIN_UPDATES_PER_ROUND = 100


@dataclass(eq=False, repr=False)
class MMTW(ScoringClassifier):
    """Scores a clip by its best alignment to each class's ordered list of weight vectors.

    Training alternates two steps. Each clip is aligned to its own class. With those alignments
    fixed, averaged stochastic subgradient descent makes that score exceed, by a margin, every
    alignment to every other class.

    Attributes
    ----------
    templates_ : ndarray of shape (classes, steps, values)
    frame_count_ : int
        The length to which clips are resampled.
    """

    steps: Annotated[int, Field(ge=1, le=64, description="Weight vectors in a template.")] = 8
    band: Annotated[
        float, Field(ge=0, le=1, description="Maximum shift of a step, as a fraction of the clip.")
    ] = 0.3
    strength: Annotated[float, Field(gt=0, description="Weight of the squared L2 penalty.")] = 0.01
    rounds: Annotated[
        int, Field(ge=1, le=100, description="Alternations of alignment and descent.")
    ] = 4
    random_state: int | None = None

    takes: ClassVar[str] = "sequence"
    citation: ClassVar[str] = CITATION

    def fit(self, X: Sequence[np.ndarray], y: Any) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.frame_count_ = max(int(np.median([len(clip) for clip in X])), self.steps)
        clips, rng = stack_sequences(X, self.frame_count_), np.random.default_rng(self.random_state)
        templates = np.zeros((len(self.classes_), self.steps, clips.shape[2]), dtype=np.float32)
        self.templates_, update_count = templates.copy(), 0
        batches = split_range(len(clips), _BATCH_SIZE)
        for _ in range(self.rounds):
            # While the templates are zero, ties make these alignments uniform.
            own_bounds = self._align_clips(clips)[1][np.arange(len(clips)), labels]
            for _ in range(-(-_MIN_UPDATES_PER_ROUND // len(batches))):
                order = rng.permutation(len(clips))
                for rows in (order[batch] for batch in batches):
                    update_count += 1
                    gradient = self._compute_subgradient(
                        templates, clips[rows], labels[rows], own_bounds[rows]
                    )
                    templates -= (templates + gradient / self.strength) / (update_count + 10)
                    self.templates_ += (templates - self.templates_) * (4 / (update_count + 3))
        return self

    def _compute_scores(self, X: Sequence[np.ndarray]) -> np.ndarray:
        return self._align_clips(stack_sequences(X, self.frame_count_))[0]

    def _align_clips(self, clips: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def align_block(block: slice) -> tuple[np.ndarray, np.ndarray]:
            responses = _compute_responses(self.templates_, clips[block])
            return find_best_alignments(responses, self._get_max_shift())

        scores, bounds = zip(
            *map_in_threads(align_block, split_range(len(clips), 256)), strict=True
        )
        return np.concatenate(scores), np.concatenate(bounds)

    def _get_max_shift(self) -> int:
        return round(self.band * self.frame_count_)

    def _compute_subgradient(
        self, templates: np.ndarray, clips: np.ndarray, labels: np.ndarray, own_bounds: np.ndarray
    ) -> np.ndarray:
        """Return a subgradient of the batch's mean hinge loss, in the shape of `templates`."""
        responses, rows = _compute_responses(templates, clips), np.arange(len(clips))
        scores, bounds = find_best_alignments(responses, self._get_max_shift())
        scores[rows, labels] = -np.inf
        other_labels, own_pooling = (
            scores.argmax(axis=1),
            _build_pooling(own_bounds, clips.shape[1]),
        )
        own_scores = (own_pooling * responses[rows, labels]).sum(axis=(1, 2))
        other_pooling = _build_pooling(bounds[rows, other_labels], clips.shape[1])
        gradient = np.zeros_like(templates)
        for row in np.flatnonzero(scores[rows, other_labels] + 1 > own_scores):
            gradient[other_labels[row]] += other_pooling[row] @ clips[row]
            gradient[labels[row]] -= own_pooling[row] @ clips[row]
        return gradient / len(clips)


def _compute_responses(templates: np.ndarray, clips: np.ndarray) -> np.ndarray:
    """Return the (clips, classes, steps, frames) product of each weight vector and each frame."""
    products = clips.reshape(-1, clips.shape[2]) @ templates.reshape(-1, clips.shape[2]).T
    return np.moveaxis(products.reshape(*clips.shape[:2], *templates.shape[:2]), 1, 3).copy()


def _build_pooling(bounds: np.ndarray, frame_count: int) -> np.ndarray:
    """Map (clips, steps + 1) `bounds` to (clips, steps, frames) weights that average each step."""
    starts, stops, frames = bounds[:, :-1, None], bounds[:, 1:, None], np.arange(frame_count)
    return (((frames >= starts) & (frames < stops)) / (stops - starts)).astype(np.float32)


@njit(cache=True, nogil=True)
def find_best_alignments(responses: np.ndarray, max_shift: int) -> tuple[np.ndarray, np.ndarray]:
    """Split the frames into consecutive steps, to maximise the sum of the steps' mean responses.

    Parameters
    ----------
    responses : ndarray of shape (clips, classes, steps, frames), with frames >= steps
    max_shift : int
        Maximum distance in frames of a bound from that of the uniform split.

    Returns
    -------
    scores : ndarray of shape (clips, classes)
    bounds : ndarray of shape (clips, classes, steps + 1)
        Step i has the frames from bounds[i] to bounds[i + 1]. If all splits tie, it is uniform.
    """
    clip_count, class_count, step_count, frame_count = responses.shape
    scores = np.empty((clip_count, class_count))
    bounds = np.zeros((clip_count, class_count, step_count + 1), dtype=np.int32)
    best = np.full((step_count + 1, frame_count + 1), -np.inf)
    previous = np.zeros((step_count + 1, frame_count + 1), dtype=np.int32)
    best[0, 0] = 0
    for clip in range(clip_count):
        for label in range(class_count):
            for step in range(step_count):
                first, last = (
                    step * frame_count // step_count,
                    (step + 1) * frame_count // step_count,
                )
                for stop in range(max(last - max_shift, 1), min(last + max_shift, frame_count) + 1):
                    total, top, top_start = 0.0, -np.inf, 0
                    for start in range(stop - 1, max(first - max_shift, 0) - 1, -1):
                        total += responses[clip, label, step, start]
                        score = best[step, start] + total / (stop - start)
                        if score > top or (score == top and start == first):
                            top, top_start = score, start
                    best[step + 1, stop], previous[step + 1, stop] = top, top_start
            scores[clip, label], stop = best[step_count, frame_count], frame_count
            for step in range(step_count, 0, -1):
                bounds[clip, label, step] = stop
                stop = previous[step, stop]
    return scores, bounds
