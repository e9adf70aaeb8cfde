"""The published methods' learners, against brute force and on constructed problems."""

from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from bench_core import Layout
from bench_plugins.literature import (
    NBNN,
    ActionletEnsemble,
    PostureHMM,
    WarpedSVM,
    actionlet,
    eigenjoints,
    lie_group,
)
from bench_plugins.literature.actionlet import mine_actionlets
from bench_plugins.literature.common import sample_rows_by_class
from bench_plugins.literature.hoj3d import compute_discriminant_axes
from bench_plugins.literature.lie_group import align_curves, compute_nominal_curve
from tests.plugins.literature.clips import REQUIRES_HMMLEARN

ORDERS = [(0, 1, 2, 3), (0, 2, 1, 3), (3, 2, 1, 0)]


def make_posture_sequences(seed, repetition_count=6):
    """Return clips of the same four postures, with random durations and one order per class."""
    random, labels = np.random.default_rng(seed), np.repeat(range(3), repetition_count)
    sequences = [
        np.repeat(np.eye(4)[list(ORDERS[c])], random.integers(2, 9, 4), axis=0) for c in labels
    ]
    return [np.float32(clip + random.normal(0, 0.05, clip.shape)) for clip in sequences], labels


@pytest.mark.parametrize(
    "learner",
    [pytest.param(PostureHMM(words=12, random_state=0), marks=REQUIRES_HMMLEARN), WarpedSVM()],
    ids=type,
)
def test_posture_order_is_learned_regardless_of_timing(learner):
    clips, labels = make_posture_sequences(1)
    assert list(
        learner.fit(*make_posture_sequences(0, repetition_count=15)).predict(clips)
    ) == list(labels)


def test_nbnn_scores_are_mean_distances_from_frames_to_classes():
    (clips, labels), (queries, _) = make_posture_sequences(0), make_posture_sequences(1)
    pools = [np.vstack(clips[6 * label : 6 * label + 6]) for label in range(3)]
    expected = [[-cdist(q, pool, "sqeuclidean").min(1).mean() for pool in pools] for q in queries]
    assert_allclose(NBNN().fit(clips, labels).decision_function(queries), expected, atol=1e-5)


@REQUIRES_HMMLEARN
def test_hmm_scores_sum_over_every_left_to_right_path():
    model = PostureHMM(words=4, states=3, random_state=0).fit(*make_posture_sequences(0))
    query = np.eye(4)[[0, 1, 1, 3]]
    words = cdist(query @ model.projection_, model.vocabulary_).argmin(axis=1)
    for class_index, score in enumerate(model.decision_function([query])[0]):
        transitions, emissions = model.transitions_[class_index], model.emissions_[class_index]
        assert not np.tril(transitions, -1).any()
        paths = [(0, *rest) for rest in product(range(3), repeat=3)]
        total = sum(transitions[p[:-1], p[1:]].prod() * emissions[p, words].prod() for p in paths)
        assert score == pytest.approx(np.log(total) / 4)


def test_discriminant_axes_match_scikit_learn():
    random, labels = np.random.default_rng(0), np.repeat(range(3), [20, 30, 50])
    frames = (random.normal(size=(100, 6)) + np.eye(6)[labels]) @ random.normal(size=(6, 6))
    expected = LinearDiscriminantAnalysis().fit(frames, labels).scalings_
    assert subspace_angles(compute_discriminant_axes(frames, labels, 1e-12), expected).max() < 1e-6


@pytest.mark.parametrize("values", [3, 40])
def test_alignment_equals_plain_dtw_in_the_full_space(values):
    nominal, *curves = np.random.default_rng(0).normal(size=(9, 7, values))
    for curve, actual in zip(curves, align_curves(np.array(curves), nominal), strict=True):
        costs, best = cdist(nominal, curve, "sqeuclidean"), {(-1, -1): (0, [])}
        for i, j in np.ndindex(7, 7):
            total, path = min(best[k] for k in product((i - 1, i), (j - 1, j)) if k in best)
            best[i, j] = total + costs[i, j], [*path, (i, j)]
        path = best[6, 6][1]
        expected = [min((costs[i, j], j) for k, j in path if k == i)[1] for i in range(7)]
        assert list(actual) == expected


def test_nominal_curve_preserves_a_shifted_peak():
    curves = np.exp(-((np.arange(24) - np.array([[9], [12], [15]])) ** 2) / 8)[..., None]
    assert curves.mean(axis=0).max() < 0.6
    assert compute_nominal_curve(curves, 3).max() > 0.85


def test_unpruned_mining_finds_the_least_ambiguous_set_of_each_size():
    probabilities, is_class = np.random.default_rng(0).uniform(size=(6, 20)), np.arange(20) < 5
    actual = mine_actionlets(
        np.log(probabilities), is_class, max_size=3, beam_width=100, actionlets_per_size=1
    )
    for size, members in zip((1, 2, 3), actual, strict=True):
        sets = map(list, combinations(range(6), size))
        best = min(sets, key=lambda parts: probabilities[parts][:, ~is_class].prod(axis=0).sum())
        assert list(np.flatnonzero(members)) == best


