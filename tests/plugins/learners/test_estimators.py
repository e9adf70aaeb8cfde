"""The least-squares learners through the scikit-learn interface."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from bench_core import InputError, Layout
from bench_plugins.learners import L1, L2, MMMP, MP
from tests.plugins.learners.oracle import make_problem

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

LEARNERS = [L1, L2, MP, MMMP]


@pytest.mark.parametrize("learner", LEARNERS)
def test_scikit_learn_estimator_checks(learner):
    check_estimator(learner(), on_skip=None)


@pytest.mark.parametrize("learner", LEARNERS)
def test_fit_is_invariant_to_column_order_label_names_and_dtype(learner):
    X, y, layout = make_problem()
    reference = learner().fit(X, y, layout=layout)
    order = np.random.default_rng(1).permutation(X.shape[1])
    shuffled = Layout(layout.parts[order], layout.modalities[order])
    names = np.array(["clap", "kick", "wave"])
    other = learner().fit(X[:, order].astype(np.float32), names[y], layout=shuffled)
    np.testing.assert_allclose(other.coef_, reference.coef_[:, order], atol=2e-3)
    assert list(other.predict(X[:, order])) == list(names[reference.predict(X)])


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("unit", [1e-6, 1e6, 1e25])
def test_strength_is_scale_invariant(learner, unit):
    X, y, layout = make_problem(rows=60, columns=900)  # large enough for float32 arithmetic
    reference = learner().fit(X, y, layout=layout)
    scaled = learner().fit(unit * X, y, layout=layout)
    assert scaled.objective_ == pytest.approx(reference.objective_, rel=2e-3)


@pytest.mark.parametrize("learner", [L1(), MP(), MMMP(two_step=False, row_share=0)], ids=repr)
def test_weights_are_zero_from_strength_one(learner):
    X, y, layout = make_problem()
    learner.set_params(tol=1e-8)
    assert not learner.set_params(strength=1.001).fit(X, y, layout=layout).coef_.any()
    assert learner.set_params(strength=0.98).fit(X, y, layout=layout).coef_.any()


@pytest.mark.parametrize(
    "learner", [MP(), MP(row_share=0.3), MMMP(two_step=False, row_share=0), MMMP()], ids=repr
)
def test_uninformative_part_has_zero_weights(learner):
    X, y, layout = make_problem()
    is_noise = layout.parts == "part 0"
    X[:, is_noise] = 0.01 * np.random.default_rng(2).normal(size=X[:, is_noise].shape)
    coef = learner.fit(X, y, layout=layout).coef_
    assert not coef[:, is_noise].any()
    assert coef[:, ~is_noise].any(axis=1).all()


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("shape", [(24, 36), (60, 18), (60, 900)])
def test_constant_and_repeated_data(learner, shape):
    X, y, layout = make_problem(*shape)
    X[:, layout.parts == "part 1"] = 3.0
    X[:, 0], X[3] = X[:, 1], X[0]
    assert learner().fit(X, y, layout=layout).score(X, y) > 0.9
    constant = learner().fit(np.ones_like(X), y, layout=layout)
    assert not constant.coef_.any()
    np.testing.assert_allclose(constant.intercept_, 1 / 3)


@pytest.mark.parametrize("learner", [L1(0), L2(0), MP(0), MMMP(0, 0, two_step=False)], ids=repr)
def test_zero_penalty_is_least_squares(learner):
    X, y, _ = make_problem(60, 18)
    expected = np.linalg.lstsq(X, np.eye(3)[y])[0].T
    coef = learner.set_params(fit_intercept=False).fit(X, y).coef_
    np.testing.assert_allclose(coef, expected, atol=1e-8)


@pytest.mark.parametrize("learner", [L1, MP, MMMP])
def test_reaching_max_iter_warns(learner):
    X, y, layout = make_problem()
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        fitted = learner(tol=1e-12, max_iter=1).fit(X, y, layout=layout)
    assert fitted.gap_ > 1e-12


@pytest.mark.parametrize(
    "options", [{"part_penalty": -1}, {"inner_norm": 1.5}, {"strength": np.nan}, {"tol": 0}]
)
def test_invalid_option_error_names_the_option(options):
    X, y, _ = make_problem()
    with pytest.raises(InputError, match=next(iter(options))):
        MMMP(**options).fit(X, y)


def test_layout_width_mismatch_raises():
    X, y, layout = make_problem()
    with pytest.raises(InputError, match="36 columns, but X has 35"):
        MP().fit(X[:, 1:], y, layout=layout)
