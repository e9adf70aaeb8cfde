import io
import json

import numpy as np
import pandas as pd
import pytest

from bench_core import InputError
from bench_core.reporting.artifacts import build_run_artifacts
from bench_core.tracking import Tracker
from bench_core.workflows.fuse import fuse_runs
from tests.core.reporting.synthetic_results import make_result

MANIFEST = "clip,label,subject,skeleton\n" + "".join(
    f"c{index},{label},{index // 2 + 1},c{index}.npy\n"
    for index, label in enumerate(["still", "wave"] * 2)
)
#: Each model misclassifies another clip, and their rows are in different orders.
SCORES = {
    "joint": "clip,still,wave\nc0,0.9,0.1\nc1,0.6,0.4\nc2,0.8,0.2\nc3,0.1,0.9\n",
    "bone": "clip,still,wave\nc3,0.2,0.8\nc2,0.4,0.6\nc1,0.1,0.9\nc0,0.7,0.3\n",
}


@pytest.fixture
def log_run(workspace):
    """Logs an imported run with random logits. `edit` may change the result first."""

    def log_random_scores(method, edit=lambda result: None, **options):
        result = make_result(method, subjects=2, takes=2, **{"imported": True} | options)
        generator = np.random.default_rng(list(method.encode()))
        for trial in result.outcomes:
            trial.scores = generator.normal(size=(8, len(result.classes))).astype(np.float32)
            trial.score_kind = "margin"
        edit(result)
        return Tracker(workspace).log_result(result, build_run_artifacts(result))

    return log_random_scores


def read_scores(workspace, result):
    content = Tracker(workspace).read_artifact(result.run_id, "scores.parquet")
    return pd.read_parquet(io.BytesIO(content)).set_index(["split", "seed", "clip"])


def test_two_imported_streams_are_better_fused(cli, tmp_path):
    (tmp_path / "manifest.csv").write_text(MANIFEST)
    for index in range(4):
        np.save(tmp_path / f"c{index}.npy", np.random.default_rng(index).normal(size=(8, 25, 3)))
    data = ["--dataset", "manifest", "--data", "manifest.csv", "--set", "dataset.joints=kinect-v2"]
    for name, text in SCORES.items():
        (tmp_path / f"{name}.csv").write_text(text)
        output = cli("import", f"{name}.csv", *data)
        assert "scores 75.0%" in output.out, output.err
    fused = cli("fuse", "joint", "bone")
    assert fused.out.startswith("joint + bone (imported) scores 100.0%")
    assert cli("fuse", "joint", "bone").out == fused.out
    assert "scores 75.0%" in cli("fuse", "joint", "bone", "--weights", "9, 1").out
    rows = json.loads(cli("compare", "--format", "json").out)
    assert [row["accuracy"] for row in rows] == [1, 0.75, 0.75, 0.75]
    assert len({row["group"] for row in rows}) == 1
    assert cli("fuse", "joint", "bone", "--weights", "1:1").status == 2


def test_scores_are_matched_by_clip_id_class_name_and_seed(log_run, workspace):
    def reverse_order(result):
        result.classes.reverse()
        for clip in result.clips:
            clip.label = len(result.classes) - 1 - clip.label
        for split in result.splits:
            split.test.reverse()

    first = log_run("first", protocol="each", seeds=2)
    second = log_run("second", reverse_order, protocol="each")
    (fused,) = fuse_runs([first.run_id, second.run_id], workspace, weights=[3, 1])
    scores = read_scores(workspace, fused)
    for seed in (0, 1):
        first_scores = read_scores(workspace, first).xs(seed, level="seed")
        second_scores = read_scores(workspace, second).xs(0, level="seed")
        expected = 0.75 * first_scores + 0.25 * second_scores  # pandas aligns rows and columns
        pd.testing.assert_frame_equal(
            scores.xs(seed, level="seed"), expected, check_like=True, atol=1e-6
        )
    assert list(fused.to_prediction_frame().predicted) == list(scores.idxmax(axis=1))


def test_scale_of_a_learners_margins_does_not_act_as_a_weight(log_run, workspace):
    def shrink_scores(result):
        result.method = "small"
        result.outcomes[0].scores /= 1024

    log_run("network")
    log_run("large", imported=False)
    log_run("large", shrink_scores, imported=False)
    large, small = (fuse_runs(["network", name], workspace)[0] for name in ("large", "small"))
    np.testing.assert_allclose(large.outcomes[0].scores, small.outcomes[0].scores, rtol=1e-5)


def test_names_are_fused_on_each_dataset_that_has_them_all(log_run, workspace):
    for method, dataset in ("ax", "bx", "ay", "by", "az"):
        log_run(method, dataset=dataset)
    assert [result.dataset for result in fuse_runs(["a", "b"], workspace)] == ["x", "y"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda result: result.splits[0].train.pop(), "differ in their training clips"),
        (lambda result: setattr(result.clips[-1], "label", 0), "test clips or labels"),
        (lambda result: result.classes.__setitem__(0, "jump"), "differ in their classes"),
        (lambda result: setattr(result.outcomes[0], "scores", None), "has no class scores"),
        (lambda result: setattr(result.outcomes[1], "seed", 7), "needs the same seeds"),
        (lambda result: setattr(result, "method", "other"), "unknown finished run or method 'b'"),
        (lambda result: setattr(result, "dataset", "other"), "no dataset and protocol has"),
    ],
)
def test_incompatible_runs_are_refused(log_run, workspace, edit, message):
    log_run("a", seeds=2)
    log_run("b", edit, seeds=2)
    with pytest.raises(InputError, match=message):
        fuse_runs(["a", "b"], workspace)


def test_name_of_two_imports_is_refused_with_their_ids(log_run, workspace):
    first, second, _ = (log_run(name) for name in "aab")
    with pytest.raises(InputError, match=f"{first.run_id}, {second.run_id}"):
        fuse_runs(["a", "b"], workspace)


@pytest.mark.parametrize("weights", [[1], [0, 0], [-1, 2], [1, float("nan")]])
def test_invalid_weights_are_refused(workspace, weights):
    with pytest.raises(InputError, match="weights must be 2 numbers"):
        fuse_runs(["a", "b"], workspace, weights=weights)
