"""The convex losses as a second-order cone program, as in the chapter "The SVM dual"."""

import numpy as np

from corrloss._validation import import_optional
from corrloss.losses import Loss
from corrloss.svm.problem import PrimalSolution, Problem, project_to_zero_sum
from corrloss.svm.solvers.base import Solver, SolverTrace
from corrloss.svm.solvers.dual import WarmStart
from corrloss.svm.solvers.features import FeatureMap


class ConicSolver(Solver):
    """Solves with cvxpy and Clarabel. Each √(ξᵢξⱼ) becomes a variable t with t² ≤ ξᵢξⱼ."""

    requires_convexity = True

    def estimate_bytes_per_pair(self, loss: Loss, side_count: int) -> int:
        return side_count * (200 if loss.is_diagonal else 2000)

    def solve(self, problem: Problem, start: WarmStart) -> SolverTrace:
        cp = import_optional("cvxpy", "conic")
        A = problem.A.to_dense()
        # A weaker pair cannot move the objective by a hundredth of tol, and cones are expensive.
        min_coupling = self.tol * max(A.sum(axis=1).min(), 0) / (100 * len(A))
        i, j = np.nonzero(np.triu(-A, 1) > min_coupling)
        feature_map = FeatureMap(problem.K)

        w = cp.Variable(feature_map.features.shape[1])
        b = cp.Variable()
        xi = cp.Variable(problem.sign.shape, nonneg=True)
        loss = cp.sum(xi @ A.diagonal())
        margins, cones = [], []
        for side, (sign, margin) in enumerate(zip(problem.sign, problem.margin, strict=True)):
            margins.append(cp.multiply(sign, feature_map.features @ w + b) >= margin - xi[side])
            if len(i):
                t = cp.Variable(len(i))
                left, right = xi[side, i], xi[side, j]
                cones.append(cp.SOC(left + right, cp.vstack([2 * t, left - right])))
                loss += 2 * A[i, j] @ t
        program = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + problem.C * loss), margins + cones)

        trace = SolverTrace.from_solution(start.evaluate_in(problem))
        tol = max(self.tol / 1e4, 1e-8)
        try:
            program.solve(
                solver=cp.CLARABEL,
                tol_gap_abs=tol,
                tol_gap_rel=tol,
                tol_feas=tol,
                verbose=problem.verbose,
            )
        except cp.SolverError:
            trace.failure = "Clarabel failed. Standardise the features, or use solver='mm'"
            return trace
        if b.value is not None:
            alpha = np.array([constraint.dual_value for constraint in margins])
            primal_coef = feature_map.compute_coef(w.value)
            slack = np.maximum(xi.value, 0)
            solution = self._recover_model(problem, alpha, primal_coef, float(b.value), slack)
            trace.record_solution(solution)
        if program.status != cp.OPTIMAL:
            trace.failure = f"Clarabel ended with status {program.status}. Use solver='mm'"
        elif trace.best.objective > (1 + self.tol) * program.value + 1e-8:
            trace.failure = "rounding errors exceed tol. Standardise the features"
        return trace

    def _recover_model(
        self,
        problem: Problem,
        alpha: np.ndarray,
        primal_coef: np.ndarray,
        intercept: float,
        slack: np.ndarray,
    ) -> PrimalSolution:
        """The sparsest of three models whose objective is about the least.

        An interior-point method leaves no multiplier at exactly 0, so small ones are pruned. With
        an ill-conditioned K the multipliers are inexact, and `primal_coef`, from w, is better.
        """
        dual_coef = (problem.sign * alpha).sum(axis=0)
        pruned_coef = dual_coef * (abs(dual_coef) > 1e-5 * abs(dual_coef).max())
        solutions = [
            problem.evaluate_model(project_to_zero_sum(coef), intercept, slack)
            for coef in (pruned_coef, dual_coef, primal_coef)
        ]
        minimum = min(solution.objective for solution in solutions)
        limit = minimum + abs(minimum) * self.tol / 200
        return next(solution for solution in solutions if solution.objective <= limit)
