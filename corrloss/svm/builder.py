"""From one machine's training rows and a specification to a problem, and on to its solution."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from corrloss._base.estimator import FitInputs
from corrloss._base.outliers import clip_outliers
from corrloss._base.targets import ClassFactors
from corrloss._cache import cache_by_arguments
from corrloss._linalg.caching import CompressedOperator, RowCacheOperator
from corrloss._linalg.geometry import Geometry
from corrloss._linalg.operators import Operator
from corrloss.losses import Loss, encode_one_hot
from corrloss.similarity import FittedSimilarity, Similarity, SimilarityInputs
from corrloss.svm.kernels import BaseKernel
from corrloss.svm.problem import Problem
from corrloss.svm.sign_split import SignSplit, split_by_sign
from corrloss.svm.solvers import Solver, WarmStart, solve_standard_problem

# Through √ξ, a distant target would dominate its neighbours. So one that the standard SVR misses
# by more than this many standard deviations of the target (`unit`) is clipped to that distance.
MAX_SLACK = 10
_ROW_CACHE_SHARE = 0.25  # of cache_size; the solver's block of K gets the rest


class StandardSpecification(NamedTuple):
    """The parameters that decide the standard SVM, from which every solver starts."""

    kernel: BaseKernel
    C: float
    tol: float
    cache_size: float
    verbose: bool
    epsilon: float = 0.0
    class_factors: ClassFactors = None


class MachineSpecification(NamedTuple):
    """An estimator's parameters, resolved. `similarity` is None for the standard loss."""

    standard: StandardSpecification
    loss: Loss
    similarity: Similarity | None
    solver: Solver


class FittedMachine(NamedTuple):
    """A solver's result, in the units of the user's targets."""

    coef: np.ndarray  # (n,)
    intercept: float
    slack: np.ndarray  # (sides, n)
    effective_weight: np.ndarray | None  # (sides, n)
    objective_history: np.ndarray
    gamma_f: float | np.ndarray | None


