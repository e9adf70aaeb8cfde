import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss, top_k_accuracy_score

from bench_core.analysis.score_metrics import compute_score_metrics
from tests.core.reporting.synthetic_results import make_result


def test_top5_accuracy_and_log_loss_are_means_of_scikit_learn_over_trials():
    result = make_result(classes=list("abcdefgh"), protocol="each", subjects=3)
    del result.splits[0].test[5:]  # trials of unequal size weigh the same
    generator, expected = np.random.default_rng(0), []
    for trial, _, labels in result.iter_predictions():
        trial.scores = softmax(generator.normal(size=(len(labels), 8)), axis=1)
        trial.score_kind = "probability"
        expected.append(
            (
                top_k_accuracy_score(labels, trial.scores, k=5, labels=range(8)),
                log_loss(labels, trial.scores, labels=range(8)),
            )
        )
    metrics = compute_score_metrics(result)
    actual = metrics["top5_accuracy"], metrics["log_loss"]
    assert actual == pytest.approx(np.mean(expected, axis=0))


def test_calibration_error_matches_a_worked_example():
    result = make_result(classes=["a", "b"], subjects=2, takes=2)  # the labels are a, a, b, b
    (trial,) = result.outcomes
    trial.scores = np.array([[0.9, 0.1], [1, 0], [0.9, 0.1], [0.3, 0.7]])
    trial.score_kind = "probability"
    expected = 2 / 4 * (0.9 - 0.5) + 1 / 4 * 0 + 1 / 4 * (1 - 0.7)
    assert compute_score_metrics(result)["calibration_error"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "expected"), [(None, {}), ("vote", {}), ("margin", {"top5_accuracy": 0.5})]
)
def test_constant_scores_do_not_put_every_class_in_the_top_five(kind, expected):
    result = make_result(classes=list("abcdefghij"), subjects=2, takes=1)
    result.outcomes[0].scores = kind and np.zeros((10, 10))
    result.outcomes[0].score_kind = kind
    assert compute_score_metrics(result) == pytest.approx(expected)
