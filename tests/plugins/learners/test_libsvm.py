import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import chi2_kernel, polynomial_kernel, rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from bench_core import make_subject_folds, predict_class_scores
from bench_plugins.learners import libsvm
from bench_plugins.learners.kernels import NystroemMap, compute_pairwise
from bench_plugins.learners.libsvm import LIBSVM
from bench_plugins.solvers import hinge
from bench_plugins.solvers.hinge import CenteredRows, solve_hinge

NARROW, WIDE = 6, 150


def make_overlapping_classes(columns, classes=5, rows=300):
    """Classes that overlap enough for tied votes. The first 100 rows are meant for training."""
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    centers = rng.normal(size=(classes, columns)) / np.sqrt(columns)
    return centers[y] + rng.normal(size=(rows, columns)), y


@pytest.mark.parametrize(
    "options", [{}, {"kernel": "rbf", "multiclass": "one-vs-rest"}], ids=["default", "rbf"]
)
def test_scikit_learn_estimator_checks(options):
    check_estimator(LIBSVM(**options), on_skip=None)


@pytest.mark.parametrize(
    ("columns", "options", "flags"),
    [
        (NARROW, {}, "-t 0"),
        (WIDE, {}, "-t 0"),
        (NARROW, {"kernel": "rbf", "gamma": 0.2}, "-t 2 -g 0.2"),
        (NARROW, {"kernel": "polynomial", "gamma": 0.2}, "-t 1 -g 0.2 -r 1 -d 3"),
    ],
)
def test_predictions_match_official_libsvm(columns, options, flags):
    official = pytest.importorskip("libsvm.svmutil")
    X, y = make_overlapping_classes(columns)
    model = official.svm_train(y[:100], X[:100].tolist(), f"{flags} -c 0.5 -e 1e-6 -q")
    expected, _, _ = official.svm_predict(y[100:], X[100:].tolist(), model, "-q")
    model = LIBSVM(C=0.5, tol=1e-6, **options).fit(X[:100], y[:100])
    assert model.predict(X[100:]).tolist() == expected


def test_break_ties_matches_scikit_learn():
    X, y = make_overlapping_classes(NARROW)
    predictions = []
    for break_ties in (False, True):
        predictions.append(LIBSVM(break_ties=break_ties).fit(X[:100], y[:100]).predict(X))
        reference = SVC(kernel="linear", break_ties=break_ties).fit(X[:100], y[:100])
        np.testing.assert_array_equal(predictions[-1], reference.predict(X))
    assert (predictions[0] != predictions[1]).any()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("kernel", "oracle"),
    [
        ("linear", lambda A, B: A @ B.T),
        ("rbf", lambda A, B: rbf_kernel(A, B, gamma=0.01)),
        ("polynomial", lambda A, B: polynomial_kernel(A, B, gamma=0.01)),
        ("chi-squared", lambda A, B: chi2_kernel(A, B, gamma=0.01)),
    ],
)
def test_one_vs_rest_margins_match_scikit_learn(kernel, oracle, classes):
    X, y = make_overlapping_classes(WIDE, classes)
    train, test = np.abs(X[:100]), np.abs(X[100:])
    model = LIBSVM(kernel=kernel, gamma=0.01, multiclass="one-vs-rest", tol=1e-6)
    reference = OneVsRestClassifier(SVC(kernel="precomputed", tol=1e-6))
    np.testing.assert_allclose(
        model.fit(train, y[:100]).decision_function(test),
        reference.fit(oracle(train, train), y[:100]).decision_function(oracle(test, train)),
        atol=1e-3,
    )


def test_sharpen_and_progress_weights_match_scikit_learn():
    X, y = make_overlapping_classes(NARROW)
    progress = np.linspace(0.1, 1, 100)
    model = LIBSVM(sharpen=2, progress_power=3).fit(X[:100], y[:100], progress)
    sharpened = normalize(X.clip(min=0) ** 2)
    assert not sharpened.any(axis=1).all()
    reference = SVC(kernel="linear").fit(sharpened[:100], y[:100], progress**3)
    np.testing.assert_array_equal(model.predict(7 * X), reference.predict(sharpened))


def test_chi_squared_separates_negative_values():
    X, _ = make_overlapping_classes(NARROW, rows=10)
    split = np.hstack([X.clip(min=0), (-X).clip(min=0)])
    np.testing.assert_allclose(
        np.exp(-compute_pairwise("chi-squared", X, X)), chi2_kernel(split), rtol=1e-4
    )


