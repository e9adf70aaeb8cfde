"""The learners against the fastest public solvers of the same objectives, at equal accuracy.

Ours is timed from raw arrays to a certified gap. A peer only has to reach the objective that this
gap guarantees, with no proof, and gets the loosest tolerance that does so for each class. Times
are CPU seconds on one thread, after compilation.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from bench_core import Layout, make_subject_folds
from bench_plugins.learners import L1, L2, MMMP, MP
from bench_plugins.solvers.blocks import Blocks
from perf.problems import Problem, build_training_problem
from perf.timing import Row, measure_cpu_seconds

TOL = 1e-3
L2_GRID = [3.0, 1.0, 0.3, 0.1, 0.03]


@dataclass(frozen=True)
class Case:
    """A training set, a multiple of the standard penalties, and the peer's timeout."""

    X: np.ndarray
    y: np.ndarray
    layout: Layout
    name: str = ""
    scale: float = 1.0
    timeout_factor: float = 500.0  #: as a multiple of our time

    @property
    def targets(self) -> np.ndarray:
        return np.eye(self.y.max() + 1)[self.y]

    def sort_columns(self) -> tuple[np.ndarray, Blocks]:
        blocks = Blocks.from_labels(self.layout.parts, self.layout.modalities)
        return self.X[:, blocks.order], blocks


def measure_solvers(problem: Problem, quick: bool) -> Iterator[Row]:
    """Yield one row per job. `quick` shortens the timeouts and omits the 2,000-row case."""
    y = np.unique(problem.y, return_inverse=True)[1]
    case = Case(problem.X, y, problem.layout, timeout_factor=10 if quick else 500)
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # peers warn at loose tolerances
        yield from compare_solvers(case)
        yield _measure_ridge_selection(case, problem.groups)
        yield from compare_solvers(_build_utd_mhad_case(quick))
        for other in _iter_case_variants(replace(case, timeout_factor=2.5 if quick else 5), quick):
            yield from compare_solvers(other)


def compare_solvers(case: Case) -> Iterator[Row]:
    """Yield the MMMP, MP and L1 rows of one case."""
    return (measure_solver(case) for measure_solver in (_measure_mmmp, _measure_mp, _measure_l1))


def _build_utd_mhad_case(quick: bool) -> Case:
    problem = build_training_problem("utd-mhad", "mp-skeleton")
    # The joint that the others are measured from has columns of zeros, which skglm divides by.
    used = problem.X.any(axis=0)
    layout = Layout(problem.layout.parts[used], problem.layout.modalities[used])
    return Case(
        problem.X[:, used],
        problem.y,
        layout,
        "UTD-MHAD skeletons",
        timeout_factor=2.5 if quick else 5,
    )


