"""Shrinking, and Newton steps among the free variables, for when SMO converges slowly.

With a large C, K among the free variables is ill-conditioned, and moving two at a time takes
hundreds of thousands of steps to do what one linear solve does. The symbols are those of `smo.py`.
"""

import numpy as np

from corrloss._jit import jit
from corrloss._linalg.arrays import add_weighted_rows, gather_block
from corrloss.svm.solvers.smo import compute_slacks, find_extreme_slopes, run_smo

MAX_FREE_COUNT = 1500
MAX_WORK = 2**29  # steps × variables in one call; Ctrl-C is handled between calls


def run_smo_with_newton(
    K: np.ndarray,
    z: np.ndarray,
    U: np.ndarray,
    r: np.ndarray,
    delta: float,
    alpha: np.ndarray,
    v: np.ndarray,
    tol: float,
) -> int:
    """`run_smo`. When that is slow, shrink to the violating variables, or take a Newton step."""
    m = len(z)
    total_steps = 0
    step_limit = 500 + m // 4
    while total_steps * m < MAX_WORK and total_steps < 200_000:
        step_count = run_smo(K, z, U, r, delta, alpha, v, tol, min(step_limit, MAX_WORK // m))
        total_steps += step_count
        if step_count < step_limit:
            break
        xi, xi_derivative = compute_slacks(alpha, U, r, delta)
        highest, lowest = find_extreme_slopes(z, U, alpha, v)
        can_rise = np.where(z > 0, alpha < U, alpha > 0)
        can_fall = np.where(z > 0, alpha > 0, alpha < U)
        index = np.flatnonzero((can_rise & (v >= lowest)) | (can_fall & (v <= highest)))
        if m > 500 and 3 * len(index) < 2 * m:  # the others are in no violating pair
            new_alpha = alpha[index]
            block = gather_block(K, index, index, K.dtype)
            step_count = run_smo_with_newton(
                block, z[index], U[index], r[index], delta, new_alpha, v[index], tol
            )
            total_steps += step_count * len(index) // m
            step_limit = 200
        else:
            # A steep slack conditions its variable well, so SMO is enough for it.
            is_free = (alpha > 0) & (alpha < U)
            index = np.flatnonzero(is_free & (xi_derivative <= 0.1 * K.diagonal()[:m]))
            step_limit = 300 + len(index) ** 3 // (10 * m)  # about the cost of the linear solve
            if not (1 < len(index) <= MAX_FREE_COUNT and total_steps >= step_limit):
                continue
            block = gather_block(K, index, index)
            ridge = max(1e-7, 300 * float(np.finfo(K.dtype).eps))
            new_alpha = _take_newton_step(
                block, z[index], U[index], r[index], delta, alpha[index], v[index], ridge
            )
        add_weighted_rows(K, index, (z[index] * (alpha[index] - new_alpha))[:, None], v[None])
        alpha[index] = new_alpha
        v -= z * (compute_slacks(alpha, U, r, delta)[0] - xi)
    return total_steps


def _take_newton_step(
    K: np.ndarray,
    z: np.ndarray,
    U: np.ndarray,
    r: np.ndarray,
    delta: float,
    alpha: np.ndarray,
    v: np.ndarray,
    ridge: float,
) -> np.ndarray:
    """A better α, or the same one: the quadratic model's optimum, checked on the true dual."""
    xi, xi_derivative = compute_slacks(alpha, U, r, delta)
    scale = K.diagonal().mean() or 1.0
    system = np.ones((len(z) + 1,) * 2)  # the last row and column enforce Σ zα = 0
    system[:-1, :-1] = (K + np.diag(xi_derivative)) / scale + ridge * np.eye(len(z))
    system[-1, -1] = 0
    upper_bound = np.maximum(alpha, U - r / np.sqrt(2 * (xi + delta) + 0.01))
    inverse = np.linalg.inv(system)[:-1, :-1] / scale
    target = alpha.copy()
    _solve_active_set(inverse, inverse @ (v - v.mean()), z, target, upper_bound)
    change = z * (target - alpha)
    if not abs(change.sum()) <= 1e-10 * alpha.sum():  # rounding has made the step infeasible
        return alpha
    initial_slope = change @ (v - v.mean())
    curvature = change @ K @ change
    for t in 0.5 ** np.arange(8):  # backtracking line search
        trial = target if t == 1 else alpha + t * (target - alpha)
        slack_change = compute_slacks(trial, U, r, delta)[0] - xi
        final_slope = initial_slope - t * curvature - (target - alpha) @ slack_change
        if initial_slope > 0 and final_slope > -initial_slope / 2:
            return trial
    return alpha


@jit
def _solve_active_set(
    inverse: np.ndarray, step: np.ndarray, z: np.ndarray, alpha: np.ndarray, upper_bound: np.ndarray
) -> None:
    """Move zα along `step`, in place. Fix each variable that meets a bound, and update `step`."""
    m = len(z)
    is_free = np.ones(m)
    downdates = np.empty((m, m))
    for fixed_count in range(m - 1):
        step -= is_free * (step.sum() / (m - fixed_count))
        t = 1.0
        blocking = -1
        for k in range(m):
            distance = upper_bound[k] - alpha[k] if z[k] * step[k] > 0 else alpha[k]
            if t * abs(step[k]) > distance:
                t = distance / abs(step[k])
                blocking = k
        for k in range(m):
            alpha[k] = min(max(alpha[k] + t * z[k] * step[k], 0.0), upper_bound[k])
        if blocking < 0:
            break
        alpha[blocking] = upper_bound[blocking] if z[blocking] * step[blocking] > 0 else 0.0
        # The inverse without that variable differs by a matrix of rank one.
        column = inverse[blocking].copy()
        for earlier in range(fixed_count):
            factor = downdates[earlier, blocking]
            for k in range(m):
                column[k] -= factor * downdates[earlier, k]
        if not column[blocking] > 0:
            break
        downdates[fixed_count] = column / np.sqrt(column[blocking])
        is_free[blocking] = 0.0
        step = (1 - t) * is_free * (step - column * (step[blocking] / column[blocking]))
