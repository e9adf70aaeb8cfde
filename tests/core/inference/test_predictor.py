"""A saved model predicts as its method does in a benchmark, on any compatible skeleton."""

import io
import re
import zipfile
from copy import replace
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bench_core
from bench_core import Clip, InputError
from bench_core.config import load_registry
from bench_core.config.resolve import resolve_method
from bench_core.errors import MissingExtraError
from bench_core.inference.stream import replay_clip
from bench_core.tracking import Tracker
from bench_plugins.datasets.synthetic.dataset import Synthetic
from tests.core.inference.helpers import SMALL_DATASET, assert_predictions_close, load_clips
from tests.core.toys import JOINTS, Toy

FAST_METHODS = ("prjo-dpmm", "best-skeleton", "eigenjoints")
SHORT_TRAINING = {"epochs": 1, "repeats": 1, "frames": 8}
BUILT_IN_METHODS = [
    pytest.param(name, marks=() if name in FAST_METHODS else pytest.mark.slow)
    for name in load_registry().get_names("method")
]


@pytest.mark.parametrize("method", BUILT_IN_METHODS)
def test_built_in_method_is_saved_and_predicts_as_in_benchmark(workspace, method):
    try:
        steps = resolve_method(load_registry(), method).steps
    except MissingExtraError as error:
        pytest.skip(str(error))
    settings = {
        f"{step.label}.{option}": value
        for step in steps
        for option, value in SHORT_TRAINING.items()
        if {"epochs", option} <= step.options.keys()
    }
    arguments = {"dataset": SMALL_DATASET, "protocol": "cross-subject", "settings": settings}
    model = bench_core.train(method, "model.abm", window=1000, jobs=0, **arguments)
    (run_id,) = bench_core.run(methods=method, jobs=0, **arguments).run_id
    logged = Tracker(workspace).get(run_id).to_prediction_frame().query("observed == 100")
    clips = list(map(load_clips(SMALL_DATASET).get, logged["clip"]))
    predictions = list(model.predict_many(clips))
    assert [prediction.label for prediction in predictions] == list(logged.predicted)
    with zipfile.ZipFile("model.abm") as archive:
        stored_classes = re.findall(
            r'"object": \["(.*?)", "(.*?)"', archive.read("model.json").decode()
        )
    identifiers = {
        ":".join(parts) for parts in stored_classes if not parts[0].startswith("sklearn")
    }
    assert identifiers <= {"bench_core:Layout", *model.registry.plugins.saved_classes}
    assert sum(predictions[0].probabilities.values()) == pytest.approx(1)
    short_clip = clips[0].cut(3)
    assert_predictions_close(list(replay_clip(model, short_clip))[-1], model.predict(short_clip))


def test_predict_many_equals_predict(toy_model):
    model, clips = bench_core.load_model(toy_model), list(load_clips(Toy()).values())
    expected = list(map(model.predict, clips))
    for index, prediction in enumerate(model.predict_many(iter(clips * 8))):  # three batches
        assert_predictions_close(prediction, expected[index % len(clips)])


def select_joints(clip, indices, names=None):
    return Clip(
        clip.positions[:, :, indices],
        names or [clip.joints[index] for index in indices],
        pixels=clip.pixels[:, :, indices],
        depth=clip.depth,
    )


def test_joints_are_matched_by_name_and_missing_inputs_are_named(toy_model, toy_clip):
    model = bench_core.load_model(toy_model)
    assert model.predict(select_joints(toy_clip, [3, 1, 0, 2])) == model.predict(toy_clip)
    with pytest.raises(InputError, match="lacks joints that the model needs: head"):
        model.predict(select_joints(toy_clip, [0, 2, 3]))
    with pytest.raises(InputError, match="needs depth"):
        model.predict(toy_clip.without_depth())
    with pytest.raises(InputError, match="needs 3D skeletons, got a 2D"):
        model.predict(Clip(toy_clip.positions[..., :2], JOINTS))


