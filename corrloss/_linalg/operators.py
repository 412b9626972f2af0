"""The interface of every matrix in the package, and the operators that combine others."""

from abc import abstractmethod
from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Protocol

import numpy as np

from corrloss._linalg.arrays import ALL, Array, Index, gather_block, iterate_chunks

FLOAT32_ERROR = 2**-21  # relative, after a few operations in single precision
_TILE_COLUMN_COUNT = 192


class Operator(Protocol):
    """A matrix that need not be stored. `K + 0.5 * F` is an operator too.

    A subclass sets `shape` and defines `get_block`. It overrides the other methods where it has
    a faster way than through its blocks.
    """

    shape: tuple[int, int]
    min_block_rows: int = 4  # blocks with fewer rows are inefficient
    has_fast_product: bool = False  # whether `@` costs less than computing every entry
    entry_error: float = 0.0  # of an approximation, as an absolute bound
    __array_ufunc__: None = None  # makes a NumPy scalar defer to __rmul__

    @abstractmethod
    def get_block(self, rows: Index, columns: Index) -> Array:
        """The entries at these rows and columns. The caller must not write into them."""

    def get_diagonal(self) -> Array:
        """The diagonal of a square operator, of shape (n,)."""
        chunks = iterate_chunks(self.shape[0], _TILE_COLUMN_COUNT)
        return np.concatenate([self.get_block(rows, rows).diagonal() for rows in chunks])

    def __matmul__(self, V: Array) -> Array:
        """The product with V of shape (column count, m)."""
        chunks = iterate_chunks(*self.shape, self.min_block_rows)
        return np.concatenate([self.get_block(rows, ALL) @ V for rows in chunks])

    def to_dense(self) -> Array:
        """All entries. They may be the stored ones, so only the operator's owner may write."""
        matrix = np.empty(self.shape)
        for rows in iterate_chunks(*self.shape, self.min_block_rows):
            matrix[rows] = self.get_block(rows, ALL)
        return matrix

    def approximate(self, max_error: float) -> Operator:
        """A faster operator whose entries are within `max_error`, or else this one."""
        return self

    def __add__(self, other: Operator) -> Operator:
        return SumOperator(self, other)

    def __rmul__(self, factor: float) -> Operator:
        return ScaledOperator(self, factor)


class DenseOperator(Operator):
    """A stored matrix. `@` also accepts a tensor, or a stack of shape (..., n, n)."""

    has_fast_product = True

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix
        self.shape = matrix.shape[-2:]

    def get_block(self, rows: Index, columns: Index) -> Array:
        return gather_block(self.matrix, rows, columns)

    def get_diagonal(self) -> Array:
        return self.matrix.diagonal()

    def __matmul__(self, V: Array) -> Array:
        return self.matrix @ V

    def to_dense(self) -> Array:
        return self.matrix


class GroupOperator(Operator):
    """1 where two rows have the same group index, and 0 elsewhere, in O(n) memory."""

    has_fast_product = True

    def __init__(self, group_indices: np.ndarray) -> None:
        self.group_indices = group_indices
        self.shape = (len(group_indices), len(group_indices))

    def get_block(self, rows: Index, columns: Index) -> np.ndarray:
        return 1.0 * (self.group_indices[rows, None] == self.group_indices[columns])

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        group_sums = np.array([np.bincount(self.group_indices, column) for column in V.T])
        return group_sums.T[self.group_indices]


class IdentityOperator(GroupOperator):
    def __init__(self, row_count: int) -> None:
        super().__init__(np.arange(row_count))

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        return V


class ElementwiseOperator(Operator):
    """`function` applied to each entry of `source`, as a kernel is to distances."""

    def __init__(self, source: Operator, function: Callable[[Array], Array]) -> None:
        self.source = source
        self.function = function
        self.shape = source.shape
        self.min_block_rows = source.min_block_rows

    def get_block(self, rows: Index, columns: Index) -> Array:
        return self.function(self.source.get_block(rows, columns))

    def approximate(self, max_error: float) -> Operator:
        """This assumes that `function` is steepest at 0, as a kernel's profile is."""
        source = self.source.approximate(np.inf)
        if source is self.source:
            return self
        approximation = ElementwiseOperator(source, self.function)
        values = self.function(np.array([[0.0, source.entry_error]]))
        approximation.entry_error = np.ptp(values) + FLOAT32_ERROR * abs(values).max()
        return approximation if approximation.entry_error <= max_error else self


class ScaledOperator(ElementwiseOperator):
    def __init__(self, source: Operator, factor: float) -> None:
        super().__init__(source, lambda block: factor * block)
        self.has_fast_product = source.has_fast_product

    def __matmul__(self, V: Array) -> Array:
        return self.function(self.source @ V)


class SumOperator(Operator):
    def __init__(self, left: Operator, right: Operator) -> None:
        if left.shape != right.shape:
            raise ValueError(f"Cannot add operators of shapes {left.shape} and {right.shape}.")
        self.left = left
        self.right = right
        self.shape = left.shape
        self.min_block_rows = max(left.min_block_rows, right.min_block_rows)
        self.has_fast_product = left.has_fast_product and right.has_fast_product

    def get_block(self, rows: Index, columns: Index) -> Array:
        return self.left.get_block(rows, columns) + self.right.get_block(rows, columns)

    def __matmul__(self, V: Array) -> Array:
        return self.left @ V + self.right @ V


def multiply_symmetric(operator: Operator, V: np.ndarray) -> np.ndarray:
    """`operator @ V` for a symmetric operator, from the tiles on and above its diagonal."""
    product = np.zeros(V.shape)
    chunks = iterate_chunks(len(V), _TILE_COLUMN_COUNT)
    for rows, columns in combinations_with_replacement(chunks, 2):
        tile = operator.get_block(rows, columns)
        product[rows] += tile @ V[columns]
        if rows != columns:
            product[columns] += tile.T @ V[rows]
    return product
