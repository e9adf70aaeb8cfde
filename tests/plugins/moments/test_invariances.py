"""Classes that differ only in side or in duration, with no option set."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import kernel_ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_predict

import bench_core
from bench_core import Clip, make_subject_folds
from bench_plugins.moments import KernelRidge, Mirror, Prefix, SkeletonMoments
from bench_plugins.moments.invariances import predict_held_out
from bench_plugins.preprocessing.timeseries import resample_series
from tests.plugins.clips import generate_clip

PATHS = {
    "wave": lambda t: [np.sin(6 * np.pi * t), 2 * np.sin(np.pi * t), 0 * t],
    "throw": lambda t: [0 * t, 2 * np.sin(np.pi * t), -2 * t],
    "point": lambda t: [2 * t, t, 0 * t],
}


def make_clips(labels, subject_count=4):
    """Return clips, labels and subjects. A label names a path, and maybe "left" or "slow"."""
    (template,), generator = generate_clip(depth=False, joints=15), np.random.default_rng(0)
    arm = [
        index
        for index, joint in enumerate(template.joints)
        if joint in ("right_elbow", "right_wrist", "right_hand")
    ]
    samples = []
    for subject, label, _ in np.ndindex(subject_count, len(labels), 2):
        words, time = labels[label].split(), np.linspace(0, 1, 30) ** generator.uniform(0.8, 1.2)
        pose = template.pose()[0] + generator.normal(0, 0.004, (30, 15, 3))
        pose[:, arm] += (0.12 + 0.01 * subject) * np.transpose(PATHS[words[0]](time))[:, None]
        frame_count = generator.integers(32, 40) * (2 if "slow" in words else 1)
        clip = Clip(resample_series(pose, frame_count), template.joints)
        samples.append((Mirror().apply(clip) if "left" in words else clip, labels[label], subject))
    clips, labels, subjects = zip(*samples, strict=True)
    return clips, np.array(labels), np.array(subjects)


def fit_best_skeleton(clips, labels, subjects):
    """Return the fitted learner, and a function that predicts clips."""
    feature, count = SkeletonMoments(), len(clips)
    variants = [*clips, *map(Mirror().apply, clips), *map(Prefix().apply, clips)]
    encoder = feature.encoder()
    X = encoder.fit_transform([feature.describe(clip) for clip in variants])
    learner = KernelRidge(sharpness=0.5).fit(
        X,
        np.tile(labels, 3),
        progress=np.repeat([1, 1, 0.5], count),
        layout=feature.layout(clips[0].joints, X.shape[1]),
        groups=np.tile(subjects, 3),
        clips=np.tile(np.arange(count), 3),
        augmentations=np.repeat(["", "mirror", "opening"], count),
    )
    return learner, lambda new: learner.predict(encoder.transform(list(map(feature.describe, new))))


def test_held_out_scores_equal_refitting_without_each_fold():
    X, targets = np.random.default_rng(0).normal(size=(2, 30, 4))
    kernel, folds = rbf_kernel(X), make_subject_folds(np.arange(30) % 7, 5)
    oracle = kernel_ridge.KernelRidge(alpha=0.1, kernel="precomputed")
    expected = cross_val_predict(oracle, kernel, targets, cv=folds)
    assert_allclose(predict_held_out(kernel, targets, folds, 0.1), expected, atol=1e-9)


def test_mirror_is_dropped_only_for_classes_that_differ_in_side():
    learner, predict = fit_best_skeleton(*make_clips(["throw", "throw left", "wave", "point"]))
    assert learner.excluded_classes_ == {"mirror": ["throw", "throw left"]}
    assert learner.column_scales_[-1] == 0
    clips, _, _ = make_clips(["throw left", "throw", "wave left", "point left"], subject_count=5)
    assert predict(clips[-8::2]).tolist() == ["throw left", "throw", "wave", "point"]


def test_duration_is_used_if_two_classes_differ_in_speed():
    clips, labels, subjects = make_clips(["wave", "wave slow", "throw"], subject_count=6)
    learner, predict = fit_best_skeleton(clips[:24], labels[:24], subjects[:24])
    assert learner.column_scales_[-1] > 0
    assert learner.excluded_classes_["mirror"] == []
    assert predict(clips[24:]).tolist() == labels[24:].tolist()


def test_one_training_subject_is_enough_to_find_the_side():
    clips, labels, subjects = make_clips(["throw", "throw left"], subject_count=3)
    learner, _ = fit_best_skeleton(clips, labels, 0 * subjects)
    assert learner.excluded_classes_ == {"mirror": ["throw", "throw left"]}


@pytest.mark.slow
def test_best_skeleton_separates_side_and_speed_with_default_options(workspace):
    clips, labels, subjects = make_clips(["throw", "throw left", "wave", "wave slow", "point"], 6)
    dataset = bench_core.Arrays(
        [clip.pose() for clip in clips], labels, subjects, joints=clips[0].joints
    )
    results = bench_core.run(dataset=dataset, methods=["best-skeleton"], jobs=0)
    assert results.accuracy.tolist() == [1]


@pytest.mark.real_data
def test_ten_real_clips_of_each_side_are_enough(workspace):
    """Mirroring every training clip would score 50%. Without mirror images, 85% is possible."""
    dataset = bench_core.load_dataset("utkinect")
    indices = [index for index, label in enumerate(dataset.labels) if label == "throw"]
    clips = [dataset.clips[index] for index in indices]
    arrays = bench_core.Arrays(
        [clip.pose() for clip in (*clips, *map(Mirror().apply, clips))],
        ["recorded"] * len(clips) + ["mirrored"] * len(clips),
        [dataset.subjects[index] for index in indices] * 2,
        clips[0].joints,
    )
    protocol = bench_core.FixedSubjects([1, 3, 5, 7, 9])
    results = bench_core.run(dataset=arrays, protocol=protocol, methods="best-skeleton", jobs=0)
    assert results.accuracy[0] >= 0.85
