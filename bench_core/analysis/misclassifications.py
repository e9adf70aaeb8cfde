"""The classes and clips that a run misclassifies."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import nan

import numpy as np

from bench_core.results import FULL_LENGTH, ClipInfo, Result


@dataclass(frozen=True)
class Confusion:
    """A pair of classes, and the fraction of the true class's predictions that confuse them."""

    label: int
    prediction: int
    fraction: float


@dataclass(frozen=True)
class MisclassifiedClip:
    clip: ClipInfo
    #: The most frequent wrong class.
    prediction: int
    #: The number of trials that misclassify the clip.
    error_count: int


def find_top_confusions(result: Result, max_count: int = 6) -> list[Confusion]:
    """Return the confusions with the largest fractions, largest first."""
    counts = result.compute_confusion_matrix()
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    np.fill_diagonal(fractions, 0)
    confusions = [Confusion(i, j, fractions[i, j]) for i, j in np.argwhere(fractions).tolist()]
    return sorted(confusions, key=lambda confusion: -confusion.fraction)[:max_count]


def find_misclassified_clips(result: Result) -> list[MisclassifiedClip]:
    """Return the clips that any trial misclassifies, the most often misclassified first."""
    predictions_by_clip: dict[int, Counter[int]] = defaultdict(Counter)
    for trial, indices, labels in result.iter_predictions():
        predictions = np.array(trial.predicted[FULL_LENGTH])
        for row in np.flatnonzero(predictions != labels):
            predictions_by_clip[indices[row]][int(predictions[row])] += 1
    clips = [
        MisclassifiedClip(result.clips[index], counts.most_common(1)[0][0], counts.total())
        for index, counts in predictions_by_clip.items()
    ]
    return sorted(clips, key=lambda clip: -clip.error_count)


def select_example_clips(result: Result) -> list[MisclassifiedClip]:
    """Return one clip for each of the top confusions."""
    examples: dict[tuple[int, int], MisclassifiedClip] = {}
    for each in find_misclassified_clips(result):
        examples.setdefault((each.clip.label, each.prediction), each)
    keys = [(confusion.label, confusion.prediction) for confusion in find_top_confusions(result)]
    return [examples[key] for key in keys if key in examples]


def collect_tracking_quality(results: Sequence[Result]) -> dict[str, float]:
    """Return the tracking quality by clip id, from whichever of `results` recorded it."""
    clips = (clip for result in results for clip in result.clips)
    return {clip.id: clip.tracking_quality for clip in clips if clip.tracking_quality is not None}


def compute_median_quality(result: Result, quality: Mapping[str, float]) -> tuple[float, float]:
    """Return the median `quality` of the misclassified test clips, and that of the others."""
    misclassified_ids = {each.clip.id for each in find_misclassified_clips(result)}
    test_ids = {result.clips[index].id for split in result.splits for index in split.test}

    def compute_median(clip_ids: set[str]) -> float:
        values = [quality[clip_id] for clip_id in clip_ids & quality.keys()]
        return float(np.median(values)) if values else nan

    return compute_median(misclassified_ids), compute_median(test_ids - misclassified_ids)
