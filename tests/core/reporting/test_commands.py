import errno
import io
import json
from contextlib import contextmanager

import pandas as pd
import pytest

import bench_core
from bench_core.storage.atomic import open_atomic
from bench_core.tracking import Tracker
from tests.core.reporting.synthetic_results import add_test_conditions, make_result


def log_results(workspace, *results):
    tracker = Tracker(workspace)
    return [tracker.log_result(result, {}) for result in results]


@pytest.fixture
def runs(workspace):
    return log_results(
        workspace,
        make_result("=1+1", 1, protocol="each"),
        make_result("weak", 0.3, protocol="each"),
        make_result("weak", dataset="poses", synthetic=True),
        make_result("broken", dataset="poses", outcomes=[], error="ValueError: no"),
    )


def test_compare_agrees_across_formats(cli, runs):
    rows = json.loads(cli("compare", "--format", "json").out)
    assert [row["run_id"] for row in rows] == [run.run_id for run in runs]
    assert [row["accuracy"] for row in rows] == pytest.approx([run.accuracy for run in runs])
    assert [row["verdict"] for row in rows] == ["reference", "worse", "reference", None]
    output = cli("compare", "--format", "csv")
    assert list(pd.read_csv(io.StringIO(output.out)).method) == ["'=1+1", "weak", "weak", "broken"]
    assert "The clips are synthetic" in output.err
    for output_format in ("table", "markdown", "latex"):
        text = cli("compare", "--format", output_format).out
        for expected in (f"{100 * runs[1].accuracy:.1f} (", "(synthetic data)", "broken"):
            assert expected in text
    arguments = ["--dataset", "gestures", "--format", "latex", "--table", "differences"]
    assert cli("compare", *arguments).out.count(r"\begin{table}") == 1


def test_compare_overall_agrees_across_formats(cli, workspace):
    results = [
        add_test_conditions(make_result(name, accuracy, dataset=dataset), error_rate)
        for name, accuracy, error_rate in [("fragile", 1, 0.33), ("robust", 0.7, 0)]
        for dataset in ("one", "two")
    ]
    log_results(workspace, *results, make_result("broken", outcomes=[], error="no"))
    output = cli("compare", "--overall", "--format", "json")
    (pair,) = json.loads(output.out)
    assert (pair["method"], pair["reference"], pair["verdict"]) == ("robust", "fragile", "worse")
    assert pair["difference"] == pytest.approx(results[2].accuracy - 1)
    assert (pair["subject_count"], pair["dataset_count"]) == (10, 2)
    assert "broken on gestures" in output.err
    assert bench_core.compare(overall=True).to_dict("records") == [pair]
    text = cli("compare", "--overall").out
    assert all(each in text for each in ("fragile is first overall", "same weight", "●", "broken"))
    assert cli("compare", "--overall", "--format", "latex").out.count(r"\begin{tabular}") == 1
    assert "**100.0**" in cli("compare", "--overall", "--format", "markdown").out
    assert "robust is first overall" in cli("compare", "--overall", "--condition", "jitter").out


def test_filters_select_runs_and_a_typo_gets_a_suggestion(cli, runs):
    frame = bench_core.compare("gestures", methods=["=1+1"], baseline="weak")
    assert list(zip(frame.method, frame.verdict, strict=True)) == [
        ("=1+1", "better"),
        ("weak", "reference"),
    ]
    typos = [("--dataset", "pose", "poses"), ("--method", "week", "weak")]
    for option, typo, expected in [*typos, ("--table", "leaderbord", "leaderboard")]:
        output = cli("compare", option, typo)
        assert output.status == 2
        assert f"Did you mean {expected!r}" in output.err


def test_report_writes_and_replaces_its_own_files(cli, runs, tmp_path):
    arguments = ["--output", "new/page.html", "--figures", "paper", "--figure-format", "svg"]
    for _ in range(2):
        assert cli("report", *arguments).out.strip() == str(tmp_path / "new/page.html")
    assert runs[1].run_id in (tmp_path / "new/page.html").read_text(encoding="utf-8")
    assert (tmp_path / "paper/gestures-each/confusion-weak.svg").is_file()
    (tmp_path / "directory.html").mkdir()
    assert "cannot be written" in cli("report", "--output", "directory.html").err


