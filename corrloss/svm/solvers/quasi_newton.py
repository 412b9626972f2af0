"""A quasi-Newton method for a loss L that is known only as a function of the outputs f.

It minimises ½·coefᵀK·coef + C·L(K·coef + intercept) by L-BFGS. Central differences in each output
give L's gradient and the diagonal of its Hessian, which sets the initial matrix. So for a sum over
rows each step is nearly Newton's. A wide difference smooths the kinks of a loss such as the hinge,
and the width shrinks as the steps converge.

Differences in one output at a time misjudge a kink that involves several, as in a maximum over
rows. If the result lies on one, plain BFGS follows, with unsmoothed gradients.
"""

from typing import NamedTuple

import numpy as np

from corrloss.losses import Loss
from corrloss.svm.problem import PrimalSolution, Problem
from corrloss.svm.solvers.base import Solver, SolverTrace
from corrloss.svm.solvers.dual import WarmStart
from corrloss.svm.solvers.lbfgs import InverseHessian

FIRST_WIDTH = 0.3  # of the central differences
WIDTH_RATIO = 3
UNSMOOTHED_WIDTH = 1e-8
MEMORY_SIZE = 30
STALL_STEP_COUNT = 100  # plain BFGS stops when this many steps together gain little


class _Derivatives(NamedTuple):
    outputs: np.ndarray  # (n,): f
    loss_gradient: np.ndarray  # (n,): of C·L in f
    loss_curvature: np.ndarray  # (n,): the diagonal of its Hessian, without negative entries
    gradient: np.ndarray  # (n + 1,): of the objective, in the metric of `lbfgs.py`


class QuasiNewtonSolver(Solver):
    """Each step evaluates the loss twice for each row."""

    requires_matrix = False

    def estimate_bytes_per_pair(self, loss: Loss, side_count: int) -> int:
        return 32  # F, K, and the initial matrix with its factors

    def solve(self, problem: Problem, start: WarmStart) -> SolverTrace:
        trace = SolverTrace.from_solution(start.evaluate_in(problem))
        widths = [FIRST_WIDTH]
        while widths[-1] / WIDTH_RATIO > min(self.tol, 0.01) / 10:
            widths.append(widths[-1] / WIDTH_RATIO)
        for width in widths:
            if not trace.failure:
                self._run_smoothed_steps(problem, trace, width)
        if not trace.failure and _is_on_joint_kink(problem, trace.best, widths[-1]):
            self._run_unsmoothed_steps(problem, trace)
        if problem.requires_zero_sum:  # the rows are centred, so this leaves w as it is
            trace.best = trace.best._replace(coef=trace.best.coef - trace.best.coef.mean())
        return trace

    def _run_smoothed_steps(self, problem: Problem, trace: SolverTrace, width: float) -> None:
        """Take steps at one width, until a step of the initial matrix alone gains little."""
        inverse_hessian = InverseHessian(problem.K.to_dense(), MEMORY_SIZE)
        while self._start_step(problem, trace):
            current = trace.best
            _, _, curvature, gradient = _differentiate(problem, current, width)
            if not np.isfinite(curvature).all():
                trace.failure = "the loss is infinite near the solution. Make it finite everywhere"
                return
            inverse_hessian.record_gradient(np.append(current.coef, current.intercept), gradient)
            direction = inverse_hessian.compute_direction(gradient, curvature)
            trace.record_solution(_search_backtracking(problem, current, direction))
            if current.objective - trace.best.objective <= self.tol / 100 * abs(current.objective):
                if not inverse_hessian.corrections:
                    return
                inverse_hessian = InverseHessian(problem.K.to_dense(), MEMORY_SIZE)

    def _run_unsmoothed_steps(self, problem: Problem, trace: SolverTrace) -> None:
        """BFGS from a point off the kinks. Its line search steps past a kink, and never onto it."""
        inverse_hessian = InverseHessian(problem.K.to_dense())
        no_curvature = np.zeros(len(trace.best.coef))
        current = problem.evaluate_model(0.9 * trace.best.coef, trace.best.intercept)
        objectives = []
        while self._start_step(problem, trace):
            gradient = _differentiate(problem, current, UNSMOOTHED_WIDTH).gradient
            inverse_hessian.record_gradient(np.append(current.coef, current.intercept), gradient)
            direction = inverse_hessian.compute_direction(gradient, no_curvature)
            slope = inverse_hessian.apply_metric(direction) @ gradient
            accepted = _search_weak_wolfe(problem, current, direction, slope)
            if accepted is None:
                return
            current = accepted
            trace.record_solution(current)
            objectives.append(current.objective)
            if len(objectives) > STALL_STEP_COUNT:
                recent_gain = objectives[-1 - STALL_STEP_COUNT] - current.objective
                if recent_gain < self.tol / 3 * abs(current.objective):
                    return

    def _start_step(self, problem: Problem, trace: SolverTrace) -> bool:
        """Report the progress, and return whether `max_iter` allows another step."""
        problem.report_progress(
            f"Quasi-Newton step {len(trace.history)}: scaled objective {trace.best.objective:.6g}"
        )
        if len(trace.history) > self.max_iter:
            trace.failure = f"it took max_iter={self.max_iter} steps. Raise max_iter"
        return not trace.failure