def test_mining_drops_sets_with_low_confidence():
    probabilities = np.array([[0.9, 0.2], [0.001, 0.001], [0.8, 0.1], [0.7, 0.3]])
    actual = mine_actionlets(
        np.log(probabilities),
        np.array([True, False]),
        max_size=2,
        beam_width=2,
        actionlets_per_size=1,
    )
    assert actual.tolist() == [[False, False, True, False], [True, False, True, False]]


@pytest.mark.parametrize("max_exact_rows", [120, 119])
def test_actionlets_select_the_informative_part_of_each_class(max_exact_rows, monkeypatch):
    monkeypatch.setattr(actionlet, "MAX_EXACT_ROWS", max_exact_rows)
    monkeypatch.setattr(actionlet, "MINING_ROWS", 90)

    def make_samples(seed):
        X, y = np.random.default_rng(seed).normal(size=(120, 10, 4)), np.arange(120) % 6
        X[np.arange(120), y] += 2.5
        return X.reshape(120, -1) + 7, y

    layout = Layout.blocks(list("abcdefghij"), 40, "skeleton")
    model = ActionletEnsemble(size=2).fit(
        *make_samples(0), layout=layout, groups=np.arange(120) // 24
    )
    assert model.score(*make_samples(1)) > 0.9
    for class_index, actionlets in enumerate(model.actionlets_):
        kernel_weights = actionlets.sum(axis=0)
        assert kernel_weights.argmax() == class_index
        assert np.count_nonzero(kernel_weights) <= 6
        assert not model.coef_[class_index].reshape(10, 4)[kernel_weights == 0].any()


def test_actionlet_svms_without_gram_matrices_match_libsvm(monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(60, 200)), np.arange(60) % 3
    X[np.arange(60), 50 * y] += 6
    layout = Layout.blocks(list("abcd"), 200, "skeleton")
    expected = ActionletEnsemble().fit(X, y, layout).decision_function(X)
    monkeypatch.setattr(actionlet, "MAX_EXACT_ROWS", 0)
    assert_allclose(ActionletEnsemble().fit(X, y, layout).decision_function(X), expected, atol=0.15)


def test_row_sample_keeps_a_rare_class():
    labels = np.repeat([0, 1, 2], [500, 2, 500])
    assert list(np.bincount(labels[sample_rows_by_class(labels, 22)])) == [10, 2, 10]
    assert list(sample_rows_by_class(labels, 1002)) == list(range(1002))


def test_warped_svm_samples_values_only_on_many_clips(monkeypatch):
    (clips, labels), (queries, expected) = make_posture_sequences(0, 15), make_posture_sequences(1)
    clips, queries = ([np.tile(clip, 5) for clip in subset] for subset in (clips, queries))
    monkeypatch.setattr(lie_group, "SAMPLED_VALUE_COUNT", 12)
    assert WarpedSVM().fit(clips, labels).nominals_.shape[2] == 20
    monkeypatch.setattr(lie_group, "MAX_EXACT_ROWS", 44)
    model = WarpedSVM().fit(clips, labels)
    assert model.nominals_.shape[2] == 12
    assert list(model.predict(queries)) == list(expected)


@pytest.mark.parametrize(("taper", "counts"), [(False, (4, 4, 4)), (True, (4, 2, 2))])
def test_warped_svm_is_linear_in_the_fourier_magnitudes(taper, counts):
    random = np.random.default_rng(0)
    clips = list(random.normal(size=(6, 16, 3)).astype(np.float32))
    model = WarpedSVM(levels=2, coefficients=4, taper=taper, signed_mean=False)
    model.fit(clips, np.arange(6) % 3)
    nominal = model.nominals_[0]  # its alignment with itself is the identity
    spectra = [
        np.abs(np.fft.fft(window, axis=0, norm="forward"))[:count]
        for window, count in zip([nominal, nominal[:8], nominal[8:]], counts, strict=True)
    ]
    expected = np.concatenate(spectra).T.ravel() @ model.weights_[0] + model.intercepts_[0]
    assert model.decision_function([nominal])[0, 0] == pytest.approx(expected, abs=1e-4)


def test_nbnn_bounds_its_stored_frames(monkeypatch):
    monkeypatch.setattr(eigenjoints, "MAX_STORED_FRAMES", 100)
    clips = [np.linspace(label, label + 0.8, 100)[:, None] for label in (0, 0, 1, 1)]
    model = NBNN().fit(clips, [0, 0, 1, 1])
    assert [len(frames) for frames in model.frames_] == [50, 50]
    assert list(model.predict([clips[0], clips[2][:1]])) == [0, 1]
