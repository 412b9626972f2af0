"""Operations on plain arrays: their library, row chunks, and two compiled primitives."""

import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from corrloss._jit import jit

type Array = Any  # a NumPy array or a torch tensor; torch is optional, so it cannot be named here
type Index = np.ndarray | slice

ALL = slice(None)
_CHUNK_ENTRY_COUNT = 2**15  # fits the processor's cache


def get_namespace(array: Array) -> ModuleType:
    """The library, torch or NumPy, that `array` belongs to."""
    if type(array) is np.ndarray:  # several times faster than the test for a tensor
        return np
    torch = sys.modules.get("torch")
    return torch if torch is not None and isinstance(array, torch.Tensor) else np


def is_eager(tensor: Array) -> bool:
    """Whether `tensor` is neither traced by `torch.compile` nor wrapped by `torch.func`."""
    torch = sys.modules["torch"]
    return not torch.compiler.is_compiling() and torch.func.debug_unwrap(tensor) is tensor


def has_readable_values(array: Array) -> bool:
    """Whether Python can branch on the values: with no graph break and no device to synchronise."""
    return get_namespace(array) is np or (array.is_cpu and is_eager(array))


def iterate_chunks(row_count: int, column_count: int, min_rows: int = 4) -> Iterator[slice]:
    """Slices of at least `min_rows` rows that cover a matrix in cache-sized blocks."""
    step = max(min_rows, _CHUNK_ENTRY_COUNT // max(column_count, 1))
    return (slice(start, start + step) for start in range(0, row_count, step))


def gather_block(
    matrix: np.ndarray, rows: Index, columns: Index, dtype: DTypeLike = float
) -> np.ndarray:
    """`matrix[rows][:, columns]`, without the intermediate copy."""
    if isinstance(rows, slice) or isinstance(columns, slice):
        return matrix[rows, columns]
    block = np.empty((len(rows), len(columns)), dtype)
    _fill_block(matrix, rows, columns, block)
    return block


@jit
def _fill_block(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        source = matrix[rows[i]]
        for j in range(len(columns)):
            out[i, j] = source[np.uint64(columns[j])]


@jit
def add_weighted_rows(matrix: np.ndarray, rows: np.ndarray, V: np.ndarray, out: np.ndarray) -> None:
    """out[c] += Σᵢ V[i, c]·matrix[rows[i]], skipping the zeros of V and negative row indices."""
    selected = np.empty(len(rows) + 3, np.int64)
    factors = np.empty(len(rows) + 3)
    for column in range(V.shape[1]):
        count = 0
        for i in range(len(rows)):
            selected[count] = rows[i]
            factors[count] = V[i, column]
            count += (V[i, column] != 0) & (rows[i] >= 0)
        # Each pass adds four rows, so the last pass is padded with factors of 0.
        selected[count : count + 3] = selected[0]
        factors[count : count + 3] = 0.0
        target = out[column]
        for i in range(0, count, 4):
            row0, row1 = matrix[selected[i]], matrix[selected[i + 1]]
            row2, row3 = matrix[selected[i + 2]], matrix[selected[i + 3]]
            v0, v1, v2, v3 = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
            for j in range(len(target)):
                target[j] += v0 * row0[j] + v1 * row1[j] + v2 * row2[j] + v3 * row3[j]
