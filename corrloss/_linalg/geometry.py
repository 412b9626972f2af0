"""The distances among the training rows, computed once for every K and F that needs them."""

import math

import numpy as np

from corrloss._linalg.arrays import ALL, Index, gather_block
from corrloss._linalg.caching import SMALL_ROW_COUNT
from corrloss._linalg.distances import WIDE_FEATURE_COUNT, build_distances
from corrloss._linalg.operators import DenseOperator, ElementwiseOperator, Operator

MAX_STORED_ROWS = 5000  # 200 MB of distances


class Geometry:
    """The rows of a feature matrix X (n, d)."""

    def __init__(self, X: np.ndarray) -> None:
        self.X = X
        self.row_count = len(X)
        self._stored_distances: dict[bool, Operator] = {}

    def get_distances(self, manhattan: bool = False, store: bool | None = None) -> Operator:
        """Squared Euclidean, or Manhattan, distances; with `store`, kept up to MAX_STORED_ROWS.

        By default they are stored unless the features are so few that recomputing is faster.
        """
        if manhattan in self._stored_distances:
            return self._stored_distances[manhattan]
        distances = self._build_distances(manhattan)
        if store is None:
            max_cheap_features = 16 if self.row_count <= SMALL_ROW_COUNT else 40
            store = self.row_count <= 400 or self.X.shape[1] > max_cheap_features
        if (store or self._has_expensive_distances()) and self.row_count <= MAX_STORED_ROWS:
            stored = self._stored_distances[manhattan] = DenseOperator(
                distances.get_block(ALL, ALL)
            )
            stored.min_block_rows = distances.min_block_rows
            return stored
        return distances

    def get_features(self, purpose: str) -> np.ndarray:
        """X, for a `purpose` that distances alone cannot serve."""
        return self.X

    def count_duplicates(self) -> np.ndarray:
        """How often each row occurs, to 12 digits: a projection can round equal rows apart."""
        X = self.X
        sample = X[:: len(X) // 32 + 1]
        gaps = np.sort(np.abs(sample - np.roll(sample, 1, axis=0)).max(axis=1))
        if resolution := 1e-12 * gaps[len(gaps) // 4]:  # a quartile, which outliers do not move
            X = np.rint(X / resolution)
        row_bytes = np.ascontiguousarray(X + 0.0).view(f"V{8 * X.shape[1]}").ravel()
        _, inverse, counts = np.unique(row_bytes, return_inverse=True, return_counts=True)
        return counts[inverse]

    def select_representative_rows(self) -> np.ndarray | None:
        """About 2√n rows, evenly spaced by distance from the mean; None if that is unknown."""
        centered = self.X - self.X.mean(axis=0)
        order = np.einsum("ij,ij->i", centered, centered).argsort()
        return order[np.linspace(0, len(order) - 1, 2 * math.isqrt(len(order)), dtype=int)]

    def _build_distances(self, manhattan: bool) -> Operator:
        return build_distances(self.X, self.X, manhattan)

    def _has_expensive_distances(self) -> bool:
        return self.X.shape[1] > WIDE_FEATURE_COUNT


class KernelGeometry(Geometry):
    """Rows that are known only through their kernel matrix X (n, n)."""

    def get_features(self, purpose: str) -> np.ndarray:
        raise ValueError(
            f"{purpose} needs features, which kernel='precomputed' does not give. Use one number "
            "as gamma_f, and a Euclidean similarity such as 'exponential'."
        )

    def count_duplicates(self) -> np.ndarray:
        is_duplicate = ElementwiseOperator(self.get_distances(), lambda D: D == 0)
        return is_duplicate @ np.ones(self.row_count)

    def select_representative_rows(self) -> None:
        return None

    def _build_distances(self, manhattan: bool) -> Operator:
        if manhattan:
            self.get_features("similarity='laplacian'")
        return _InducedDistances(self.X)

    def _has_expensive_distances(self) -> bool:
        return False


class _InducedDistances(Operator):
    """Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ, and 0 where that is only rounding error."""

    def __init__(self, K: np.ndarray) -> None:
        self.K = K
        self.shape = (len(K), len(K))

    def get_block(self, rows: Index, columns: Index) -> np.ndarray:
        diagonal = self.K.diagonal()
        norm_sums = diagonal[rows, None] + diagonal[columns]
        D = norm_sums - 2 * gather_block(self.K, rows, columns)
        return np.where(1e-14 * np.abs(norm_sums) < D, D, 0.0)
