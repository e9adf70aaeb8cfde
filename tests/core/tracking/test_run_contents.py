import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from bench_core.reporting.artifacts import build_run_artifacts
from bench_core.reporting.score_file import attach_scores
from bench_core.results import ModelCost
from bench_core.tracking.fields import build_params, sanitize_name
from bench_core.tracking.metrics import iter_run_metrics
from tests.core.reporting.synthetic_results import make_result


def get_history(client, run_id, key):
    return {point.step: point.value for point in client.get_metric_history(run_id, key)}


def get_displayed_metrics(result):
    """Each key's value at its highest step, as MLflow's tables show it."""
    return {key: value for key, value, _ in sorted(iter_run_metrics(result), key=lambda m: m.step)}


def test_run_holds_params_metrics_tags_input_and_artifacts(toys, client):
    (result,) = toys.run("tuned", flags=["--early"])
    run = client.get_run(result.run_id)
    assert client.get_experiment(run.info.experiment_id).name == "toy | odd"
    assert (run.info.run_name, run.info.status) == ("tuned", "FINISHED")
    params, metrics, tags = run.data.params, run.data.metrics, run.data.tags
    assert (params["train_subjects"], params["test_subjects"]) == ("1, 3", "2, 4")
    assert float(params["chosen.toy-ridge.alpha"]) == result.outcomes[0].chosen["toy-ridge.alpha"]
    assert "toy-ridge.alpha" not in params
    assert metrics["accuracy"] == result.accuracy
    assert {"class_accuracy/a", "split_accuracy", "seconds/fit", "top5_accuracy"} <= metrics.keys()
    assert get_history(client, result.run_id, "accuracy_by_observed") == result.curve
    assert (tags["synthetic"], tags["data_fingerprint"]) == ("true", result.data_fingerprint)
    assert "version.numpy" in tags
    assert "actionbench.lease" not in tags
    (dataset_input,) = run.inputs.dataset_inputs
    assert dataset_input.dataset.name == "toy"
    assert json.loads(dataset_input.dataset.profile)["num_rows"] == 36
    assert result.excluded == {"x": "broken"}

    def read_csv(name):
        return pd.read_csv(client.download_artifacts(result.run_id, name))

    predictions = read_csv("predictions.csv")
    assert list(predictions.columns[:3]) == ["clip", "label", "predicted"]
    assert list(predictions.observed) == sorted(predictions.observed, reverse=True)
    full_length = predictions.head(18)
    assert (full_length.label == full_length.predicted).mean() == pytest.approx(result.accuracy)
    assert metrics["macro_f1"] == pytest.approx(
        f1_score(full_length.label, full_length.predicted, average="macro")
    )
    scores = pd.read_parquet(client.download_artifacts(result.run_id, "scores.parquet"))
    assert list(scores.columns) == ["clip", "split", "seed", "a", "b", "c"]
    assert list(scores["clip"]) == list(full_length["clip"])
    assert list(scores[["a", "b", "c"]].idxmax(axis=1)) == list(full_length.predicted)
    search = read_csv("search.csv")
    assert len(search[["toy-ridge.alpha", "mean-pose.joints"]].drop_duplicates()) == 6
    (chosen_score,) = search.validation_score[search.chosen]
    assert chosen_score == search.validation_score.max()
    assert chosen_score == pytest.approx(metrics["validation_accuracy"])
    assert "search.svg" in {file.path for file in client.list_artifacts(result.run_id)}


def test_benchmark_is_a_tag(toys, cli, client):
    rows = json.loads(
        cli("run", "ablation", "--method", "plain", "--jobs", 0, "--format", "json").out
    )
    assert client.get_run(rows[0]["run_id"]).data.tags["benchmark"] == "ablation"


