import tracemalloc

import numpy as np
from sklearn import kernel_ridge
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.utils.estimator_checks import check_estimator

from bench_core.api.runtime import override_task_context
from bench_plugins.moments.kernel_ridge import KernelRidge


def make_problem():
    random = np.random.default_rng(0)
    y = np.arange(60) % 3
    return random.normal(size=(60, 8)) + np.eye(3, 8)[y], y, random.normal(size=(9, 8))


def test_scikit_learn_estimator_checks():
    check_estimator(KernelRidge(), on_skip=None)


def test_scores_match_scikit_learn_kernel_ridge():
    X, y, X_test = make_problem()
    gamma = 0.5 / euclidean_distances(X, squared=True).mean()
    oracle = kernel_ridge.KernelRidge(alpha=0.1, kernel="precomputed")
    oracle.fit(rbf_kernel(X, gamma=gamma) + 1, np.eye(3)[y] - 1 / 3)
    scores = KernelRidge(penalty=0.1, sharpness=0.5).fit(X, y).decision_function(X_test)
    np.testing.assert_allclose(scores, oracle.predict(rbf_kernel(X_test, X, gamma) + 1), atol=1e-9)


def test_float32_scores_are_invariant_to_scale_and_origin():
    X, y, X_test = make_problem()
    moved, moved_test = (np.float32(50 * rows + 20_000) for rows in (X, X_test))
    np.testing.assert_allclose(
        KernelRidge().fit(moved, y).decision_function(moved_test),
        KernelRidge().fit(X, y).decision_function(X_test),
        atol=5e-3,
    )


def test_prefix_rows_do_not_change_full_length_scores():
    X, y, _ = make_problem()
    # Prefixes are offset from the full-length rows, and resemble another class.
    prefixes = np.roll(X, 1, axis=0) + 4 * np.eye(8)[7] + 4 * np.eye(8)[6]
    rows, labels, progress = np.vstack([X, prefixes]), np.tile(y, 2), np.repeat([1, 0.5], 60)
    gated = KernelRidge().fit(rows, labels, progress)
    single = KernelRidge(gate=False).fit(rows, labels, progress)
    sharpness = gated.gamma_ * euclidean_distances(X, squared=True).mean()
    expected = KernelRidge(sharpness=sharpness).fit(X, y).decision_function(X + 0.1)
    np.testing.assert_allclose(gated.decision_function(X + 0.1), expected, atol=1e-8)
    assert np.abs(single.decision_function(X + 0.1) - expected).max() > 0.01
    np.testing.assert_allclose(*(m.decision_function(prefixes) for m in (gated, single)))
    assert gated.score(prefixes, y) == 1


def test_only_prefix_rows_give_one_model():
    X, y, X_test = make_problem()
    scores = KernelRidge().fit(X, y, np.full(60, 0.5)).decision_function(X_test)
    np.testing.assert_allclose(scores, KernelRidge().fit(X, y).decision_function(X_test))


def test_identical_rows_predict_the_majority_class():
    learner = KernelRidge().fit(np.ones((4, 3)), ["a", "b", "b", "c"])
    assert list(learner.predict(np.ones((1, 3)))) == ["b"]


def test_memory_estimate_bounds_the_peak():
    X = np.random.default_rng(0).normal(size=(600, 500)).astype(np.float32)
    tracemalloc.start()
    KernelRidge().fit(X, np.arange(600) % 3, np.repeat([1, 1, 0.5], 200))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < KernelRidge().memory(600, 500, 3) < 2 * peak


def make_large_problem(row_count):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(row_count, 3))
    progress = np.where(np.arange(row_count) % 3, 1, 0.5)
    return np.column_stack([X, 4 * progress]), (X[:, :2] > 0) @ [1, 2], progress


def test_nystroem_scores_are_close_to_exact_scores():
    X, y, progress = make_large_problem(900)
    exact = KernelRidge().fit(X, y, progress)
    approximate = KernelRidge(max_exact_rows=899, centers=400).fit(X, y, progress)
    assert len(approximate.rows_) == 400
    errors = approximate.decision_function(X + 0.05) - exact.decision_function(X + 0.05)
    assert np.abs(errors).mean() < 0.01


def test_nystroem_scores_do_not_depend_on_the_thread_count():
    X, y, progress = make_large_problem(5000)
    expected = KernelRidge(centers=50).fit(X, y, progress).decision_function(X)
    with override_task_context(thread_count=2):
        actual = KernelRidge(centers=50).fit(X, y, progress).decision_function(X)
    np.testing.assert_array_equal(actual, expected)
