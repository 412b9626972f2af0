"""The loss's matrix A, split by the signs of its entries, which is the form that MM bounds."""

from collections.abc import Callable
from functools import singledispatch

import numpy as np

from corrloss._coupling import Coupling
from corrloss._linalg.arrays import Array, Index, iterate_chunks
from corrloss._linalg.operators import Operator

# Maps V (m, n) to (VP, VN), with the number 0.0 for a part that A lacks. Vectors are rows here,
# so that a solver's variables are contiguous.
type PartProducts = Callable[[np.ndarray], tuple[Array, Array]]


class SignSplit(Operator):
    """A = diag(d) + P − N, with P ≥ 0, N ≥ 0 and no diagonal in N. By default P = N = 0.

    Parameters
    ----------
    d : ndarray of shape (n,)
    multiply_parts : PartProducts
    diagonal : ndarray of shape (n,), optional
        The diagonal of A. By default d, which is correct only if the diagonal of P is 0.

    Attributes
    ----------
    P1, N1 : ndarray of shape (1, n), or 0.0 for a part that A lacks
        The row sums of P and N.
    has_P, has_N : bool
        Whether A has that part. Without P the loss is convex in ξ.
    stiffness : float
        The mean of N1 / `curvature`. MM tightens SMO's tolerance when it is large.
    """

    def __init__(
        self,
        d: np.ndarray,
        multiply_parts: PartProducts = lambda V: (0.0, 0.0),
        diagonal: np.ndarray | None = None,
    ) -> None:
        self.d = d
        self.multiply_parts = multiply_parts
        self.shape = (len(d), len(d))
        self._diagonal = d if diagonal is None else diagonal
        self.P1, self.N1 = multiply_parts(np.ones((1, len(d))))
        self.has_P = bool(np.ndim(self.P1))
        self.has_N = bool(np.ndim(self.N1))
        # An estimate of the loss's curvature in u, along its flattest direction.
        curvature = np.maximum(d + self.P1 - self.N1, d if self.has_P else 0)
        self.curvature = np.maximum(curvature, 1e-6 * (d + self.P1).mean() or 1.0)
        self.stiffness = float((self.N1 / self.curvature).mean())

    def multiply_rows(self, V: np.ndarray) -> np.ndarray:
        """VA, for V of shape (m, n)."""
        VP, VN = self.multiply_parts(V)
        return self.d * V + VP - VN

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        return self.multiply_rows(V.T).T

    def get_block(self, rows: Index, columns: Index) -> np.ndarray:
        indices = np.arange(len(self.d))
        return self.multiply_rows(1.0 * (indices[rows, None] == indices))[:, columns]

    def get_diagonal(self) -> np.ndarray:
        return self._diagonal

    def to_dense(self) -> np.ndarray:
        return self.multiply_rows(np.eye(len(self.d)))


@singledispatch
def split_by_sign(A: Operator) -> SignSplit:
    """Split a symmetric A. To avoid a second copy, this overwrites the diagonal of a stored one."""
    matrix = A.to_dense()
    d = matrix.diagonal().copy()
    np.fill_diagonal(matrix, 0.0)
    has_P, has_N = matrix.max() > 0, matrix.min() < 0

    def multiply_parts(V: np.ndarray) -> tuple[Array, Array]:
        if has_P and has_N:
            chunks = iterate_chunks(*matrix.shape)
            VP = np.hstack([V @ np.maximum(matrix[rows], 0).T for rows in chunks])
            return VP, VP - V @ matrix
        return V @ matrix if has_P else 0.0, -(V @ matrix) if has_N else 0.0

    return SignSplit(d, multiply_parts)


@split_by_sign.register
def _split_coupling(A: Coupling) -> SignSplit:
    """Since F ≥ 0, the signs of the terms decide those of the entries, and A is never formed."""
    same, opposite = A.terms.same, A.terms.opposite
    positive_factors = A.compute_pair_factors(max(same, 0), max(opposite, 0))
    negative_factors = A.compute_pair_factors(max(-same, 0), max(-opposite, 0))
    negative_diagonal = max(-same, 0) * A.weight[:, 0]  # moves from N to d
    d = A.extra_diagonal[:, 0] - negative_diagonal
    if positive_factors is None and negative_factors is None:
        return SignSplit(d)

    def multiply_parts(V: np.ndarray) -> tuple[Array, Array]:
        class_products = A.multiply_by_class(V.T).T  # (m, k, n)
        VP = VN = 0.0
        if positive_factors is not None:
            VP = (positive_factors.T * class_products).sum(1)
        if negative_factors is not None:
            VN = (negative_factors.T * class_products).sum(1) - negative_diagonal * V
        return VP, VN

    return SignSplit(d, multiply_parts, A.get_diagonal())
