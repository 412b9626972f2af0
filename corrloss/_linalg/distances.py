"""Pairwise distances and inner products as operators, and the exponential decay of distances."""

import math

import numpy as np

from corrloss._jit import jit
from corrloss._linalg.arrays import Index
from corrloss._linalg.operators import FLOAT32_ERROR, Operator

WIDE_FEATURE_COUNT = 64  # above which matrix products are faster than differences
_WIDE_BLOCK_ROWS = 256  # that an efficient matrix product needs
_TILE_WIDTH = 1024


def build_distances(X: np.ndarray, Z: np.ndarray, manhattan: bool = False) -> Operator:
    """The squared Euclidean, or Manhattan, distances between the rows of X (n, d) and Z (m, d)."""
    if X.shape[1] > WIDE_FEATURE_COUNT and not manhattan:
        return _ProductDistances(X, Z)
    return _DifferenceDistances(X, Z, manhattan)


class PairwiseOperator(Operator):
    """A function of each row of X (n, d) and each row of Z (m, d)."""

    def __init__(self, X: np.ndarray, Z: np.ndarray) -> None:
        self.X = X
        self.Z = Z
        self.shape = (len(X), len(Z))
        if X.shape[1] > WIDE_FEATURE_COUNT:
            self.min_block_rows = _WIDE_BLOCK_ROWS


class InnerProducts(PairwiseOperator):
    def get_block(self, rows: Index, columns: Index) -> np.ndarray:
        return self.X[rows] @ self.Z[columns].T


class _DifferenceDistances(PairwiseOperator):
    """Sums over differences, so duplicates give exactly 0 and an offset costs no precision."""

    def __init__(self, X: np.ndarray, Z: np.ndarray, manhattan: bool) -> None:
        super().__init__(_pad_features(X), _pad_features(Z))
        self.manhattan = manhattan
        self._feature_count = X.shape[1]
        self._Z_transposed = self.Z.T.copy()

    def get_block(self, rows: Index, columns: Index) -> np.ndarray:
        left = self.X[rows]
        right = np.ascontiguousarray(self._Z_transposed[:, columns])
        block = np.empty((len(left), right.shape[1]))
        _fill_distances(left, right, self.manhattan, block)
        return block

    def approximate(self, max_error: float) -> Operator:
        if self.manhattan:
            return self
        features = slice(self._feature_count)  # without the padding
        approximation = _Float32Distances(self.X[:, features], self.Z[:, features])
        return approximation if approximation.entry_error <= max_error else self