class ProblemBuilder(ABC):
    """Builds and solves the problems of one set of rows, and caches the parts that they share.

    A problem's targets are (y − `offset`) / `unit`.
    """

    unit = 1.0
    offset = 0.0
    y: np.ndarray  # (n,): ±1, or the regression target
    members: np.ndarray  # (n, k): one-hot classes, or a column of ones

    def __init__(self, inputs: FitInputs, geometry: Geometry) -> None:
        self.inputs = inputs
        self.geometry = geometry
        self.row_count = len(inputs.y)
        self._similarity_inputs = SimilarityInputs(geometry, inputs.side_info)

    def fit_machine(
        self, specification: MachineSpecification, with_weights: bool = False
    ) -> FittedMachine:
        """Solve the problem, with a warning if the solver does not converge."""
        standard, _, similarity, solver = specification
        problem, start = self.build_problem(specification)
        solver.check_problem(problem)
        trace = solver.solve(problem, start)
        if trace.failure:
            message = f"The SVM's solver did not converge: {trace.failure}."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        best = trace.best
        weights = None
        if with_weights:
            problem = replace(problem, K=start.dual.K)
            weights = problem.compute_effective_weights(best, solver.tol, solver.ends_stationary)
        centering_offset = standard.kernel.compute_centering_offset(self.inputs.X, best.coef)
        return FittedMachine(
            coef=self.unit * best.coef,
            intercept=self.unit * (best.intercept - centering_offset) + self.offset,
            slack=self.unit * best.slack,
            effective_weight=weights,
            objective_history=self.unit**2 * np.array(trace.history),
            gamma_f=self._fit_similarity(similarity).gamma_f if similarity else None,
        )

    def build_problem(self, specification: MachineSpecification) -> tuple[Problem, WarmStart]:
        """The problem, and the solution of the standard one to start from."""
        standard, loss, similarity, _ = specification
        # F comes before the standard solution, so that K can use the distances that F stores.
        if similarity is None:
            start = self._solve_standard(standard)
            return start.problem, start
        if not loss.has_matrix:
            output_loss = self._build_output_loss(loss, similarity, standard.class_factors)
            start = self._solve_standard(standard)
            return replace(start.problem, output_loss=output_loss), start
        A = self._build_loss_matrix(
            loss, similarity, standard.class_factors, standard.tol, standard.cache_size
        )
        start = self._limit_slacks(self._solve_standard(standard))
        return replace(start.problem, A=A), start

    @abstractmethod
    def _build_constraints(self, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
        """The problem's `sign` and `margin`."""

    def _limit_slacks(self, start: WarmStart) -> WarmStart:
        """The start for a correlated loss. A regression clips its slacks at MAX_SLACK."""
        return start

    @cache_by_arguments
    def _solve_standard(self, standard: StandardSpecification) -> WarmStart:
        weight = self.inputs.compute_weight(standard.class_factors)
        sign, margin = self._build_constraints(standard.epsilon)
        problem = Problem(
            K=self._build_gram(standard.kernel, standard.cache_size),
            sign=sign,
            margin=margin,
            C=standard.C / self.unit,
            A=SignSplit(np.ones(self.row_count) if weight is None else weight),
            block_bytes=2**20 * standard.cache_size * (1 - _ROW_CACHE_SHARE),
            requires_zero_sum=standard.kernel.is_centered,
            verbose=standard.verbose,
        )
        return solve_standard_problem(problem, standard.tol)

    @cache_by_arguments
    def _build_gram(self, kernel: BaseKernel, cache_size: float) -> Operator:
        return RowCacheOperator(kernel.build_gram(self.geometry), _ROW_CACHE_SHARE * cache_size)

    @cache_by_arguments
    def _fit_similarity(self, similarity: Similarity) -> FittedSimilarity:
        return similarity.fit(self._similarity_inputs)

    @cache_by_arguments
    def _compress_similarity(
        self, similarity: Similarity, tol: float, megabytes: float
    ) -> Operator:
        return CompressedOperator(self._fit_similarity(similarity).F, megabytes, error=tol / 10)

    @cache_by_arguments
    def _build_loss_matrix(
        self,
        loss: Loss,
        similarity: Similarity,
        class_factors: ClassFactors,
        tol: float,
        cache_size: float,
    ) -> SignSplit:
        F = self._compress_similarity(similarity, tol, cache_size)
        if not similarity.is_semidefinite:
            loss.check_bounded(F)
        weight = self.inputs.compute_weight(class_factors)
        return split_by_sign(loss.build_matrix(F, self.members, weight))

    def _build_output_loss(
        self, loss: Loss, similarity: Similarity, class_factors: ClassFactors
    ) -> Callable[[np.ndarray], float]:
        """A loss without a matrix, as a function of the outputs in the problem's units."""
        loss.check_weight(self.inputs.compute_weight(class_factors))
        F = self._fit_similarity(similarity).F.to_dense().view()
        y = self.y.view()
        F.flags.writeable = y.flags.writeable = False  # every evaluation gets these same arrays

        def evaluate_loss(outputs: np.ndarray) -> float:
            return float(loss.evaluate(self.unit * outputs + self.offset, y, F)) / self.unit

        return evaluate_loss


class ClassificationBuilder(ProblemBuilder):
    """For the rows of two classes, of which the later is positive."""

    def __init__(self, inputs: FitInputs, geometry: Geometry) -> None:
        super().__init__(inputs, geometry)
        self.y = np.where(inputs.y == inputs.y.max(), 1.0, -1.0)
        self.members = encode_one_hot(self.y, like=self.y)

    def _build_constraints(self, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
        return self.y[None], np.ones((1, self.row_count))


class RegressionBuilder(ProblemBuilder):
    """Standardises the target, since the solvers' tolerances suit a standard deviation of 1."""

    def __init__(self, inputs: FitInputs, geometry: Geometry) -> None:
        super().__init__(inputs, geometry)
        self.y = inputs.y
        self.members = np.ones((self.row_count, 1))
        clipped_target = clip_outliers(inputs.y)
        self.unit = float(clipped_target.std()) or 1.0
        self.offset = float(clipped_target.mean())

    def _build_constraints(self, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
        sign = np.outer([1, -1], np.ones(self.row_count))
        return sign, sign * ((self.y - self.offset) / self.unit) - epsilon / self.unit

    def _limit_slacks(self, start: WarmStart) -> WarmStart:
        return start.limit_slacks(MAX_SLACK)
