"""Majorise and minimise, as derived in the chapter "A faster solver".

Each step replaces C·L(ξ + δ) by the separable, convex upper bound Σ Uᵢξᵢ − 2rᵢ√(ξᵢ + δ) + const
that touches it at the current ξ, and minimises that by SMO. The appendix "Inside the solver"
explains the tolerances, the momentum and the restarts.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corrloss.svm.problem import PrimalSolution, Problem
from corrloss.svm.solvers.base import Solver, SolverTrace
from corrloss.svm.solvers.dual import DualState, WarmStart

STEP_LIMIT_FAILURE = "SMO reached its step limit. Standardise the features, or lower C"
FIRST_DELTA = 1e-3
LAST_DELTA = 1e-12
RESTART_SLACK = 1e-2


class Majorizer(NamedTuple):
    """The bound's U and r, of shape (sides, n), at some ξ; and there, C·L(ξ + δ) and C·L(ξ)."""

    U: np.ndarray
    r: np.ndarray
    smoothed_loss: float
    exact_loss: float


def build_majorizer(problem: Problem, xi: np.ndarray, delta: float) -> Majorizer:
    """U = C(d + Pu/u + N1) and r = C(N1∘u + Nu), for u = √(ξ + δ)."""
    A, C = problem.A, problem.C
    side_count = len(xi)
    u = np.sqrt(xi + delta)
    root_delta = delta**0.5
    # u − √δ is 0 wherever there is no error, and products skip zeros. √ξ gives the exact loss.
    V = np.concatenate([u - root_delta, np.sqrt(xi)]) if delta else u
    VP, VN = A.multiply_parts(V)
    U = A.d + A.N1 + np.zeros(u.shape)
    r = A.N1 * u
    if A.has_P:
        U += (VP[:side_count] + root_delta * A.P1) / u
    if A.has_N:
        r += VN[:side_count] + root_delta * A.N1
    exact_loss = smoothed_loss = np.vdot(u, U * u - r)
    if delta:
        exact_loss = np.vdot(V[side_count:], (A.d * V + VP - VN)[side_count:])
    return Majorizer(C * U, C * r, C * smoothed_loss, C * exact_loss)


def compute_kkt_residual(
    problem: Problem, dual: DualState, majorizer: Majorizer, delta: float
) -> float:
    """How far α is from the box αᵢ ≤ C(Au)ᵢ/uᵢ, tight where ξᵢ > 0, in units of the objective."""
    slope = np.sqrt(dual.xi + delta) * (majorizer.U - dual.alpha.reshape(dual.shape)) - majorizer.r
    slope = np.where(dual.xi > 0, slope, np.minimum(slope, 0))
    return np.vdot(slope, slope / problem.A.curvature) / problem.C


