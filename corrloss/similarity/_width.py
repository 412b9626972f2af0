"""The γ_F that gives the median row a neighbour mass."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq

from corrloss._linalg.arrays import ALL, iterate_chunks
from corrloss._linalg.caching import LARGE_ROW_COUNT, SMALL_ROW_COUNT
from corrloss._linalg.geometry import Geometry
from corrloss._linalg.operators import Operator, multiply_symmetric
from corrloss._linalg.tiled import TiledOperator
from corrloss.similarity._kernels import SimilarityKernel

_MIN_MASS = 1e-30  # keeps logarithms finite


def _sum_rows(F: Operator) -> np.ndarray:
    ones = np.ones(F.shape[0])
    if len(ones) <= LARGE_ROW_COUNT:
        return multiply_symmetric(F, ones)
    return (TiledOperator(F.approximate(max_error=1e-4)) @ ones[:, None])[:, 0]


def is_identity(geometry: Geometry, kernel: SimilarityKernel, gamma_f: float) -> bool:
    """Whether F couples almost nothing but duplicates, although the rows differ."""
    duplicate_counts = geometry.count_duplicates()
    F = kernel.build_operator(geometry.get_distances(kernel.manhattan), gamma_f)
    masses = _sum_rows(F) - duplicate_counts
    return masses.mean() < 1e-3 and duplicate_counts[0] < geometry.row_count


def solve_gamma_f(geometry: Geometry, kernel: SimilarityKernel, mass: float) -> float:
    """The γ_F at which the median row's sum of F, less the row and its duplicates, is `mass`."""
    n = geometry.row_count
    duplicate_counts = geometry.count_duplicates()  # (n,), including the row itself
    mass = min(max(mass, 1e-9), 0.999 * float(np.median(n - duplicate_counts)))
    if mass == 0:  # all rows are equal, and any γ_F gives F = 11ᵀ
        return 1.0
    distances = geometry.get_distances(kernel.manhattan)
    mean_distance = float(kernel.apply_power(distances.get_block(slice(1), ALL)).mean())
    if not 1e-200 < mean_distance < 1e200:
        raise ValueError(
            f"The distances between rows of X overflow or vanish (mean {mean_distance:g}). "
            "Rescale X."
        )

    def compute_masses(rows: np.ndarray, log_gamma: float) -> np.ndarray:
        F = kernel.build_operator(distances, math.exp(log_gamma))
        sums = [F.get_block(rows[chunk], ALL).sum(axis=1) for chunk in iterate_chunks(len(rows), n)]
        return np.concatenate(sums) - duplicate_counts[rows]

    # A sample gives a first estimate of log γ_F, so few passes over all rows are needed.
    start = math.log(4 / mean_distance)
    sample = geometry.select_representative_rows() if n > SMALL_ROW_COUNT else None
    if sample is None:
        sample = np.arange(0, n, math.isqrt(n) // 3 + 1)
        estimate = _find_median_root(compute_masses, sample, mass, start, step=1.0, xtol=0.03)
    else:
        estimate = _find_median_root(compute_masses, sample, mass, start, step=1.0, xtol=1e-3)
        # One pass over all rows measures the sample's bias. A small one is corrected on the sample.
        F = kernel.build_operator(distances, math.exp(estimate))
        median_mass = np.median(_sum_rows(F) - duplicate_counts)
        bias = np.median(compute_masses(sample, estimate)) / max(median_mass, _MIN_MASS)
        if abs(math.log(max(bias, _MIN_MASS))) < 0.1:
            return math.exp(
                _find_median_root(
                    compute_masses, sample, mass * bias, estimate, step=0.1, xtol=1e-3
                )
            )
    return math.exp(
        _find_median_root(compute_masses, np.arange(n), mass, estimate, step=0.1, xtol=1e-9)
    )


def _find_median_root(
    compute_masses: Callable[[np.ndarray, float], np.ndarray],
    rows: np.ndarray,
    target: float,
    start: float,
    step: float,
    xtol: float,
) -> float:
    """The x at which the median of `compute_masses(rows, x)` is `target`. Masses fall in x."""
    n = len(rows)
    middle = [(n - 1) // 2, n // 2]
    masses = np.zeros(n)
    lower_bounds, upper_bounds = np.zeros(n), np.full(n, np.inf)  # of each mass at the root

    @cache
    def compute_log_ratio(x: float) -> float:
        # A row that is known to stay on one side of the median need not be summed again.
        active = upper_bounds >= np.sort(lower_bounds)[middle[0]]
        active &= lower_bounds <= np.sort(upper_bounds)[middle[1]]
        masses[active] = compute_masses(rows[active], x)
        median = np.sort(masses)[middle].sum() / 2
        bounds = upper_bounds if median > target else lower_bounds
        bounds[active] = masses[active]
        return math.log(max(median, _MIN_MASS) / target)

    step = math.copysign(step, compute_log_ratio(start))
    while compute_log_ratio(start) * compute_log_ratio(start + step) > 0:
        start += step
        step *= 2
        if abs(start + step) > 700:  # exp would overflow
            return start
    return brentq(compute_log_ratio, start, start + step, xtol=xtol)
