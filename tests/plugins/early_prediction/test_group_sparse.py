import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import check_estimator

from bench_core import InputError, Layout, make_subject_folds, predict_class_scores
from bench_plugins.early_prediction import group_sparse
from bench_plugins.early_prediction.group_sparse import GroupSparse
from bench_plugins.learners.multipart import MP
from bench_plugins.solvers import solve
from tests.plugins.early_prediction.oracles import solve_by_reweighting

FRACTIONS = np.array([0.1, 0.4, 0.7, 1.0])
WEIGHTS = np.array([0.25, 0.5, 0.75, 1.0])
parametrize_shapes = pytest.mark.parametrize("columns", [12, 60], ids=["tall", "wide"])


def make_prefix_rows(columns, clips=12):
    """Each of three classes shows in one of four interleaved parts, more as the clip goes on."""
    rng = np.random.default_rng(0)
    parts = np.arange(columns) % 4
    y, stages = np.repeat(np.arange(clips) % 3, 4), np.tile(np.arange(4), clips)
    X = (parts == y[:, None]) * FRACTIONS[stages, None] + 0.3 * rng.normal(size=(len(y), columns))
    return X, y, parts, stages


def fit_learner(columns, **options):
    X, y, parts, stages = make_prefix_rows(columns)
    learner = GroupSparse(**{"penalty": 1.0, "tol": 1e-9} | options)
    return learner.fit(X, y, layout=Layout(parts), progress=FRACTIONS[stages])


def test_scikit_learn_estimator_checks():
    check_estimator(GroupSparse(), on_skip=None)


@parametrize_shapes
@pytest.mark.parametrize("labels", ["hard", "fixed", "learned"])
@pytest.mark.parametrize("newton_rows", [1000, 0], ids=["few-rows", "many-rows"])
def test_fit_matches_iterative_reweighting(columns, labels, newton_rows, monkeypatch):
    monkeypatch.setattr(solve, "_MAX_NEWTON_ROWS", newton_rows)
    X, y, parts, stages = make_prefix_rows(columns)
    start = np.ones(4) if labels == "hard" else FRACTIONS
    W, alpha = solve_by_reweighting(
        X, y, parts, stages, WEIGHTS[stages], 1.0, start, labels == "learned"
    )
    model = fit_learner(columns, labels=labels, label_mean=None, fit_intercept=False)
    np.testing.assert_allclose(model.labels_, alpha, atol=1e-3)
    np.testing.assert_allclose(model.coef_, W, atol=1e-3)


@parametrize_shapes
def test_fixed_label_mean_matches_cvxpy(columns):
    cp = pytest.importorskip("cvxpy")
    X, y, parts, stages = make_prefix_rows(columns)
    W, b, alpha = cp.Variable((columns, 3)), cp.Variable((1, 3)), cp.Variable(4)
    residuals = X @ W + np.ones((len(X), 1)) @ b - cp.diag(alpha[stages]) @ np.eye(3)[y]
    loss = cp.sum_squares(np.diag(np.sqrt(WEIGHTS[stages])) @ residuals)
    norms = sum(cp.sum(cp.norm(W[parts == part], axis=0)) for part in range(4))
    constraints = [alpha[0] >= 0, cp.diff(alpha) >= 0, alpha[3] == 1, cp.sum(alpha[:3]) == 3 * 0.7]
    optimum = cp.Problem(cp.Minimize(loss + norms), constraints).solve(canon_backend="SCIPY")
    model = fit_learner(columns, label_mean=0.7)
    assert model.objective_ == pytest.approx(optimum, rel=1e-6)
    np.testing.assert_allclose(model.labels_, alpha.value, atol=1e-3)
    np.testing.assert_allclose(model.intercept_, b.value[0], atol=1e-3)


@parametrize_shapes
def test_ridge_matches_scikit_learn(columns):
    X, y, _, stages = make_prefix_rows(columns)
    model = fit_learner(columns, norm="ridge")
    reference = Ridge(alpha=1).fit(X, np.eye(3)[y] * model.labels_[stages, None], WEIGHTS[stages])
    np.testing.assert_allclose(model.decision_function(X), reference.predict(X), atol=1e-8)


def test_each_class_selects_its_informative_part():
    learner = fit_learner(60, penalty=None, strength=0.7)
    used = np.abs(learner.coef_).reshape(3, -1, 4).any(axis=1)
    np.testing.assert_array_equal(used, np.eye(3, 4))