def test_special_characters_in_names_stay_distinct(toys, client):
    names = ["pick up & throw", "a+b", "a_b", "<b>x</b>", "=1+1", "50%_x", "../up", "é", "x" * 400]
    assert len(set(map(sanitize_name, names))) == len(names)
    result = make_result(
        "a/b", classes=names, subjects=2, takes=1, protocol="each", dataset="../c/d"
    )
    result.splits[0].name = result.outcomes[0].split = names[-1]
    result.outcomes[0].curves = {name: [(0, 1.0)] for name in names}
    run = client.get_run(toys.tracker.log_result(result).run_id)
    assert run.info.run_name == "a/b"
    assert "/" not in client.get_experiment(run.info.experiment_id).name
    for prefix in ("class_accuracy/", "curves/"):
        assert sum(key.startswith(prefix) for key in run.data.metrics) == len(names)


def test_252_splits_make_few_metrics_and_none_shows_the_last_split():
    result = make_result(protocol="all-halves", takes=1)
    for index, trial in enumerate(result.outcomes):
        trial.curves = {"train_loss": [(0, 1.0)]}
        trial.loss_curve = [4.0, 2.0] if index % 2 else [1.0]
    metrics = get_displayed_metrics(result)
    assert len(metrics) < 30
    assert result.compute_accuracies()[-1] != result.accuracy
    assert metrics["split_accuracy"] == pytest.approx(result.accuracy)
    assert metrics["loss"] == 1.5
    history = [value for key, value, _ in iter_run_metrics(result) if key == "split_accuracy"]
    assert history[:252] == pytest.approx(result.compute_accuracies())
    assert len(pd.read_csv(io.StringIO(build_run_artifacts(result)["curves.csv"]))) == 252


def test_validation_on_prefixes_has_its_own_metric():
    result = make_result(config={"method": {"prefixes": True}})
    result.outcomes[0].validation_accuracy = 0.5
    metrics = get_displayed_metrics(result)
    assert metrics["prefix_validation_accuracy"] == 0.5
    assert "validation_accuracy" not in metrics


def test_repeated_steps_keep_their_own_params():
    features = [{"lop": {"size": 1}}, {"lop": {"size": 2}}]
    params = build_params(make_result(config={"method": {"features": features}}))
    assert (params["lop.size"], params["lop/2.size"]) == ("1", "2")


def test_robustness_learning_curve_and_cost_are_metrics(toys, client):
    result = make_result(accuracy=1, classes=["a", "b"], subjects=2, takes=1)
    result.outcomes[0].perturbed = {"noise": {1: [0, 1], 2: [0, 0], 3: [1, 0]}}
    result.outcomes[0].by_subject_count = {1: [0, 0], 2: [0, 1]}
    result.cost = ModelCost(parameter_count=7, latency_seconds=0.25)
    run_id = toys.tracker.log_result(result).run_id
    assert get_history(client, run_id, "accuracy_by_severity/noise") == {0: 1, 1: 1, 2: 0.5, 3: 0}
    assert get_history(client, run_id, "accuracy_by_subject_count") == {1: 0.5, 2: 1}
    metrics = client.get_run(run_id).data.metrics
    assert (metrics["retained_accuracy"], metrics["retained_accuracy/noise"]) == (0.5, 0.5)
    assert (metrics["cost/parameter_count"], metrics["cost/latency_seconds"]) == (7, 0.25)
    assert "cost/flop_count" not in metrics
    assert {"robustness-noise.svg", "learning_curve.svg"} <= build_run_artifacts(result).keys()


def test_scores_round_trip_with_classes_named_like_key_columns():
    result = make_result(
        classes=["clip", "split", "clip (class)"], protocol="each", subjects=2, seeds=2
    )
    stored = result.model_copy(deep=True)
    for trial in result.outcomes:
        trial.scores = np.random.default_rng(trial.seed).normal(size=(9, 3)).astype(np.float32)
    content = build_run_artifacts(result)["scores.parquet"]
    assert pd.read_parquet(io.BytesIO(content)).columns.is_unique
    for restored, trial in zip(
        attach_scores(stored, content).outcomes, result.outcomes, strict=True
    ):
        np.testing.assert_array_equal(restored.scores, trial.scores)
    with pytest.raises(ValueError, match="not those of the run"):
        attach_scores(make_result(), content)
