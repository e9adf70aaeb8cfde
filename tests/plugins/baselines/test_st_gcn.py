import json

import numpy as np
import pytest

from bench_core import InputError
from bench_core.tracking import Tracker
from bench_plugins.baselines import STGCN

pytest.importorskip("torch")


def test_method_learns_and_logs_its_loss(cli, workspace):
    settings = ["dataset.subjects=6", "dataset.classes=3", "st-gcn.epochs=15", "st-gcn.widths=[16]"]
    flags = [argument for setting in settings for argument in ("--set", setting)]
    result = cli("run", "--method", "st-gcn", *flags, "--jobs", "0", "--format", "json")
    (row,) = json.loads(result.out)
    assert row["accuracy"] > 0.6
    (trial,) = Tracker(workspace).get(row["run_id"]).outcomes
    assert len(trial.loss_curve) == 15
    assert trial.loss_curve[-1] < 0.6 * trial.loss_curve[0]


def test_feature_with_other_joints_is_refused():
    with pytest.raises(InputError, match=r"1 × 15 values .* got 50.* the same `joints`"):
        STGCN().fit([np.zeros((9, 50))] * 2, np.arange(2))
