"""Products with a large symmetric operator, tile by tile, on as many threads as BLAS may use."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from corrloss._linalg.arrays import Index
from corrloss._linalg.operators import Operator

_BAND_HEIGHT = 256
_TILE_WIDTH = 384


class TiledOperator(Operator):
    """A symmetric `source` of which nothing is stored. Results do not depend on the threads."""

    def __init__(self, source: Operator) -> None:
        self.source = source
        self.shape = source.shape
        self.min_block_rows = source.min_block_rows

    def get_block(self, rows: Index, columns: Index) -> np.ndarray:
        return self.source.get_block(rows, columns)

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        """The product with V of shape (n, m). A row of zeros in V costs nothing."""
        is_nonzero = V.any(axis=1)
        order = np.argsort(~is_nonzero, kind="stable")
        product = np.empty(V.shape)
        product[order] = multiply_submatrix(self.source, order, V[is_nonzero])
        return product


def multiply_submatrix(operator: Operator, indices: np.ndarray, V: np.ndarray) -> np.ndarray:
    """`operator[indices][:, indices[:k]] @ V`, for a symmetric operator and V of shape (k, m)."""
    product = np.zeros((len(indices), V.shape[1]))
    starts = range(0, len(V), _BAND_HEIGHT)
    blas = _find_blas_libraries()
    thread_count = min((library["num_threads"] for library in blas.info()), default=1)
    with blas.limit(limits=1), ThreadPoolExecutor(thread_count) as pool:
        multiply_band = partial(_multiply_band, operator, indices, V)
        bands = pool.map(multiply_band, starts, buffersize=2 * thread_count)
        for start, band in zip(starts, bands, strict=True):
            product[start:] += band
    return product


@cache
def _find_blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _multiply_band(
    operator: Operator, indices: np.ndarray, V: np.ndarray, start: int
) -> np.ndarray:
    """The terms of the product that come from one band of rows, on and right of the diagonal.

    They affect only the product's rows from `start` on, and those are returned.
    """
    indices = indices[start:]
    height = min(_BAND_HEIGHT, len(V) - start)
    rows = indices[:height]
    diagonal_tile = operator.get_block(rows, rows)
    # With so few vectors, a product for each is faster than one matrix product.
    vectors = np.ascontiguousarray(V[start:].T, diagonal_tile.dtype)
    products = np.zeros((len(vectors), len(indices)))
    products[:, :height] = np.matvec(diagonal_tile, vectors[:, :height])
    for left in range(height, len(indices), _TILE_WIDTH):
        columns = slice(left, left + _TILE_WIDTH)
        tile = operator.get_block(rows, indices[columns])
        products[:, columns] = np.vecmat(vectors[:, :height], tile)
        if mirrored_count := vectors[:, columns].shape[1]:  # the same tile, below the diagonal
            products[:, :height] += np.matvec(tile[:, :mirrored_count], vectors[:, columns])
    return products.T