@pytest.mark.parametrize("columns", [NARROW, WIDE])
def test_validate_matches_separate_fits(columns):
    X, y = make_overlapping_classes(columns, rows=90)
    groups = np.where(y == 2, 0, np.arange(90) % 3)  # the first fold trains without class 2
    folds = make_subject_folds(groups, 3)
    candidates = [{"C": 0.1}, {"kernel": "rbf"}, {"multiclass": "one-vs-rest"}, {"sharpen": 2}]
    learner, progress = LIBSVM(progress_power=1, tol=1e-5), np.linspace(0.1, 1, 90)
    shared = learner.validate(X, y, folds, candidates, progress)
    for scores, options in zip(shared, candidates, strict=True):
        for train_indices, validation_indices in folds:
            reference = clone(learner).set_params(**options)
            reference.fit(X[train_indices], y[train_indices], progress[train_indices])
            expected = predict_class_scores(reference, X[validation_indices], 5)
            fold_classes = reference.classes_
            np.testing.assert_allclose(
                scores[validation_indices][:, fold_classes], expected[:, fold_classes], atol=1e-3
            )
            np.testing.assert_array_equal(scores[validation_indices].argmax(1), expected.argmax(1))


def test_single_class_fold_predicts_that_class():
    X, y = make_overlapping_classes(NARROW, classes=2, rows=10)
    scores = LIBSVM().validate(X, y, make_subject_folds(y, 2), [{}])
    np.testing.assert_array_equal(scores[0].argmax(axis=1), 1 - y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_fitted_state_is_arrays_and_numbers(kernel):
    learner = LIBSVM(kernel=kernel).fit(*make_overlapping_classes(WIDE))
    state = [value for name, value in vars(learner).items() if name.endswith("_")]
    assert all(isinstance(value, np.ndarray | int | float) for value in state)


@pytest.fixture
def many_rows(monkeypatch):
    """Treat over 50 rows as too many for a Gram matrix."""
    monkeypatch.setattr(libsvm, "MAX_GRAM_ROWS", 50)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("multiclass", ["one-vs-one", "one-vs-rest"])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "chi-squared"])
def test_coordinate_descent_matches_libsvm(kernel, multiclass, classes, request):
    X, y = make_overlapping_classes(NARROW, classes)
    X, progress = X + 10, np.linspace(0.1, 1, 200)
    learner = LIBSVM(kernel=kernel, multiclass=multiclass, progress_power=1, tol=1e-5)
    exact = clone(learner).fit(X[:200], y[:200], progress)
    request.getfixturevalue("many_rows")
    learner.fit(X[:200], y[:200], progress)
    # Only the slight penalty on the intercept makes the margins differ.
    assert np.mean(learner.predict(X[200:]) == exact.predict(X[200:])) >= 0.93


def test_coordinate_descent_matches_liblinear():
    X, y = make_overlapping_classes(NARROW, classes=2)
    costs = np.linspace(0.1, 2, len(X))
    rows = CenteredRows.from_matrix(X + 3)
    weights, intercept = solve_hinge(rows, np.arange(len(X)), y == 1, costs, tol=1e-5)
    centered = X - X.mean(axis=0)
    scaling = np.sqrt((centered**2).sum(axis=1).mean())
    reference = LinearSVC(loss="hinge", intercept_scaling=scaling, tol=1e-7, max_iter=10**6)
    expected = reference.fit(centered, y, costs).decision_function(centered)
    np.testing.assert_allclose((X + 3) @ weights + intercept, expected, atol=1e-3)


def test_coordinate_descent_warns_at_its_pass_limit(monkeypatch, many_rows):
    monkeypatch.setattr(hinge, "MAX_PASSES", 1)
    with pytest.warns(ConvergenceWarning, match="after 1 passes"):
        LIBSVM().fit(*make_overlapping_classes(NARROW))


def test_nystroem_features_reproduce_the_kernel_at_the_landmarks():
    X, _ = make_overlapping_classes(NARROW)
    nystroem = NystroemMap.fit(np.vstack([X[:40]] * 2), 80, "rbf", 0.2, 3, 1.0)
    assert len(nystroem.landmarks) == 40
    products = nystroem.transform(X) @ nystroem.transform(X[:40]).T
    np.testing.assert_allclose(products, rbf_kernel(X, X[:40], gamma=0.2), atol=1e-5)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_validate_on_many_rows_matches_separate_fits(kernel, many_rows):
    X, y = make_overlapping_classes(NARROW, classes=3, rows=150)
    folds, candidates = (
        make_subject_folds(np.arange(150) // 3, 2),
        [{"gamma": 0.02}, {"gamma": 0.2}],
    )
    learner = LIBSVM(kernel=kernel, multiclass="one-vs-rest", tol=1e-5)
    for scores, options in zip(learner.validate(X, y, folds, candidates), candidates, strict=True):
        for train_indices, validation_indices in folds:
            reference = clone(learner).set_params(**options).fit(X[train_indices], y[train_indices])
            expected = reference.decision_function(X[validation_indices])
            assert np.abs(scores[validation_indices] - expected).mean() < 0.03


def test_memory_on_many_rows_is_linear(monkeypatch, many_rows):
    monkeypatch.setattr(libsvm, "LANDMARKS", 32)
    X, y = make_overlapping_classes(NARROW, classes=2, rows=4000)
    learner = LIBSVM(kernel="rbf").fit(X[:100], y[:100])  # compile
    tracemalloc.start()
    learner.fit(X, y).predict(X)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(learner.support_vectors_) == 32
    assert peak_bytes < len(X) ** 2 / 4
