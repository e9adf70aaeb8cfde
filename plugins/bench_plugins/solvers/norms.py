"""Compiled loops for the part norm ( Σ_m ‖w_m‖ₚ² )^½: its value and its proximal operator.

Arrays are (classes, sorted columns), float32 or float64; `edges` and `part_starts` come from
`Blocks`. The loops are branch-free and stay in the arrays' precision, so they vectorize.
"""

from typing import Any

import numpy as np
from numba import njit

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "fastmath": True, "error_model": "numpy"}
_compiled = njit(**_OPTIONS)
_F = np.float32


@njit(forceinline=True, **_OPTIONS)
def _approximate_power(x: float, exponent: float) -> np.float32:
    """Return x ** exponent for x ≥ 0, to about 1e-6 and at least 2^-120, with SIMD operations."""
    bits = _F(x).view(np.int32)
    binary_exponent = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # leaves a mantissa in [√½, √2)
    mantissa = np.int32(bits - (binary_exponent << 23)).view(np.float32)
    t = (mantissa - _F(1)) / (mantissa + _F(1))
    atanh = t * (_F(1) + t * t * (_F(1 / 3) + t * t * (_F(1 / 5) + t * t * _F(1 / 7))))
    log2 = min(
        max(_F(exponent) * (_F(binary_exponent) + _F(2 / np.log(2)) * atanh), _F(-120)), _F(120)
    )
    nearest = np.rint(log2)
    f = (log2 - nearest) * _F(np.log(2))
    tail = _F(1 / 6) + f * (_F(1 / 24) + f * (_F(1 / 120) + f * _F(1 / 720)))
    scale = np.int32((np.int32(nearest) + 127) << 23).view(np.float32)
    return scale * (_F(1) + f * (_F(1) + f * (_F(0.5) + f * tail)))


@_compiled
def _compute_powers(v: np.ndarray, scale: float, exponent: float, out: np.ndarray) -> None:
    """Set `out` to |scale · v| ** exponent."""
    factor = v.dtype.type(scale)
    if exponent == 2:
        for k in range(len(v)):
            out[k] = (factor * v[k]) * (factor * v[k])
    elif v.itemsize == 4:
        for k in range(len(v)):
            out[k] = _approximate_power(abs(factor * v[k]), exponent)
    else:
        for k in range(len(v)):
            out[k] = abs(factor * v[k]) ** exponent


@_compiled
def _solve_scalar_equations(
    v: np.ndarray, scale: float, coefficient: float, p: float, u: np.ndarray
) -> np.ndarray:
    """Solve coefficient · u + u^(p−1) = scale · |v| for each u ≥ 0, and return u^(p−2).

    Either term alone gives an upper bound, from which Newton's method decreases monotonically.
    """
    dtype, power = v.dtype.type, np.empty(len(v), v.dtype)
    factor, r, order, tiny = dtype(scale), dtype(coefficient + 1e-30), dtype(p - 2), dtype(1e-12)
    _compute_powers(v, scale, 1 / (p - 1), u)
    for k in range(len(v)):
        u[k] = min(u[k], factor * abs(v[k]) / r) + tiny
    for _ in range((4 if v.itemsize == 4 else 6) + int(np.log2(p / 4 + 0.9))):
        _compute_powers(u, 1.0, p - 2, power)
        for k in range(len(v)):
            u[k] = (factor * abs(v[k]) + order * power[k] * u[k]) / (
                r + (order + dtype(1)) * power[k]
            )
    _compute_powers(u, 1.0, p - 2, power)
    return power


@_compiled
def _sum_squares(v: np.ndarray) -> float:
    total = v.dtype.type(0)
    for k in range(len(v)):
        total += v[k] * v[k]
    return float(total)


@_compiled
def _compute_norm(v: np.ndarray, p: float) -> float:
    """Return ‖v‖ₚ, computed on a rescaled v so that high powers do not overflow or underflow."""
    scale = np.sqrt(_sum_squares(v))
    if p == 2 or scale == 0:
        return scale
    if p > 8:
        scale = 0.0
        for k in range(len(v)):
            scale = max(scale, abs(v[k]))
    roots = np.empty(len(v), v.dtype)
    _compute_powers(v, 1 / scale, p / 2, roots)
    return scale * _sum_squares(roots) ** (1 / p)


@_compiled
def compute_part_norms(
    W: np.ndarray, edges: np.ndarray, part_starts: np.ndarray, p: float
) -> np.ndarray:
    """Return the (classes, parts) part norms with inner norm p. Their dual has p / (p − 1)."""
    norms = np.empty((len(W), len(part_starts) - 1))
    for c in range(len(W)):
        for j in range(len(part_starts) - 1):
            total = 0.0
            for m in range(part_starts[j], part_starts[j + 1]):
                total += _compute_norm(W[c, edges[m] : edges[m + 1]], p) ** 2.0
            norms[c, j] = np.sqrt(total)
    return norms


@_compiled
def apply_duality_map(V: np.ndarray, edges: np.ndarray, p: float) -> tuple[np.ndarray, np.ndarray]:
    """Replace each block v by the gradient of ½‖v‖_q², where q is dual to p.

    Returns (classes, blocks) ‖v‖_q² and ‖v‖₂². The gradient's p-norm is ‖v‖_q.
    """
    dtype, q = V.dtype.type, p / (p - 1)
    duals, squares = np.empty((len(V), len(edges) - 1)), np.empty((len(V), len(edges) - 1))
    for c in range(len(V)):
        for m in range(len(edges) - 1):
            v = V[c, edges[m] : edges[m + 1]]
            duals[c, m], squares[c, m], total = 0.0, _sum_squares(v), dtype(0)
            if squares[c, m] == 0:
                continue
            roots = np.empty(len(v), v.dtype)
            _compute_powers(v, 1.0, q - 1, roots)
            for k in range(len(v)):
                total += abs(v[k]) * roots[k]
            duals[c, m], factor = total ** (2 / q), dtype(total ** (2 / q - 1))
            for k in range(len(v)):
                v[k] = np.copysign(factor * roots[k], v[k]) if v[k] != 0 else v[k]
    return duals, squares


