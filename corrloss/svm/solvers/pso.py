"""Particle swarm optimisation of the primal, as in "Solving the primal with a swarm".

A position is an offset from the start's (coef, intercept). Offsets need only single precision,
which doubles the speed; the best position is evaluated again in double.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from corrloss._base.estimator import make_generator
from corrloss._validation import check_integer, check_range
from corrloss.losses import Loss
from corrloss.svm.problem import PrimalSolution, Problem, project_to_zero_sum
from corrloss.svm.solvers.base import Solver, SolverTrace
from corrloss.svm.solvers.dual import WarmStart


@dataclass(frozen=True, kw_only=True)
class SwarmSolver(Solver):
    """Minimises over (coef, intercept), with a swarm whose first particle is the start."""

    n_particles: int = 40
    spread: float = 1.0  # of the initial positions
    inertia: float = 0.7
    cognitive: float = 1.7
    social: float = 1.1
    patience: int = 100  # stop after this many steps that together gain less than tol

    requires_matrix = False
    ends_stationary = False

    def __post_init__(self) -> None:
        for name in ("n_particles", "patience"):
            check_integer(f"solver_options[{name!r}]", getattr(self, name), 1)
        for name in ("spread", "inertia", "cognitive", "social"):
            check_range(f"solver_options[{name!r}]", getattr(self, name), 0)

    def estimate_bytes_per_pair(self, loss: Loss, side_count: int) -> int:
        return 48

    @np.errstate(over="ignore", invalid="ignore")  # a particle that diverges is never the best
    def solve(self, problem: Problem, start: WarmStart) -> SolverTrace:
        initial = start.evaluate_in(problem)
        rng = make_generator(self.random_state)
        evaluate_swarm = _build_swarm_objective(problem, initial)
        x = self._draw_positions(problem, initial, rng).astype(np.float32)
        velocity = np.zeros_like(x)
        best_x, best_values = x.copy(), evaluate_swarm(x)  # of each particle
        history = [initial.objective]
        failure = None
        for step in range(1, self.max_iter + 1):
            global_best_x = best_x[best_values.argmin()]
            velocity *= self.inertia
            velocity += self.cognitive * _draw_factors(x.shape, rng) * (best_x - x)
            velocity += self.social * _draw_factors(x.shape, rng) * (global_best_x - x)
            x += velocity
            values = evaluate_swarm(x)
            has_improved = values < best_values
            best_x[has_improved] = x[has_improved]
            best_values[has_improved] = values[has_improved]
            objective = min(best_values.min(), initial.objective)
            history.append(objective)
            problem.report_progress(f"Swarm step {step}: scaled objective {objective:.6g}")
            if step >= self.patience:
                recent_gain = history[-1 - self.patience] - objective
                if recent_gain <= self.tol * abs(objective):
                    break
        else:
            failure = f"the swarm still improved at max_iter={self.max_iter}. Raise max_iter"
        position = np.append(initial.coef, initial.intercept) + best_x[best_values.argmin()]
        coef, intercept = position[:-1], position[-1]
        if problem.requires_zero_sum:  # the rows are centred, so this leaves w as it is
            coef = project_to_zero_sum(coef)
        final = problem.evaluate_model(coef, intercept)
        best = min(initial, final, key=lambda solution: solution.objective)
        # Rounding must not leave the history below the exact value.
        history = [max(value, best.objective) for value in history[:-1]] + [best.objective]
        return SolverTrace(best, history, failure)

    def _draw_positions(
        self, problem: Problem, initial: PrimalSolution, rng: np.random.Generator
    ) -> np.ndarray:
        """The initial offsets. Each rescales the start, and adds noise to every coordinate.

        The first half of the swarm gets little noise. The second gets much, but keeps the outputs
        of the rows on the margin: the objective has kinks there, and most moves would raise it.
        """
        K = problem.K.to_dense()
        half = self.n_particles // 2
        magnitudes = np.abs(initial.coef)
        mean_magnitude = magnitudes.sum() / max(np.count_nonzero(magnitudes), 1)
        noise = self.spread * rng.standard_normal((self.n_particles, len(K) + 2))
        noise[0] = 0  # the start itself
        scale = noise[:, :1]
        x = noise[:, 1:] * np.append(magnitudes + mean_magnitude / 5, 1.0)
        initial_position = np.append(initial.coef, initial.intercept)
        x[:half] = x[:half] / 20 + np.expm1(scale[:half] / 2) * initial_position
        x[half:] = x[half:] / 2 + scale[half:] * np.append(initial.coef, 0.0)
        violations = problem.compute_violations(K @ initial.coef + initial.intercept)
        margin_rows = np.flatnonzero((np.abs(violations) < self.tol + 1e-9).any(axis=0))
        ridge = 1e-8 * (K.diagonal().mean() or 1.0) * np.eye(len(margin_rows))
        output_changes = x[half:, :-1] @ K[:, margin_rows] + x[half:, -1:]
        margin_block = K[np.ix_(margin_rows, margin_rows)] + ridge
        x[half:, margin_rows] -= np.linalg.solve(margin_block, output_changes.T).T
        return x


def _draw_factors(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """One for each coordinate in the first half of the swarm, and each particle in the second.

    One factor for a whole particle keeps its direction. That explores less, so it is larger.
    """
    half = shape[0] // 2
    factors = np.empty(shape, np.float32)
    rng.random(dtype=np.float32, out=factors[:half])
    factors[half:] = 1.3 * rng.random((shape[0] - half, 1), np.float32)
    return factors


def _convert_to_float32(array: np.ndarray) -> np.ndarray:
    """Without the negligible entries, which would be subnormal and slow every product."""
    converted = array.astype(np.float32)
    magnitudes = np.abs(converted)
    converted *= magnitudes > 1e-12 * magnitudes.max()
    return converted


def _build_swarm_objective(
    problem: Problem, initial: PrimalSolution
) -> Callable[[np.ndarray], np.ndarray]:
    """The primal value, with ξ at the hinge, of each row of offsets (n_particles, n + 1)."""
    scores = problem.K.to_dense() @ initial.coef
    regularizer = initial.coef @ scores / 2
    outputs = scores + initial.intercept
    K, scores, signs = map(_convert_to_float32, (problem.K.to_dense(), scores, problem.sign))
    violations = _convert_to_float32(problem.compute_violations(outputs))
    is_diagonal = not (problem.A.has_P or problem.A.has_N)
    A = _convert_to_float32(problem.A.d if is_diagonal else problem.A.to_dense())

    def evaluate_swarm(offsets: np.ndarray) -> np.ndarray:
        coef, intercept = offsets[:, :-1], offsets[:, -1:]
        changes = coef @ K
        values = regularizer + coef @ scores + np.einsum("pi,pi->p", coef, changes) / 2
        changes += intercept
        if problem.output_loss:
            losses = [problem.output_loss(outputs + change) for change in changes]
            return values + problem.C * np.array(losses)
        for sign, violation in zip(signs, violations, strict=True):
            xi = np.maximum(violation - sign * changes, 0)
            if is_diagonal:
                values += problem.C * (xi @ A)
            else:
                u = np.sqrt(xi)
                values += problem.C * np.einsum("pi,pi->p", u, u @ A)
        return np.where(values >= 0, values, np.inf).astype(float)  # only overflow is not ≥ 0

    return evaluate_swarm
