"""The SVM's own kernel K."""

from typing import NamedTuple

import numpy as np

from corrloss._linalg.distances import InnerProducts, build_distances, compute_decay
from corrloss._linalg.geometry import Geometry, KernelGeometry
from corrloss._linalg.operators import DenseOperator, ElementwiseOperator, Operator


def parse_gamma(gamma: float | str, feature_count: int) -> float | str:
    """A `gamma` such as "4/d" as a number, and any other as it is."""
    if isinstance(gamma, str) and gamma.endswith("/d"):
        return float(gamma.removesuffix("/d")) / feature_count
    return gamma


def resolve_gamma(gamma: float | str, X: np.ndarray) -> float:
    """`gamma` as a number, with "scale" and "auto" as in scikit-learn's SVC."""
    if gamma == "scale":
        return 1 / (X.shape[1] * X.var() or 1.0)
    return float(parse_gamma("1/d" if gamma == "auto" else gamma, X.shape[1]))


class Kernel(NamedTuple):
    """A kernel's frozen parameters. Pickles of format 1 hold an instance of this class."""

    name: str
    gamma: float
    degree: int
    coef0: float


class BaseKernel(Kernel):
    """A kernel of features. A subclass defines `build_operator`."""

    is_pairwise = False  # X is the kernel matrix itself
    uses_distances = False
    is_centered = False  # `build_gram` centres the features

    def build_operator(self, X: np.ndarray, Z: np.ndarray) -> Operator:
        """K(X, Z), for X (n, d) and Z (m, d)."""
        raise NotImplementedError

    def build_gram(self, geometry: Geometry) -> Operator:
        """K among the training rows."""
        return self.build_operator(geometry.X, geometry.X)

    def compute_outputs(self, X: np.ndarray, Z: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """K(X, Z) @ coef, for coef of shape (m, machine count)."""
        return self.build_operator(X, Z) @ coef

    def compute_centering_offset(self, X: np.ndarray, coef: np.ndarray) -> float:
        """By how much `compute_outputs` exceeds the outputs of `build_gram`'s matrix."""
        return 0.0

    @staticmethod
    def build_geometry(X: np.ndarray) -> Geometry:
        return Geometry(X)

    @staticmethod
    def check_training_matrix(X: np.ndarray) -> None:
        """Raise if X cannot be this kernel's training input."""

    @staticmethod
    def select_training_columns(X: np.ndarray, training_rows: np.ndarray) -> np.ndarray:
        """The columns of X that a model of only these training rows needs."""
        return X

    @staticmethod
    def select_support_vectors(X: np.ndarray, support: np.ndarray) -> np.ndarray:
        return X[support]


class RBFKernel(BaseKernel):
    """exp(−γ‖x − z‖²)."""

    uses_distances = True

    def build_operator(self, X: np.ndarray, Z: np.ndarray) -> Operator:
        return self._apply_decay(build_distances(X, Z))

    def build_gram(self, geometry: Geometry) -> Operator:
        return self._apply_decay(geometry.get_distances(store=False))

    def _apply_decay(self, distances: Operator) -> Operator:
        return ElementwiseOperator(distances, lambda D: compute_decay(D, self.gamma))


class PolynomialKernel(BaseKernel):
    """(γ·x·z + coef0)^degree."""

    def build_operator(self, X: np.ndarray, Z: np.ndarray) -> Operator:
        return ElementwiseOperator(
            InnerProducts(X, Z),
            lambda products: (self.gamma * products + self.coef0) ** self.degree,
        )

    def build_gram(self, geometry: Geometry) -> Operator:
        return _check_overflow(super().build_gram(geometry), geometry.X)


class LinearKernel(BaseKernel):
    """x·z. Since Σ coef = 0, centring changes only the intercept, and it preserves precision."""

    is_centered = True

    def build_operator(self, X: np.ndarray, Z: np.ndarray) -> Operator:
        return InnerProducts(X, Z)

    def build_gram(self, geometry: Geometry) -> Operator:
        centered = geometry.X - geometry.X.mean(axis=0)
        return _check_overflow(self.build_operator(centered, centered), centered)

    def compute_weights(self, Z: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """w = Zᵀcoef, of shape (d, machine count)."""
        return (Z - Z[:1]).T @ coef  # since Σ coef = 0, the shift changes only the rounding error

    def compute_outputs(self, X: np.ndarray, Z: np.ndarray, coef: np.ndarray) -> np.ndarray:
        return X @ self.compute_weights(Z, coef)

    def compute_centering_offset(self, X: np.ndarray, coef: np.ndarray) -> float:
        mean = X.mean(axis=0)
        return mean @ (X - mean).T @ coef


class PrecomputedKernel(BaseKernel):
    """X is K itself, with one column for each training row."""

    is_pairwise = True

    def build_operator(self, X: np.ndarray, Z: np.ndarray) -> Operator:
        return DenseOperator(X)

    @staticmethod
    def build_geometry(X: np.ndarray) -> Geometry:
        return KernelGeometry(X)

    @staticmethod
    def check_training_matrix(X: np.ndarray) -> None:
        if X.shape[0] != X.shape[1] or abs(X - X.T).max() > 1e-5 * abs(X).max():
            raise ValueError(
                f"A precomputed kernel must be a square, symmetric matrix; X has shape {X.shape}."
            )

    @staticmethod
    def select_training_columns(X: np.ndarray, training_rows: np.ndarray) -> np.ndarray:
        return X[:, training_rows]

    @staticmethod
    def select_support_vectors(X: np.ndarray, support: np.ndarray) -> np.ndarray:
        return np.empty((0, 0))  # as in SVC


KERNELS: dict[str, type[BaseKernel]] = {
    "rbf": RBFKernel,
    "linear": LinearKernel,
    "poly": PolynomialKernel,
    "precomputed": PrecomputedKernel,
}


def _check_overflow(K: Operator, X: np.ndarray) -> Operator:
    """Return K, unless its entry for the largest row of X is too large to compute with."""
    largest_row = np.abs(X).sum(axis=1).argmax(keepdims=True)
    with np.errstate(over="ignore"):
        entry = K.get_block(largest_row, largest_row).item()
    if not abs(entry) < 1e100:
        raise ValueError(
            f"The kernel overflows: K has the entry {entry:g} (limit 1e100). "
            "Standardise X, or lower gamma."
        )
    return K
