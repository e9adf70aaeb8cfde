import csv
import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import bench_core
from bench_core.config import load_registry
from bench_core.config.jobs import Request, make_jobs
from tests.core.toys import MeanPose, Toy


def load_toy_arrays(subjects=4):
    dataset = Toy(subjects)
    records = dataset.list(None).records
    X = np.array([dataset.load(record).pose().mean(axis=0).ravel() for record in records])
    y = np.array(["abc".index(record.label) for record in records])
    return X, y, np.array([int(record.subject) for record in records])


def test_predictions_match_plain_scikit_learn(toys):
    X, y, subject = load_toy_arrays()
    train = subject % 2 == 1
    X = StandardScaler().fit(X[train]).transform(X)
    expected = RidgeClassifier().fit(X[train], y[train]).predict(X[~train])
    plain, sequential = toys.run("plain", "sequential")
    assert plain.outcomes[0].predicted == {100: expected.tolist()}
    assert plain.accuracy == np.mean(expected == y[~train])
    assert sequential.accuracy > 0.5


def test_selection_matches_grid_search_cv(toys):
    X, y, subject = load_toy_arrays(8)
    train = subject % 2 == 1
    X, y, subject = StandardScaler().fit_transform(X[train]), y[train], subject[train]
    searches = {
        joints: GridSearchCV(
            RidgeClassifier(), {"alpha": [1e4, 1, 1e-4]}, cv=LeaveOneGroupOut()
        ).fit(X[:, : 3 * joints], y, groups=subject)
        for joints in (1, 4)
    }
    joints = max(searches, key=lambda count: searches[count].best_score_)
    (result,) = toys.run("tuned", flags=["--set", "dataset.subjects=8"])
    alpha = searches[joints].best_params_["alpha"]
    assert result.outcomes[0].chosen == {"mean-pose.joints": joints, "toy-ridge.alpha": alpha}
    assert result.validation_accuracy == pytest.approx(searches[joints].best_score_)


def test_output_formats_show_same_runs(toys, cli):
    rows = json.loads(toys.try_run("plain", "chained").out)
    assert [row["method"] for row in rows] == ["plain", "chained"]
    assert {"dataset", "protocol", "accuracy", "splits", "run_id"} <= rows[0].keys()
    as_csv = csv.DictReader(
        io.StringIO(toys.try_run("plain", "chained", flags=["--format", "csv"]).out)
    )
    assert [row["run_id"] for row in as_csv] == [row["run_id"] for row in rows]
    table = toys.try_run("plain", "chained", flags=["--format", "table"]).out
    assert "toy (synthetic data), odd" in table
    assert f"{100 * rows[0]['accuracy']:.1f}" in table


def test_repeated_command_reuses_logged_runs(toys):
    first = toys.run("plain", "deep")
    assert toys.pop_work_counts()["describe"] == 36  # once a clip, for both methods
    assert [r.run_id for r in toys.run("deep", "plain")] == [r.run_id for r in first][::-1]
    assert not toys.pop_work_counts().keys() & {"describe", "fit"}
    assert len(toys.tracker.list_results()) == 2


def test_changed_option_qualifies_name(toys, cli):
    (result,) = toys.run(
        "tuned", flags=["--set", "toy-ridge.alpha=5", "--set", "protocol.train=1,2"]
    )
    assert (result.method, result.protocol) == ("tuned (toy-ridge.alpha=5)", "odd (train=[1,2])")
    assert result.outcomes[0].chosen.keys() == {"mean-pose.joints"}
    (result,) = toys.run("deep", flags=["--set", "features=mean-depth"])
    assert result.weights.modalities == ["depth"]
    rows = json.loads(cli("run", "ablation", "--jobs", 0, "--format", "json").out)
    names = {"plain (toy-ridge.alpha=1)", "plain (toy-ridge.alpha=100)", "sequential"}
    assert sorted(row["method"] for row in rows) == sorted(names)


@pytest.mark.parametrize(
    ("settings", "expected_names"),
    [
        ({"dataset.all_clips": False}, ("msr-action3d", "cross-subject")),
        ({"dataset.depth_unit": 5, "dataset.only_classes": []}, ("msr-action3d", "cross-subject")),
        ({"protocol.train": [1, 3, 5, 7, 9]}, ("msr-action3d", "cross-subject")),
        (
            {"dataset.all_clips": True, "dataset.depth_unit": 5, "protocol.test": [2]},
            ("msr-action3d (all_clips=true)", "cross-subject (test=[2])"),
        ),
    ],
)
def test_only_changed_values_qualify_dataset_and_protocol(settings, expected_names, tmp_path):
    request = Request(None, "msr-action3d", methods=["l2"], data=tmp_path, settings=settings)
    (job,) = make_jobs(load_registry(), request)
    assert (job.source.name, job.protocol_name) == expected_names


def test_required_option_qualifies_protocol():
    settings = {"protocol.group": "camera", "protocol.train": [1], "protocol.test": []}
    request = Request(None, "synthetic", "groups", ["l2"], settings=settings)
    (job,) = make_jobs(load_registry(), request)
    assert job.protocol_name == "groups (group=camera, train=[1])"


def test_seeds_repeat_only_stochastic_methods(toys):
    plain, forest = toys.run("plain", "forest", flags=["--seeds", 3])
    assert len(plain.outcomes) == 1
    assert [outcome.seed for outcome in forest.outcomes] == [0, 1, 2]
    assert len({tuple(outcome.predicted[100]) for outcome in forest.outcomes}) > 1