def test_missing_joint_is_derived_where_its_sources_are_tracked(toy_model, toy_clip):
    model = bench_core.load_model(toy_model)
    names = ["left_hip", "right_hip", "nose", "left_wrist", "right_wrist"]
    clip = select_joints(toy_clip, [0, 0, 1, 2, 3], names)
    positions, expected_positions = clip.positions.copy(), toy_clip.positions.copy()
    positions[:, :, :2, 0] += (-0.1, 0.1)
    positions[0, 4, 0] = expected_positions[0, 4, 0] = np.nan
    assert_predictions_close(
        model.predict(replace(clip, positions=positions)),
        model.predict(replace(toy_clip, positions=expected_positions)),
    )


BONE_PLUGIN = """
import numpy as np
from bench_core import Feature, hookimpl

class Bones(Feature):
    def describe(self, clip):
        parents, children = np.transpose(clip.bones)
        return np.abs(clip.pose()[:, children] - clip.pose()[:, parents]).mean(axis=0).ravel()

@hookimpl
def register_features():
    return {"bones": Bones}
"""


class DeclaredBones(Toy):
    def load(self, record):
        return replace(super().load(record), bones=[("left_hand", "right_hand")])


def test_model_supplies_bones_of_training_skeleton(workspace, toy_clip):
    Path("bones.py").write_text(BONE_PLUGIN)
    Path("registry.yaml").write_text("plugins: [bones.py]")
    method = {"name": "bones", "features": ["bones"], "learners": ["l2"]}
    model = bench_core.train(method, "model.abm", dataset=DeclaredBones(), window=99, jobs=0)
    assert model.card.bones == [("left_hand", "right_hand")]
    expected = model.predict(toy_clip)
    head_moved = replace(toy_clip, positions=toy_clip.positions + np.eye(4)[1, :, None])
    assert model.predict(head_moved) == expected
    stream = model.stream()
    assert [stream.push(frame) for frame in toy_clip.positions[0]][-1] == expected


@dataclass
class Interactions(Synthetic):
    """The first person always does the same, and the label is what the second does."""

    def load(self, record):
        first = super().load(self.list(None).records[0]).positions
        second = super().load(record)
        frame_count = min(first.shape[1], second.frames)
        people = [1.3 * first[0, :frame_count] + (1, 0, 0), second.positions[0, :frame_count]]
        return Clip(people, second.joints, actor=0)


def test_model_of_interactions_describes_both_people(workspace):
    dataset = Interactions(subjects=4, classes=3, takes=1, frames=12)
    model = bench_core.train("best-skeleton", "model.abm", dataset=dataset, jobs=0)
    assert model.card.person_count == 2
    records = dataset.list(None).records
    predictions = model.predict_many(map(dataset.load, records))
    assert [prediction.label for prediction in predictions] == [r.label for r in records]


@pytest.mark.parametrize("weights", ["validated", [3, 1]])
def test_nested_ensemble_predicts_as_in_benchmark(toys, toy_clip, weights):
    members = ["forest", {"inner": {"ensemble": ["deep", "sequential"]}}]
    method = {"name": "fused", "ensemble": members, "weights": weights}
    arguments = {"dataset": "toy", "protocol": "odd", "jobs": 0}
    model = bench_core.train(method, "model.abm", **arguments)
    (run_id,) = bench_core.run(methods=[method], **arguments).run_id
    logged = pd.read_parquet(io.BytesIO(toys.tracker.read_artifact(run_id, "scores.parquet")))
    predictions = model.predict_many(map(load_clips(Toy()).get, logged["clip"]))
    scores = pd.DataFrame(prediction.scores for prediction in predictions)
    np.testing.assert_allclose(scores, logged[model.card.classes], atol=1e-5)
    assert_predictions_close(list(replay_clip(model, toy_clip))[-1], model.predict(toy_clip))
