"""The code of docs/networks.md runs as printed."""

import csv
import io
import json
import shlex
from pathlib import Path

import pytest

import bench_core
from bench_core.tracking import Tracker
from bench_plugins.datasets.synthetic.dataset import Synthetic
from tests.core.devtools.manual import read_code_blocks

pytest.importorskip("torch")
SMALL_DATASET = {"subjects": 4, "classes": 3, "takes": 1, "frames": 8}


def write_tutorial_files():
    """Write model.py and registry.yaml to the working directory, and return the commands."""
    *files, (_, commands) = read_code_blocks("networks.md", "Add a network")
    for _, code in files:
        Path(code.splitlines()[0].removeprefix("# ")).write_text(code)
    return [shlex.split(line)[1:] for line in commands.splitlines()]


def make_flags(*settings):
    settings += tuple(f"dataset.{name}={value}" for name, value in SMALL_DATASET.items())
    return [argument for setting in settings for argument in ("--set", setting)]


@pytest.mark.slow
def test_tutorial_network_appears_on_leaderboard(cli):
    for arguments in write_tutorial_files():
        result = cli(*arguments)
        assert result.status == 0, result.out + result.err
    rows = csv.DictReader(io.StringIO(cli("compare", "--format", "csv").out))
    (row,) = (row for row in rows if row["method"] == "my-network")
    assert float(row["accuracy"]) > 0.3  # five times chance


def test_run_records_curves_and_cost_and_notices_an_edited_module(cli, workspace):
    def run_method():
        flags = make_flags("torch.epochs=3", "torch.frames=4", "torch.early_stopping=5")
        result = cli("run", "--method", "my-network", *flags, "--jobs", "0", "--format", "json")
        assert result.status == 0, result.err
        return Tracker(workspace).get(json.loads(result.out)[0]["run_id"])

    write_tutorial_files()
    run = run_method()
    assert run.cost.parameter_count == 3 * 128 * (60 + 128 + 2) + 3 * (128 + 1)
    assert run.cost.flop_count is None
    assert run.inputs == {}  # lazily loaded descriptors are not inputs of the plugin
    assert [epoch for epoch, _ in run.outcomes[0].curves["validation_loss"]] == [1, 2, 3]
    assert run_method().run_id == run.run_id
    Path("model.py").write_text(Path("model.py").read_text().replace("width=128", "width=2"))
    assert run_method().cost.parameter_count == 3 * 2 * (60 + 2 + 2) + 3 * (2 + 1)


def test_tutorial_network_has_robustness_and_a_learning_curve(cli):
    def run_method(*options):
        flags = [*make_flags("torch.epochs=3", "torch.frames=4"), "--set", "dataset.subjects=6"]
        result = cli("run", "--method", "my-network", *flags, *options, "--jobs=0", "--format=json")
        assert result.status == 0, result.err
        return json.loads(result.out)[0]

    write_tutorial_files()
    accuracy = run_method()["accuracy"]
    row = run_method("--perturbation", "joint-loss", "--learning-curve")
    assert list(row["robustness"]["joint-loss"]) == ["0", "1", "2", "3"]
    assert list(row["learning_curve"]) == ["2", "3"]
    assert row["robustness"]["joint-loss"]["0"] == row["learning_curve"]["3"] == accuracy


def test_interrupted_run_resumes_from_its_checkpoint(workspace, monkeypatch):
    from bench_plugins.networks.training import checkpoint, step

    def run_method():
        settings = {f"dataset.{name}": value for name, value in SMALL_DATASET.items()}
        return bench_core.run(methods="torch", settings=settings | {"torch.epochs": 5}, jobs=0)

    def record_step(self, x, y):
        batches.append(y)  # one for each epoch, as there are only six clips
        if len(batches) == 4:
            raise KeyboardInterrupt
        take_step(self, x, y)

    batches, take_step = [], step.TrainingStep.__call__
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(step.TrainingStep, "__call__", record_step)
    with pytest.raises(KeyboardInterrupt):
        run_method()
    run = Tracker(workspace).get(run_method().run_id[0])
    assert len(batches) == 4 + 2
    assert len(run.outcomes[0].curves["train_loss"]) == 5


def test_saved_network_classifies_its_training_clips(cli):
    write_tutorial_files()
    flags = make_flags("torch.epochs=25", "torch.frames=8", "torch.learning_rate=0.02")
    flags += ["--jobs", "0", "--no-calibrate", "--output", "net.model"]
    result = cli("train", "--method", "my-network", *flags)
    assert result.status == 0, result.err
    model = bench_core.load_model("net.model")
    dataset = Synthetic(**SMALL_DATASET)
    records = dataset.list(None).records
    predictions = model.predict_many(map(dataset.load, records))
    assert [each.label for each in predictions] == [record.label for record in records]


def test_module_class_from_python(workspace):
    ((_, code),) = read_code_blocks("networks.md", "From Python")
    namespace = {"__name__": "__main__"}
    exec(code.replace("bench_core.run(", "bench_core.run(jobs=0, "), namespace)
    assert namespace["results"].accuracy[0] > 0.4


def test_ntu_config_resolves(cli):
    ((_, code),) = read_code_blocks("networks.md", "Built-in networks")
    Path("registry.yaml").write_text(code)
    assert cli("show", "method", "ctr-gcn-ntu").status == 0
