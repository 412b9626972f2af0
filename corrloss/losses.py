"""The table of losses, L(ξ) = uᵀAu with u = √ξ, and the type that every `loss=` resolves to.

The chapter "Six losses" derives them. Nothing here imports torch: arrays bring their own library.
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from corrloss._cache import ByIdentity
from corrloss._coupling import Coupling, is_any
from corrloss._linalg.arrays import ALL, Array, get_namespace, has_readable_values
from corrloss._linalg.operators import DenseOperator, Operator
from corrloss._validation import check_complete, check_range


class Terms(NamedTuple):
    """A = identity·I + same·G + opposite·H + diag(same_degree·G1 + opposite_degree·H1).

    G holds F's same-class pairs and H = F − G the rest. Each built-in loss is one of these, and
    any other can be given as `loss` too, at the same speed. So that the loss is never negative,
    `identity` and the two degrees must be at least 0, and `same` + `same_degree` at least 0 and
    at least −(`opposite` + `opposite_degree`).

    Examples
    --------
    >>> coupling_matrix([[1, 0.5], [0.5, 1]], ["a", "b"], Terms(identity=1, opposite=0.2))
    array([[1. , 0.1],
           [0.1, 1. ]])
    """

    # Inside the package a field may be an array of shape (m,), for m losses on m columns at once.
    identity: Array = 0.0
    same: Array = 0.0
    opposite: Array = 0.0
    same_degree: Array = 0.0
    opposite_degree: Array = 0.0

    @property
    def compares_classes(self) -> Array:
        """Whether A depends on the classes, for each of the m losses."""
        return (self.same != self.opposite) | (self.same_degree != self.opposite_degree)

    @property
    def needs_classes(self) -> bool:
        return is_any(self.compares_classes)

    @property
    def signed_part(self) -> float:
        """How much of G − H is in A. The rest is Laplacians and non-negative entries."""
        return max(0.0, -self.opposite - self.opposite_degree)

    def divide_among_classes(self, class_count: int) -> Terms:
        """The terms for k classes, which keep A semidefinite.

        A loss that compares classes divides a negative `opposite` among the other k − 1.
        """
        is_divided = self.compares_classes & (self.opposite < 0)
        return self._replace(opposite=self.opposite / (1 + is_divided * (class_count - 2)))

    def check_nonnegative(self) -> None:
        """Raise unless the fields meet the conditions in the class's docstring."""
        for name, value in self._asdict().items():
            check_range(name, value, -np.inf if name in ("same", "opposite") else 0)
        same_total = self.same + self.same_degree
        if same_total < self.signed_part - 1e-12 or self.identity + same_total <= 0:
            raise ValueError(
                f"{self} could be 0 or negative for positive errors. same + same_degree must be "
                f"at least {self.signed_part:g}, and positive if identity is 0."
            )


LOSSES = {
    "standard": Terms(identity=1.0),
    "coupled": Terms(same=1.0, opposite=1.0),
    "same_class": Terms(same=1.0),
    "signed": Terms(identity=0.5, same=0.5, opposite=-0.5),
    "density": Terms(same_degree=1.0, opposite_degree=1.0),
    "smooth": Terms(identity=1.0, same=-1.0, opposite=-1.0, same_degree=1.0, opposite_degree=1.0),
    "same_class_smooth": Terms(identity=1.0, same=-1.0, same_degree=1.0),
}


class CustomLoss:
    """A loss that is any function of the outputs, for the SVMs and the network.

    An SVM's default solver calls it twice for each row in each step, and takes some tens of steps.

    Parameters
    ----------
    fn : callable ``(outputs, y, F) -> scalar``
        The sum of the loss over the rows, as uᵀAu is. `outputs` holds f(x), of shape (n,); y is
        ±1, or the target in regression; and F is dense. The SVMs pass NumPy arrays, and the
        network a batch's tensors, with gradients. With k > 2 classes the SVM calls it for each
        pair of classes, and the network passes logits (n, k) and the classes from 0 to k − 1.

    Examples
    --------
    >>> squared_hinge = CustomLoss(lambda f, y, F: ((1 - y * f).clip(min=0) ** 2).sum())
    """

    def __init__(self, fn: Callable[[Array, Array, Array], Array]) -> None:
        if not callable(fn):
            raise ValueError(f"CustomLoss takes a function (outputs, y, F) -> scalar, not {fn!r}.")
        self.fn = fn
        self.__name__ = getattr(fn, "__name__", type(fn).__name__)

    def __repr__(self) -> str:
        return f"CustomLoss({self.__name__})"


type MatrixFunction = Callable[[Array, Array | None], Array]
type LossLike = str | Terms | MatrixFunction | CustomLoss  # what users may pass as `loss`


