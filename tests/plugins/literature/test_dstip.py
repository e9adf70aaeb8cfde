"""Depth interest points, their cuboid descriptor, and the bag of words."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_selection import SelectKBest

from bench_plugins.literature.bag_of_words import BagOfWords, FScoreSVM
from bench_plugins.literature.dstip import (
    compute_block_similarities,
    compute_response,
    find_interest_points,
)


def test_interest_points_prefer_motion_to_flicker():
    video = np.full((40, 20, 60), 3000, dtype=np.float32)
    video[:, 5:15, 5:15] = 2000  # a still surface
    video[20:22, 8:13, 28:33] = 2500  # a limb that passes once
    video[np.arange(40) % 4 < 2, 8:13, 48:53] = 2500  # the same jump, repeated
    response = compute_response(video, 1, 2)[5:-5]
    ((frame, row, column),) = find_interest_points(response, 1)
    assert (abs(frame + 5 - 20.5), row, column) == (0.5, 10, 30)
    assert response[..., :20].max() < 1e-3
    assert response[..., 40:].max() < 0.7 * response.max()


def test_similarities_are_bhattacharyya_coefficients_of_blocks():
    histograms = np.random.default_rng(0).uniform(size=(1, 2, 2, 3, 5))
    voxels = histograms[0]
    blocks = [*voxels.reshape(-1, 5), *(voxels[:, :, c : c + 2].sum((0, 1, 2)) for c in (0, 1))]
    expected = [
        np.sqrt(first * second / first.sum() / second.sum()).sum()
        for index, first in enumerate(blocks)
        for second in blocks[index + 1 :]
    ]
    assert_allclose(compute_block_similarities(histograms)[0], expected)


@pytest.mark.parametrize(("location_weight", "is_shared"), [(0, True), (50, False)])
def test_location_separates_equal_descriptors_only_if_weighted(location_weight, is_shared):
    values = np.random.default_rng(0).normal(size=(200, 3))
    clips = [np.column_stack([np.full(200, location), values]) for location in (0, 1)]
    first, second = BagOfWords(40, (location_weight,), random_state=0).fit_transform(clips)
    assert first @ first == pytest.approx(1)
    assert first @ second == pytest.approx(float(is_shared))


def test_kept_columns_match_scikit_learn():
    X, y = np.random.default_rng(0).uniform(size=(31, 20)), np.arange(31) % 3
    expected = SelectKBest(k=5).fit(X, y).get_support(indices=True)
    assert list(FScoreSVM(fraction=0.25).fit(X, y).column_indices_) == list(expected)
