"""Dictionary learning with group sparsity and a geometry constraint."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.linear_model import Lasso

from bench_plugins.literature.dl_gsgc import DLGSGC


def make_subspace_clips():
    """Return clips of three classes, each of which moves in its own two of six dimensions."""
    random, labels = np.random.default_rng(0), np.arange(12) % 3
    clips = random.normal(0, 0.05, (12, 10, 3, 2))
    clips[np.arange(12), :, labels] += random.normal(size=(12, 10, 2))
    return list(clips.reshape(12, 10, 6).astype(np.float32)), labels


def test_codes_minimise_the_stated_objective():
    clips, labels = make_subspace_clips()
    model = DLGSGC(atoms=2, l1=0.05, l2=0.3, geometry=0.5, random_state=0).fit(clips, labels)
    model.templates_ += np.random.default_rng(1).normal(0, 0.1, model.templates_.shape)  # no ties
    frame, atoms, is_own = clips[1][:1], model.atoms_.T, np.arange(6) // 2 == 1
    neighbors = model.template_codes_[cdist(frame, model.templates_)[0].argsort()[:3]]
    terms = [(atoms, frame[0]), (0.3**0.5 * np.eye(6), np.zeros(6))]
    terms += [((0.5 / 3) ** 0.5 * np.eye(6), (0.5 / 3) ** 0.5 * code) for code in neighbors]
    class_terms = [(atoms * is_own, frame[0]), (atoms * ~is_own, np.zeros(6))]
    for label, stacked in ((None, terms), (1, terms + class_terms)):
        design, target = map(np.concatenate, zip(*stacked, strict=True))
        expected = Lasso(0.05 / len(target), fit_intercept=False, tol=1e-10).fit(design, target)
        assert_allclose(model.encode_frames(frame, label)[0], expected.coef_, atol=2e-3)


def test_unlabelled_frames_are_coded_by_their_own_class():
    clips, labels = make_subspace_clips()
    model = DLGSGC(atoms=4, random_state=0).fit(clips, labels)
    assert_allclose(np.linalg.norm(model.atoms_, axis=1), 1, rtol=1e-5)
    for clip, label in zip(clips, labels, strict=True):
        energies = np.square(model.encode_frames(clip)).reshape(10, 3, 4).sum(axis=(0, 2))
        assert energies[label] > 0.95 * energies.sum()
