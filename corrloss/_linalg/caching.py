"""Operators that make repeated products with a symmetric matrix fast, in bounded memory."""

from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from corrloss._linalg.arrays import ALL, Index, add_weighted_rows, iterate_chunks
from corrloss._linalg.operators import Operator, multiply_symmetric
from corrloss._linalg.tiled import TiledOperator

LARGE_ROW_COUNT = 4000
SMALL_ROW_COUNT = 1024  # up to which a whole matrix costs little time and memory


class RowCacheOperator(Operator):
    """A symmetric `source` whose rows are computed when a product first needs them.

    Allocating memory costs more than computing a row, so rows are cached only from the second
    product on, and only until they fill `megabytes`.
    """

    def __init__(self, source: Operator, megabytes: float, dtype: DTypeLike = float) -> None:
        self.source = source
        self.shape = source.shape
        self.min_block_rows = source.min_block_rows
        row_count = source.shape[0]
        capacity = int(megabytes * 2**20 / (np.dtype(dtype).itemsize * row_count))
        self._cache = np.empty((min(row_count, capacity), row_count), dtype)
        self._slots = np.full(row_count, -1)  # each row's index in the cache, or −1
        self._cached_count = 0
        self._is_caching = False
        self._is_dense = False

    def get_block(self, rows: Index, columns: Index) -> np.ndarray:
        return self.source.get_block(rows, columns)

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        """The product with V of shape (n, m). A row of zeros in V costs nothing."""
        row_count = len(V)
        product = np.zeros((V.shape[1], row_count))
        if self._cached_count == row_count:
            add_weighted_rows(self._cache, self._slots, V, product)
            return product.T
        missing_rows = np.flatnonzero(V.any(axis=1) & (self._slots < 0))
        can_cache = self._is_caching and self._cached_count < len(self._cache)
        self._is_caching = True
        if not can_cache and 2 * len(missing_rows) > row_count:
            return multiply_symmetric(self.source, V)
        add_weighted_rows(self._cache, self._slots, V, product)
        for chunk in iterate_chunks(len(missing_rows), row_count, self.min_block_rows):
            rows = missing_rows[chunk]
            block = self.source.get_block(rows, ALL)
            add_weighted_rows(block, np.arange(len(rows)), V[rows], product)
            if can_cache:
                self._cache_rows(rows, block)
        return product.T

    def to_dense(self) -> np.ndarray:
        """The whole matrix, which then replaces the cache."""
        if not self._is_dense:
            self._cache = np.ascontiguousarray(self.source.get_block(ALL, ALL))
            self._cached_count = len(self._cache)
            self._slots = np.arange(self._cached_count)
            self._is_dense = True
        return self._cache

    def approximate(self, max_error: float) -> Operator:
        """A large matrix is recomputed, if single precision suffices or few rows fit the cache."""
        if self.shape[0] <= LARGE_ROW_COUNT:
            return self
        source = self.source.approximate(max_error)
        if source is self.source and 2 * len(self._cache) >= self.shape[0]:
            return self
        return TiledOperator(source)

    def _cache_rows(self, rows: np.ndarray, block: np.ndarray) -> None:
        count = min(len(rows), len(self._cache) - self._cached_count)
        slots = self._cached_count + np.arange(count)
        self._cache[slots] = block[:count]
        self._slots[rows[:count]] = slots
        self._cached_count += count


class CompressedOperator(Operator):
    """A symmetric, non-negative `source`, with exact blocks and products that use `megabytes`.

    Products use a sparse copy if nearly all entries are below `error` / n, so that no row sum and
    no eigenvalue moves by more than `error`. Otherwise they cache the rows that fit.
    """

    def __init__(self, source: Operator, megabytes: float, error: float) -> None:
        self.source = source
        self.megabytes = megabytes
        self.error = error
        self.shape = source.shape
        self.min_block_rows = source.min_block_rows

    def get_block(self, rows: Index, columns: Index) -> np.ndarray:
        return self.source.get_block(rows, columns)

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        return self.compressed @ V

    @cached_property
    def compressed(self) -> Operator | sparse.csr_array:
        source, n = self.source, self.shape[0]
        if source.has_fast_product:
            return source
        if n <= SMALL_ROW_COUNT:
            return RowCacheOperator(source, self.megabytes)
        threshold = self.error / n
        sampled_rows = np.linspace(0, n - 1, 32, dtype=int)
        density = (source.get_block(sampled_rows, ALL) >= threshold).mean()
        # 12 bytes an entry, and twice that while the blocks are joined.
        if density < 0.05 and 24 * density * n * n < self.megabytes * 2**20:
            blocks = (source.get_block(rows, ALL) for rows in iterate_chunks(n, n // 8))
            return sparse.vstack([_sparsify(block, threshold) for block in blocks], format="csr")
        dtype = np.float32 if self.error > 1e-6 else float
        return RowCacheOperator(source, self.megabytes, dtype).approximate(self.error)


def _sparsify(block: np.ndarray, threshold: float) -> sparse.csr_array:
    """The entries of `block` that are at least `threshold`."""
    row_count, column_count = block.shape
    flat_indices = np.flatnonzero(block >= threshold).astype(np.int32)
    row_starts = np.searchsorted(flat_indices, np.arange(row_count + 1) * column_count)
    values = block.ravel()[flat_indices]
    columns = flat_indices % column_count
    return sparse.csr_array((values, columns, row_starts.astype(np.int32)), block.shape)