class Loss:
    """A resolved loss. Estimators and solvers read these capabilities, and never test its type.

    Instances are hashable, and equal if they define the same loss.
    """

    is_user_defined = True  # a function, and not a member of the family of Terms
    terms: Terms  # only if it is not user-defined
    has_matrix = True  # it is uᵀAu, and `build_matrix` applies; otherwise `evaluate` does
    bytes_per_pair = 0  # of dense matrices, for each pair of rows

    @property
    def is_standard(self) -> bool:
        """Whether A = I, so that F is not needed."""
        return False

    @property
    def is_diagonal(self) -> bool:
        """Whether A is diagonal for every F."""
        return False

    def build_matrix(self, F: Operator, members: Array, weight: Array | None = None) -> Operator:
        """A, for one-hot classes `members` (n, k), or a column of ones in regression.

        Sample weights s, of shape (n,), turn F into √(sᵢsⱼ)·Fᵢⱼ and I into diag(s).
        """
        raise ValueError(f"{self} has no matrix A. In a training loop, call its fn directly.")

    def evaluate(self, outputs: Array, y: Array, F: Array) -> Array:
        """The scalar value of a loss that has no matrix."""
        raise NotImplementedError

    def check_weight(self, weight: Array | None) -> None:
        """Raise if the loss cannot apply these sample weights."""

    def check_bounded(self, F: Operator) -> None:
        """Raise if an F that need not be semidefinite leaves the loss unbounded below."""


@dataclass(frozen=True)
class _TermsLoss(Loss):
    terms: Terms
    is_user_defined = False

    @property
    def is_standard(self) -> bool:
        return self.terms == LOSSES["standard"]

    @property
    def is_diagonal(self) -> bool:
        return self.terms.same == self.terms.opposite == 0

    def build_matrix(self, F: Operator, members: Array, weight: Array | None = None) -> Operator:
        return Coupling(F, members, self.terms, weight)

    def check_bounded(self, F: Operator) -> None:
        if not self.terms.signed_part:
            return
        min_eigenvalue = -self.terms.identity / self.terms.signed_part
        if np.linalg.eigvalsh(F.to_dense())[0] < min_eigenvalue - 1e-9:
            raise ValueError(
                f"loss={self.terms} could be unbounded below: the F that similarity returns is "
                f"not positive semidefinite, and has an eigenvalue below {min_eigenvalue:zg}. "
                "Return a semidefinite F, or use another loss."
            )


@dataclass(frozen=True)
class _MatrixFunctionLoss(Loss):
    function: ByIdentity[MatrixFunction]
    has_classes: bool
    bytes_per_pair = 40

    def build_matrix(self, F: Operator, members: Array, weight: Array | None = None) -> Operator:
        if members.shape[1] > 2:
            raise ValueError(
                f"A callable loss (F, y) -> A takes two classes, but y has {members.shape[1]}. "
                "Use a built-in loss, Terms or a CustomLoss."
            )
        signs = 2 * members[:, -1] - 1 if self.has_classes else None
        A = self._call_function(F.to_dense(), signs)
        if has_readable_values(A) and abs(A - A.T).max() > 1e-6 * abs(A).max():
            self._check_not_broadcast(A, signs)
        A = (A + A.T) / 2
        _check_bounded_below(A)
        return DenseOperator(A if weight is None else A * (weight[:, None] * weight) ** 0.5)

    def _check_not_broadcast(self, A: Array, signs: Array | None) -> None:
        """An asymmetric function must give a positive, diagonal matrix at F = I.

        A formula in the outputs, which broadcasts y against F, does not.
        """
        xp = get_namespace(A)
        identity = xp.eye(len(A), dtype=A.dtype, device=A.device)
        result = self._call_function(identity, signs)
        if (result * (1 - identity)).any() or not (result.diagonal() > 0).all():
            raise ValueError(
                "loss returned an asymmetric matrix, and for F = I not a positive, diagonal one. "
                + _describe_signature(A)
            )

    def _call_function(self, F: Array, signs: Array | None) -> Array:
        xp = get_namespace(F)
        try:  # with copies, because a function that works in place must not change a cached F
            A = self.function.value(F * 1, None if signs is None else signs * 1)
            A = xp.asarray(A, dtype=F.dtype, device=F.device)
        except (AttributeError, TypeError) as error:
            raise ValueError(f"loss raised {error!r}. {_describe_signature(F)}") from error
        if A.shape != F.shape:
            raise ValueError(f"loss returned shape {tuple(A.shape)}. {_describe_signature(F)}")
        if has_readable_values(A) and not xp.isfinite(A).all():
            raise ValueError("loss returned a matrix A with NaN or infinite entries.")
        return A


def _describe_signature(F: Array) -> str:
    return (
        f"A callable loss takes (F, y), and must return A of shape {tuple(F.shape)}. For a formula "
        "in the model's outputs, use CustomLoss(fn), with fn(outputs, y, F)."
    )


