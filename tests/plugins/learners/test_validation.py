"""Shared validation gives what one fit for each candidate and fold would."""

import numpy as np
import pytest
from sklearn.base import clone

from bench_core import make_subject_folds, predict_class_scores
from bench_plugins.learners import L1, L2, MMMP, MP
from tests.plugins.learners.oracle import make_problem

TIGHT = {"tol": 1e-7, "validation_tol": 1e-7}
GRID = [{"strength": 0.05}, {"strength": 0.3}, {"strength": 0.1, "fit_intercept": False}]


@pytest.mark.parametrize("shape", [(24, 36), (60, 18)])
@pytest.mark.parametrize(
    "learner",
    [L2(), L1(**TIGHT), MP(**TIGHT), MMMP(**TIGHT), MMMP(two_step=False, row_share=0, **TIGHT)],
    ids=repr,
)
def test_validate_matches_separate_fits_with_a_missing_class(learner, shape):
    X, y, layout = make_problem(*shape, classes=4)
    folds = make_subject_folds(np.where(y == 1, 0, np.arange(len(y)) // 4), 3)
    scores = learner.validate(X, y, folds, GRID, layout=layout)
    for candidate, options in zip(scores, GRID, strict=True):
        for train_indices, validation_indices in folds:
            reference = (
                clone(learner)
                .set_params(**options)
                .fit(X[train_indices], y[train_indices], layout=layout)
            )
            np.testing.assert_allclose(
                candidate[validation_indices],
                predict_class_scores(reference, X[validation_indices], 4),
                atol=2e-3,
            )
    assert (scores[:, folds[0][1]].argmax(axis=2) != 1).all()
    assert not hasattr(learner, "penalties_")


@pytest.mark.parametrize(
    "learner", [L1(), MP(), MMMP(), MMMP(two_step=False, row_share=0)], ids=repr
)
def test_warm_starts_do_not_leak_validation_labels(learner):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 600)), rng.integers(4, size=120)
    folds = make_subject_folds(np.arange(120), 4)
    scores = learner.set_params(validation_tol=0.5).validate(X, y, folds, [{}])
    assert np.mean(scores[0].argmax(axis=1) == y) < 0.4  # chance is 0.25
