"""Nyström's preconditioner for K + a diagonal, and conjugate gradients under Σx = const."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from corrloss._linalg.arrays import iterate_chunks
from corrloss._linalg.operators import Operator

type LinearMap = Callable[[np.ndarray], np.ndarray]
MAX_ITERATIONS = 100


class NystromApproximation:
    """K ≈ ΦΦᵀ + diag(remainder), where Φ (n, rank) comes from K's columns at `landmarks`."""

    def __init__(self, K: Operator, landmarks: np.ndarray) -> None:
        eigenvalues, eigenvectors = np.linalg.eigh(K.get_block(landmarks, landmarks).astype(float))
        is_significant = eigenvalues > 1e-6 * abs(eigenvalues[-1])
        whitening = eigenvectors[:, is_significant] / np.sqrt(eigenvalues[is_significant])
        self.factors = np.empty((K.shape[0], whitening.shape[1]), np.float32)
        for rows in iterate_chunks(K.shape[0], len(landmarks), min_rows=512):
            block = K.get_block(rows, landmarks)
            self.factors[rows] = block @ whitening.astype(block.dtype)
        explained = np.einsum("ij,ij->i", self.factors, self.factors)
        self.remainder = np.maximum(K.get_diagonal() - explained, 0) + 1e-6 * explained

    def build_inverse(self, rows: np.ndarray, diagonal: np.ndarray) -> LinearMap:
        """The approximate inverse of K[rows][:, rows] + diag(`diagonal`), by Woodbury's formula."""
        weights = 1 / (diagonal + self.remainder[rows])
        capacitance = np.eye(self.factors.shape[1])
        for chunk in iterate_chunks(len(rows), len(capacitance), min_rows=2048):
            scaled = self.factors[rows[chunk]] * np.sqrt(weights[chunk, None], dtype=np.float32)
            capacitance += scaled.T @ scaled
        capacitance[np.diag_indices_from(capacitance)] *= 1 + 1e-5  # covers single precision
        cholesky = cho_factor(capacitance)

        def apply_inverse(x: np.ndarray) -> np.ndarray:
            padded = np.zeros(len(self.factors), np.float32)
            padded[rows] = weights * x
            solution = cho_solve(cholesky, padded @ self.factors).astype(np.float32)
            return weights * (x - (self.factors @ solution)[rows])

        return apply_inverse


def solve_with_fixed_sum(
    multiply: LinearMap,
    precondition: LinearMap,
    rhs: np.ndarray,
    total: float,
    is_converged: Callable[[np.ndarray, np.ndarray], bool],
) -> tuple[np.ndarray, float]:
    """The x and μ with multiply(x) + μ = rhs and Σx = total, by projected conjugate gradients.

    It stops when `is_converged(x, residual)` holds, or after MAX_ITERATIONS.
    """
    weights = precondition(np.ones(len(rhs)))
    weights /= weights.sum()
    x = total * weights
    residual = rhs - multiply(x)
    multiplier = 0.0
    direction = np.zeros(len(rhs))
    squared_norms: list[float] = []
    for _ in range(MAX_ITERATIONS):
        shift = weights @ residual
        multiplier += shift
        residual -= shift
        preconditioned = precondition(residual)
        preconditioned -= preconditioned.sum() * weights  # only rounding error
        squared_norms.append(residual @ preconditioned)
        if squared_norms[-1] <= 0 or is_converged(x, residual):
            break
        momentum = squared_norms[-1] / squared_norms[-2] if len(squared_norms) > 1 else 0
        direction = preconditioned + momentum * direction
        product = multiply(direction)
        if not direction @ product > 0:  # an indefinite kernel
            break
        step = squared_norms[-1] / (direction @ product)
        x += step * direction
        residual -= step * product
    return x, multiplier
