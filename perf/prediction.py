"""PRJO and DPMM beside vectorised NumPy, and LIBSVM's selection beside a grid search."""

from collections.abc import Callable

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from bench_core import Clip, Feature, make_subject_folds
from bench_plugins.early_prediction.dpmm import DPMM
from bench_plugins.early_prediction.prjo import PRJO
from bench_plugins.learners.libsvm import LIBSVM
from perf.problems import Problem
from perf.timing import Row, measure_call
from tests.plugins.early_prediction import oracles


def measure_prediction(clips: list[Clip], problem: Problem, quick: bool) -> list[Row]:
    """Return the rows. Reading depth and compiling are not timed."""
    sample = clips[:: max(1, len(clips) // (8 if quick else 32))]
    return [
        *_measure_feature(PRJO(), oracles.describe_prjo, sample),
        *_measure_feature(DPMM(), oracles.describe_dpmm, sample),
        _measure_svm_selection(problem, [1.0] if quick else [0.3, 1.0, 10.0]),
    ]


def _measure_feature(feature: Feature, oracle: Callable, clips: list[Clip]) -> list[Row]:
    name = type(feature).__name__
    note = f"{len(clips)} clips, {sum(clip.frames for clip in clips)} frames"
    prefix_jobs = [(clip, [-(-k * clip.frames // 10) for k in range(1, 11)]) for clip in clips]
    descriptors, seconds = measure_call(lambda: [feature.describe(clip) for clip in clips], 3)
    expected, numpy_seconds = measure_call(lambda: [oracle(feature, clip) for clip in clips], 3)
    np.testing.assert_allclose(descriptors, expected, rtol=1e-3, atol=1e-3)
    _, shared_seconds = measure_call(
        lambda: [feature.describe_prefixes(*job) for job in prefix_jobs], 3
    )
    _, separate_seconds = measure_call(
        lambda: [feature.describe(c.cut(n)) for c, lengths in prefix_jobs for n in lengths], 3
    )
    cost = f"{shared_seconds / seconds:.1f}× the whole clip alone"
    return [
        Row(name, seconds, "vectorised NumPy", numpy_seconds, note),
        Row(
            f"{name}, ten prefixes",
            shared_seconds,
            "each prefix on its own",
            separate_seconds,
            cost,
        ),
    ]


def _measure_svm_selection(problem: Problem, costs: list[float]) -> Row:
    X, y, folds = problem.X, problem.y, make_subject_folds(problem.groups, 5)

    def select_and_fit() -> LIBSVM:
        is_correct = LIBSVM().validate(X, y, folds, [{"C": C} for C in costs]).argmax(axis=2) == y
        accuracy = np.mean([is_correct[:, indices].mean(axis=1) for _, indices in folds], axis=0)
        return LIBSVM(C=costs[accuracy.argmax()]).fit(X, y)

    model, seconds = measure_call(select_and_fit, 3)
    search = GridSearchCV(SVC(kernel="linear"), {"C": costs}, cv=folds)
    peer, peer_seconds = measure_call(lambda: search.fit(X, y))
    note = (
        f"{X.shape[0]}×{X.shape[1]:,}; chose C = {model.C:g}, the peer {peer.best_params_['C']:g}"
    )
    return Row("LIBSVM with selection", seconds, "GridSearchCV over SVC", peer_seconds, note)
