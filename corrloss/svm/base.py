"""The parameters, fitting and prediction of both SVMs.

An estimator holds one or more *machines*, each the solution of one problem. A regression needs
one machine, and k classes need one for each pair.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from corrloss._base.estimator import CorrelatedEstimator, FitInputs, define_parameters
from corrloss._base.targets import validate_targets
from corrloss._validation import (
    ArrayLike,
    check_choice,
    check_integer,
    check_memory_limit,
    check_positive,
    check_range,
)
from corrloss.svm.builder import (
    FittedMachine,
    MachineSpecification,
    ProblemBuilder,
    StandardSpecification,
)
from corrloss.svm.kernels import KERNELS, BaseKernel, LinearKernel, parse_gamma, resolve_gamma
from corrloss.svm.solvers import Solver, resolve_solver

MAX_ROWS = 100_000


@define_parameters
class BaseSVM(CorrelatedEstimator, ABC):
    C: float = 1.0
    kernel: str = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    solver: str = "mm"
    tol: float = 1e-3
    max_iter: int = 2000
    cache_size: float = 800
    solver_options: dict | None = None
    verbose: bool = False

    _builder_class: ClassVar[type[ProblemBuilder]]
    _side_count: ClassVar[int]  # constraints per row: 1 in classification, 2 in regression

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        side_info: ArrayLike = None,
    ) -> Self:
        """Fit to X of shape (n, d) and y of shape (n,).

        A weight multiplies its row's C, and a row of weight 0 is left out. Weights are not
        repeated rows, since a repeated row would be its own neighbour.

        `side_info` has an entry or a row for each row of X, and replaces X in building F:
        numbers or times, labels for ``similarity="same_group"``, or whatever a callable takes.
        Predicting does not need it.
        """
        with self._restore_state_on_error():
            inputs = self._validate_fit_inputs(X, y, sample_weight, side_info)
            self._check_parameters(len(inputs.y))
            specification = self._build_specification(inputs)
            machines, coef_columns = [], []
            for rows, builder in self._iterate_builders(inputs):
                machine = builder.fit_machine(specification, with_weights=True)
                machines.append(machine)
                # Scatter the machine's coef to all rows.
                coef_columns.append(np.bincount(rows, machine.coef, len(inputs.y)))
        self._store_model(specification.standard.kernel, inputs, machines, coef_columns)
        given_row_count = len(validate_targets(y))  # includes the rows of weight 0
        self._store_attributes(inputs, machines, given_row_count)
        return self

    def grid_outputs(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_test: ArrayLike,
        candidates: Sequence[dict],
        side_info: ArrayLike = None,
    ) -> np.ndarray:
        """The outputs on X_test after a fit with each candidate's parameters, in one array.

        The same as fitting a clone for each, but distances, K, F and warm starts are shared.
        """
        base = copy.copy(self)
        inputs = base._validate_fit_inputs(X, y, None, side_info)
        X_test = base._validate_test_matrix(X_test)
        variants = base.make_variants(candidates, len(inputs.y))
        specifications = [variant._build_specification(inputs) for variant in variants]
        indices_by_kernel: dict[BaseKernel, list[int]] = {}
        for index, specification in enumerate(specifications):
            indices_by_kernel.setdefault(specification.standard.kernel, []).append(index)
        is_pairwise = base._get_kernel_class().is_pairwise
        if any(kernel.is_pairwise != is_pairwise for kernel in indices_by_kernel):
            raise ValueError(
                "kernel='precomputed' changes what X means. Set it on the estimator, and not in "
                "the candidates."
            )
        machine_outputs = []
        for rows, builder in base._iterate_builders(inputs):
            if sum(kernel.uses_distances for kernel in indices_by_kernel) > 1:
                builder.geometry.get_distances(store=True)  # once, for every γ
            outputs = np.empty((len(variants), len(X_test)))
            for kernel, indices in indices_by_kernel.items():
                machines = [builder.fit_machine(specifications[index]) for index in indices]
                coef = np.transpose([machine.coef for machine in machines])
                test_columns = kernel.select_training_columns(X_test, rows)
                scores = kernel.compute_outputs(test_columns, builder.inputs.X, coef)
                outputs[indices] = (scores + [machine.intercept for machine in machines]).T
            machine_outputs.append(outputs)
        return base._combine_outputs(np.stack(machine_outputs, axis=-1))

    @property
    def coef_(self) -> np.ndarray:
        """The weights w of a linear kernel: one row, or one for each pair of classes."""
        kernel = getattr(self, "_kernel", None)
        if not isinstance(kernel, LinearKernel):
            raise AttributeError("coef_ exists only after a fit with kernel='linear'.")
        weights = kernel.compute_weights(self.support_vectors_, self._coef).T
        return self._get_attribute_sign() * weights

    def _compute_outputs(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "dual_coef_")
        X = self._kernel.select_training_columns(self._validate_test_matrix(X), self.support_)
        scores = self._kernel.compute_outputs(X, self.support_vectors_, self._coef)
        return self._combine_outputs(scores + self._intercept)

    def _check_parameters(self, row_count: int) -> None:
        check_choice("kernel", self.kernel, KERNELS)
        for name in ("C", "tol", "cache_size"):
            check_positive(name, getattr(self, name))
        check_positive("gamma", parse_gamma(self.gamma, 1), "scale", "auto")
        check_integer("max_iter", self.max_iter, 1)
        check_integer("degree", self.degree, 1)
        check_range("coef0", self.coef0, -np.inf)
        if row_count > MAX_ROWS:
            raise MemoryError(
                f"A fit to {row_count:,} rows is past the limit of {MAX_ROWS:,}: K and F would "
                f"need {16 * row_count**2 / 2**30:,.0f} GiB, or hours to recompute. "
                "Fit a sample of the rows, or use corrloss.nn.CorrelatedMLPClassifier."
            )
        super()._check_parameters(row_count)
        loss = self._resolve_loss()
        check_memory_limit(
            loss.bytes_per_pair * row_count**2,
            f"A callable loss on {row_count:,} rows",
            "Use a built-in loss, or fewer rows.",
        )
        check_memory_limit(
            self._resolve_solver().estimate_bytes_per_pair(loss, self._side_count) * row_count**2,
            f"solver={self.solver!r} with this loss on {row_count:,} rows",
            "Use solver='mm' with a built-in loss, or fewer rows.",
        )

    def _resolve_solver(self) -> Solver:
        return resolve_solver(
            self.solver,
            self._resolve_loss(),
            self.solver_options or {},
            tol=self.tol,
            max_iter=self.max_iter,
            random_state=self.random_state,
        )

    def _get_kernel_class(self) -> type[BaseKernel]:
        check_choice("kernel", self.kernel, KERNELS)
        return KERNELS[self.kernel]

    def _build_specification(self, inputs: FitInputs) -> MachineSpecification:
        """Resolve the parameters. Those that depend on the data use all rows, not one pair's."""
        gamma = resolve_gamma(self.gamma, inputs.X)
        kernel = KERNELS[self.kernel](self.kernel, gamma, int(self.degree), float(self.coef0))
        task_parameters = self._resolve_task_parameters(inputs)
        return MachineSpecification(
            StandardSpecification(
                kernel, self.C, self.tol, self.cache_size, bool(self.verbose), **task_parameters
            ),
            self._resolve_loss(),
            self._resolve_similarity(),
            self._resolve_solver(),
        )

    def _iterate_builders(self, inputs: FitInputs) -> Iterator[tuple[np.ndarray, ProblemBuilder]]:
        """Each machine's rows and builder: one at a time, since their matrices are large."""
        for rows in self._find_machine_rows(inputs.y):
            machine_inputs = self._select_rows(inputs, rows)
            geometry = self._get_kernel_class().build_geometry(machine_inputs.X)
            yield rows, self._builder_class(machine_inputs, geometry)

    def _validate_training_matrix(self, X: ArrayLike) -> np.ndarray:
        X = super()._validate_training_matrix(X)
        self._get_kernel_class().check_training_matrix(X)
        return X

    def _select_rows(self, inputs: FitInputs, rows: np.ndarray) -> FitInputs:
        selected = super()._select_rows(inputs, rows)
        if selected is inputs:
            return inputs
        X = self._get_kernel_class().select_training_columns(selected.X, rows)
        return selected._replace(X=X)

    def _store_model(
        self,
        kernel: BaseKernel,
        inputs: FitInputs,
        machines: list[FittedMachine],
        coef_columns: list[np.ndarray],
    ) -> None:
        """Set what prediction needs. `coef_columns` has each machine's coef for all rows."""
        coef = np.transpose(coef_columns)
        support = self._order_support(np.flatnonzero(coef.any(axis=1)), inputs.y)
        self._kernel = kernel
        self._coef = coef[support]
        self._intercept = np.array([machine.intercept for machine in machines])
        self.support_ = inputs.row_indices[support]
        self.support_vectors_ = kernel.select_support_vectors(inputs.X, support)

    def _store_attributes(
        self, inputs: FitInputs, machines: list[FittedMachine], given_row_count: int
    ) -> None:
        """Set the attributes that describe the fit, laid out as SVC's are."""

        def arrange_by_row(machine_values: Sequence) -> np.ndarray:
            values = np.atleast_2d(self._merge_row_values(machine_values, inputs.y))
            table = np.zeros((len(values), given_row_count))  # 0 for rows of weight 0
            table[:, inputs.row_indices] = values
            return table

        coefs, _, slacks, weights, histories, gammas = zip(*machines, strict=True)
        sign = self._get_attribute_sign()
        self.dual_coef_ = sign * arrange_by_row(coefs)[:, self.support_]
        self.intercept_ = sign * self._intercept
        self.slack_ = _drop_single_row(arrange_by_row(slacks))
        has_weights = weights[0] is not None
        self.effective_weight_ = _drop_single_row(arrange_by_row(weights)) if has_weights else None
        self.gamma_f_ = gammas[0] if len(gammas) == 1 or gammas[0] is None else np.array(gammas)
        steps = np.arange(max(map(len, histories)))
        padded_histories = [history.take(steps, mode="clip") for history in histories]
        self.objective_history_ = np.sum(padded_histories, axis=0)
        self.objective_ = float(self.objective_history_[-1])
        self.n_iter_ = max(1, len(steps) - 1)

    def _migrate_state(self, stored_format: int) -> None:
        if hasattr(self, "_kernel"):  # format 1 had one class for all kernels
            self._kernel = KERNELS[self._kernel.name](*self._kernel)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = KERNELS.get(str(self.kernel), BaseKernel).is_pairwise
        return tags

    # What depends on the task. The defaults are those of a single machine.

    @abstractmethod
    def _resolve_task_parameters(self, inputs: FitInputs) -> dict:
        """The fields of the StandardSpecification that only this task has."""

    def _find_machine_rows(self, y: np.ndarray) -> list[np.ndarray]:
        return [np.arange(len(y))]

    def _combine_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """The estimator's outputs, from those of its machines along the last axis."""
        return outputs[..., 0]

    def _merge_row_values(self, machine_values: Sequence, y: np.ndarray) -> np.ndarray:
        """One table with a column for each row, from each machine's values for its own rows."""
        return machine_values[0]

    def _order_support(self, support: np.ndarray, y: np.ndarray) -> np.ndarray:
        return support

    def _get_attribute_sign(self) -> int:
        """The factor from the machines' coefficients to scikit-learn's."""
        return 1


def _drop_single_row(table: np.ndarray) -> np.ndarray:
    return table[0] if len(table) == 1 else table
