"""The dual of a majorisation step, solved from the previous α, in bounded memory and time."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corrloss.svm.problem import PrimalSolution, Problem
from corrloss.svm.solvers.newton import run_smo_with_newton
from corrloss.svm.solvers.proximal import ProximalNewton, ProximalProblem
from corrloss.svm.solvers.smo import compute_slacks, find_extreme_slopes, restore_feasibility
from corrloss.svm.solvers.working_set import WorkingSet

MAX_SMO_SLACK_COUNT = 5000  # support vectors with r > 0, above which Newton's method is faster
MAX_NEWTON_STEPS = 20  # in one MM step


class DualState:
    """α and what follows from it: the model (coef, intercept), its scores K·coef, and ξ.

    The symbols are those of `smo.py`. α and z have one entry for each side of each row.
    """

    def __init__(self, problem: Problem, tol: float) -> None:
        self.problem = problem
        # The errors of K's entries, times a coef of at most this norm, must stay below tol.
        max_coef_norm = problem.C * problem.A.d.max() * problem.K.shape[0] ** 0.5
        self.K = problem.K.approximate(max_error=tol / max_coef_norm)
        self.shape = problem.sign.shape
        self.z = problem.sign.ravel()
        self.alpha = np.zeros(len(self.z))
        self.xi = np.zeros(self.shape)
        self.coef = np.zeros(self.shape[1])
        self.scores = np.zeros(self.shape[1])
        self.intercept = 0.0
        self.regularizer = 0.0  # ½‖w‖²
        self.suboptimality = 0.0  # of the last solve, beyond its tolerance
        self.newton: ProximalNewton | None = None
        self.working_set = WorkingSet(self.K, len(self.z), problem.block_bytes)
        # With a linear kernel, the steps that SMO needs grow with C and with the scale of X.
        self.remaining_steps = 10_000_000 + 1000 * len(self.z)

    def copy(self) -> DualState:
        other = copy(self)  # `solve` replaces arrays, and never writes into old ones
        other.working_set = self.working_set.copy()
        return other

    def solve(self, U: np.ndarray, r: np.ndarray, delta: float, tol: float) -> bool:
        """Move to the optimum for U and r, to within `tol`; False if the step limit is reached.

        The margins are raised by tol / 2. Otherwise points on the margin would keep hinges of up
        to that size, which a large C multiplies and a square root magnifies. If too many variables
        are free for SMO, this and all later calls use `proximal.py`, and set `suboptimality`.
        """
        U = np.maximum(U.ravel(), 1e-100)  # a user's own loss may give an error no cost
        r = r.ravel() * (r.ravel() > 1e-7 * U)  # floats cannot resolve a steeper barrier
        margin = self.problem.margin.ravel() + tol / 2
        converged = True
        if not self._needs_newton(self.alpha, r):
            converged = self._solve_with_smo(margin, U, r, delta, tol)
        if self._needs_newton(self.alpha, r):
            margin, U, r = (vector.reshape(self.shape) for vector in (margin, U, r))
            self._solve_with_newton(margin, U, r, delta)
            converged = True
        self.regularizer = float(self.coef @ self.scores) / 2
        return converged

    def _needs_newton(self, alpha: np.ndarray, r: np.ndarray) -> bool:
        if len(alpha) <= MAX_SMO_SLACK_COUNT:
            return False
        return self.newton is not None or int(np.count_nonzero(alpha * r)) > MAX_SMO_SLACK_COUNT

    def _solve_with_newton(
        self, margin: np.ndarray, U: np.ndarray, r: np.ndarray, delta: float
    ) -> None:
        if self.newton is None:
            self.working_set = self.working_set.copy()  # releases its block
            self.newton = ProximalNewton(self.K)
        center = self.alpha.reshape(self.shape)
        weight = self.newton.damping / U
        problem = ProximalProblem(self.problem.sign, margin, U, r, delta, center, weight)
        for _ in range(MAX_NEWTON_STEPS):
            step = self.newton.compute_step(problem, self.coef, self.scores + self.intercept)
            self.coef = self.coef + step.coef
            self.scores = self.scores + step.scores
            self.intercept += step.intercept
            if not 0 < step.length < 0.5:  # a short step means that the quadratic model was poor
                break
        self.suboptimality = step.decrement
        outputs = self.scores + self.intercept
        self.alpha = problem.compute_alpha(outputs)[0].ravel()
        unconstrained_xi = np.maximum((r / U) ** 2 - delta, 0)
        self.xi = np.maximum(unconstrained_xi, self.problem.compute_violations(outputs))

    def _solve_with_smo(
        self, margin: np.ndarray, U: np.ndarray, r: np.ndarray, delta: float, tol: float
    ) -> bool:
        z = self.z
        alpha = self.alpha.copy()
        restore_feasibility(alpha, self.xi.ravel(), z, U, r)
        while True:
            self._update_scores(alpha)
            xi, _ = compute_slacks(alpha, U, r, delta)
            slopes = ((z * (margin - xi)).reshape(self.shape) - self.scores).ravel()
            highest, lowest = find_extreme_slopes(z, U, alpha, slopes)
            if not highest - lowest > tol or self.remaining_steps <= 0:
                break
            if self._needs_newton(alpha, r):
                break
            if not self.working_set.holds_all_variables:
                self.problem.report_progress(
                    f"  SMO: KKT violation {highest - lowest:.1e}, tolerance {tol:.1e}"
                )
                self._admit_violators(U, alpha, slopes, xi)
            index, block = self.working_set.get_subproblem()
            member_alpha = alpha[index]
            step_count = run_smo_with_newton(
                block, z[index], U[index], r[index], delta, member_alpha, slopes[index], 0.99 * tol
            )
            alpha[index] = member_alpha
            self.remaining_steps -= step_count + len(z) + 1000  # a round costs a product with K too
        self.alpha = alpha
        self.intercept = (highest + lowest) / 2
        violations = self.problem.compute_violations(self.scores + self.intercept)
        self.xi = np.maximum(xi.reshape(self.shape), violations)
        return highest - lowest <= tol

    def compute_smo_tolerance(self, objective: float, tol: float) -> float:
        """The accuracy in the margins that changes `objective` by well under `tol` of itself."""
        return max(0.3 * tol * min(1.0, objective / (self.alpha.sum() + 1e-300)), 1e-10)

    def _update_scores(self, alpha: np.ndarray) -> None:
        coef = (self.z * alpha).reshape(self.shape).sum(axis=0)
        self.scores = self.scores + (self.K @ (coef - self.coef)[:, None])[:, 0]
        self.coef = coef

    def _admit_violators(
        self, U: np.ndarray, alpha: np.ndarray, slopes: np.ndarray, xi: np.ndarray
    ) -> None:
        z = self.z
        members = self.working_set.members
        # Members agree on the intercept far better than the variables that SMO has not seen.
        extremes = find_extreme_slopes(z[members], U[members], alpha[members], slopes[members])
        intercept = sum(extremes) / 2
        if not np.isfinite(intercept):
            intercept = sum(find_extreme_slopes(z, U, alpha, slopes)) / 2
        can_rise = np.where(z > 0, alpha < U, alpha > 0)
        can_fall = np.where(z > 0, alpha > 0, alpha < U)
        rise_violation = np.where(can_rise, slopes - intercept, -np.inf)
        fall_violation = np.where(can_fall, intercept - slopes, -np.inf)
        self.working_set.reserve_capacity(int(np.count_nonzero(can_rise & can_fall)))
        self.working_set.admit_violators(rise_violation, fall_violation, xi)


class WarmStart(NamedTuple):
    """The standard SVM's problem and dual solution, from which every solver starts."""

    problem: Problem
    dual: DualState
    converged: bool

    def evaluate_in(self, problem: Problem) -> PrimalSolution:
        """The standard SVM's model, with its value under the loss of `problem`."""
        solution = replace(problem, K=self.dual.K).evaluate_model(
            self.dual.coef, self.dual.intercept
        )
        if not np.isfinite(solution.objective):
            raise ValueError("The kernel or the objective overflows. Standardise X, or lower C.")
        return solution

    def limit_slacks(self, limit: float) -> WarmStart:
        """This start, with the margins lowered wherever a slack exceeds `limit`."""
        excess = np.maximum(self.dual.xi - limit, 0)
        dual = self.dual.copy()
        dual.problem = replace(self.problem, margin=self.problem.margin - excess)
        dual.xi = dual.xi - excess
        return WarmStart(dual.problem, dual, self.converged)


def solve_standard_problem(problem: Problem, tol: float) -> WarmStart:
    """Solve a problem whose A is diagonal, tightening SMO's tolerance as the objective requires."""
    dual = DualState(problem, tol)
    U = problem.C * problem.A.d * np.ones(dual.shape)
    achieved_tol = np.inf
    required_tol = max(0.2 * tol, 1e-10)
    while required_tol < achieved_tol / 2:
        if not dual.solve(U, np.zeros(dual.shape), 0.0, required_tol):
            return WarmStart(problem, dual, converged=False)
        objective = dual.regularizer + float(np.vdot(U, dual.xi))
        achieved_tol = required_tol
        required_tol = dual.compute_smo_tolerance(objective, tol)
    return WarmStart(problem, dual.copy(), converged=True)  # the copy releases the block of K
