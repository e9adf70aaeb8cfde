import numpy as np
import pytest
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import bench_core
from bench_core import InputError
from bench_core.tracking import Tracker
from tests.core.toys import MeanPose, Toy

ALPHA_RANGE = {"RidgeClassifier.alpha": {"low": 1e-3, "high": 1e3, "log": True}}


def run_method(workspace, learner="sklearn.linear_model.RidgeClassifier", force=False, **keys):
    method = {"name": "mine", "features": [MeanPose()], "learners": [learner]} | keys
    (run_id,) = bench_core.run(dataset=Toy(8), methods=[method], jobs=0, force=force).run_id
    return Tracker(workspace).get(run_id).outcomes[0]


def test_sampled_search_is_seeded_bounded_and_picks_best(workspace):
    search = {"trials": 6, "space": ALPHA_RANGE}
    trial = run_method(workspace, search=search)
    alphas = [candidate.values["RidgeClassifier.alpha"] for candidate in trial.search]
    assert len(set(alphas)) == 6
    assert 1e-3 <= min(alphas) < 1 < max(alphas) <= 1e3
    assert trial.chosen == max(trial.search, key=lambda candidate: candidate.score).values
    assert run_method(workspace, force=True, search=search).search == trial.search


def test_search_samples_feature_options_and_grid_lists(workspace):
    space = ALPHA_RANGE | {"MeanPose.joints": {"low": 1, "high": 4}}
    grid = {"RidgeClassifier.fit_intercept": [True, False]}
    trial = run_method(workspace, search={"trials": 6, "space": space}, grid=grid)
    assert trial.chosen.keys() == space.keys() | grid.keys()
    assert len(trial.search) <= 6
    assert len({candidate.values["MeanPose.joints"] for candidate in trial.search}) > 1


@pytest.mark.parametrize("metric", ["macro_f1", "log_loss"])
def test_selection_metric_matches_scikit_learn(workspace, metric):
    dataset = Toy(8)
    records = [record for record in dataset.list(None).records if int(record.subject) % 2]
    X = StandardScaler().fit_transform([MeanPose().describe(dataset.load(r)) for r in records])
    y, groups = [record.label for record in records], [record.subject for record in records]
    expected = []
    for smoothing in (0.01, 10):
        probabilities = cross_val_predict(
            GaussianNB(var_smoothing=smoothing),
            X,
            y,
            groups=groups,
            cv=LeaveOneGroupOut(),
            method="predict_proba",
        )
        predictions = np.array(list("abc"))[probabilities.argmax(axis=1)]
        is_f1 = metric == "macro_f1"
        expected.append(
            f1_score(y, predictions, average="macro") if is_f1 else log_loss(y, probabilities)
        )
    grid = {"GaussianNB.var_smoothing": [0.01, 10]}
    trial = run_method(workspace, GaussianNB(), grid=grid, search={"metric": metric})
    assert [candidate.score for candidate in trial.search] == pytest.approx(expected, abs=1e-3)
    best = np.argmax(expected) if metric == "macro_f1" else np.argmin(expected)
    assert trial.chosen == trial.search[best].values


def test_one_vs_one_scores_do_not_affect_selection(workspace):
    one_vs_rest, one_vs_one = (
        run_method(workspace, SVC(decision_function_shape=shape), grid={"SVC.C": [1e-3, 1]})
        for shape in ("ovr", "ovo")
    )
    assert one_vs_one.search == one_vs_rest.search
    assert one_vs_one.predicted == one_vs_rest.predicted


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"space": {"RidgeClassifier.alpha": {"low": -1, "high": 1}}}, "'alpha' parameter"),
        ({"space": {"RidgeClassifier.alpha": {"low": 2, "high": 1}}}, "low must be below high"),
        ({"trails": 3}, "Did you mean 'trials'"),
        ({"trials": 1001}, "1000"),
    ],
)
def test_invalid_search_is_refused(workspace, search, message):
    with pytest.raises(InputError, match=message):
        run_method(workspace, search=search)
