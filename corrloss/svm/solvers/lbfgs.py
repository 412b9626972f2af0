"""L-BFGS's estimate of the inverse Hessian, for a kernel model.

A position is (coef, intercept). Inner products use the metric M = diag(K, 1), which is the
Euclidean one in (w, intercept), so K is never factorised.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

_INTERCEPT_RIDGE = 1e-3  # keeps the initial matrix invertible where the loss has no curvature


class _Correction(NamedTuple):
    """A step s and the change y of the gradient along it, and their products with M."""

    s: np.ndarray
    y: np.ndarray
    Ms: np.ndarray
    My: np.ndarray


class InverseHessian:
    """Remembers the last `memory_size` steps, or all of them."""

    def __init__(self, K: np.ndarray, memory_size: int | None = None) -> None:
        self.K = K
        self.corrections: deque[_Correction] = deque(maxlen=memory_size)
        self._previous: tuple[np.ndarray, np.ndarray] | None = None

    def apply_metric(self, vector: np.ndarray) -> np.ndarray:
        return np.append(self.K @ vector[:-1], vector[-1])

    def record_gradient(self, position: np.ndarray, gradient: np.ndarray) -> None:
        if self._previous is not None:
            s = position - self._previous[0]
            y = gradient - self._previous[1]
            correction = _Correction(s, y, self.apply_metric(s), self.apply_metric(y))
            if correction.Ms @ y > 0:
                self.corrections.append(correction)
        self._previous = position, gradient

    def compute_direction(self, gradient: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """The two-loop recursion, from the Hessian of a loss with this `curvature` (n,) in f."""
        q = -gradient
        factors = []
        for _, y, Ms, _ in reversed(self.corrections):
            factors.append(Ms @ q / (Ms @ y))
            q -= factors[-1] * y
        direction = self._solve_initial_matrix(q, curvature)
        for (s, y, Ms, My), factor in zip(self.corrections, reversed(factors), strict=True):
            direction += (factor - My @ direction / (Ms @ y)) * s
        return direction

    def _solve_initial_matrix(self, q: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """The step (c, b) with c + z = q[:-1] and Σz = q[-1], where z = curvature∘(Kc + b).

        z is 0 wherever the curvature is, so the system has a row only for each of the others.
        """
        rows = np.flatnonzero(curvature > 1e-8)
        system = np.ones((len(rows) + 1, len(rows) + 1))
        system[:-1, :-1] = self.K[np.ix_(rows, rows)]
        system[np.diag_indices(len(rows))] += 1 / curvature[rows]
        system[-1, -1] = -_INTERCEPT_RIDGE
        solution = np.linalg.solve(system, np.append((self.K @ q[:-1])[rows], q[-1]))
        step = np.append(q[:-1], -solution[-1])
        step[rows] -= solution[:-1]
        return step
