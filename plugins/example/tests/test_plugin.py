import numpy as np
import pytest
from actionbench_example import ArrayDirectory, Centroids, JointPaths, LastSubjects

from bench_core.testing import check_plugin


@pytest.mark.parametrize("plugin", [JointPaths, Centroids, LastSubjects])
def test_plugin_contract(plugin):
    check_plugin(plugin)


def test_dataset_contract(tmp_path):
    rng = np.random.default_rng(0)
    for directory in ("1/wave", "1/kick", "2/wave", "2/kick"):
        (tmp_path / directory).mkdir(parents=True)
        np.save(tmp_path / directory / "a.npy", rng.normal(size=(10, 15, 3)))
    check_plugin(ArrayDirectory, data=tmp_path)


def test_centroids_predict_nearest_mean():
    X = np.array([[0.0, 0.0], [0.0, 2.0], [8.0, 0.0], [8.0, 2.0]])
    learner = Centroids().fit(X, np.array([0, 0, 1, 1]))
    assert learner.predict(np.array([[3.0, 9.0], [5.0, 9.0]])).tolist() == [0, 1]