def _check_bounded_below(A: Array) -> None:
    """Raise unless A is entrywise non-negative or semidefinite, so that uᵀAu ≥ 0 for u ≥ 0."""
    if not has_readable_values(A) or not (A < 0).any():
        return
    xp = get_namespace(A)
    eigenvalues = xp.linalg.eigvalsh(A)
    if eigenvalues[0] < -(xp.finfo(A.dtype).eps ** 0.5) * abs(eigenvalues[-1]):
        raise ValueError(
            "loss returned a matrix A that is neither entrywise non-negative nor positive "
            f"semidefinite (least eigenvalue {float(eigenvalues[0]):.3g}), so the loss could "
            "be unbounded below."
        )


@dataclass(frozen=True)
class _OutputLoss(Loss):
    custom_loss: CustomLoss
    has_matrix = False

    def __str__(self) -> str:
        return repr(self.custom_loss)

    def evaluate(self, outputs: Array, y: Array, F: Array) -> Array:
        value = self.custom_loss.fn(outputs, y, F)
        if not isinstance(value, Real) and getattr(value, "ndim", None) != 0:
            actual = f"shape {tuple(value.shape)}" if hasattr(value, "shape") else repr(value)
            raise ValueError(f"{self} must return one scalar, the sum over the rows, not {actual}.")
        if has_readable_values(value) and not value > -np.inf:
            raise ValueError(f"{self} returned NaN or −∞. Check its log and sqrt arguments.")
        return value

    def check_weight(self, weight: Array | None) -> None:
        if weight is not None:
            raise ValueError(
                f"{self} takes no sample or class weights. Write them into its formula."
            )


def loss_names(*, classes: bool = True) -> list[str]:
    """The built-in losses; without `classes`, those that apply to regression."""
    return [name for name, terms in LOSSES.items() if classes or not terms.needs_classes]


def resolve_loss(loss: LossLike, *, classes: bool = True) -> Loss:
    """Validate a user's `loss` for a task with or without `classes`."""
    terms: Terms | None
    match loss:
        case str() if loss in LOSSES:
            terms = LOSSES[loss]
        case Terms():
            terms = loss
            terms.check_nonnegative()
        case CustomLoss():
            return _OutputLoss(loss)
        case _ if callable(loss):
            return _MatrixFunctionLoss(ByIdentity(loss), classes)
        case _:
            terms = None
    if terms is None or (not classes and terms.needs_classes):
        cause = "is not known" if terms is None else "needs class labels"
        raise ValueError(
            f"loss={loss!r} {cause}. Use one of {loss_names(classes=classes)}, "
            "Terms, or a callable (F, y) -> A."
        )
    return _TermsLoss(terms)


def encode_one_hot(y: np.ndarray, like: Array) -> Array:
    """One-hot columns (n, k) for the labels y, with the float type and device of `like`."""
    members = y[:, None] == np.unique(y)
    return get_namespace(like).asarray(members, dtype=like.dtype, device=like.device)


def coupling_matrix(F: Array, y: Array | None, loss: LossLike) -> Array:
    """The dense matrix A for which the loss is uᵀAu, with u the square roots of the errors.

    Parameters
    ----------
    F : array or tensor of shape (n, n)
        Similarities, as from :func:`similarity_matrix`.
    y : array or tensor of shape (n,), or None
        Class labels of any kind; None in regression.
    loss : str, Terms or callable
        A built-in loss, or your own ``(F, y) -> A``. That gets y as ±1 (None in regression),
        and must return a matrix that is entrywise non-negative or positive semidefinite. An
        asymmetric matrix is symmetrised, if the function's result for F = I is positive and
        diagonal.

    Returns
    -------
    A : array or tensor of shape (n, n), like F

    Examples
    --------
    >>> coupling_matrix([[1, 0.5], [0.5, 1]], ["a", "b"], "signed")
    array([[ 1.  , -0.25],
           [-0.25,  1.  ]])
    """
    resolved_loss = resolve_loss(loss, classes=y is not None)
    xp = get_namespace(F)
    F = np.asarray(F, dtype=float) if xp is np else F.detach() * 1.0
    if F.ndim != 2 or F.shape[0] != F.shape[1]:
        raise ValueError(f"F must be a square matrix, not of shape {tuple(F.shape)}.")
    if not xp.isfinite(F).all():
        raise ValueError("F contains NaN or infinity.")
    if y is None:
        y = np.ones(len(F))
    labels = np.asarray(y if get_namespace(y) is np else y.tolist())
    if labels.shape != F.shape[:1]:
        raise ValueError(f"y must have shape ({len(F)},) to match F, not {tuple(labels.shape)}.")
    check_complete("y", labels)
    A = resolved_loss.build_matrix(DenseOperator(F), encode_one_hot(labels, F))
    return A.get_block(ALL, ALL)
