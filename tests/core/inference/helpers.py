"""Clips and assertions that the tests of saved models share."""

import pytest

from bench_plugins.datasets.synthetic.dataset import Synthetic

SMALL_DATASET = Synthetic(subjects=4, classes=3, takes=1, frames=12)


def load_clips(dataset):
    return {record.id: dataset.load(record) for record in dataset.list(None).records}


def assert_predictions_close(actual, expected):
    assert actual.label == expected.label
    assert actual.scores == pytest.approx(expected.scores, abs=1e-3)