def test_repeat_needs_no_registry_entry(toys, cli, tmp_path):
    (first,) = toys.run(
        "forest", flags=["--protocol", "random-halves", "--set", "dataset.duplicate=true"]
    )
    (tmp_path / "registry.yaml").write_text("plugins: [toys.py]")
    cli("cache", "prune")
    command_result = cli("run", "--repeat", first.run_id, "--jobs", 0, "--format", "json")
    assert "The predictions are the same" in command_result.err
    assert json.loads(command_result.out)[0]["run_id"] == first.run_id


def test_convergence_warning_is_reported(toys):
    (result,) = toys.run("unconverged")
    assert result.outcomes[0].unconverged == ["the gap is 0.5"]
    assert "not converged" in toys.try_run("unconverged", flags=["--format", "table"]).out


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ("--method plian", "Did you mean 'plain'"),
        ("--dataset tyo", "Did you mean 'toy'"),
        ("--protocol all-halfs", "Did you mean 'all-halves'"),
        ("--set toy-ridge.alfa=1", "Did you mean 'alpha'"),
        ("--set toy-rigde.alpha=1", "'toy-ridge.alpha'"),
        ("--set toy-ridge.alpha=high", "'alpha' cannot be 'high'"),
        ("--set alpha", "KEY=VALUE"),
        ("--set features=frames", "frames yields a sequence, but toy-ridge takes a vector"),
        ("--set protocol.train=1,7", "unknown subject '7'"),
        ("--set protocol.test=1,2", "in both"),
        ("--set protocol.train=[1] --method tuned", "has only one"),
        ("--method deep --set dataset.depth=none", "Methods that need no depth: "),
        ("--method deep --set dataset.depth=some", "12 of the 36 clips"),
        ("--set dataset.incomplete=true", "subject 9. To run on the available clips"),
        ("--dataset msr-action3d --data nowhere", "there is no nowhere"),
        ("--seeds 0", "from 1 to"),
        ("--registry nowhere.yaml", "cannot be read"),
    ],
)
def test_invalid_plan_is_refused_before_work(toys, flags, expected_message):
    command_result = toys.try_run("plain", flags=flags.split())
    assert (command_result.status, command_result.out) == (2, "")
    assert expected_message in command_result.err
    assert not toys.pop_work_counts().keys() & {"describe", "fit"}


def test_incomplete_copy_needs_subset_name(toys):
    flags = ["--set", "dataset.depth=some", "--subset", "mine"]
    plain, deep = toys.run("plain", "deep", flags=flags)
    assert plain.protocol == deep.protocol == "odd@mine"
    assert len(plain.clips) == len(deep.clips) == 24
    assert plain.excluded["s1_c0_t0"] == "no depth"
    assert deep.repairs == {"surplus depth frames dropped": 24}


def test_run_accepts_objects(workspace):
    method = {
        "name": "mine",
        "features": [MeanPose(2)],
        "learners": [StandardScaler(), RidgeClassifier()],
    }
    protocol = bench_core.SubjectFolds(2)
    results = bench_core.run(dataset=Toy(), protocol=protocol, methods=[method], jobs=0)
    assert results.loc[0, ["method", "splits", "status"]].tolist() == ["mine", 2, "FINISHED"]
    assert results.accuracy[0] > 0.4


def test_help_imports_no_numerical_library():
    code = (
        "import sys, bench_core.cli.main; print(sys.modules.keys() & {'numpy', 'pydantic', 'rich'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_output_is_utf8_in_any_locale(toys, command):
    toys.run("plain")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "–" in subprocess.check_output([*command, "compare"], env=environment).decode()


def test_unequal_splits_show_pooled_accuracy_and_untrained_class(workspace, capsys):
    """Every prediction is correct, except for a class that only the smallest subject has."""
    subjects = ["1"] * 20 + ["2"] * 20 + ["3"] * 2
    labels = ["a", "b"] * 20 + ["c", "c"]
    random = np.random.default_rng(0)
    skeletons = [random.normal(ord(label), 0.01, (3, 1, 3)) for label in labels]
    dataset = bench_core.Arrays(skeletons, labels, subjects, ["head"])
    method = {"name": "mine", "features": [MeanPose()], "learners": [KNeighborsClassifier(1)]}
    (row,) = bench_core.run(dataset=dataset, methods=[method], jobs=0).itertuples()
    assert (row.accuracy, row.pooled_accuracy) == pytest.approx((2 / 3, 40 / 42))
    assert "no training clip of them: c" in capsys.readouterr().err


def test_only_classes_restricts_dataset(toys):
    (result,) = toys.run("plain", flags=["--set", "dataset.only_classes=c,a"])
    assert (result.classes, len(result.clips)) == (["a", "c"], 24)


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        ("run --dataset synthetic --dataset=utkinect --method l2", "--dataset"),
        ("compare --protocol cross-subject --protocol all-halves", "--protocol"),
        ("ui --dataset utkinect --dataset utd-mhad", "--dataset"),
        ("train --method l2 --method mp --output model.abm", "--method"),
        ("data check --dataset utkinect --data first --data second", "--data"),
    ],
)
def test_repeated_option_that_takes_one_value_is_refused(cli, arguments, option):
    result = cli(*arguments.split())
    assert result.status == 2
    assert f"takes {option} once, got it 2 times" in result.err