class MajorizationSolver(Solver):
    def solve(self, problem: Problem, start: WarmStart) -> SolverTrace:
        trace = SolverTrace.from_solution(start.evaluate_in(problem))
        if problem is start.problem:  # the standard loss, which the warm start has solved
            return replace(trace, failure=None if start.converged else STEP_LIMIT_FAILURE)
        dual = start.dual.copy()
        if problem.A.has_P:  # not convex
            self._anneal_delta(problem, dual, trace)
            self._break_symmetry(problem, dual, trace)
            return trace
        self._run_steps(problem, dual, trace, delta=0.0, max_iter=self.max_iter)  # it is convex
        return trace if trace.failure else self._restart_with_slack(problem, dual, trace)

    def _run_steps(
        self, problem: Problem, dual: DualState, trace: SolverTrace, delta: float, max_iter: int
    ) -> None:
        """Take MM steps at one δ, until the KKT residual is small relative to the tolerance."""
        tol = max(self.tol, delta)
        majorizer = build_majorizer(problem, dual.xi, delta)
        value = dual.regularizer + majorizer.smoothed_loss
        U, r = majorizer.U, majorizer.r
        step_tol = max(tol, 30 * delta if delta else 0.1)  # early steps need not be exact
        min_smo_tol = np.inf
        descent_count = 0
        while len(trace.history) <= max_iter:
            # Many equal rows couple their slacks so strongly that SMO's errors would hide the
            # residual. SMO's tolerance also shifts the margins, so it must not oscillate.
            smo_tol = dual.compute_smo_tolerance(value, step_tol / max(1, problem.A.stiffness / 10))
            min_smo_tol = min(min_smo_tol, smo_tol)
            converged = dual.solve(
                U, r, delta, smo_tol if smo_tol <= 2 * min_smo_tol else min_smo_tol
            )
            previous, previous_value = majorizer, value
            majorizer = build_majorizer(problem, dual.xi, delta)
            value = dual.regularizer + majorizer.smoothed_loss
            objective = dual.regularizer + majorizer.exact_loss
            trace.record_solution(PrimalSolution(dual.coef, dual.intercept, dual.xi, objective))
            if not converged:
                trace.failure = STEP_LIMIT_FAILURE
                return
            residual = compute_kkt_residual(problem, dual, majorizer, delta) + dual.suboptimality
            residual /= max(value, 1e-300)
            if problem.verbose:  # formatting would cost a small fit 1% of its time
                problem.report_progress(
                    f"MM step {len(trace.history) - 1}: KKT residual {residual:.1e}, "
                    f"tolerance {tol / 20:.1e}"
                )
            if residual <= tol / 20 and step_tol <= tol:
                return
            step_tol = max(tol, min(step_tol, 2 * residual))
            # Nesterov's momentum, which restarts when the value fails to fall.
            descent_count = descent_count + 1 if value < previous_value else 0
            momentum = descent_count / (descent_count + 3)
            U = majorizer.U
            if problem.A.has_P:
                U = U * np.clip(U / previous.U, 0.5, 2) ** momentum
            if problem.A.has_N:  # otherwise r stays 0
                r = np.maximum(majorizer.r + momentum * (majorizer.r - previous.r), 0)
                # Slacks too small to show in the residual are zeroed, since products skip zeros.
                r *= r * r > tol / 50 * value * problem.C / r.size
        trace.failure = f"it took max_iter={max_iter} steps. Raise max_iter"

    def _anneal_delta(self, problem: Problem, dual: DualState, trace: SolverTrace) -> None:
        """Take steps at ever smaller δ, while that still lowers the objective."""
        delta = FIRST_DELTA
        while delta >= LAST_DELTA and not trace.failure:
            previous = trace.best.objective
            self._run_steps(problem, dual, trace, delta, self.max_iter)
            if delta < self.tol / 5 and previous - trace.best.objective <= 3 * self.tol * previous:
                break
            delta /= 10

    def _break_symmetry(self, problem: Problem, dual: DualState, trace: SolverTrace) -> None:
        """Restart from slacks that all differ, while many are equal and that lowers the objective.

        Symmetric data, such as XOR, give equal slacks, which MM keeps equal even at a saddle point.
        """
        previous = np.inf
        while not trace.failure and trace.best.objective < (1 - self.tol) * previous:
            previous = trace.best.objective
            has_slack = dual.xi > self.tol
            slack_count = int(has_slack.sum())
            if 2 * len(np.unique(dual.xi[has_slack].round(6))) > slack_count:
                break
            ranks = has_slack.cumsum().reshape(dual.shape)
            dual.xi = dual.xi * 1e3 ** (-ranks / max(slack_count, 1))
            self._anneal_delta(problem, dual, trace)

    def _restart_with_slack(
        self, problem: Problem, dual: DualState, trace: SolverTrace
    ) -> SolverTrace:
        """Restart from small slacks, if neighbours without slack might gain by all taking some.

        At u = 0 the residual cannot detect that direction. It is a descent direction if
        uᵀ(CA − diag α)u < 0 for some u on those rows, which a few power iterations search for.
        """
        A = problem.A
        scaled_alpha = dual.alpha.reshape(dual.shape) / problem.C
        has_no_slack = dual.xi < RESTART_SLACK / 3
        u = 1.0 * (has_no_slack & (scaled_alpha > A.d - A.N1))
        if not A.has_N or not u.any():
            return trace
        for _ in range(4):
            u = has_no_slack * (scaled_alpha * u + A.multiply_parts(u)[1]) / np.maximum(A.d, 1e-100)
            u *= u > 1e-3 * u.max()
        if np.vdot(u, A.multiply_rows(u) - scaled_alpha * u) > 0:
            return trace
        restarted = SolverTrace(trace.best, trace.history.copy())
        dual.xi = dual.xi + RESTART_SLACK * ((dual.xi < RESTART_SLACK) & (u > 0))
        self._run_steps(problem, dual, restarted, 0.0, len(trace.history) + self.max_iter)
        has_improved = restarted.best.objective < (1 - self.tol / 2) * trace.best.objective
        return restarted if has_improved else trace
