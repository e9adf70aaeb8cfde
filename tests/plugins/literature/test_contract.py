"""The plugin contract, for every published method."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from bench_core import Clip, InputError
from bench_plugins.literature import (
    DLGSGC,
    JAS,
    MMTW,
    NBNN,
    ActionletEnsemble,
    FScoreSVM,
    LieCurve,
    OrderletBoost,
    PostureHMM,
    WarpedSVM,
    register_features,
)
from tests.plugins.clips import make_partial_clip
from tests.plugins.literature.clips import REQUIRES_HMMLEARN, get_action_clip

FEATURES = pytest.mark.parametrize("feature", register_features().values())
SEQUENCE_LEARNERS = pytest.mark.parametrize(
    "learner",
    [
        NBNN,
        pytest.param(PostureHMM, marks=REQUIRES_HMMLEARN),
        WarpedSVM,
        MMTW,
        DLGSGC,
        OrderletBoost,
    ],
)


@FEATURES
@pytest.mark.parametrize("joints", [15, 20, 25])
def test_descriptor_is_finite_with_constant_width(feature, joints):
    clip = get_action_clip(joints=joints)
    untracked = Clip(0 * clip.positions, clip.joints, pixels=0 * clip.pixels, depth=clip.depth)
    blank = Clip(clip.positions, clip.joints, pixels=clip.pixels, depth=0 * clip.depth)
    values = [
        feature().describe(variant)
        for variant in (clip, clip.cut(1), clip.cut(2), untracked, blank)
    ]
    if (encoder := feature().encoder()) is not None:
        values = encoder.fit_transform(values)
    assert all(np.isfinite(value).all() and value.dtype == np.float32 for value in values)
    assert {value.ndim for value in values} == {1 if feature.yields == "vector" else 2}
    (width,) = {value.shape[-1] for value in values}
    assert len(feature().layout(clip.joints, width)) == width


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("learner", [ActionletEnsemble, FScoreSVM])
def test_scikit_learn_estimator_checks(learner):
    check_estimator(learner(C=1), on_skip=None)


@SEQUENCE_LEARNERS
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [["a", "b", "c"], ["a", "b", "b"], ["a", "a", "a"]])
def test_sequence_learner_accepts_single_frames_and_any_class_count(learner, labels, caplog):
    clips = list(np.eye(3, dtype=np.float32)[:, None])
    model = learner().fit(clips, np.array(labels))
    assert list(model.predict(clips)) == labels
    assert np.isfinite(model.decision_function([np.ones((7, 3), dtype=np.float32)])).all()
    assert not caplog.records


@SEQUENCE_LEARNERS
def test_identical_clips_get_finite_scores(learner):
    clips = [np.zeros((4, 5), dtype=np.float32)] * 6
    assert np.isfinite(learner().fit(clips, np.arange(6) % 3).decision_function(clips)).all()


@pytest.mark.parametrize("kind", ["arms", "hand", "points", "joint"])
@pytest.mark.parametrize(
    "feature", [f for f in register_features().values() if "depth" not in f.needs]
)
def test_partial_skeleton_is_described_or_refused(feature, kind):
    clip = make_partial_clip(kind)
    if feature in (JAS, LieCurve) and not clip.bones:
        with pytest.raises(InputError, match="needs at least 2 bones, but the skeleton has 0"):
            feature().describe(clip)
    else:
        descriptor = feature().describe(clip)
        assert np.isfinite(descriptor).all()
        assert descriptor.any()
