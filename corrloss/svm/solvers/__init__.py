"""The table of solvers."""

from dataclasses import fields
from typing import Any

from corrloss._validation import check_choice
from corrloss.losses import Loss
from corrloss.svm.solvers.base import Solver
from corrloss.svm.solvers.conic import ConicSolver
from corrloss.svm.solvers.dual import WarmStart, solve_standard_problem
from corrloss.svm.solvers.mm import MajorizationSolver
from corrloss.svm.solvers.pso import SwarmSolver
from corrloss.svm.solvers.quasi_newton import QuasiNewtonSolver

# A name selects the first of its solvers that supports the loss.
SOLVERS: dict[str, list[type[Solver]]] = {
    "mm": [MajorizationSolver, QuasiNewtonSolver],
    "pso": [SwarmSolver],
    "conic": [ConicSolver],
}


def resolve_solver(name: str, loss: Loss, options: dict, **common_parameters: Any) -> Solver:
    """The solver for `loss`, from a user's `solver` and `solver_options`."""
    check_choice("solver", name, SOLVERS)
    solver_class = _find_solver_class(name, loss)
    if solver_class is None:
        alternatives = [other for other in SOLVERS if _find_solver_class(other, loss)]
        raise ValueError(
            f"solver={name!r} minimises only uᵀAu, and not {loss}. Use one of {alternatives}."
        )
    if options:
        known = [
            field.name for field in fields(solver_class) if field.name not in common_parameters
        ]
        if unknown := sorted(options.keys() - known):
            raise ValueError(f"solver_options has {unknown}, but solver={name!r} takes {known}.")
    return solver_class(**common_parameters, **options)


def _find_solver_class(name: str, loss: Loss) -> type[Solver] | None:
    for solver_class in SOLVERS[name]:
        if loss.has_matrix or not solver_class.requires_matrix:
            return solver_class
    return None