@pytest.mark.parametrize("name", ["report.html", "paper/poses-halves-synthetic-data/classes.pdf"])
def test_report_does_not_replace_a_foreign_file(cli, workspace, tmp_path, name):
    log_results(workspace, make_result(dataset="poses", synthetic=True))
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    output = cli("report", "--figures", "paper")
    assert (output.status, "--overwrite" in output.err) == (2, True)
    assert (tmp_path / name).read_text() == "mine"
    assert not list(tmp_path.glob("paper/*/confusion*"))
    assert cli("report", "--output", "paper.tex", "--overwrite").status == 2
    if name.endswith(".pdf"):
        assert cli("report", "--figures", "paper", "--overwrite").status == 0
        assert cli("report", "--figures", "paper").status == 0


def test_full_disk_keeps_the_previous_page(cli, workspace, tmp_path, monkeypatch):
    @contextmanager
    def open_on_full_disk(path):
        with open_atomic(path) as file:
            yield file
            file.truncate(100)
            raise OSError(errno.ENOSPC, "No space left on device")

    log_results(workspace, make_result())
    cli("report")
    page = (tmp_path / "report.html").read_bytes()
    monkeypatch.setattr("bench_core.workflows.report.open_atomic", open_on_full_disk)
    assert "No space left on device" in cli("report").err
    assert (tmp_path / "report.html").read_bytes() == page
    assert not list(tmp_path.glob("*.partial"))


def test_animations_come_from_local_data_and_only_on_request(cli, tmp_path):
    settings = ["classes=8", "depth=false", "frames=10", "subjects=4", "takes=1"]
    arguments = [word for setting in settings for word in ("--set", f"dataset.{setting}")]
    output = cli("run", "--dataset", "synthetic", "--method", "cov3dj", "--jobs", 0, *arguments)
    assert output.status == 0
    for flags in ([], ["--animations"], ["--no-animations"]):
        assert cli("report", *flags).status == 0
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert ("data-frames" in page) == (flags == ["--animations"])


def test_stored_excerpts_are_shown_only_on_request(cli, workspace, tmp_path):
    result = make_result(accuracy=0, takes=1, joints=["head", "neck"])
    result.sketches = {clip.id: [[[0, 1], [0, 0]]] for clip in result.clips}
    log_results(workspace, result)
    assert "data-frames" not in bench_core.report().read_text(encoding="utf-8")
    assert "cannot read gestures" in cli("report", "--animations").err
    assert "data-frames" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_empty_workspace_explains_how_to_get_runs(cli):
    output = cli("compare")
    assert (output.status, output.out) == (2, "")
    assert "actionbench run" in output.err


def test_published_figures_come_from_the_registry(cli, workspace):
    result = make_result("hon4d", dataset="msr-action3d")
    log_results(workspace, result.model_copy(update={"protocol": "cross-subject"}))
    row = bench_core.compare().iloc[0]
    assert row.published == pytest.approx(0.889)
    assert "Table V" in row.published_source


@pytest.mark.slow
def test_compare_lists_all_of_1500_runs(cli, workspace):
    from mlflow import MlflowClient

    names = [f"method-{index}" for index in range(1500)]
    client = MlflowClient(Tracker(workspace).uri)
    first = client.get_run(log_results(workspace, make_result(names[0], takes=1))[0].run_id)
    for seed, name in enumerate(names[1:]):  # without the metrics, which take longest
        run_id = client.create_run(first.info.experiment_id, tags=first.data.tags).info.run_id
        result = make_result(name, takes=1, seed=seed)
        client.log_text(run_id, result.model_dump_json(), "result.json")
        client.set_terminated(run_id)
    rows = json.loads(cli("compare", "--format", "json").out)
    assert sorted(row["method"] for row in rows) == sorted(names)
