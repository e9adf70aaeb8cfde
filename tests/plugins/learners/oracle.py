"""Small problems, and the papers' objectives written out for CVXPY."""

import numpy as np

from bench_core import Layout


def make_problem(rows=24, columns=36, classes=3, parts=4, modalities=2, seed=0):
    """Correlated, uncentred columns whose parts and modalities are shuffled."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(classes, columns))[y]
    X += rng.normal(size=(rows, 1)) + 0.5
    layout = Layout(
        rng.choice([f"part {j}" for j in range(parts)], columns),
        rng.choice([f"modality {m}" for m in range(modalities)], columns),
    )
    return X / np.sqrt(columns), y, layout


def compute_suboptimality(
    coef,
    offset,
    X,
    targets,
    layout,
    *,
    intercept,
    l1=0,
    l2=0,
    part=0,
    row=0,
    p=2,
    anchor_weight=0,
    anchor=0,
):
    """Return the weights' objective relative to CVXPY's optimum, minus 1, and that optimum."""
    import cvxpy as cp

    W, b = cp.Variable(coef.shape), cp.Variable((1, len(coef)))
    total = cp.sum_squares(X @ W.T + intercept * np.ones((len(X), 1)) @ b - targets)
    total += (
        l1 * cp.sum(cp.abs(W)) + l2 * cp.sum_squares(W) + anchor_weight * cp.sum_squares(W - anchor)
    )
    total += row * cp.sum(cp.norm(W, 2, axis=0))
    for name in np.unique(layout.parts) if part else []:
        inside = layout.parts == name
        blocks = [inside & (layout.modalities == m) for m in np.unique(layout.modalities[inside])]
        for c in range(len(coef)):
            total += part * cp.norm(cp.hstack([cp.pnorm(W[c, block], p) for block in blocks]))
    optimum = cp.Problem(cp.Minimize(total)).solve(solver=cp.CLARABEL)
    W.value, b.value = coef, np.reshape(offset, (1, -1))
    return total.value / optimum - 1, optimum
