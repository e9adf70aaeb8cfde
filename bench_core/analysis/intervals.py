"""Confidence intervals whose unit is the test subject.

One person's clips are correlated, and overlapping splits test the same people again, so neither
clips nor splits are independent samples. Each subject counts once, however often it is tested.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

ALPHA = 0.05
#: Sums of fractions that differ by less than this are equal but for rounding.
EPSILON = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, whose bounds are NaN if there is only one test subject."""

    value: float
    low: float
    high: float


def estimate_proportion(
    value: float, jackknife_values: np.ndarray, seed_values: np.ndarray, clip_count: int
) -> Estimate:
    """Compute Korn and Graubard's interval for a clustered proportion.

    It is the Clopper-Pearson interval for the number of independent clips that would give the
    observed variance. So it stays within 0 and 1, and has a width even if every subject scores 1.

    Parameters
    ----------
    value : float
        The proportion.
    jackknife_values : ndarray of shape (subjects,)
        The proportion with each subject left out.
    seed_values : ndarray of shape (seeds,)
        The proportion for each seed.
    clip_count : int
        The number of distinct test clips, which bounds the effective sample size.
    """
    subject_count, seed_count = len(jackknife_values), len(seed_values)
    if subject_count < 2:
        return Estimate(value, nan, nan)
    value = min(value, 1.0)
    variance, degrees_of_freedom = combine_variances(
        [(subject_count - 1) * jackknife_values.var(), compute_seed_variance(seed_values)],
        [subject_count - 1, seed_count - 1],
        max_degrees_of_freedom=subject_count - 1,
    )
    sample_size = float(clip_count)
    if variance > EPSILON:
        sample_size = min(sample_size, float(value * (1 - value) / variance))
    ratio = compute_t_quantile(clip_count - 1) / compute_t_quantile(float(degrees_of_freedom))
    successes, failures = sample_size * ratio**2 * np.array([value, 1 - value])
    low = special.betaincinv(successes, failures + 1, ALPHA / 2) if successes > EPSILON else 0
    high = special.betaincinv(successes + 1, failures, 1 - ALPHA / 2) if failures > EPSILON else 1
    return Estimate(value, float(low), float(high))


def compute_seed_variance(seed_values: np.ndarray) -> float:
    """Return the variance of the mean of `seed_values`, or 0 for a single seed."""
    return float(seed_values.var(ddof=1) / len(seed_values)) if len(seed_values) > 1 else 0.0


def combine_variances(
    variances: Sequence[ArrayLike],
    degrees_of_freedom: Sequence[ArrayLike],
    max_degrees_of_freedom: ArrayLike,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum of independent variance terms, and its Satterthwaite degrees of freedom.

    The terms are on the first axis; further axes are independent problems.
    """
    terms = np.asarray(variances)
    total = terms.sum(axis=0)
    denominator = (terms**2 / np.asarray(degrees_of_freedom).clip(min=1)).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        satterthwaite = np.where(total > EPSILON**2, total**2 / denominator, np.inf)
    return total, np.minimum(satterthwaite, max_degrees_of_freedom)


def compute_t_quantile(degrees_of_freedom: float) -> float:
    """Return the half-width of a 95% Student's t interval, in standard errors."""
    return float(special.stdtrit(degrees_of_freedom, 1 - ALPHA / 2))
