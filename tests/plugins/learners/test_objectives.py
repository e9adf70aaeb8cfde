"""Each learner reaches the optimum of the objective that the manual states."""

import numpy as np
import pytest

from bench_core import Layout
from bench_plugins.learners import L1, L2, MMMP, MP
from tests.plugins.learners.oracle import compute_suboptimality, make_problem

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

TOL = 1e-5
SHAPES = {"wide": (24, 36), "tall": (60, 18)}


def make_one_step_case(part, row, p):
    learner = MMMP(part_penalty=part, row_penalty=row, inner_norm=p, two_step=False, tol=TOL)
    return learner, {"part": part, "row": row, "p": p}


CASES = {
    "l1": (L1(penalty=0.05, tol=TOL), {"l1": 0.05}),
    "l2": (L2(penalty=0.3), {"l2": 0.3}),
    "mp": (MP(part_penalty=0.4, tol=TOL), {"part": 0.4}),
    "mp with rows": (MP(part_penalty=0.3, row_penalty=0.1, tol=TOL), {"part": 0.3, "row": 0.1}),
    "rows alone": (MP(part_penalty=0, row_penalty=0.2, tol=TOL), {"row": 0.2}),
    "mmmp": make_one_step_case(0.5, 0.05, 4),
    "mmmp without rows": make_one_step_case(0.5, 0, 4),
    "inner norm 2.5": make_one_step_case(0.5, 0, 2.5),
    "inner norm 6": make_one_step_case(0.5, 0.05, 6),
}


def assert_optimal(learner, X, y, layout, **terms):
    targets, intercept = np.eye(y.max() + 1)[y], learner.fit_intercept
    suboptimality, optimum = compute_suboptimality(
        learner.coef_, learner.intercept_, X, targets, layout, intercept=intercept, **terms
    )
    assert abs(suboptimality) < 1e-4
    assert suboptimality <= learner.gap_ + 1e-7, "the gap must bound the true error"
    assert learner.objective_ == pytest.approx(optimum * (1 + suboptimality), rel=1e-6)


@pytest.mark.parametrize(("shape", "intercept"), [("wide", False), ("wide", True), ("tall", True)])
@pytest.mark.parametrize("case", CASES)
def test_objective_matches_cvxpy(case, shape, intercept):
    learner, terms = CASES[case]
    X, y, layout = make_problem(*SHAPES[shape])
    learner.set_params(fit_intercept=intercept).fit(X, y, layout=layout)
    assert_optimal(learner, X, y, layout, **terms)


@pytest.mark.parametrize(("shape", "intercept"), [("wide", False), ("tall", True)])
def test_both_steps_of_two_step_mmmp_match_cvxpy(shape, intercept):
    X, y, layout = make_problem(*SHAPES[shape])
    first = {"first_part_penalty": 0.2, "first_row_penalty": 0.03}
    learner = MMMP(0.5, 0.05, anchor_penalty=0.4, fit_intercept=intercept, tol=TOL, **first)
    learner.fit(X, y, layout=layout)
    assert_optimal(
        learner, X, y, layout, part=0.5, row=0.05, p=4, anchor_weight=0.4, anchor=learner.anchor_
    )
    for modality in np.unique(layout.modalities):
        in_modality = layout.modalities == modality
        reference, coef, targets = X[:, in_modality], learner.anchor_[:, in_modality], np.eye(3)[y]
        offset = (targets - reference @ coef.T).mean(axis=0)
        parts = Layout(layout.parts[in_modality])
        suboptimality, _ = compute_suboptimality(
            coef, offset, reference, targets, parts, intercept=intercept, part=0.2, row=0.03
        )
        assert abs(suboptimality) < 1e-4
