"""Threaded work gives the same bits for any thread count."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench_core import make_subject_folds
from bench_core.api.runtime import override_task_context
from bench_plugins.early_prediction.group_sparse import GroupSparse
from bench_plugins.learners import L2, MMMP, MP
from bench_plugins.learners.libsvm import LIBSVM
from bench_plugins.solvers.parallel import MAX_CONCURRENT_BYTES, compute_blockwise, map_in_threads
from tests.plugins.learners.oracle import make_problem


def test_items_run_concurrently_and_keep_their_order():
    barrier = threading.Barrier(3, timeout=30)
    with override_task_context(thread_count=3):
        assert map_in_threads(lambda item: (barrier.wait(), item)[1], "abc") == list("abc")


def test_nested_and_large_items_run_in_the_calling_thread():
    def is_serial(item_bytes):
        threads = map_in_threads(lambda _: threading.get_ident(), range(4), item_bytes)
        return set(threads) == {threading.get_ident()}

    with override_task_context(thread_count=4):
        assert not is_serial(0)
        assert is_serial(MAX_CONCURRENT_BYTES)
        assert map_in_threads(is_serial, [0, 0]) == [True, True]


def test_blockwise_products_match_numpy():
    A, B = np.split(np.random.default_rng(0).normal(size=(40, 5)), [23])
    for right in (A, B):
        assert_allclose(compute_blockwise(np.inner, A, right, block_size=7), A @ right.T)


@pytest.mark.parametrize(
    "learner",
    [L2(), MP(), MMMP(), GroupSparse(), LIBSVM(kernel="rbf", multiclass="one-vs-rest")],
    ids=repr,
)
def test_scores_are_independent_of_the_thread_count(learner):
    X, y, _ = make_problem(rows=40)
    folds, results = make_subject_folds(np.arange(40), 4), []
    for thread_count in (1, 3):
        with override_task_context(thread_count=thread_count):
            scores = learner.validate(X, y, folds, [{}])[0]
            results.append([scores, learner.fit(X, y).decision_function(X)])
    assert_array_equal(*results)
