"""Files written by a release still load. Never regenerate a sample; add one for a new format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import bench_core
from bench_core.results import Result

ROOT = Path(__file__).parent
FORMAT_1 = ROOT / "format-1"
MODEL_FILES = sorted(ROOT.glob("format-*/*.abm"))


def parametrize_samples(file_name):
    """Run a test on each format's directory that has this sample."""
    directories = sorted(file.parent for file in ROOT.glob(f"format-*/{file_name}"))
    return pytest.mark.parametrize("directory", directories, ids=lambda path: path.name)


def load_sample_clip():
    with np.load(FORMAT_1 / "clip.npz") as saved:
        images = {"pixels": saved["pixels"], "depth": saved["depth"], "focal": saved["focal"][()]}
        return bench_core.Clip(saved["positions"], saved["joints"].tolist(), **images)


def assert_contains(actual, expected):
    """Assert equality, except that objects at any depth may have gained keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for items in zip(actual, expected, strict=True):
            assert_contains(*items)
    else:
        assert actual == expected


@parametrize_samples("result.json")
def test_result_round_trips_all_keys(directory):
    text = (directory / "result.json").read_text(encoding="utf-8")
    result = Result.model_validate_json(text)
    assert_contains(json.loads(result.model_dump_json()), json.loads(text))


@pytest.mark.parametrize("file", MODEL_FILES, ids=lambda file: str(file.relative_to(ROOT)))
def test_saved_model_reproduces_stored_outputs(file, workspace):
    try:
        model = bench_core.load_model(file)
    except bench_core.InputError as error:
        if "pip install" not in str(error):
            raise
        pytest.skip(str(error))
    prediction = model.predict(load_sample_clip())
    for output in ("scores", "probabilities"):
        expected_file = file.with_name(f"{output}.json")
        expected = (
            json.loads(expected_file.read_text())[file.name] if expected_file.exists() else None
        )
        assert getattr(prediction, output) == pytest.approx(expected, abs=0.01)


@parametrize_samples("registry.yaml")
def test_registry_runs(directory, workspace):
    results = bench_core.run("outer", registry=directory / "registry.yaml", jobs=0)
    assert list(results.status) == ["FINISHED"] * 3


@parametrize_samples("workspace.tar.xz")
def test_workspace_gives_released_comparison(directory, tmp_path):
    shutil.unpack_archive(directory / "workspace.tar.xz", tmp_path / "released")
    comparison = bench_core.compare(workspace=tmp_path / "released" / "workspace")
    rows = comparison.set_index("run_id")
    expected_rows = json.loads((directory / "comparison.json").read_text())
    assert len(rows) == len(expected_rows)
    for expected in expected_rows:
        assert rows.method[expected["run_id"]] == expected["method"]
        assert rows.accuracy[expected["run_id"]] == pytest.approx(expected["accuracy"])


@pytest.mark.parametrize("axes", ["y-down", "z-up"])
@pytest.mark.parametrize("dataset", [None, "manifest", "preset"])
def test_format_1_model_reads_new_files_with_reflected_axes(cli, axes, dataset):
    directory = FORMAT_1 / "reflected"
    preset = {"use": "manifest", "joints": "kinect-v1", "unit": "mm", "axes": axes}
    Path("registry.yaml").write_text(json.dumps({"datasets": {"preset": preset}}))
    flags = ["--data", directory / f"{axes}.csv", *(["--dataset", dataset] if dataset else [])]
    (row,) = json.loads(cli("predict", directory / f"{axes}.abm", *flags, "--format", "json").out)
    expected_scores = json.loads((directory / "scores.json").read_text())[axes]
    assert row["scores"] == pytest.approx(expected_scores, abs=1e-3)
    assert row["probabilities"] is None


def test_format_1_model_selects_actor_by_tracked_joint_count(workspace):
    clip, model = load_sample_clip(), bench_core.load_model(FORMAT_1 / "l2.abm")
    performer = clip.positions[0].copy()
    bystander = np.broadcast_to(performer[0] + (1, 0, 0), performer.shape)
    performer[3, 5] = np.nan
    people = bench_core.Clip([performer, bystander], clip.joints)
    expected = model.predict(bench_core.Clip(bystander, clip.joints))
    assert people.actor == 0
    assert model.predict(people) == expected
    stream = model.stream()
    assert [stream.push(frame) for frame in np.stack([performer, bystander], 1)][-1] == expected


def test_format_1_stream_takes_clip_coordinates(workspace):
    clip = load_sample_clip()
    model = bench_core.load_model(FORMAT_1 / "reflected" / "y-down.abm")
    clip, stream = clip.cut(model.card.window), model.stream()
    assert [stream.push(frame) for frame in clip.positions[0]][-1] == model.predict(clip)