def _differentiate(problem: Problem, solution: PrimalSolution, width: float) -> _Derivatives:
    outputs = problem.compute_scores(solution.coef) + solution.intercept
    above, below = np.empty((2, len(outputs)))
    shifted = outputs.copy()
    for index, output in enumerate(outputs):
        shifted[index] = output + width
        above[index] = _evaluate_loss(problem, shifted)
        shifted[index] = output - width
        below[index] = _evaluate_loss(problem, shifted)
        shifted[index] = output
    with np.errstate(invalid="ignore"):  # the caller reports an infinite loss
        loss_gradient = (above - below) / (2 * width)
        curvature = np.maximum(above + below - 2 * _evaluate_loss(problem, outputs), 0) / width**2
        gradient = np.append(solution.coef + loss_gradient, loss_gradient.sum())
    return _Derivatives(outputs, loss_gradient, curvature, gradient)


def _evaluate_loss(problem: Problem, outputs: np.ndarray) -> float:
    assert problem.output_loss is not None  # MajorizationSolver takes every loss with a matrix
    return problem.C * problem.output_loss(outputs)


def _is_on_joint_kink(problem: Problem, solution: PrimalSolution, width: float) -> bool:
    """Whether a second difference in all outputs at once differs from the sum of the single ones.

    Relative to the first differences, the two agree to O(width) if L is smooth or a sum over rows.
    """
    outputs, loss_gradient, curvature, _ = _differentiate(problem, solution, width)
    shift = width * np.random.default_rng(0).choice([-1, 1], len(outputs))
    below, center, above = (_evaluate_loss(problem, outputs + k * shift) for k in (-1, 0, 1))
    discrepancy = above + below - 2 * center - width**2 * curvature.sum()
    return abs(discrepancy) > 0.01 * width * abs(loss_gradient).sum()


def _take_step(problem: Problem, start: PrimalSolution, step: np.ndarray) -> PrimalSolution:
    return problem.evaluate_model(start.coef + step[:-1], start.intercept + step[-1])


def _search_backtracking(
    problem: Problem, start: PrimalSolution, direction: np.ndarray
) -> PrimalSolution:
    """Halve the step until the objective has fallen and stops falling; `start` if it never does."""
    best = start
    for length in 0.5 ** np.arange(30):
        trial = _take_step(problem, start, length * direction)
        if trial.objective < best.objective:
            best = trial
        elif best is not start:
            break
    return best


def _search_weak_wolfe(
    problem: Problem, start: PrimalSolution, direction: np.ndarray, slope: float
) -> PrimalSolution | None:
    """A step that lowers the objective, and after which it falls at under half of `slope`."""
    too_short, too_long = 0.0, np.inf
    length = 1.0
    for _ in range(60):
        trial = _take_step(problem, start, length * direction)
        beyond = _take_step(problem, start, 1.001 * length * direction)
        if not trial.objective < start.objective + 1e-4 * length * slope:
            too_long = length
        elif (beyond.objective - trial.objective) / (0.001 * length) < slope / 2:
            too_short = length
        else:
            return trial
        length = (too_short + too_long) / 2 if too_long < np.inf else 2 * length
    return None
