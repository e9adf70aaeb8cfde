import json

import pytest

import bench_core
from bench_core.cli.compare import print_overall
from bench_core.config import load_registry
from bench_core.storage.precomputed import read_precomputed, write_precomputed
from bench_core.tracking import Tracker
from tests.core.reporting.synthetic_results import (
    SPECIAL_NAMES,
    add_model_details,
    add_test_conditions,
    make_result,
)

PLUGIN = """\
from pathlib import Path

from bench_core import hookimpl


@hookimpl
def register_precomputed_results():
    return Path(__file__).with_name("field")
"""
BENCHMARK = """\
benchmarks:
  small:
    datasets: [synthetic]
    methods: [cov3dj, l2-skeleton]
    set: {dataset.classes: 4, dataset.depth: false, dataset.frames: 10, dataset.subjects: 6}
"""


@pytest.fixture
def field(workspace, tmp_path):
    """A registered directory with two methods on two datasets."""
    (tmp_path / "field_plugin.py").write_text(PLUGIN)
    (tmp_path / "registry.yaml").write_text(f"plugins: [field_plugin.py]\n{BENCHMARK}")
    for dataset in ("one", "two"):
        for method, accuracy in [("strong", 1), ("weak", 0)]:
            write_precomputed(make_result(method, accuracy, dataset=dataset), tmp_path / "field")
    return tmp_path / "field"


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_round_trip_keeps_predictions_and_is_stable(tmp_path):
    options = {"classes": SPECIAL_NAMES, "protocol": "each", "seeds": 2, "early": True}
    result = add_model_details(add_test_conditions(make_result("../a/b", dataset="..", **options)))
    write_precomputed(result, tmp_path / "field")
    (loaded,) = read_precomputed(tmp_path / "field")
    assert loaded.precomputed
    assert loaded.model_dump() == result.model_dump() | {"weights": None, "joints": []}
    files = read_files(tmp_path)
    write_precomputed(loaded, tmp_path / "field")
    assert read_files(tmp_path / "field") == files


def test_files_hold_no_recording_path_or_run_id(tmp_path):
    result = make_result(
        config={"method": {"learners": [{"torch": {"module": "/home/ann/model.py:Net"}}]}},
        inputs={"/home/ann/weights": "digest"},
        excluded={"clip": "/home/ann/clip.txt is empty"},
        sketches={"clip0": [[[0.125, 0.25]]]},
        run_id="0123abcd",
    )
    write_precomputed(result, tmp_path)
    content = b"".join(read_files(tmp_path).values())
    assert b"model.py:Net" in content
    assert not any(text in content for text in (b"/home", b"0.125", b"0123abcd"))


def test_changed_splits_delete_the_outdated_methods(tmp_path):
    write_precomputed(make_result("old"), tmp_path)
    result = make_result("new")
    result.splits[0].train.pop()
    assert [path.stem for path in write_precomputed(result, tmp_path)] == ["old"]
    assert [each.method for each in read_precomputed(tmp_path)] == ["new"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("clips.csv", "clip1,", "other,"), ("methods/weak.json", '"trials"', "trials")],
)
def test_corrupted_file_is_an_input_error(cli, field, name, old, new):
    path = field / "one/halves" / name
    path.write_text(path.read_text().replace(old, new))
    output = cli("compare", "--precomputed")
    assert output.status == 2
    assert ".json: is not a valid precomputed result" in output.err


def test_empty_workspace_shows_the_marked_field(cli, field, tmp_path):
    methods = ["--method", "strong", "--method", "weak", "--precomputed"]
    (pair,) = json.loads(cli("compare", "--overall", "--format", "json", *methods).out)
    assert (pair["method"], pair["verdict"], pair["method_precomputed"]) == ("weak", "worse", True)
    assert "strong†" in cli("compare", "--overall", *methods).out
    assert cli("report", *methods).status == 0
    assert "strong is first overall" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_local_runs_are_ranked_in_the_field(workspace, field, capsys):
    results = [
        Tracker(workspace).log_result(make_result("mine", dataset=name)) for name in ("one", "two")
    ]
    frame = bench_core.compare(methods=["mine", "strong", "weak"], overall=True, precomputed=True)
    assert frame[["method", "reference", "verdict"]].to_numpy().tolist() == [
        ["mine", "strong", "worse"],
        ["weak", "strong", "worse"],
        ["weak", "mine", "worse"],
    ]
    print_overall(results, load_registry())
    text = capsys.readouterr().out
    assert "mine has rank 2 of 3 on 2 datasets" in text
    assert "better than mine: strong. Significantly worse than mine: weak." in text


def test_named_run_on_other_clips_is_refused(cli, field, tmp_path):
    files = read_files(field)
    (tmp_path / "result.json").write_text(make_result(dataset="one", takes=1).model_dump_json())
    output = cli("precompute", field, "--run", "result.json")
    assert (output.status, "other clips" in output.err) == (2, True)
    assert read_files(field) == files


def test_precompute_runs_resumes_and_exports(cli, workspace, field, tmp_path):
    def run_precompute(directory, *flags):
        output = cli("precompute", directory, *flags, "--benchmark", "small", "--jobs", 0)
        assert output.status == 0, output.err
        return {each.method: each for each in read_precomputed(tmp_path / directory)}

    first = run_precompute("a", "--method", "cov3dj", "--learning-curve")
    assert run_precompute("b", "--export-only").keys() == first.keys() == {"cov3dj"}
    exported = run_precompute("a")
    assert exported["cov3dj"].learning_curve == first["cov3dj"].learning_curve != {}
    runs = Tracker(workspace).list_results()
    files = read_files(tmp_path / "a")
    run_precompute("a")
    assert (len(Tracker(workspace).list_results()), read_files(tmp_path / "a")) == (
        len(runs),
        files,
    )
    for run in runs:
        assert exported[run.method].to_prediction_frame().equals(run.to_prediction_frame())
    (tmp_path / "result.json").write_text(make_result("gpu", imported=True).model_dump_json())
    flags = ["--run", runs[0].run_id, "--run", "result.json"]
    assert run_precompute("c", *flags).keys() == {"cov3dj", "gpu"}
