"""The matrix A of a loss in the table, as an operator on NumPy arrays or on tensors."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from corrloss._linalg.arrays import Array, Index, get_namespace, has_readable_values
from corrloss._linalg.operators import Operator

if TYPE_CHECKING:
    from corrloss.losses import Terms


def is_any(flags: Array) -> bool:
    """`any` for a comparison of Terms' fields, which are numbers or arrays."""
    return flags if isinstance(flags, bool) else bool(flags.any())


class Coupling(Operator):
    """A = identity·I + same·G + opposite·H + a diagonal of row sums, which is never formed.

    G holds F's same-class pairs, and H = F − G; see `Terms`.

    Parameters
    ----------
    F : Operator of shape (n, n)
        Symmetric, with a unit diagonal. Only `F @ V` is used, and it may return a stack.
    members : array of shape (n, k)
        One-hot classes as floats; a column of ones in regression.
    terms : Terms
        Fields of shape (m,) give each of the m columns of a product its own loss.
    weight : array of shape (n,), optional
        Sample weights s: F becomes √(sᵢsⱼ)·Fᵢⱼ and I becomes diag(s).
    """

    def __init__(
        self, F: Operator, members: Array, terms: Terms, weight: Array | None = None
    ) -> None:
        xp = get_namespace(members)
        if not terms.needs_classes:
            members = xp.ones_like(members[:, :1])
        elif members.shape[1] > 2:
            terms = terms.divide_among_classes(members.shape[1])
        ones = xp.ones_like(members[:, :1])
        self.F = F
        self.shape = F.shape
        self.terms = terms
        self.weight = ones if weight is None else weight[:, None]
        self._members = members[:, :, None]
        self._root_weight = 1.0 if weight is None else self.weight[:, :, None] ** 0.5
        self._class_masks = self._members if weight is None else self._members * self._root_weight
        self._pair_factors = self.compute_pair_factors(terms.same, terms.opposite)
        # The part of A's diagonal that does not come from F's own, of shape (..., n, m).
        self.extra_diagonal = terms.identity * self.weight
        degree_factors = self.compute_pair_factors(terms.same_degree, terms.opposite_degree)
        if degree_factors is not None:
            row_sums = _sum_classes(degree_factors * self.multiply_by_class(ones))
            self.extra_diagonal = self.extra_diagonal + row_sums

    def multiply_by_class(self, V: Array) -> Array:
        """F times each class's rows of V: (..., n, m) -> (..., n, k, m)."""
        masked = self._class_masks * V[..., None, :]
        product = self.F @ masked.reshape(*masked.shape[:-2], -1)
        return product.reshape(*product.shape[:-1], *masked.shape[-2:])

    def compute_pair_factors(self, same: Array, opposite: Array) -> Array | None:
        """The factors (n, k, m) that sum `multiply_by_class(V)` to (same·G + opposite·H)V.

        The last axis has length 1 for scalar terms. None if `same` and `opposite` are both 0.
        """
        if not (is_any(same != 0) or is_any(opposite != 0)):
            return None
        return (opposite + (same - opposite) * self._members) * self._root_weight

    def get_column_diagonals(self) -> Array:
        """The entries Aᵢᵢ of each column's loss, of shape (..., n, m)."""
        return self.extra_diagonal + self.terms.same * self.weight

    def get_diagonal(self) -> Array:
        return self.get_column_diagonals()[..., 0]

    def get_block(self, rows: Index, columns: Index) -> Array:
        xp = get_namespace(self.weight)
        indices = xp.arange(self.shape[0], device=self.weight.device)
        unit_vectors = xp.asarray(indices[:, None] == indices[columns], dtype=self.weight.dtype)
        return (self @ unit_vectors)[rows]

    def __matmul__(self, V: Array) -> Array:
        """AV, for V of shape (..., n, m)."""
        if self._pair_factors is None:
            return self.extra_diagonal * V
        pair_terms = _sum_classes(self._pair_factors * self.multiply_by_class(V))
        return self.extra_diagonal * V + pair_terms


def compute_error_weights(
    errors: Array, multiply: Callable[[Array], Array], get_diagonal: Callable[[], Array]
) -> Array:
    """∂(uᵀAu)/∂ξ = (Au)/u, given A's product and diagonal. Where ξᵢ = 0 it is taken as Aᵢᵢ."""
    xp = get_namespace(errors)
    if has_readable_values(errors) and errors.all():
        u = xp.sqrt(errors)
        return multiply(u) / u
    is_zero = errors == 0
    u = xp.sqrt(errors + is_zero)
    return xp.where(is_zero, get_diagonal(), multiply(u * ~is_zero) / u)


def _sum_classes(values: Array) -> Array:
    # NumPy takes several times as long to reduce so short an axis as to add its slices.
    return values[..., 0, :] + values[..., 1, :] if values.shape[-2] == 2 else values.sum(-2)
