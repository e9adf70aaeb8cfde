"""The shipped results must be those of today's code.

If a test fails, regenerate them:
`actionbench precompute plugins/bench_plugins/precomputed --robustness --learning-curve`.
"""

import pytest

import bench_core
from bench_core.analysis.comparable_runs import compute_test_set_key
from bench_core.analysis.versions import get_method_options
from bench_core.config import load_registry
from bench_core.config.resolve import resolve_method
from bench_core.errors import MissingExtraError
from bench_core.tracking import Tracker
from bench_core.workflows.compare import load_precomputed

#: Rounding differs between processors, and may change the prediction of a clip near a boundary.
MAX_CHANGED_FRACTION = 0.011


@pytest.fixture(scope="module")
def precomputed():
    return load_precomputed(load_registry())


def test_options_are_those_of_the_registry(precomputed):
    registry, stale = load_registry(), []
    options_by_method = {}
    for result in precomputed:
        if result.imported or result.method not in registry.get_names("method"):
            continue
        if result.method not in options_by_method:
            try:
                config = {"method": resolve_method(registry, result.method).get_config()}
            except MissingExtraError:
                continue
            current = result.model_copy(update={"config": config})
            options_by_method[result.method] = get_method_options(current)
        if get_method_options(result) != options_by_method[result.method]:
            stale.append((result.dataset, result.method))
    assert stale == []


def test_every_result_has_robustness_and_a_learning_curve(precomputed):
    incomplete = [
        (result.dataset, result.method)
        for result in precomputed
        if not (result.robustness and result.learning_curve)
    ]
    assert precomputed
    assert incomplete == []


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("dataset", "methods"),
    [
        ("utkinect", ["best-skeleton", "mp-skeleton", "actionlet-skeleton", "bipod", "lie-group"]),
        ("msr-daily-activity3d", ["l2-skeleton"]),
        ("sbu-interaction", ["cov3dj"]),
        ("penn-action", ["cov3dj"]),
    ],
)
def test_sample_reproduces_the_predictions(precomputed, workspace, dataset, methods):
    stored = {result.method: result for result in precomputed if result.dataset == dataset}
    assert stored.keys() >= set(methods)
    for run_id in bench_core.run("standard", dataset=dataset, methods=methods, jobs=0).run_id:
        result = Tracker(workspace).get(run_id)
        expected = stored[result.method]
        assert compute_test_set_key(result) == compute_test_set_key(expected)
        assert result.data_fingerprint == expected.data_fingerprint
        predictions, expected_predictions = (
            run.to_prediction_frame().query("observed == 100").set_index(["split", "seed", "clip"])
            for run in (result, expected)
        )
        is_changed = predictions.predicted != expected_predictions.predicted[predictions.index]
        assert is_changed.mean() <= MAX_CHANGED_FRACTION, f"{result.method} is stale"
