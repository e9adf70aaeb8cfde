"""The route through another machine gives what `run` does."""

import sys
from pathlib import Path

import numpy as np
import pytest

import bench_core
from bench_core.storage.precomputed import read_precomputed
from bench_core.tracking import Tracker

pytest.importorskip("torch")

from reports.networks import job_files, train, transfer

REGISTRY = """
methods:
  joints:
    extends: torch
    set: {torch.epochs: 3, torch.frames: 8, torch.arguments: {width: 8}}
  bones: {extends: joints, set: {torch.stream: bone}}
  fused: {ensemble: [joints, bones], weights: [2, 1]}
"""


@pytest.mark.slow
def test_imported_predictions_match_a_run(workspace, monkeypatch):
    def run_script(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script.__name__, *map(str, arguments)])
        script.main()

    Path("registry.yaml").write_text(REGISTRY)
    monkeypatch.setattr(transfer, "PRECOMPUTED_DIRECTORY", Path("precomputed"))
    monkeypatch.setattr(job_files, "RESOLUTION", 1e-8)  # rounding would change the training
    flags = "--method", "fused", "--dataset", "synthetic"
    run_script(transfer, "export", "jobs", *flags)
    run_script(train, "scores", *Path("jobs").glob("*.json"))
    run_script(transfer, "import", "scores", *flags)

    (imported,) = read_precomputed(Path("precomputed"))
    expected = Tracker(workspace).get(bench_core.run(methods="fused", jobs=0).run_id[0])
    assert imported.method_fingerprint == expected.method_fingerprint
    assert imported.cost.parameter_count == expected.cost.parameter_count
    predictions = [result.outcomes[0].predicted[100] for result in (imported, expected)]
    assert len(set(predictions[0])) > 3
    assert np.equal(*predictions).mean() > 0.98
