"""Nothing fitted may depend on a test subject, and no prediction on frames after the cut."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import bench_core
from bench_core import Clip
from bench_core.config import load_registry
from bench_core.config.resolve import resolve_method
from bench_core.inference.serialization import serialize_state
from bench_core.tracking import Tracker
from bench_plugins.datasets.synthetic.dataset import Synthetic


@dataclass
class CorruptedSynthetic(Synthetic):
    """The clips of `corrupted_subjects` are corrupted after `intact_fraction` of their frames."""

    corrupted_subjects: tuple[int, ...] = ()
    intact_fraction: float = 0.0

    def list(self, path):
        listing = super().list(path)
        if self.intact_fraction:
            return listing
        records = [
            replace(r, label=listing.classes[0]) if int(r.subject) in self.corrupted_subjects else r
            for r in listing.records
        ]
        return replace(listing, records=records)

    def load(self, record):
        clip = super().load(record)
        positions, pixels, depth = clip.positions.copy(), clip.pixels.copy(), clip.depth.copy()
        cut = int(np.ceil(clip.frames * self.intact_fraction))
        positions[:, max(cut - 2, 0) : cut + 1, 7] = np.nan  # a gap across the cut, to be filled
        if int(record.subject) in self.corrupted_subjects:
            random = np.random.default_rng(0)
            positions[:, cut:] += random.normal(size=positions[:, cut:].shape)
            pixels[:, cut:] += 9
            depth[cut:] //= 2
        return Clip(positions, clip.joints, pixels=pixels, depth=depth)


def make_dataset(**corruption):
    return CorruptedSynthetic(subjects=4, classes=3, takes=1, frames=10, **corruption)


@pytest.mark.parametrize("method", ["mmmp", "prjo-dpmm"])
def test_fitted_state_is_independent_of_test_subjects(workspace, tmp_path, method):
    """A saved model holds all that was fitted: scalers, codebooks, chosen values and weights."""

    def fit_state(name, corrupted_subjects):
        arguments = {
            "dataset": make_dataset(corrupted_subjects=corrupted_subjects),
            "protocol": "cross-subject",
            "jobs": 0,
        }
        trained = bench_core.train(method, tmp_path / name, **arguments)
        blobs = []
        state = serialize_state([trained.fitted.encoders, trained.fitted.stages], blobs, {})
        return trained.card.config, trained.card.validation_accuracy, state, blobs

    clean = fit_state("clean", ())
    assert fit_state("test set corrupted", (2, 4)) == clean
    assert fit_state("training set corrupted", (1,)) != clean


def test_predictions_are_independent_of_other_test_subjects(workspace):
    def run_method(corrupted_subjects):
        (run_id,) = bench_core.run(
            dataset=make_dataset(corrupted_subjects=corrupted_subjects), methods="l2", jobs=0
        ).run_id
        result = Tracker(workspace).get(run_id)
        predictions = result.to_prediction_frame().query("subject == '2'").predicted.tolist()
        return result.outcomes[0].chosen, result.validation_accuracy, result.weights, predictions

    assert run_method((4,)) == run_method(())


def test_predictions_ignore_frames_after_cut(workspace):
    def predict_prefixes(corrupted_subjects):
        dataset, methods = (
            make_dataset(corrupted_subjects=corrupted_subjects, intact_fraction=0.5),
            ["l2", "prjo-dpmm"],
        )
        runs = bench_core.run(dataset=dataset, methods=methods, early=True, jobs=0).run_id
        return [Tracker(workspace).get(run).outcomes[0].predicted for run in runs]

    clean, corrupted = predict_prefixes(()), predict_prefixes((2, 4))
    assert clean != corrupted
    for before, after in zip(clean, corrupted, strict=True):
        assert list(before) == list(range(10, 101, 10))
        assert [before[percentage] for percentage in (10, 20, 30, 40, 50)] == [
            after[s] for s in range(10, 51, 10)
        ]


@pytest.mark.parametrize("method", ["mmmp", "prjo-dpmm"])
def test_descriptors_ignore_frames_after_cut(method):
    clean, corrupted = (
        make_dataset(corrupted_subjects=corrupted_subjects, intact_fraction=0.5)
        for corrupted_subjects in ((), (1,))
    )
    record = clean.list(None).records[0]
    for step in resolve_method(load_registry(), method).features:
        before, after = (
            step.build_plugin().describe_prefixes(d.load(record), [1, 4, 5, 10])
            for d in (clean, corrupted)
        )
        same = [np.array_equal(*pair) for pair in zip(before, after, strict=True)]
        assert same == [True, True, True, False]


def test_duplicate_of_training_clip_is_not_tested(toys):
    (result,) = toys.run("plain", flags=["--set", "dataset.duplicate=true"])
    assert result.splits[0].dropped == {"s2_c0_t0": "the same recording as s1_c0_t0, which trains"}
    assert "s2_c0_t0" not in set(result.to_prediction_frame()["clip"])


def test_validation_protocol_uses_only_training_subjects(toys):
    (result,) = toys.run("plain", flags=["--protocol", "validation", "--set", "dataset.subjects=6"])
    used = {result.clips[i].subject for split in result.splits for i in split.train + split.test}
    assert (used, len(result.splits)) == ({"1", "3", "5"}, 3)
