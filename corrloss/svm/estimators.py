"""CorrelatedSVC and CorrelatedSVR: what depends on the task.

`fit` is `BaseSVM.fit`, in `base.py`. For each machine, a `ProblemBuilder` builds K, F and A, and
solves the standard SVM. A `Solver` then minimises the correlated loss from that solution.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.base import RegressorMixin

from corrloss._base.estimator import CorrelatedClassifier, FitInputs, define_parameters
from corrloss._base.targets import ClassWeight, compute_class_factors
from corrloss._validation import ArrayLike, check_memory_limit, check_range
from corrloss.svm.base import BaseSVM
from corrloss.svm.builder import ClassificationBuilder, RegressionBuilder
from corrloss.svm.multiclass import arrange_by_other_class, count_votes, find_pair_rows


@define_parameters
class CorrelatedSVC(CorrelatedClassifier, BaseSVM):
    """A support vector classifier whose loss couples the slacks of similar samples.

    It minimises ½‖w‖² + C·uᵀAu, where u = √ξ, subject to yᵢf(xᵢ) ≥ 1 − ξᵢ and ξ ≥ 0.
    Above 4,000 rows it uses as many threads as BLAS may, which changes results within `tol`.
    It takes up to 100,000 rows, and more than two classes one against one, each pair with an F of
    its own. Standardise the features first.
    Fitted, it has ``classes_``, ``support_``, ``support_vectors_``, ``dual_coef_``, ``intercept_``
    and ``coef_`` as in ``SVC``. With the standard loss it differs from ``SVC`` in two ways:

    - Rows of weight 0 are removed before the fit. They do not count in ``gamma="scale"`` or in
      ``class_weight="balanced"``, and a class that has no other rows is not in ``classes_``.
    - Where votes are tied, both predict the first of the tied classes. Here `decision_function`
      adds ⅔ to that class, so that its largest value is always the prediction. In ``SVC`` it is
      not, unless ``break_ties=True`` changes the prediction.

    Parameters
    ----------
    loss : str, Terms, callable or CustomLoss
        "standard", "coupled", "same_class", "signed", "density", "smooth", "same_class_smooth",
        or your own ``(F, y) -> A``; see :func:`coupling_matrix`. "coupled", "same_class" and
        "signed" are not convex, and MM finds a stationary point, which need not be the minimum.
        A :class:`CustomLoss` takes no weights, and at most about 11,000 rows.
    C, kernel, gamma, degree, coef0, class_weight
        As in scikit-learn's ``SVC``. The kernel is "rbf", "linear", "poly" or "precomputed".
        With "precomputed", F comes from the distances that the kernel induces. `gamma` may also
        be a string such as "4/d", where d is the number of features.
    similarity, gamma_f, neighbor_mass
        How F is made from the training rows; see :func:`similarity_matrix`.
    requires_side_info : bool
        Refuse a fit without `side_info`. :func:`corrloss.study.tune` sets it if it was given some.
    solver : {"mm", "pso", "conic"}
        Majorise and minimise, or for a :class:`CustomLoss` a quasi-Newton method; a particle
        swarm, which is the paper's method and can stop short of the minimum; or cvxpy, for the
        convex losses with a matrix. Each starts from the standard SVM and never ends above it.
    tol : float
        The relative accuracy sought in the objective.
    max_iter : int
        The solver's iteration limit. Reaching it gives a ``ConvergenceWarning``.
    cache_size : float
        The most megabytes for the rows of K, and as many for F.
    solver_options : dict, optional
        The swarm's ``n_particles``, ``spread``, ``inertia``, ``cognitive``, ``social`` and
        ``patience``.
    verbose : bool
        Print a line for each step of the solver.
    random_state : int, optional
        Seeds the swarm. The other solvers are deterministic.

    Attributes
    ----------
    slack_ : ndarray of shape (n,)
        ξ. For "signed", "smooth" and "same_class_smooth" it can exceed the hinge. With k > 2
        classes the shape is (k − 1, n): a row's slack against each other class, in their order.
    effective_weight_ : ndarray like ``slack_``
        What the loss did: the `sample_weight` with which the standard loss gives the same model.
        It is ∂L/∂ξᵢ where ξᵢ > 0, and else the larger of Aᵢᵢ and αᵢ/C. None for a CustomLoss.
    objective_ : float
        The primal value at the model and ``slack_``, summed over the pairs of classes.
    objective_history_ : ndarray
        The best value so far, at the standard SVM's solution and after each step.
    gamma_f_ : float, ndarray or None
        The ``gamma_f`` used, for each pair of classes; None if F has none, or is not needed.
    n_iter_ : int
    """

    class_weight: ClassWeight = None

    _builder_class = ClassificationBuilder
    _side_count = 1

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """f(X), of shape (n,), positive for ``classes_[1]``; with k > 2 classes, votes (n, k)."""
        return self._compute_outputs(X)

    def _resolve_task_parameters(self, inputs: FitInputs) -> dict:
        return {"class_factors": compute_class_factors(self.class_weight, self.classes_, inputs.y)}

    def _find_machine_rows(self, y: np.ndarray) -> list[np.ndarray]:
        class_count = len(self.classes_)
        check_memory_limit(
            4 * class_count**2 * len(y),  # a float64 coefficient for each row and each pair
            f"y has {class_count:,} classes, and a machine for each pair",
            "Use CorrelatedSVR for a continuous target.",
        )
        return find_pair_rows(y, class_count)

    def _combine_outputs(self, outputs: np.ndarray) -> np.ndarray:
        class_count = len(self.classes_)
        return count_votes(outputs, class_count) if class_count > 2 else outputs[..., 0]

    def _merge_row_values(self, machine_values: Sequence, y: np.ndarray) -> np.ndarray:
        return arrange_by_other_class(machine_values, y, len(self.classes_))

    def _order_support(self, support: np.ndarray, y: np.ndarray) -> np.ndarray:
        return support[np.argsort(y[support], kind="stable")]  # class by class, as in SVC

    def _get_attribute_sign(self) -> int:
        # With more than two classes, SVC counts the earlier class of a pair as positive.
        return -1 if len(self.classes_) > 2 else 1


@define_parameters
class CorrelatedSVR(RegressorMixin, BaseSVM):
    """Support vector regression with a loss that couples the slacks of similar samples.

    It minimises ½‖w‖² + C·(L(ξ) + L(ξ*)), where ξ and ξ* are how far the targets lie above and
    below the tube. With a correlated loss, a target that the standard SVR misses by more than ten
    standard deviations of the others is first clipped to that distance, or it would dominate its
    neighbours. Unlike in ``SVR``, rows of weight 0 are removed before the fit, and so do not count
    in ``gamma="scale"``. Parameters and attributes are those of :class:`CorrelatedSVC`, without
    ``class_weight`` and ``classes_``, and with these differences.

    Parameters
    ----------
    loss : str, Terms, callable or CustomLoss
        "standard", "coupled", "density", "smooth", or your own ``(F, None) -> A``.
    epsilon : float
        Half the width of the tube, in the target's units.

    Attributes
    ----------
    slack_ : ndarray of shape (2, n)
        ξ and ξ*. ``effective_weight_`` has the same shape.
    """

    epsilon: float = 0.1

    _builder_class = RegressionBuilder
    _side_count = 2

    def predict(self, X: ArrayLike) -> np.ndarray:
        """f(X), of shape (n,)."""
        return self._compute_outputs(X)

    def _check_parameters(self, row_count: int) -> None:
        check_range("epsilon", self.epsilon, 0)
        super()._check_parameters(row_count)

    def _resolve_task_parameters(self, inputs: FitInputs) -> dict:
        return {"epsilon": self.epsilon}
