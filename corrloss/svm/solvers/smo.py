"""Sequential minimal optimisation, for the dual of one majorisation step.

With signs z and margins p, the step's primal is

    minimise ½‖w‖² + Σ Uᵢξᵢ − 2rᵢ√(ξᵢ + δ)   subject to   zᵢf(xᵢ) ≥ pᵢ − ξᵢ,  ξ ≥ 0.

Its dual has 0 ≤ α ≤ U and Σ zᵢαᵢ = 0, and the slack that goes with αᵢ is `compute_slack`. Its
slope in zᵢαᵢ is vᵢ = zᵢ(pᵢ − ξᵢ) − w·φ(xᵢ). At the optimum, no variable whose zᵢαᵢ can rise has a
larger slope than one whose zᵢαᵢ can fall. The chapter "A faster solver" derives this.
"""

import numpy as np

from corrloss._jit import jit

_MIN_CURVATURE = 1e-12
_EXCLUSION_PENALTY = 1e300  # keeps a variable out of a selection
_INDEX_MASK = 0xFFFF
MAX_VARIABLE_COUNT = _INDEX_MASK + 1


@jit
def compute_slack(alpha: float, U: float, r: float, delta: float) -> tuple[float, float]:
    """ξ(α) = max(0, (r / (U − α))² − δ), and its derivative."""
    if r == 0:
        return 0.0, 0.0
    distance = max(U - alpha, 1e-15 * U)
    square = (r / distance) ** 2
    return (square - delta, 2 * square / distance) if square > delta else (0.0, 0.0)


