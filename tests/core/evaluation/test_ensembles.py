import numpy as np
import pytest
from scipy.special import softmax

import bench_core
from bench_core.config import load_registry
from bench_core.config.jobs import Request
from bench_core.evaluation.fusion import fit_weights, fuse_scores
from bench_core.workflows.run import ExecutionOptions, run_request

ENSEMBLES = """
  bayes: {extends: plain, learners: [sklearn.naive_bayes.GaussianNB]}
  equal: {ensemble: [forest, bayes]}
  weighted: {ensemble: [forest, bayes], weights: [1, 3]}
  mixed: {ensemble: [plain, sequential, bayes]}
  validated: {ensemble: [useless, plain], weights: validated}
  useless: {extends: plain, learners: [{sklearn.dummy.DummyClassifier: {strategy: stratified}}]}
  nested: {ensemble: [mixed, forest], weights: validated}
  broken: {ensemble: [plain, raises]}
  lone: {ensemble: [plain]}
  cyclic: {ensemble: [plain, cyclic]}
  miscounted: {ensemble: [plain, forest], weights: [1]}
benchmarks:
"""


@pytest.fixture
def toys(toys, tmp_path):
    registry = tmp_path / "registry.yaml"
    registry.write_text(registry.read_text().replace("\nbenchmarks:\n", ENSEMBLES))
    return toys


def get_scores(toys, *methods):
    request = Request(dataset="toy", methods=methods)
    results = run_request(request, load_registry(), toys.tracker.workspace, ExecutionOptions(0))
    return [result.outcomes[0].scores for result in results]


def test_ensemble_is_weighted_mean_of_member_probabilities(toys):
    forest, bayes, equal, weighted = get_scores(toys, "forest", "bayes", "equal", "weighted")
    np.testing.assert_allclose(equal, (forest + bayes) / 2, atol=1e-6)
    np.testing.assert_allclose(weighted, (forest + 3 * bayes) / 4, atol=1e-6)


def test_ensemble_reuses_trained_members(toys):
    toys.run("plain", "sequential")
    toys.pop_work_counts()
    (result,) = toys.run("mixed")
    assert not toys.pop_work_counts().keys() & {"fit", "describe"}
    assert result.accuracy > 0.5


def test_validated_weights_favour_better_member_and_ignore_test_subjects(toys):
    def get_weights(test):
        flags = ["--set", "dataset.subjects=8", "--set", f"protocol.test={test}"]
        return toys.run("validated", flags=flags)[0].outcomes[0].chosen["weights"]

    weights = get_weights("2,4")
    assert weights[1] > 0.6
    assert weights == get_weights("6,8")


def test_nested_ensemble_supports_seeds_curves_and_repeat(toys, cli):
    flags = ["--seeds", 2, "--early", "--perturbation", "joint-loss", "--learning-curve"]
    (result,) = toys.run("nested", flags=[*flags, "--set", "dataset.subjects=6"])
    assert (len(result.outcomes), len(result.curve), list(result.learning_curve)) == (2, 10, [2, 3])
    assert "are the same" in cli("run", "--repeat", result.run_id, "--jobs", 0).err


def test_failing_member_fails_only_its_ensemble(toys):
    results = bench_core.run(dataset="toy", methods=["broken", "plain"], jobs=0)
    assert results.status.tolist() == ["FAILED", "FINISHED"]


@pytest.mark.parametrize(
    ("method", "message"),
    [("lone", "at least 2 members"), ("cyclic", "its own member"), ("miscounted", "2 numbers")],
)
def test_invalid_ensemble_is_refused(toys, method, message):
    command_result = toys.try_run(method)
    assert command_result.status == 2
    assert message in command_result.err


def test_fitted_weights_match_exhaustive_search():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=400)
    scores = [
        softmax(signal * np.eye(3)[labels] + random.normal(size=(400, 3)), axis=1)
        for signal in (1.0, 1.2)
    ]

    def compute_loss(weight):
        fused = fuse_scores(scores, ["probability"] * 2, [weight, 1 - weight])
        penalty = 0.01 * np.log(weight / (1 - weight)) ** 2 / 2
        return -np.log(fused[np.arange(400), labels]).mean() + penalty

    expected = min(np.linspace(0.01, 0.99, 99), key=compute_loss)
    assert fit_weights(scores, ["probability"] * 2, labels)[0] == pytest.approx(expected, abs=0.02)
