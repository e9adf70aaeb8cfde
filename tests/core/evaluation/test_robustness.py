"""`run --robustness` and `run --learning-curve`."""

import json
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import StandardScaler

from bench_core.evaluation.plan import MethodPlan
from tests.core.toys import MeanPose, Toy

MANUAL_PAGE = Path(__file__).parents[3] / "docs" / "robustness.md"
JITTER = ["--perturbation", "joint-jitter"]
CURVE = ["--learning-curve", "--set", "dataset.subjects=12"]


def count_descriptors(workspace):
    return len(list(workspace.cache.glob("descriptors/*/*")))


def test_robustness_costs_one_fit_and_caches_no_perturbed_descriptor(toys, workspace):
    (clean,) = toys.run("plain")
    descriptor_count, _ = count_descriptors(workspace), toys.pop_work_counts()
    (row,) = json.loads(toys.try_run("plain", flags=["--robustness"]).out)
    assert toys.pop_work_counts()["fit"] == 1
    assert count_descriptors(workspace) == descriptor_count
    result = toys.tracker.get(row["run_id"])
    assert result.outcomes[0].predicted == clean.outcomes[0].predicted
    assert row["robustness"]["joint-loss"].keys() == {"0", "1", "2", "3"}
    assert all(curve["0"] == row["accuracy"] for curve in row["robustness"].values())
    assert result.retained_accuracy["depth-noise"] == 1  # the method reads no depth
    assert result.outcomes[0].perturbed["joint-loss"][3] != result.outcomes[0].predicted[100]


def test_recorded_time_excludes_perturbed_clips_and_subsets(toys, monkeypatch):
    score, row_counts = RidgeClassifier.decision_function, []

    def count_rows(learner, X):
        row_counts.append(len(X))
        return score(learner, X)

    monkeypatch.setattr(RidgeClassifier, "decision_function", count_rows)
    monkeypatch.setattr("time.process_time", lambda: sum(row_counts))
    (clean,) = toys.run("plain", flags=["--set", "dataset.subjects=12"])
    (result,) = toys.run("plain", flags=[*JITTER, *CURVE])
    assert result.seconds == clean.seconds > 0


def test_methods_share_perturbed_clips_and_descriptors(toys):
    flags = ["--perturbation", "joint-loss"]
    plain, same_model = toys.run("plain", "slow", flags=flags)
    assert toys.pop_work_counts()["describe"] == 36 + 3 * 18
    assert plain.outcomes[0].perturbed == same_model.outcomes[0].perturbed


@pytest.mark.parametrize("method", ["plain", "sequential"])
def test_joined_conditions_predict_as_separate_ones(toys, monkeypatch, method):
    # 72 test clips make batches of 32, 32 and 8, which join 2, 2 and all 6 conditions.
    flags = [*JITTER, "--perturbation", "joint-loss", "--set", "dataset.subjects=16", "--force"]
    (joined,) = toys.run(method, flags=flags)
    monkeypatch.setattr("bench_core.evaluation.robustness._BATCH_SIZE", 72)
    (separate,) = toys.run(method, flags=flags)
    perturbed = joined.outcomes[0].perturbed
    assert perturbed == separate.outcomes[0].perturbed
    assert perturbed["joint-loss"][3] != perturbed["joint-loss"][1]


@pytest.mark.slow
def test_perturbed_predictions_are_independent_of_jobs(toys):
    (expected,) = toys.run("plain", flags=["--robustness"])
    (result,) = toys.run("plain", flags=["--robustness", "--force", "--jobs", 2])
    assert result.outcomes[0].perturbed == expected.outcomes[0].perturbed


def test_tutorial_perturbation_runs(toys, tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", MANUAL_PAGE.read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "tilt.py").write_text(code)
    registry = tmp_path / "registry.yaml"
    registry.write_text(registry.read_text().replace("[toys.py]", "[toys.py, tilt.py]"))
    (result,) = toys.run("plain", flags=["--perturbation", "camera-tilt"])
    assert list(result.robustness) == ["camera-tilt"]
    assert result.perturbations["camera-tilt"].unit == "degrees"


def test_learning_curve_trains_on_nested_training_subjects(toys, monkeypatch):
    make_fit_task, subject_sets = MethodPlan.make_fit_task, []

    def record_subjects(plan, split, *arguments):
        subject_sets.append({plan.clips.subjects[index] for index in split.train})
        return make_fit_task(plan, split, *arguments)

    monkeypatch.setattr(MethodPlan, "make_fit_task", record_subjects)
    (result,) = toys.run("tuned", flags=CURVE)
    subject_sets.sort(key=len)
    assert list(result.learning_curve) == list(map(len, subject_sets)) == [2, 3, 5, 6]
    assert all(smaller < larger for smaller, larger in pairwise(subject_sets))
    assert subject_sets[-1] == {"1", "3", "5", "7", "9", "11"}
    assert result.learning_curve[6] == result.accuracy


def test_only_clean_training_clips_reach_a_fit(toys, monkeypatch):
    fit, matrices = StandardScaler.fit, []

    def record_rows(scaler, X, *arguments, **options):
        matrices.append(np.asarray(X))
        return fit(scaler, X, *arguments, **options)

    monkeypatch.setattr(StandardScaler, "fit", record_rows)
    toys.run("plain", flags=["--robustness", *CURVE])
    dataset = Toy(12)
    train = [record for record in dataset.list(None).records if int(record.subject) % 2]
    expected = [MeanPose().describe(dataset.load(record)) for record in train]
    assert sorted(map(len, matrices)) == [18, 27, 45, 54]
    assert cdist(np.vstack(matrices), expected).min(axis=1).max() < 1e-5


def test_interrupted_study_fits_only_the_remaining_subsets(toys, monkeypatch):
    fit, row_counts = RidgeClassifier.fit, []

    def interrupt_third_fit(learner, X, y):
        row_counts.append(len(X))
        if len(row_counts) == 3:
            raise KeyboardInterrupt
        return fit(learner, X, y)

    monkeypatch.setattr(RidgeClassifier, "fit", interrupt_third_fit)
    assert toys.try_run("plain", flags=[*JITTER, *CURVE]).status == 130
    (resumed,) = toys.run("plain", flags=[*JITTER, *CURVE])
    assert sorted(row_counts[:2] + row_counts[3:]) == [18, 27, 45, 54]
    (expected,) = toys.run("plain", flags=[*JITTER, *CURVE, "--force"])
    assert resumed.robustness == expected.robustness
    assert resumed.learning_curve == expected.learning_curve


def test_curves_are_printed_and_repeatable(toys, cli):
    flags = [*JITTER, *CURVE]
    table = toys.try_run("plain", flags=[*flags, "--format", "table"]).out
    assert re.search(r"joint-jitter +\d+\.\d", table)
    assert re.search(r"\n *5 +\d+\.\d", table)
    (result,) = toys.run("plain", flags=flags)
    assert "are the same" in cli("run", "--repeat", result.run_id, "--jobs", 0).err
