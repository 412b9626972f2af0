"""What a solver declares, and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from corrloss._base.estimator import Seed
from corrloss.losses import Loss
from corrloss.svm.problem import PrimalSolution, Problem
from corrloss.svm.solvers.dual import WarmStart


@dataclass
class SolverTrace:
    """The best solution found, and the best objective at the start and after each step."""

    best: PrimalSolution
    history: list[float]
    failure: str | None = None  # why the solver did not converge, and the remedy

    @classmethod
    def from_solution(cls, start: PrimalSolution) -> Self:
        return cls(start, [start.objective])

    def record_solution(self, solution: PrimalSolution) -> None:
        if solution.objective < self.best.objective:
            self.best = solution
        self.history.append(self.best.objective)


@dataclass(frozen=True, kw_only=True)
class Solver(ABC):
    """A method that minimises a Problem. A subclass's own fields are its `solver_options`."""

    tol: float
    max_iter: int
    random_state: Seed

    requires_matrix: ClassVar[bool] = True  # the loss must be uᵀAu
    requires_convexity: ClassVar[bool] = False  # A must have no positive entry off its diagonal
    ends_stationary: ClassVar[bool] = True  # its coefficients are the multipliers of a KKT point

    @abstractmethod
    def solve(self, problem: Problem, start: WarmStart) -> SolverTrace:
        """Minimise from the standard SVM's solution, and never end above it."""

    def estimate_bytes_per_pair(self, loss: Loss, side_count: int) -> int:
        """The memory that grows with the square of the rows, beyond `cache_size`."""
        return 0

    def check_problem(self, problem: Problem) -> None:
        if self.requires_convexity and problem.A.has_P:
            raise ValueError(
                "This solver needs a convex loss, but A has a positive entry off its diagonal. Use "
                "solver='mm', or loss='standard', 'density', 'smooth' or 'same_class_smooth'."
            )
