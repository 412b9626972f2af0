"""Explicit features for the solvers that work on w, and not on the coefficients."""

import numpy as np

from corrloss._linalg.operators import Operator


class FeatureMap:
    """`features` (n, rank), with features·featuresᵀ = K, from K's eigendecomposition."""

    def __init__(self, K: Operator) -> None:
        eigenvalues, eigenvectors = np.linalg.eigh(K.to_dense())
        is_significant = eigenvalues >= min(1e-13 * eigenvalues[-1], eigenvalues[-1])
        self._eigenvalues = eigenvalues[is_significant]
        self._eigenvectors = eigenvectors[:, is_significant]
        self.features = self._eigenvectors * np.sqrt(np.maximum(self._eigenvalues, 0))

    def compute_coef(self, w: np.ndarray) -> np.ndarray:
        """The coef with K·coef = features·w."""
        return self._eigenvectors @ (w / np.sqrt(np.maximum(self._eigenvalues, 1e-300)))
