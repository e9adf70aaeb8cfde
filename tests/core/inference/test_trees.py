"""scikit-learn's tree models are saved as arrays, and malformed arrays are rejected."""

import json

import numpy as np
import pytest
from sklearn import ensemble, tree

import bench_core
from bench_core import InputError
from bench_core.inference.serialization import deserialize_state, serialize_state
from bench_core.plugins.discovery import Plugins

X = np.random.default_rng(0).normal(size=(120, 5)).astype(np.float32)
ESTIMATORS = {
    "tree": tree.DecisionTreeClassifier(),
    "extra tree": tree.ExtraTreeClassifier(),
    "forest": ensemble.RandomForestClassifier(3),
    "extra trees": ensemble.ExtraTreesClassifier(3),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=3),
    "histogram": ensemble.HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=2),
    "adaboost": ensemble.AdaBoostClassifier(n_estimators=3),
    "bagging": ensemble.BaggingClassifier(n_estimators=3, max_features=3),
}


@pytest.fixture(scope="module")
def plugins():
    return Plugins()


def fit_and_serialize(name, class_count=3):
    estimator = ESTIMATORS[name].set_params(random_state=0)
    estimator.fit(X[:60], X[:60, :class_count].argmax(axis=1))
    blobs = []
    return estimator, json.loads(json.dumps(serialize_state(estimator, blobs, {}))), blobs


def find_entry(state, key):
    """Return the first [key, value] pair of a serialized dict, at any depth."""
    if isinstance(state, list) and len(state) == 2 and state[0] == key:
        return state
    children = state.values() if isinstance(state, dict) else state
    entries = (find_entry(child, key) for child in children if isinstance(child, dict | list))
    return next(filter(None, entries), None)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_round_trip_preserves_probabilities(plugins, name, class_count):
    estimator, state, blobs = fit_and_serialize(name, class_count)
    restored = deserialize_state(state, blobs, plugins)
    np.testing.assert_array_equal(restored.predict_proba(X), estimator.predict_proba(X))


@pytest.mark.parametrize(
    ("name", "field", "root_value", "expected_message"),
    [
        ("forest", "left_child", 0, "child index"),
        ("forest", "right_child", -1, "child index"),
        ("forest", "right_child", 10_000, "child index"),
        ("boosting", "feature", 5, "feature index"),
        ("tree", "feature", -2, "feature index"),
        ("histogram", "left", 0, "child index"),
        ("histogram", "right", 10_000, "child index"),
        ("histogram", "feature_idx", 5, "feature index"),
        ("histogram", "is_categorical", 1, "categorical"),
    ],
)
def test_invalid_node_is_rejected(plugins, name, field, root_value, expected_message):
    _, state, blobs = fit_and_serialize(name)
    index, dtype, *_ = find_entry(state, field)[1]["array"]
    values = np.frombuffer(blobs[index], dtype).copy()
    values[0] = root_value
    blobs[index] = values.tobytes()
    with pytest.raises(InputError, match=f"malformed tree: .*{expected_message}"):
        deserialize_state(state, blobs, plugins)


@pytest.mark.parametrize("name", ["tree", "boosting", "histogram"])
def test_input_narrower_than_trees_is_rejected(plugins, name):
    _, state, blobs = fit_and_serialize(name)
    attributes = state["object"][2]
    attributes["n_features_in_"] = 1
    with pytest.raises(InputError, match="malformed tree"):
        deserialize_state(state, blobs, plugins)
    del attributes["n_features_in_"]
    with pytest.raises(InputError, match="malformed tree"):
        deserialize_state(state, blobs, plugins)


def test_inconsistent_shapes_are_rejected(plugins):
    _, state, blobs = fit_and_serialize("boosting")
    state["object"][2]["estimators_"]["objects"][0] = [1, 9]
    with pytest.raises(InputError, match="trees in a boosting stage"):
        deserialize_state(state, blobs, plugins)
    _, state, blobs = fit_and_serialize("tree")
    find_entry(state, "values")[1]["array"][2].reverse()
    with pytest.raises(InputError, match="values must have shape"):
        deserialize_state(state, blobs, plugins)


def test_train_saves_forest(train_toy, toy_clip):
    assert train_toy("forest").status == 0
    scores = bench_core.load_model("toy.abm").predict(toy_clip).scores
    assert sum(scores.values()) == pytest.approx(1)