def test_full_length_clips_match_mp():
    X, y, parts, _ = make_prefix_rows(60)
    model, mp = (
        learner_class(strength=0.1, tol=1e-9).fit(X, y, Layout(parts))
        for learner_class in (GroupSparse, MP)
    )
    np.testing.assert_allclose(model.decision_function(X), mp.decision_function(X), atol=1e-4)


@parametrize_shapes
def test_validate_matches_separate_fits(columns):
    X, y, parts, stages = make_prefix_rows(columns)
    groups = np.where(y == 1, 0, np.arange(len(y)) // 16)  # the first fold is missing class 1
    folds, layout, progress = make_subject_folds(groups, 3), Layout(parts), FRACTIONS[stages]
    candidates = [{"labels": "hard"}, {"strength": 0.3}, {"first_weight": 1}, {"norm": "ridge"}]
    learner = GroupSparse(strength=0.1, tol=1e-9, validation_tol=1e-9, fit_intercept=False)
    shared = learner.validate(X, y, folds, candidates, layout=layout, progress=progress)
    for scores, options in zip(shared, candidates, strict=True):
        for train_indices, validation_indices in folds:
            reference = clone(learner).set_params(**options)
            reference.fit(X[train_indices], y[train_indices], layout, progress[train_indices])
            expected, fold_classes = (
                predict_class_scores(reference, X[validation_indices], 3),
                reference.classes_,
            )
            if len(fold_classes) == 3:
                np.testing.assert_allclose(scores[validation_indices], expected, atol=1e-3)
            np.testing.assert_array_equal(
                scores[validation_indices].argmax(axis=1), expected.argmax(axis=1)
            )


@pytest.mark.parametrize("progress", [np.zeros(48), np.full(48, 50), np.ones(3), [np.nan] * 48])
def test_invalid_progress_raises(progress):
    X, y, _, _ = make_prefix_rows(12)
    with pytest.raises(InputError, match="progress must be 48 fractions"):
        GroupSparse().fit(X, y, progress=progress)


@pytest.fixture
def large_problem(monkeypatch):
    """Treat over 10 rows and columns as too large to factorize."""
    monkeypatch.setattr(group_sparse, "MAX_EXACT_SIZE", 10)


@parametrize_shapes
@pytest.mark.parametrize("norm", ["group", "ridge"])
def test_proximal_solver_matches_the_factorizing_ones(columns, norm, request):
    options = {"labels": "fixed", "norm": norm, "penalty": None, "strength": 0.2}
    exact = fit_learner(columns, **options)
    request.getfixturevalue("large_problem")
    model = fit_learner(columns, **options)
    assert model.n_iter_ > 1
    assert model.objective_ == pytest.approx(exact.objective_, rel=1e-7)
    np.testing.assert_allclose(model.coef_, exact.coef_, atol=1e-3)
    np.testing.assert_allclose(model.intercept_, exact.intercept_, atol=1e-3)
    np.testing.assert_array_equal(model.coef_ == 0, exact.coef_ == 0)


def test_labels_are_learned_on_a_large_problem(request):
    exact = fit_learner(12, label_mean=0.7)
    request.getfixturevalue("large_problem")
    np.testing.assert_allclose(fit_learner(12, label_mean=0.7).labels_, exact.labels_, atol=1e-2)


def test_large_problem_keeps_only_the_leading_components(monkeypatch, large_problem):
    monkeypatch.setattr(group_sparse, "COMPONENT_COUNT", 2)
    assert np.linalg.matrix_rank(fit_learner(60, norm="ridge").coef_.T[::4], tol=1e-9) <= 1
    assert np.count_nonzero(fit_learner(60).coef_.any(axis=0)) == 2 * 15


def test_sampled_stages_count_as_much_as_complete_ones(large_problem):
    X, y, parts, stages = make_prefix_rows(12)
    learner = GroupSparse(strength=0.1, labels="fixed", tol=1e-9)
    # Every clip twice, and then the same with the prefixes of only one copy.
    coefs = [
        learner.fit(X[rows], y[rows], Layout(parts), FRACTIONS[stages[rows]]).coef_
        for rows in (np.r_[:48, :48], np.r_[:48, 3:48:4])
    ]
    np.testing.assert_allclose(*coefs, atol=1e-3)