def _iter_case_variants(case: Case, quick: bool) -> Iterator[Case]:
    """Other penalties and shapes. Penalties grow with the rows, to keep the same balance."""
    rng, (row_count, _) = np.random.default_rng(0), case.X.shape
    yield replace(case, name="penalties × 10", scale=10)
    yield replace(case, name="penalties ÷ 10", scale=0.1)
    sample = rng.permutation(row_count)[:160]
    yield replace(
        case,
        name=f"{len(sample)} rows",
        X=case.X[sample],
        y=case.y[sample],
        scale=len(sample) / row_count,
    )
    for class_count in (8, 60):  # classes merged, or cut into near-equal pieces
        rank = np.argsort(np.argsort(case.y, kind="stable"))
        yield replace(case, name=f"{class_count} classes", y=rank * class_count // row_count)
    if not quick:
        indices = rng.integers(row_count, size=2000)
        mixing = rng.standard_normal((2000, row_count), dtype=np.float32) * (0.5 / row_count**0.5)
        noise = rng.standard_normal((2000, case.X.shape[1]), dtype=np.float32)
        X = case.X[indices] + mixing @ case.X + 0.5 * noise * case.X.std(axis=0)
        name = "2,000 rows (noisy mixtures of the real ones)"
        yield replace(case, name=name, X=X, y=case.y[indices], scale=2000 / row_count)


def _fit_learner(learner: Any, case: Case) -> tuple[float, str]:
    """Fit the learner. Returns the faster of two fits, and a note on the gap and compile time."""
    learner.set_params(fit_intercept=False, tol=TOL)
    first, second = (
        measure_cpu_seconds(learner.fit, case.X, case.y, layout=case.layout) for _ in range(2)
    )
    if not learner.gap_ <= TOL:
        raise RuntimeError(f"{learner} stopped at a gap of {learner.gap_:.2g}")
    loading = f"; {first - second:.1f} s to compile or load" if first > 1.5 * second + 0.1 else ""
    return min(first, second), f"certified gap {learner.gap_:.1e}{loading}"


def _compute_target_objective(learner: Any) -> float:
    """Return the worst objective that the learner could have returned for its tolerance."""
    return learner.objective_ * (1 - learner.gap_) / (1 - TOL)


def _make_row(
    job: str, case: Case, our_seconds: float, peer: str, seconds: float, note: str
) -> Row:
    return Row(f"{job}, {case.name}" if case.name else job, our_seconds, peer, seconds, note)


def _measure_mmmp(case: Case) -> Row:
    part, rows = 1.0 * case.scale, 0.003 * case.scale
    learner = MMMP(part_penalty=part, row_penalty=rows, two_step=False)
    our_seconds, note = _fit_learner(learner, case)
    objective, target_objective = (
        build_mmmp_objective(case, part, rows),
        _compute_target_objective(learner),
    )
    start = time.process_time()

    def stop_at_target(intermediate_result: Any) -> None:
        if (
            intermediate_result.fun <= target_objective
            or time.process_time() - start > case.timeout_factor * our_seconds
        ):
            raise StopIteration

    no_limits = {"maxiter": 10**9, "maxfun": 10**9, "ftol": 0, "gtol": 0, "maxls": 50}
    first = np.zeros(learner.coef_.size)
    result = minimize(
        objective, first, jac=True, method="L-BFGS-B", callback=stop_at_target, options=no_limits
    )
    seconds = time.process_time() - start
    if result.fun > target_objective:
        note += f"; lower bound: the peer stopped {result.fun / target_objective - 1:.2%} short"
    return _make_row("MMMP fit", case, our_seconds, "SciPy L-BFGS-B", seconds, note)


def build_mmmp_objective(case: Case, part: float, row: float) -> Callable[[np.ndarray], Any]:
    """Return the objective with its gradient, taken as zero where a norm is not smooth."""
    X, blocks = case.sort_columns()
    X, targets, widths = X.astype(np.float64), case.targets.T, np.diff(blocks.edges)

    def evaluate_objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        W = flat.reshape(len(targets), -1)
        residuals, squares = W @ X.T - targets, W * W
        rows = np.sqrt(squares.sum(axis=0))
        inner = np.sqrt(np.add.reduceat(squares * squares, blocks.edges[:-1], axis=1))
        outer = np.sqrt(np.add.reduceat(inner, blocks.part_starts[:-1], axis=1))
        factors = np.repeat(part / (inner * outer[:, blocks.block_parts] + 1e-100), widths, axis=1)
        gradient = (2 * residuals) @ X + W * (factors * squares + row / (rows + 1e-100))
        return np.sum(residuals**2) + part * outer.sum() + row * rows.sum(), gradient.ravel()

    return evaluate_objective


def _measure_mp(case: Case) -> Row:
    import celer
    import skglm

    penalty, (X, blocks) = 0.3 * case.scale, case.sort_columns()
    options = {"groups": np.diff(blocks.part_edges).tolist(), **_get_peer_options(penalty, X)}

    def compute_penalty(w: np.ndarray) -> float:
        return penalty * np.sqrt(np.add.reduceat(w * w, blocks.part_edges[:-1])).sum()

    peers = {"skglm": skglm.GroupLasso(**options), "celer": celer.GroupLasso(**options)}
    return _compare_with_peers(peers, "MP fit", MP(part_penalty=penalty), case, compute_penalty)


def _measure_l1(case: Case) -> Row:
    import celer
    import skglm

    penalty = 0.01 * case.scale
    options = _get_peer_options(penalty, case.X)
    peers = {"skglm": skglm.Lasso(**options), "celer": celer.Lasso(**options)}
    return _compare_with_peers(
        peers, "L1 fit", L1(penalty=penalty), case, lambda w: penalty * abs(w).sum()
    )


def _get_peer_options(penalty: float, X: np.ndarray) -> dict[str, Any]:
    """Both libraries minimise the loss divided by 2n."""
    return {"alpha": penalty / (2 * len(X)), "fit_intercept": False, "max_iter": 1000}


def _compare_with_peers(
    peers: dict[str, Any],
    job: str,
    learner: Any,
    case: Case,
    compute_penalty: Callable[[np.ndarray], float],
) -> Row:
    """Time peers that solve one class at a time, and report the faster."""
    our_seconds, note = _fit_learner(learner, case)
    X, blocks = case.sort_columns()
    X, targets = np.asfortranarray(X, dtype=np.float64), case.targets.T.copy()

    def compute_objective(w: np.ndarray, target: np.ndarray) -> float:
        return np.sum((X @ w - target) ** 2) + compute_penalty(w)

    coef, allowance = (
        learner.coef_[:, blocks.order],
        _compute_target_objective(learner) / learner.objective_,
    )
    target_objectives = [
        compute_objective(w, target) * allowance for w, target in zip(coef, targets, strict=True)
    ]
    results = {}
    for name, peer in peers.items():
        peer.set_params(tol=1e-1).fit(np.asfortranarray(X[:20]), targets[0, :20] + 1)  # compile
        seconds, solved_count, tol = 0.0, 0, 1e-1
        while solved_count < len(targets) and seconds < case.timeout_factor * our_seconds:
            fit_seconds = measure_cpu_seconds(
                peer.set_params(tol=tol).fit, X, targets[solved_count]
            )
            if (
                compute_objective(peer.coef_, targets[solved_count])
                <= target_objectives[solved_count]
                or tol < 1e-12
            ):
                seconds, solved_count, tol = seconds + fit_seconds, solved_count + 1, tol * 10
            elif seconds + fit_seconds > case.timeout_factor * our_seconds:
                seconds += fit_seconds
            else:
                tol /= 10**0.5
        results[name] = seconds, solved_count
    # A peer that was stopped is ranked by its time for each class that it began.
    name = min(results, key=lambda name: results[name][0] / min(results[name][1] + 1, len(targets)))
    seconds, solved_count = results[name]
    if solved_count < len(targets):
        seconds = min(seconds for seconds, _ in results.values())
        note += f"; lower bound: the peer finished {solved_count} of {len(targets)} classes"
    return _make_row(job, case, our_seconds, name, seconds, note)


def _measure_ridge_selection(case: Case, groups: np.ndarray) -> Row:
    folds, candidates = make_subject_folds(groups, 5), [{"penalty": value} for value in L2_GRID]

    def select_and_fit() -> None:
        scores = L2().validate(case.X, case.y, folds, candidates)
        best = (scores.argmax(axis=2) == case.y).mean(axis=1).argmax()
        L2(**candidates[best]).fit(case.X, case.y)

    search = GridSearchCV(RidgeClassifier(), {"alpha": L2_GRID}, cv=folds)
    our_seconds = min(measure_cpu_seconds(select_and_fit) for _ in range(3))
    seconds = min(measure_cpu_seconds(search.fit, case.X, case.y) for _ in range(2))
    note = f"{len(L2_GRID)} penalties, {len(folds)} folds and the refit"
    return _make_row(
        "L2 with selection", case, our_seconds, "GridSearchCV(RidgeClassifier)", seconds, note
    )
