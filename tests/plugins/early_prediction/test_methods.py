import json

import pytest

SMALL = ["subjects=6", "classes=3", "takes=1", "frames=10"]


@pytest.mark.parametrize("norm", ["group", "ridge"])
def test_prjo_dpmm_generalizes_to_test_subjects(workspace, cli, norm):
    settings = [word for setting in SMALL for word in ("--set", f"dataset.{setting}")]
    run = cli(
        *("run", "--dataset", "synthetic", "--method", "prjo-dpmm", *settings),
        *("--set", f"group-sparse.norm={norm}", "--jobs", "0", "--format", "json"),
    )
    assert run.status == 0, run.err
    (result,) = json.loads(run.out)
    assert result["accuracy"] > 0.75