@_compiled
def _compute_root_moments(
    u: np.ndarray, power: np.ndarray, coefficient: float, p: float
) -> tuple[float, float]:
    """Return Σ uᵖ and Σ uᵖ / (coefficient + (p − 1) u^(p−2)), for the derivatives of Σ uᵖ."""
    total, damped = 1e-300, 0.0  # in float64: high powers would vanish in float32
    r, order = u.dtype.type(coefficient + 1e-30), u.dtype.type(p - 1)
    for k in range(len(u)):
        total += np.float64(power[k]) * (u[k] * u[k])
        damped += np.float64(power[k] / (r + order * power[k])) * (u[k] * u[k])
    return total, damped


@_compiled
def _apply_prox_to_part(
    v: np.ndarray,
    edges: np.ndarray,
    threshold: float,
    p: float,
    r: float,
    s: np.ndarray,
    w: np.ndarray,
) -> float:
    """Set `w` to a nonzero part's prox. Return r and update s, from their initial values.

    With t the threshold, w_m = t·r·s_m·u_m, where r·u + u^(p−1) = |v| / (t·s_m) for each column.
    Newton's method in r and log s solves the constraints ‖u_m‖ₚ = 1 and ‖s‖₂ = 1.
    """
    block_count = len(s)
    root_norms, s_derivatives, r_derivatives = (
        np.empty(block_count),
        np.empty(block_count),
        np.empty(block_count),
    )
    precision = 1e-10 if v.itemsize == 8 else 1e-3 if p <= 4 else 1e-5
    for iteration in range(60):
        squared_norm, derivative, error = 0.0, 0.0, 0.0
        for m in range(block_count):
            root_norms[m], s_derivatives[m], r_derivatives[m] = 1.0, 1.0, 0.0
            if s[m] > 0:
                u = w[edges[m] : edges[m + 1]]
                power = _solve_scalar_equations(
                    v[edges[m] : edges[m + 1]], 1 / (threshold * s[m]), r, p, u
                )
                total, damped = _compute_root_moments(u, power, r, p)
                root_norms[m] = total ** (1 / p)
                r_derivatives[m] = damped / total  # −∂ log ‖u‖ / ∂r
                s_derivatives[m] = (1 + (p - 2) * r * r_derivatives[m]) / (
                    p - 1
                )  # −∂ log ‖u‖ / ∂ log s
                updated_square = (s[m] * root_norms[m] ** (1 / s_derivatives[m])) ** 2.0
                squared_norm += updated_square
                derivative += updated_square * r_derivatives[m] / s_derivatives[m]
                error = max(error, abs(root_norms[m] - 1))
        # 1 / ‖s‖ is nearly linear in r, exactly so for p = 2.
        change = max((np.sqrt(squared_norm) - 1) * squared_norm / derivative, -0.9 * r)
        if max(error, abs(squared_norm - 1)) < precision or iteration == 59:
            break
        for m in range(block_count):
            s[m] *= root_norms[m] ** (1 / s_derivatives[m]) / max(
                1 + change * r_derivatives[m] / s_derivatives[m], 0.1
            )
        r += change
    # Apply the last Newton step as a rescaling, its first-order effect, to save a pass.
    for m in range(block_count):
        fraction = s[m] * root_norms[m] ** (1 / s_derivatives[m] - 1) / np.sqrt(squared_norm)
        factor = v.dtype.type(threshold * (r + change) * fraction)
        source, u = v[edges[m] : edges[m + 1]], w[edges[m] : edges[m + 1]]
        for k in range(len(u)):
            u[k] = np.copysign(factor * u[k], source[k]) if factor > 0 else factor
    return r + change


@_compiled
def apply_part_prox(
    V: np.ndarray,
    edges: np.ndarray,
    part_starts: np.ndarray,
    threshold: float,
    p: float,
    multipliers: np.ndarray,
    block_fractions: np.ndarray,
    W: np.ndarray,
) -> None:
    """Set W to the minimizer of ½‖W − V‖² + threshold · Σ part norms.

    `multipliers` (classes, parts) and `block_fractions` (classes, blocks) are updated in place, as
    a warm start for the next call. Initialize them to zero.
    """
    duals = np.empty(len(edges) - 1)
    for c in range(len(V)):
        for j in range(len(part_starts) - 1):
            start_block, stop_block = part_starts[j], part_starts[j + 1]
            total = 0.0
            for m in range(start_block, stop_block):
                duals[m] = _compute_norm(V[c, edges[m] : edges[m + 1]], p / (p - 1))
                total += duals[m] ** 2.0
            total = np.sqrt(total)
            v, w = (
                V[c, edges[start_block] : edges[stop_block]],
                W[c, edges[start_block] : edges[stop_block]],
            )
            if total <= threshold or p == 2:
                factor = V.dtype.type(1 - threshold / total if total > threshold else 0)
                for k in range(len(v)):
                    w[k] = factor * v[k]
                multipliers[c, j] = 0
                continue
            for m in range(start_block, stop_block):
                if multipliers[c, j] == 0 or block_fractions[c, m] == 0 or duals[m] == 0:
                    block_fractions[c, m] = duals[m] / total
            multipliers[c, j] = _apply_prox_to_part(
                V[c],
                edges[start_block : stop_block + 1],
                threshold,
                p,
                multipliers[c, j],
                block_fractions[c, start_block:stop_block],
                W[c],
            )
