"""A model file gives the predictions of the trained method, or is rejected."""

import json
import shutil
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import bench_core
from bench_core import InputError
from bench_core.config import load_registry
from bench_core.inference.model_file import read_model
from bench_core.inference.predictor import TrainedModel
from tests.core.inference.helpers import load_clips
from tests.core.toys import Toy

PLUGIN = """
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from bench_core import Feature, hookimpl

class Encoder(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return 1 * (X - self.mean_)

class Pose(Feature):
    def describe(self, clip):
        return np.append(clip.pose().mean(axis=0).ravel(), 1e6)

    def encoder(self):
        return Encoder()

class Nearest:
    def fit(self, X, y):
        self.means_ = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
        return self

    def decision_function(self, X):
        return -np.square(X[:, None] - self.means_).sum(axis=2)

    def predict(self, X):
        return self.decision_function(X).argmax(axis=1)

@hookimpl
def register_features():
    return {"pose": Pose}

@hookimpl
def register_learners():
    return {"nearest": Nearest}
"""
REGISTRY = (
    "plugins: [toys.py, {files}]\nmethods: {{mine: {{features: [pose], learners: [nearest]}}}}"
)


@pytest.fixture
def plugin_model(train_toy):
    """The path of a model whose feature, encoder and learner are in mine.py."""
    Path("mine.py").write_text(PLUGIN)
    Path("registry.yaml").write_text(REGISTRY.format(files="mine.py"))
    result = train_toy("mine")
    assert result.status == 0, result.err
    return "toy.abm"


def rewrite_index(file, old, new):
    with zipfile.ZipFile(file) as original, zipfile.ZipFile("edited.abm", "w") as edited:
        assert old.encode() in original.read("model.json")
        for name in original.namelist():
            edited.writestr(name, original.read(name).replace(old.encode(), new.encode()))
    return "edited.abm"


def test_new_process_predicts_the_same_after_plugin_moves(toy_model, shell, tmp_path):
    model, clips = bench_core.load_model(toy_model), load_clips(Toy())
    predictions = zip(clips, model.predict_many(clips.values()), strict=True)
    expected = [{"clip": clip_id} | asdict(prediction) for clip_id, prediction in predictions]
    (tmp_path / "moved").mkdir()
    for name in ("toys.py", "registry.yaml"):
        shutil.move(name, "moved")
    result = shell("predict", toy_model, "--registry", "moved/registry.yaml", "--format", "json")
    assert json.loads(result.out) == expected


def test_moved_plugin_is_not_confused_with_class_of_same_name(plugin_model, toy_clip):
    expected = bench_core.load_model(plugin_model).predict(toy_clip)
    Path("mine.py").rename("renamed.py")
    other_plugin = PLUGIN.replace("1 * (X", "-1 * (X").replace("-np.square", "np.square")
    Path("other.py").write_text(other_plugin.replace('": ', '-2": '))
    for files in ("other.py, renamed.py", "renamed.py, other.py"):
        Path("registry.yaml").write_text(REGISTRY.format(files=files))
        assert bench_core.load_model(plugin_model).predict(toy_clip) == expected


def test_edited_plugin_is_rejected_unless_its_output_is_unchanged(plugin_model, toy_clip, cli):
    expected = bench_core.load_model(plugin_model).predict(toy_clip)
    edits = {
        ("clip.pose().mean(axis=0)", "clip.pose().max(axis=0)"): "the feature pose no longer",
        ("mean(axis=0).ravel()", "mean(axis=0).T.ravel()"): "the feature pose no longer",
        ("clip.pose()", "clip.pose()[:, :2]"): "the feature pose no longer",
        ("clip.pose()", "clip.no_such_method()"): "AttributeError",
        ("1 * (X", "-1 * (X"): "the encoder of pose no longer",
        ("-np.square", "np.square"): "the learner nearest no longer",
    }
    for (old, new), expected_message in edits.items():
        Path("mine.py").write_text(PLUGIN.replace(old, new))
        result = cli("predict", plugin_model)
        assert (result.status, result.out) == (2, "")
        assert expected_message in result.err
    Path("mine.py").write_text(
        PLUGIN.replace("clip.pose().mean(axis=0)", "np.mean(clip.pose(), 0)")
    )
    assert bench_core.load_model(plugin_model).predict(toy_clip) == expected


def test_model_file_contains_no_training_frame(train_toy):
    train_toy("plain")
    content = Path("toy.abm").read_bytes()
    frames = np.concatenate([clip.positions[0] for clip in load_clips(Toy()).values()])
    assert not any(frame[0].tobytes() in content for frame in frames)


def test_existing_file_is_kept_without_overwrite(toy_model, train_toy):
    assert train_toy("plain").status == 2
    assert bench_core.load_model(toy_model).card.method == "deep"


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ("self.mean_ = ", "self.function_, self.mean_ = np.abs, ", "only a pickle"),
        ("return Encoder()", "return type('Local', (Encoder,), {})()", "needs the class Local"),
    ],
)
def test_model_that_would_not_load_replaces_nothing(
    plugin_model, train_toy, old, new, expected_message
):
    content = Path(plugin_model).read_bytes()
    Path("mine.py").write_text(PLUGIN.replace(old, new))
    result = train_toy("mine", "--overwrite")
    assert result.status == 2
    assert expected_message in result.err
    assert Path(plugin_model).read_bytes() == content


def test_corrupted_file_is_never_read_as_another_model(toy_model, toy_clip, tmp_path):
    content, registry, file = Path(toy_model).read_bytes(), load_registry(), tmp_path / "bad.abm"
    expected, rejection_count = bench_core.load_model(toy_model).predict(toy_clip), 0
    for offset in np.random.default_rng(0).integers(len(content), size=40):
        flipped = content[:offset] + bytes([content[offset] ^ 4]) + content[offset + 1 :]
        for corrupted in (content[:offset], flipped):
            file.write_bytes(corrupted)
            try:
                model = TrainedModel(read_model(file, registry.plugins), registry)
            except InputError as error:
                rejection_count += "is damaged" in str(error)
            else:
                assert model.predict(toy_clip) == expected
    assert rejection_count > 60


def test_later_format_and_foreign_class_are_rejected(toy_model):
    with pytest.raises(InputError, match="upgrade actionbench"):
        bench_core.load_model(rewrite_index(toy_model, '"format": 2', '"format": 3'))
    scaler = '"sklearn.preprocessing._data", "StandardScaler"'
    with pytest.raises(InputError, match="no loaded plugin"):
        bench_core.load_model(rewrite_index(toy_model, scaler, '"subprocess", "Popen"'))


def test_only_dataset_options_can_be_set(toy_model, cli):
    result = cli("predict", toy_model, "--set", "toy-ridge.alpha=5")
    assert result.status == 2
    assert "cannot set toy-ridge.alpha=5" in result.err


NETWORK = """
from pathlib import Path
from torch import nn

Path("imported").touch()

class Net(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.linear = nn.Linear(12, num_classes)

    def forward(self, x):
        return self.linear(x.mean(dim=(2, 4)).flatten(1))
"""


@pytest.mark.slow
def test_network_is_imported_only_if_registry_or_command_names_it(train_toy, shell):
    pytest.importorskip("torch")
    Path("model.py").write_text(NETWORK)
    setting = ["--set", "torch.module=model.py:Net"]
    assert train_toy("torch", *setting, "--set", "torch.epochs=2").status == 0
    Path("imported").unlink()
    result = shell("predict", "toy.abm")
    assert (result.status, Path("imported").exists()) == (2, False)
    assert "model.py:Net" in result.err
    assert shell("predict", "toy.abm", *setting).status == 0
