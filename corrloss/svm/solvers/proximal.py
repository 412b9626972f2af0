"""A proximal Newton step on the majorised problem, for when many thousands of variables are free.

A negative coupling gives most rows some slack, so most α lie inside their box, and SMO would need
K among them all. Here the dual of `smo.py` gets the proximal term −½Σ pᵢ(αᵢ − ᾱᵢ)², centred on the
current ᾱ. For a given violation tᵢ = margin − zᵢf(xᵢ), its optimal αᵢ then solves

    ξ(αᵢ) + pᵢ(αᵢ − ᾱᵢ) = tᵢ,   clipped to [0, Uᵢ].

That makes the primal smooth and unconstrained, with the gradient K(coef − zα(t)). Newton's step
needs only products with K, and a line search needs none. The term vanishes as α converges, so an
MM step seldom needs more than one. The appendix "Inside the solver" has the details.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from corrloss._jit import jit
from corrloss._linalg.operators import Operator
from corrloss._linalg.preconditioners import NystromApproximation, solve_with_fixed_sum
from corrloss._linalg.tiled import multiply_submatrix

MAX_LANDMARK_COUNT = 800
# Conjugate gradients stop when their error is this share of the step. Below 1 it is a descent.
MAX_RELATIVE_ERROR = 0.5


class ProximalProblem(NamedTuple):
    """One MM step's problem. Each array has shape (sides, n)."""

    sign: np.ndarray
    margin: np.ndarray
    U: np.ndarray
    r: np.ndarray
    delta: float
    center: np.ndarray  # ᾱ
    weight: np.ndarray  # p

    def compute_alpha(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The optimal α for the outputs f(X), and its derivative in the violation."""
        targets = self.margin - self.sign * outputs + self.weight * self.center
        alpha, derivative = np.empty((2, *self.U.shape))
        arrays = (targets, self.U, self.r, self.weight, alpha, derivative)
        _fill_proximal_alpha(*map(np.ravel, arrays), self.delta)
        return alpha, derivative

    def compute_coef(self, outputs: np.ndarray) -> np.ndarray:
        """zα, summed over the sides: the coef that is optimal if it gives these outputs."""
        return (self.sign * self.compute_alpha(outputs)[0]).sum(axis=0)


class NewtonStep(NamedTuple):
    """The changes of the model, and an estimate of how far the objective was above its minimum."""

    coef: np.ndarray
    intercept: float
    scores: np.ndarray
    decrement: float
    length: float  # that the line search chose, up to 1


class ProximalNewton:
    """Holds the preconditioner, which serves every step."""

    def __init__(self, K: Operator) -> None:
        self.K = K
        row_count = K.shape[0]
        landmark_count = min(MAX_LANDMARK_COUNT, 4 * math.isqrt(row_count))
        landmarks = np.random.default_rng(0).permutation(row_count)[:landmark_count]
        self.nystrom = NystromApproximation(K, landmarks)
        self.damping = 1.0  # p·U: the violation that moves an α across its whole box

    def compute_step(
        self, problem: ProximalProblem, coef: np.ndarray, outputs: np.ndarray
    ) -> NewtonStep:
        """Newton's direction from the model with this coef and these outputs, by a line search."""
        coef_step, intercept_step = self._compute_direction(problem, coef, outputs)
        score_step = (self.K @ coef_step[:, None])[:, 0]
        output_step = score_step + intercept_step

        def compute_slope(length: float) -> float:
            optimal_coef = problem.compute_coef(outputs + length * output_step)
            return score_step @ (coef + length * coef_step) - output_step @ optimal_coef

        initial_slope = compute_slope(0.0)
        length = 1.0
        if initial_slope >= 0:  # conjugate gradients failed; more damping conditions them better
            length = 0.0
            self.damping *= 2
        elif compute_slope(1.0) > -0.1 * initial_slope:
            length = brentq(compute_slope, 0, 1, rtol=0.01)
        return NewtonStep(
            coef=length * coef_step,
            intercept=length * intercept_step,
            scores=length * score_step,
            decrement=abs(initial_slope) / 2,
            length=length,
        )

    def _compute_direction(
        self, problem: ProximalProblem, coef: np.ndarray, outputs: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The (c, b) with c + D(Kc + b) = −residual and Σc = 0, for the loss's curvature D."""
        alpha, derivative = problem.compute_alpha(outputs)
        residual = coef - (problem.sign * alpha).sum(axis=0)
        curvature = derivative.sum(axis=0)
        free_rows = np.flatnonzero(curvature)
        step = np.where(curvature > 0, 0.0, -residual)
        if not len(free_rows):
            return step - step.mean(), float(np.sign(step.sum()))
        diagonal = 1 / curvature[free_rows]
        rhs = -residual[free_rows] * diagonal - (self.K @ step[:, None])[free_rows, 0]

        def multiply(x: np.ndarray) -> np.ndarray:
            return multiply_submatrix(self.K, free_rows, x[:, None])[:, 0] + diagonal * x

        def is_converged(x: np.ndarray, error: np.ndarray) -> bool:
            output_step = diagonal * (residual[free_rows] + x) + error
            squared_error, squared_step = (v @ (v / diagonal) for v in (error, output_step))
            return squared_error <= MAX_RELATIVE_ERROR**2 * squared_step

        precondition = self.nystrom.build_inverse(free_rows, diagonal)
        step[free_rows], intercept_step = solve_with_fixed_sum(
            multiply, precondition, rhs, -step.sum(), is_converged
        )
        return step, intercept_step


@jit
def _fill_proximal_alpha(
    targets: np.ndarray,
    U: np.ndarray,
    r: np.ndarray,
    p: np.ndarray,
    alpha: np.ndarray,
    derivative: np.ndarray,
    delta: float,
) -> None:
    """Solve ξ(α) + pα = target for α in [0, U], and give dα/dtarget."""
    for k in range(len(U)):
        target = targets[k]
        kink = U[k] - r[k] / math.sqrt(delta) if r[k] else U[k]  # up to here ξ(α) = 0
        if target <= max((r[k] / U[k]) ** 2 - delta, 0.0):
            alpha[k], derivative[k] = 0.0, 0.0
        elif target < p[k] * kink:
            alpha[k], derivative[k] = target / p[k], 1 / p[k]
        elif r[k] == 0:
            alpha[k], derivative[k] = U[k], 0.0
        else:
            # Newton's method in the distance to U, which rises monotonically from this start.
            distance = r[k] / math.sqrt(target + delta)
            slope = 1.0
            for _ in range(100):
                square = (r[k] / distance) ** 2
                slope = 2 * square / distance + p[k]
                step = (square - delta + p[k] * (U[k] - distance) - target) / slope
                distance += step
                if step < 1e-10 * distance:
                    break
            alpha[k], derivative[k] = U[k] - distance, 1 / slope
