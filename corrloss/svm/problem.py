"""The primal problem that every solver takes, and a feasible point of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from corrloss._linalg.operators import Operator
from corrloss.svm.sign_split import SignSplit


class PrimalSolution(NamedTuple):
    """f = Σ coefⱼK(xⱼ, ·) + intercept, feasible slacks (sides, n), and the primal value there."""

    coef: np.ndarray
    intercept: float
    slack: np.ndarray
    objective: float


@dataclass(frozen=True)
class Problem:
    """minimise ½‖w‖² + C·Σ L(ξ)   subject to   sign·f(x) ≥ margin − ξ,  ξ ≥ 0.

    `sign`, `margin` and ξ have shape (sides, n), and the sum is over the sides. A classifier has
    one side, with sign y and margin 1. An SVR has two, with signs ±1 and margins ±target − ε.
    L(ξ) = uᵀAu with u = √ξ, unless `output_loss`, a function of the outputs f(X), replaces Σ L.
    K and A have shape (n, n). A includes the sample and class weights.
    """

    K: Operator
    sign: np.ndarray
    margin: np.ndarray
    C: float
    A: SignSplit
    block_bytes: float  # the memory that a solver may use for a block of K
    requires_zero_sum: bool = False  # whether predictions rely on Σ coef = 0
    output_loss: Callable[[np.ndarray], float] | None = None
    verbose: bool = False

    def report_progress(self, message: str) -> None:
        if self.verbose:
            print(message, flush=True)

    def compute_scores(self, coef: np.ndarray) -> np.ndarray:
        """K·coef: the outputs on the training rows, without the intercept."""
        return (self.K @ coef[:, None])[:, 0]

    def compute_violations(self, outputs: np.ndarray) -> np.ndarray:
        """margin − sign·f(x), of shape (sides, n). Its positive part is the hinge."""
        return self.margin - self.sign * outputs

    def evaluate_model(
        self, coef: np.ndarray, intercept: float, slack: np.ndarray | float = 0.0
    ) -> PrimalSolution:
        """The model's primal value, with `slack` raised to the hinge wherever it is smaller."""
        scores = self.compute_scores(coef)
        slack = np.maximum(slack, self.compute_violations(scores + intercept))
        if self.output_loss:
            loss = self.output_loss(scores + intercept)
        else:
            u = np.sqrt(slack)
            loss = np.vdot(u, self.A.multiply_rows(u))
        return PrimalSolution(coef, intercept, slack, coef @ scores / 2 + self.C * loss)

    def compute_effective_weights(
        self, solution: PrimalSolution, tol: float, is_stationary: bool
    ) -> np.ndarray | None:
        """The sample weights with which the standard loss has the same solution, (sides, n).

        For a row with a positive hinge that is ∂L/∂ξᵢ = (Au)ᵢ/uᵢ, which at a stationary point is
        exactly αᵢ/C. For any other row, each weight from αᵢ/C upwards gives that solution.
        A hinge counts as positive above `tol`. None if the loss has no matrix.
        """
        if self.output_loss:
            return None
        outputs = self.compute_scores(solution.coef) + solution.intercept
        has_hinge = self.compute_violations(outputs) > tol
        scaled_alpha = self.sign * solution.coef / self.C
        if is_stationary:
            gradient = scaled_alpha
        else:
            u = np.sqrt(solution.slack)
            gradient = self.A.multiply_rows(u) / np.where(has_hinge, u, 1)
        weights = np.where(has_hinge, gradient, np.maximum(scaled_alpha, self.A.get_diagonal()))
        return np.maximum(weights, 0)


def project_to_zero_sum(coef: np.ndarray) -> np.ndarray:
    """The nearest vector to `coef` that has a sum of 0 and the same zeros."""
    return coef - (coef != 0) * coef.sum() / max(np.count_nonzero(coef), 1)