@jit
def _encode_sort_key(value: float, index: int) -> int:
    """An integer that sorts as `value` does, with `index` in its last bits.

    A maximum of such keys vectorises, which an argmax does not.
    """
    bits = int(np.float64(value).view(np.int64))
    return ((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~_INDEX_MASK) | index


@jit
def _get_distance_to_bound(alpha: float, U: float, direction: float) -> float:
    return U - alpha if direction > 0 else alpha


@jit
def _compute_step_length(
    gap: float, curvature: float, first: tuple, second: tuple, delta: float
) -> float:
    """The t that closes the gap between two slopes; each of the pair is (α, U, r, direction).

    The suffixes i and j mark the two variables; x is a slack, and h its derivative.
    """
    (ai, Ui, ri, di), (aj, Uj, rj, dj) = first, second
    high = min(
        gap / curvature, _get_distance_to_bound(ai, Ui, di), _get_distance_to_bound(aj, Uj, dj)
    )
    if ri == 0 and rj == 0:
        return high
    (xi, hi), (xj, hj) = compute_slack(ai, Ui, ri, delta), compute_slack(aj, Uj, rj, delta)
    # A slack cannot grow by more than the gap, which keeps t away from the pole at α = U.
    if di > 0:
        high = min(high, Ui - ai - ri / np.sqrt(xi + gap + delta))
    if dj > 0:
        high = min(high, Uj - aj - rj / np.sqrt(xj + gap + delta))
    low = 0.0
    t = min(high, gap / (curvature + hi + hj))
    is_bracketed = False
    for _ in range(60):  # Newton's method inside a shrinking bracket
        new_i, hi = compute_slack(ai + di * t, Ui, ri, delta)
        new_j, hj = compute_slack(aj + dj * t, Uj, rj, delta)
        residual = gap - curvature * t - di * (new_i - xi) - dj * (new_j - xj)
        if abs(residual) < 0.01 * gap or (residual > 0 and t == high):
            break
        if residual > 0:
            low = t
        else:
            high = t
            is_bracketed = True
        t += residual / (curvature + hi + hj)
        if not low < t < high:
            t = (low + high) / 2 if is_bracketed else high
    return max(t, 0.0)


@jit
def run_smo(
    K: np.ndarray,
    z: np.ndarray,
    U: np.ndarray,
    r: np.ndarray,
    delta: float,
    alpha: np.ndarray,
    v: np.ndarray,
    tol: float,
    max_steps: int,
) -> int:
    """Improve alpha and its slopes v in place until they agree to `tol`; return the step count.

    The vectors have shape (m,), and K at least (m, m). Pairs are chosen by their second-order gain.
    """
    m = len(z)
    rise_penalty, fall_penalty = np.empty(m), np.empty(m)  # 0 if zₖαₖ can move that way
    curvature = np.empty(m)

    def update_variable(k: int) -> float:
        rise_penalty[k] = (
            0.0 if _get_distance_to_bound(alpha[k], U[k], z[k]) > 0 else _EXCLUSION_PENALTY
        )
        fall_penalty[k] = (
            0.0 if _get_distance_to_bound(alpha[k], U[k], -z[k]) > 0 else _EXCLUSION_PENALTY
        )
        slack, slope = compute_slack(alpha[k], U[k], r[k], delta)
        curvature[k] = K[k, k] + slope
        return slack

    slacks = np.array([update_variable(k) for k in range(m)])
    for step in range(max_steps):
        best_key = _encode_sort_key(-np.inf, 0)
        for k in range(m):
            best_key = max(best_key, _encode_sort_key(v[k] - rise_penalty[k], k))
        i = best_key & _INDEX_MASK
        Ki = K[i]
        v_i = v[i] - rise_penalty[i]
        curvature_i = curvature[i]
        best_key = _encode_sort_key(0.0, 0)
        for k in range(m):
            gap = v_i - v[k] - fall_penalty[k]
            pair_curvature = max(curvature_i + curvature[k] - 2 * Ki[k], _MIN_CURVATURE)
            gain = gap * gap / pair_curvature if gap > tol else 0.0
            best_key = max(best_key, _encode_sort_key(gain, k))
        if best_key <= _INDEX_MASK:
            return step
        j = best_key & _INDEX_MASK
        Kj = K[j]
        first, second = (alpha[i], U[i], r[i], z[i]), (alpha[j], U[j], r[j], -z[j])
        kernel_curvature = max(Ki[i] + Kj[j] - 2 * Ki[j], _MIN_CURVATURE)
        t = _compute_step_length(v[i] - v[j], kernel_curvature, first, second, delta)
        for k, direction in ((i, z[i]), (j, -z[j])):
            if t >= _get_distance_to_bound(alpha[k], U[k], direction):
                alpha[k] = U[k] if direction > 0 else 0.0  # exactly on the bound
            else:
                alpha[k] += direction * t
            slack = update_variable(k)
            v[k] -= z[k] * (slack - slacks[k])
            slacks[k] = slack
        for k in range(m):
            v[k] -= t * (Ki[k] - Kj[k])
    return max_steps


def compute_slacks(alpha: np.ndarray, U: np.ndarray, r: np.ndarray, delta: float) -> tuple:
    """`compute_slack` for vectors: the slacks, and their derivatives."""
    out = np.empty((2, len(alpha)))
    _fill_slacks(alpha, U, r, delta, out)
    return out[0], out[1]


@jit
def _fill_slacks(
    alpha: np.ndarray, U: np.ndarray, r: np.ndarray, delta: float, out: np.ndarray
) -> None:
    for k in range(len(alpha)):
        out[0, k], out[1, k] = compute_slack(alpha[k], U[k], r[k], delta)


@jit
def find_extreme_slopes(z: np.ndarray, U: np.ndarray, alpha: np.ndarray, v: np.ndarray) -> tuple:
    """The highest slope among variables that can rise, and the lowest among those that can fall."""
    highest, lowest = -np.inf, np.inf
    for k in range(len(z)):
        highest = max(
            highest, v[k] if _get_distance_to_bound(alpha[k], U[k], z[k]) > 0 else -np.inf
        )
        lowest = min(lowest, v[k] if _get_distance_to_bound(alpha[k], U[k], -z[k]) > 0 else np.inf)
    return highest, lowest


@jit
def restore_feasibility(
    alpha: np.ndarray, xi: np.ndarray, z: np.ndarray, U: np.ndarray, r: np.ndarray
) -> None:
    """Move alpha, in place, into the box of a new U and r. One on its old bound follows it."""
    for k in range(len(z)):
        limit = max(0.0, U[k] - r[k] / np.sqrt(xi[k] + 1))  # well short of the pole at α = U
        alpha[k] = limit if xi[k] > 0 and r[k] == 0 else min(alpha[k], limit)
    # Restore Σ zα = 0 by zeroing variables of the larger side: few, since each costs a row of K.
    excess = np.sum(z * alpha)
    for k in range(len(z)):
        if z[k] * excess > 0:
            reduction = min(alpha[k], abs(excess))
            alpha[k] -= reduction
            excess -= z[k] * reduction
