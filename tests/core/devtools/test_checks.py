"""Each contract check detects the violation that it tests for."""

from copy import replace
from dataclasses import dataclass
from itertools import count

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from bench_core import Augmentation, Clip, Feature, Layout, Perturbation, Protocol, Split
from bench_core.devtools.checks.fixtures import SampleDataset
from bench_core.testing import check_plugin

CALL_COUNTER = count()


class MeanPose(Feature):
    def describe(self, clip):
        return clip.pose().mean(axis=0).ravel()


class UnseededEncoder(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.offset_ = np.random.default_rng().random()
        return self

    def transform(self, X):
        return X + self.offset_


def make_feature_class(**members):
    return type("Faulty", (MeanPose,), members | {"__module__": __name__})


def describe_modifying_clip(self, clip):
    clip.positions = clip.positions - clip.positions.mean(axis=2, keepdims=True)
    return MeanPose.describe(self, clip)


def describe_with_state(self, clip):
    self.first = getattr(self, "first", MeanPose.describe(self, clip))
    return MeanPose.describe(self, clip) - self.first


@dataclass
class WrongEncoderOptions(MeanPose):
    scale: float = 2.0
    encoder_options = ("scale",)

    def describe(self, clip):
        return self.scale * super().describe(clip)


class Ridge(RidgeClassifier):
    def __init__(self, alpha=1.0):
        super().__init__(alpha)


def make_learner_class(**members):
    return type("Faulty", (Ridge,), members)


def fit_modifying_input(self, X, y):
    X -= X.mean(axis=0)
    return Ridge.fit(self, X, y)


def score_with_batch_mean(self, X):
    return Ridge.decision_function(self, X - X.mean(axis=0))


def fit_without_seed(self, X, y):
    return Ridge.fit(self, X + np.random.default_rng().random(X.shape), y)


def validate_on_training_rows(self, X, y, folds, candidates):
    scores = np.empty((len(y), 3))
    for train_indices, validation_indices in folds:
        is_train_class = np.isin(range(3), y[train_indices])
        scores[validation_indices] = np.where(
            is_train_class, self.fit(X, y).decision_function(X[validation_indices]), -9
        )
    return [scores] * len(candidates)


class DropsDepth(Augmentation):
    def apply(self, clip):
        return Clip(clip.positions[:, ::-1], clip.joints)


class Jitter(Perturbation):
    strengths = (0.01, 0.02, 0.04)

    def apply(self, clip, strength, random):
        noise = strength * random.standard_normal(clip.positions.shape)
        return replace(clip, positions=clip.positions + noise)


def make_perturbation_class(**members):
    return type("Faulty", (Jitter,), members)


class Overlapping(Protocol):
    def splits(self, records):
        return [Split("all", range(10), range(9, 20))]


class Shuffled(Protocol):
    def splits(self, records):
        order = np.random.default_rng().permutation(len(records)).tolist()
        return [Split("any", order[:20], order[20:])]


class IntegerSubjects(SampleDataset):
    def list(self, path):
        listing = super().list(path)
        return replace(listing, records=[replace(r, subject=1) for r in listing.records])


class NondeterministicDataset(SampleDataset):
    def load(self, record):
        return super().load(replace(record, detail=next(CALL_COUNTER)))


FAULTY_PLUGINS = {
    "shapes and layout: .*differ in shape": make_feature_class(
        describe=lambda _, c: c.pose().ravel()
    ),
    "should yield a vector": make_feature_class(describe=lambda _, clip: clip.pose()[0]),
    "layout has 3 columns, expected 60": make_feature_class(
        layout=lambda *_: Layout(["a", "b", "c"])
    ),
    "NaN or infinity": make_feature_class(describe=lambda *_: np.array([np.nan])),
    "the clip has no depth": make_feature_class(describe=lambda _, clip: clip.depth[0, 0]),
    "describe must be deterministic": make_feature_class(
        describe=lambda *_: np.array([next(CALL_COUNTER)])
    ),
    "two encoders with the same seed differ": make_feature_class(
        encoder=lambda _: UnseededEncoder()
    ),
    "describe modified its input": make_feature_class(describe=describe_modifying_clip),
    "the encoder modified its input": make_feature_class(
        encoder=lambda _: StandardScaler(copy=False)
    ),
    "depends on the preceding clips": make_feature_class(describe=describe_with_state),
    "encoding depends on the other test clips": make_feature_class(
        encoder=lambda _: FunctionTransformer(lambda X: X - X.mean(axis=0))
    ),
    r"given a clip of 1 frame, IndexError.*test_checks.py, line \d+": make_feature_class(
        describe=lambda _, clip: clip.pose()[1].ravel()
    ),
    "given a clip in which nobody is tracked": make_feature_class(
        describe=lambda _, clip: clip.pose()[0].ravel() / clip.pose().max()
    ),
    "other skeletons: given 15 joints": make_feature_class(
        describe=lambda _, clip: clip.pose()[0, 19]
    ),
    "describe_prefixes differs from describe at length 1": make_feature_class(
        describe_prefixes=lambda self, clip, lengths: [self.describe(clip)] * len(lengths)
    ),
    "follow differs from describe at frame 2": make_feature_class(
        follow=lambda self: lambda clip: self.describe(clip.cut(1))
    ),
    "encoder options: given no value for 'scale'": WrongEncoderOptions,
    "predict must give a training class": make_learner_class(
        predict=lambda _, X: np.full(len(X), "wave")
    ),
    "two fits with the same seed differ": make_learner_class(fit=fit_without_seed),
    "fit modified its arguments": make_learner_class(fit=fit_modifying_input),
    "result depends on the other test clips": make_learner_class(
        decision_function=score_with_batch_mean
    ),
    r"validate must give finite scores of shape \(2, 48, 3\)": make_learner_class(
        validate=lambda self, X, y, folds, candidates: np.zeros((1, len(y), 3))
    ),
    "that class has the highest score": make_learner_class(
        validate=lambda self, X, y, folds, candidates: [np.eye(3)[y]] * len(candidates)
    ),
    "validate scores 100% on noise": make_learner_class(validate=validate_on_training_rows),
    "must keep the clip's depth": DropsDepth,
    "`strengths` must have 3 values": make_perturbation_class(strengths=(1, 2)),
    "deterministic given its arguments": make_perturbation_class(
        apply=lambda self, clip, strength, _: Jitter.apply(
            self, clip, strength, np.random.default_rng()
        )
    ),
    "changed the clip at strength 0": make_perturbation_class(
        apply=lambda self, clip, strength, random: Jitter.apply(self, clip, strength + 1, random)
    ),
    "`changes_skeleton` is False": make_perturbation_class(changes_skeleton=False),
    "uses a clip twice": Overlapping,
    "the splits differ": Shuffled,
    "must be strings": IntegerSubjects,
    "differs between two calls of load": NondeterministicDataset,
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("expected_message", FAULTY_PLUGINS)
def test_violation_is_reported(expected_message):
    with pytest.raises(AssertionError, match=expected_message):
        check_plugin(FAULTY_PLUGINS[expected_message])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "plugin", [MeanPose, Jitter, Ridge, SampleDataset, ExtraTreesClassifier(3), PCA(5)]
)
def test_valid_plugins_pass(plugin):
    check_plugin(plugin)


def test_rejected_skeleton_warns():
    thumbs = make_feature_class(describe=lambda _, clip: clip.pose(["left_thumb"])[0, 0])
    with pytest.warns(UserWarning, match="it rejects 15 joints: the skeleton lacks left_thumb"):
        check_plugin(thumbs)


def test_all_checks_skipped_fails():
    with pytest.raises(AssertionError, match=r"could not be checked\n.*needs its files"):
        check_plugin(type("OnDisk", (SampleDataset,), {"reads_files": True}))


PLUGIN_SOURCE = """
from bench_core import Feature, hookimpl

class Second(Feature):
    def describe(self, clip):
        return clip.pose()[1].ravel()

@hookimpl
def register_features():
    return {"second": Second}
"""


@pytest.mark.parametrize("names", [[], ["second"], ["mine.py"]])
def test_command_reports_file_and_line_of_user_plugin(cli, write_file, names):
    write_file("mine.py", PLUGIN_SOURCE)
    write_file("registry.yaml", "" if names == ["mine.py"] else "plugins: [mine.py]")
    result = cli("plugin", "check", *names)
    assert result.status == 1
    assert result.out.startswith("feature second: ")
    assert "FAILED short clips" in result.out
    assert "mine.py, line 5" in result.out
    assert "skeleton-ftp" not in result.out


def test_command_fails_on_load_and_resolution_errors(cli, write_file):
    write_file("mine.py", "import no_such_library")
    write_file("registry.yaml", "plugins: [mine.py]\nmethods: {mine: {extends: l3}}")
    result = cli("plugin", "check")
    assert result.status == 1
    assert "No module named 'no_such_library'" in result.out
    assert "unknown method 'l3'" in result.out


@pytest.mark.parametrize("name", ["skeleton-fpt", "absent.py"])
def test_unknown_name_exits_with_2(cli, name):
    assert cli("plugin", "check", name).status == 2