class _ProductDistances(PairwiseOperator):
    """‖x‖² − 2x·z + ‖z‖² by BLAS. Rows are centred on a median, so few digits cancel."""

    def __init__(self, X: np.ndarray, Z: np.ndarray) -> None:
        self._center = np.median(Z[:: len(Z) // 8 + 1], axis=0) if len(Z) else 0.0
        self._is_symmetric = X is Z
        super().__init__(X, np.subtract(Z, self._center, order="C"))
        self._squared_norms = np.einsum("ij,ij->i", self.Z, self.Z)

    def get_block(self, rows: Index, columns: Index) -> np.ndarray:
        if self._is_symmetric:
            left = self.Z[rows]
        else:
            left = np.subtract(self.X[rows], self._center, order="C")
        right = self.Z[columns]
        block = left @ right.T
        _convert_products(left, right, self._squared_norms[columns], block)
        return block

    def approximate(self, max_error: float) -> Operator:
        approximation = _Float32Distances(self.X - self._center, self.Z)
        return approximation if approximation.entry_error <= max_error else self


class _Float32Distances(InnerProducts):
    """Squared distances as one product in single precision: (−2x, ‖x‖², 1)·(z, 1, ‖z‖²)."""

    def __init__(self, X: np.ndarray, Z: np.ndarray) -> None:
        center = Z.mean(axis=0)
        X, Z = X - center, Z - center
        X_norms, Z_norms = (np.einsum("ij,ij->i", rows, rows) for rows in (X, Z))
        self.entry_error = FLOAT32_ERROR * max(X_norms.max(), Z_norms.max())
        with np.errstate(over="ignore"):  # then entry_error rules it out
            left = np.c_[-2 * X, X_norms, np.ones(len(X))].astype(np.float32)
            right = np.c_[Z, np.ones(len(Z)), Z_norms].astype(np.float32)
        super().__init__(left, right)


def _pad_features(X: np.ndarray) -> np.ndarray:
    """X with columns of zeros, up to the multiple of four that `_fill_distances` needs."""
    padded = np.zeros((len(X), 4 * math.ceil(X.shape[1] / 4)))
    padded[:, : X.shape[1]] = X
    return padded


@jit
def _sum_differences(x: tuple, z: tuple, manhattan: bool) -> float:
    a, b, c, d = x[0] - z[0], x[1] - z[1], x[2] - z[2], x[3] - z[3]
    return abs(a) + abs(b) + abs(c) + abs(d) if manhattan else a * a + b * b + c * c + d * d


@jit
def _fill_distances(X: np.ndarray, Zt: np.ndarray, manhattan: bool, out: np.ndarray) -> None:
    # Tiles keep Zt in cache, and two rows by four features a pass keep the work in registers.
    scratch_row = np.empty(_TILE_WIDTH, out.dtype)
    for start in range(0, Zt.shape[1], _TILE_WIDTH):
        tile = slice(start, start + _TILE_WIDTH)
        for i in range(0, len(X), 2):
            h = min(i + 1, len(X) - 1)
            upper = out[i, tile]
            lower = out[h, tile] if h > i else scratch_row[: len(upper)]
            upper[:] = 0.0
            lower[:] = 0.0
            for k in range(0, X.shape[1], 4):
                x = (X[i, k], X[i, k + 1], X[i, k + 2], X[i, k + 3])
                y = (X[h, k], X[h, k + 1], X[h, k + 2], X[h, k + 3])
                z0, z1, z2, z3 = Zt[k, tile], Zt[k + 1, tile], Zt[k + 2, tile], Zt[k + 3, tile]
                for j in range(len(upper)):
                    z = (z0[j], z1[j], z2[j], z3[j])
                    upper[j] += _sum_differences(x, z, manhattan)
                    lower[j] += _sum_differences(y, z, manhattan)


@jit
def _convert_products(X: np.ndarray, Z: np.ndarray, norms: np.ndarray, out: np.ndarray) -> None:
    """Turn the inner products in `out` into squared distances. `norms` holds each ‖z‖²."""
    for i in range(len(X)):
        row_norm = np.sum(X[i] * X[i])
        for j in range(len(Z)):
            out[i, j] = row_norm + norms[j] - 2 * out[i, j]
            if out[i, j] < 1e-5 * (row_norm + norms[j]):  # near-duplicates must be exact
                out[i, j] = np.sum((X[i] - Z[j]) ** 2)


def compute_batch_distances(X: np.ndarray, Z: np.ndarray, manhattan: bool) -> np.ndarray:
    """The distances (..., b, c) between X (..., b, d) and Z (..., c, d), in X's precision."""
    distances = np.empty((*X.shape[:-1], Z.shape[-2]), X.dtype)
    stacks = (array.reshape(-1, *array.shape[-2:]) for array in (X, Z, distances))
    _fill_batch_distances(*stacks, manhattan)
    return distances


@jit
def _fill_batch_distances(X: np.ndarray, Z: np.ndarray, out: np.ndarray, manhattan: bool) -> None:
    batch_count, row_count, feature_count = X.shape
    left = np.zeros((row_count, 4 * math.ceil(feature_count / 4)), X.dtype)
    right = np.zeros((left.shape[1], Z.shape[1]), X.dtype)
    for batch in range(batch_count):
        for k in range(feature_count):
            for i in range(row_count):
                left[i, k] = X[batch, i, k]
            for j in range(Z.shape[1]):
                right[k, j] = Z[batch, j, k]
        _fill_distances(left, right, manhattan, out[batch])


_TAYLOR_COEFFICIENTS = tuple(1 / math.factorial(k) for k in range(12, -1, -1))


def compute_decay(D: np.ndarray, gamma: float) -> np.ndarray:
    """exp(−γD) for a matrix with γD ≥ 0, and 0 where that is below 2⁻⁵⁰⁰.

    Most entries of F underflow, which makes NumPy's exp several times slower than this.
    """
    values = np.empty(D.shape, D.dtype)
    if D.dtype == np.float32:
        _fill_float32_decay(D.ravel(), np.float32(-gamma * math.log2(math.e)), values.ravel())
    else:
        _fill_decay(D, gamma, values)
    return values


@jit
def _fill_decay(D: np.ndarray, gamma: float, out: np.ndarray) -> None:
    for i in range(len(D)):
        source, target = D[i], out[i]
        for j in range(len(source)):
            power = max(-gamma * math.log2(math.e) * source[j], -501.0)
            exponent = np.rint(power)
            remainder = (power - exponent) * math.log(2)
            mantissa = 0.0
            for coefficient in _TAYLOR_COEFFICIENTS:
                mantissa = mantissa * remainder + coefficient
            scale = np.int64((np.int64(exponent) + 1023) << 52).view(np.float64)
            target[j] = mantissa * scale if power > -500 else 0.0


# The Taylor series of 2ˣ, which on [−½, ½] is as accurate as single precision.
_FLOAT32_COEFFICIENTS = tuple(
    np.float32(math.log(2) ** k / math.factorial(k)) for k in range(6, -1, -1)
)


@jit
def _fill_float32_decay(D: np.ndarray, factor: np.float32, out: np.ndarray) -> None:
    """2^(factor·D), and at least 2⁻⁶⁰, which keeps later products clear of subnormal numbers."""
    for j in range(len(D)):
        power = factor * D[j]
        power = power if power > np.float32(-60) else np.float32(-60)
        exponent = np.rint(power)
        mantissa = np.float32(0)
        for coefficient in _FLOAT32_COEFFICIENTS:
            mantissa = mantissa * (power - exponent) + coefficient
        bits = np.int32(exponent * np.float32(2**23) + np.float32(127 * 2**23))
        out[j] = mantissa * np.int32(bits).view(np.float32)
