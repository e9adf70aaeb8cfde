"""Random occupancy patterns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

from bench_core import InputError
from bench_plugins.literature.rop import (
    SHAPE,
    RandomOccupancySVM,
    compute_integral_image,
    fit_elastic_nets,
    sample_boxes,
    score_separability,
    sum_boxes,
)


def make_cell_clips(seed):
    """Return clips with a large common block, and a small one that only class 1 has."""
    random, labels = np.random.default_rng(seed), np.arange(12) % 2
    common = [random.integers(0, (12, 40, 40, 10), (300, 4)) for _ in labels]
    marks = [random.integers((32, 4, 4, 8), (36, 8, 8, 9), (20 * label, 4)) for label in labels]
    return [np.vstack(pair, dtype=np.float32) for pair in zip(common, marks, strict=True)], labels


def test_integral_image_gives_box_sums():
    random = np.random.default_rng(0)
    volume = random.uniform(size=(5, 6, 7, 3))
    boxes = sample_boxes(volume, 50, random)
    expected = [volume[*map(slice, start, stop, strict=True)].sum() for start, stop in boxes]
    assert min(expected) > 0
    assert_allclose(sum_boxes(compute_integral_image(volume), boxes), expected)


def test_elastic_nets_match_scikit_learn():
    X, targets = np.hsplit(np.random.default_rng(0).normal(1, 1, (20, 53)), [50])
    expected = ElasticNet(1, l1_ratio=0.1, tol=1e-10).fit(X, targets).coef_.T
    assert_allclose(fit_elastic_nets(X, targets, 0.1, 0.9), expected, atol=1e-3)


def test_boxes_are_drawn_where_classes_differ():
    def measure_coverage(scores):
        boxes, cell = sample_boxes(scores, 500, np.random.default_rng(0)), (34, 6, 6, 8)
        return ((boxes[:, 0] <= cell) & (boxes[:, 1] > cell)).all(axis=1).mean()

    scores = score_separability(*make_cell_clips(0))
    assert scores[34, 6, 6, 8] == scores.max()
    assert measure_coverage(scores) > 5 * measure_coverage(np.ones(SHAPE))


def test_heaviest_box_contains_the_difference_between_classes():
    model = RandomOccupancySVM(boxes=300, random_state=0).fit(*make_cell_clips(0))
    start, stop = model.boxes_[model.weights_.argmax()]
    assert (start < (36, 8, 8, 9)).all()
    assert (stop > (32, 4, 4, 8)).all()
    assert model.score(*make_cell_clips(1)) == 1


def test_rows_that_are_not_cell_indices_are_rejected():
    with pytest.raises(InputError, match=r"needs 4 cell indices in each row.*got 60 values"):
        RandomOccupancySVM().fit([np.zeros((5, 60))] * 2, [0, 1])
