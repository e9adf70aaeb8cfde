"""Probabilities by temperature scaling."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import bench_core
from bench_core import Arrays
from bench_core.inference.calibration import Calibration
from tests.core.toys import JOINTS


@pytest.mark.parametrize("temperature", [1e-3, 1, 40])
def test_fit_recovers_temperature_of_generating_distribution(temperature):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(5000, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)  # samples of the softmax
    calibration = Calibration.from_held_out_scores(temperature * logits, labels, log_scores=False)
    assert calibration.temperature == pytest.approx(temperature, rel=0.05)
    probabilities = calibration.predict_probabilities(temperature * logits)
    np.testing.assert_allclose(probabilities, softmax(logits, axis=1), atol=0.02)


@pytest.mark.parametrize("log_scores", [False, True])
def test_perfect_validation_follows_rule_of_succession(log_scores):
    labels = np.arange(18) % 3
    calibration = Calibration.from_held_out_scores(np.eye(3)[labels], labels, log_scores)
    assert calibration.predict_probabilities(np.eye(3)).diagonal() == pytest.approx(19 / 20, 1e-3)


def make_noise(subjects):
    """Return clips whose label can be learned only from other clips of the same subject."""
    rng = np.random.default_rng(0)
    poses = rng.normal(size=(subjects, 2, len(JOINTS), 3))
    indices = [(subject, label) for subject in range(subjects) for label in (0, 1)] * 3
    clips = [poses[index] + 0.01 * rng.normal(size=(4, len(JOINTS), 3)) for index in indices]
    subject_ids, labels = zip(*indices, strict=True)
    return Arrays(clips, labels, subject_ids, JOINTS), bench_core.Clip(clips[0], JOINTS)


@pytest.mark.parametrize("method", ["plain", "forest"])
def test_probabilities_come_from_held_out_subjects(toys, method):
    dataset, train_clip = make_noise(subjects=30)
    prediction = bench_core.train(method, "m.abm", dataset=dataset, jobs=0).predict(train_clip)
    assert sum(prediction.probabilities.values()) == pytest.approx(1)
    assert max(prediction.probabilities.values()) < 0.65


def test_model_of_one_subject_is_uncalibrated(toys):
    dataset, clip = make_noise(subjects=1)
    model = bench_core.train("plain", "m.abm", dataset=dataset, jobs=0)
    assert (model.predict(clip).label, model.predict(clip).probabilities) == ("0", None)


def test_predict_prints_probabilities_unless_calibration_was_disabled(train_toy, cli):
    train_toy("plain")
    table = pd.read_csv(io.StringIO(cli("predict", "toy.abm", "--format", "csv").out))
    probabilities = table.filter(like="probability: ")
    assert list(probabilities.idxmax(axis=1)) == list("probability: " + table.label)
    assert f"{probabilities.iloc[0].max():.2f}" in cli("predict", "toy.abm").out.splitlines()[2]
    train_toy("plain", "--no-calibrate", "--overwrite")
    assert "probab" not in cli("predict", "toy.abm", "--format", "csv").out
