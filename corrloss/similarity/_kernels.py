"""The table of similarities, as functions of a distance, for NumPy and PyTorch alike."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from corrloss._linalg.arrays import Array, get_namespace
from corrloss._linalg.distances import compute_decay
from corrloss._linalg.operators import ElementwiseOperator, Operator
from corrloss._validation import ArrayLike, check_choice


class SimilarityKernel(NamedTuple):
    """Fᵢⱼ = profile(‖xᵢ − xⱼ‖ₚ^power, γ_F), where p is 1 if `manhattan`, else 2."""

    manhattan: bool
    power: int
    profile: Callable[[Array, float], Array]

    def apply_power(self, D: Array) -> Array:
        """The profile's argument, from Manhattan or squared Euclidean distances D."""
        return get_namespace(D).sqrt(abs(D)) if self.power == 1 and not self.manhattan else D

    def build_operator(self, distances: Operator, gamma_f: float) -> Operator:
        return ElementwiseOperator(distances, lambda D: self.profile(self.apply_power(D), gamma_f))

    def scale_features(self, X: np.ndarray, gamma_f: ArrayLike) -> np.ndarray:
        """X (..., d), scaled so that a γ_F of shape (d,) becomes γ_F = 1."""
        gamma = convert_feature_gammas(gamma_f)
        if gamma.shape != X.shape[-1:] or not (np.isfinite(gamma) & (gamma >= 0)).all():
            raise ValueError(
                f"gamma_f must be one positive number, or {X.shape[-1]} finite, non-negative ones "
                f"(one for each feature), not {gamma_f!r}."
            )
        return X * gamma ** (1 / self.power)


def convert_feature_gammas(gamma_f: ArrayLike) -> np.ndarray:
    """A list, an array, or a tensor on any device, as an array."""
    return np.array(gamma_f.tolist() if hasattr(gamma_f, "tolist") else gamma_f, dtype=float)


def _apply_decay(D: Array, gamma: float) -> Array:
    xp = get_namespace(D)
    if xp is np:
        return compute_decay(D, gamma)
    # PyTorch's exp2 is twice as fast as its exp, and several times slower on subnormal results.
    exponent = -gamma * math.log2(math.e) * D
    return xp.nn.functional.threshold_(exponent, -120.0, -math.inf).exp2_()


SIMILARITIES = {
    "gaussian": SimilarityKernel(False, 2, _apply_decay),
    "laplacian": SimilarityKernel(True, 1, _apply_decay),
    "exponential": SimilarityKernel(False, 1, _apply_decay),
    "inverse_quadratic": SimilarityKernel(False, 2, lambda D, gamma: 1 / (1 + gamma * D)),
    "inverse_multiquadric": SimilarityKernel(False, 2, lambda D, gamma: 1 / (1 + gamma * D) ** 0.5),
}


def get_kernel(similarity: str) -> SimilarityKernel:
    check_choice("similarity", similarity, SIMILARITIES)
    return SIMILARITIES[similarity]
