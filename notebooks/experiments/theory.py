"""Reference formulas, toy data and plots for the chapters on the losses, duals and solvers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.optimize import minimize
from sklearn.datasets import make_moons


def compute_loss(A: np.ndarray, xi: np.ndarray) -> np.ndarray | float:
    """Return L(ξ) = uᵀAu with u = √ξ, for A of shape (n, n) and ξ of shape (..., n)."""
    u = np.sqrt(xi)
    return (u @ A * u).sum(axis=-1)


def compute_error_weights(A: np.ndarray, xi: np.ndarray) -> np.ndarray:
    """Return the effective weights ∂L/∂ξᵢ = (Au)ᵢ / uᵢ, for ξ > 0 of shape (n,)."""
    u = np.sqrt(xi)
    return A @ u / u


def find_local_minimum(
    A: np.ndarray, Phi: np.ndarray, y: np.ndarray, C: float, start: np.ndarray, tol: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the w, ξ and P at which SciPy's SLSQP stops on the SVM's primal. It uses no duality.

    A is (n, n), Phi is (n, d) and y is (n,). The variables are z = (w, b, u) with u = √ξ, and
    `start` (d + 1 + n,) is their initial value.
    """
    n = len(y)
    margin_matrix = y[:, None] * np.column_stack([Phi, np.ones(n)])  # maps (w, b) to yᵢf(xᵢ)

    def compute_objective(z: np.ndarray) -> tuple[float, np.ndarray]:
        """Return P/C and its gradient."""
        w = z[: -n - 1]
        u = z[-n:]
        return w @ w / (2 * C) + u @ A @ u, np.r_[w / C, 0, 2 * A @ u]

    margin_constraints = {
        "type": "ineq",
        "fun": lambda z: margin_matrix @ z[:-n] - 1 + z[-n:] ** 2,
        "jac": lambda z: np.column_stack([margin_matrix, np.diag(2 * z[-n:])]),
    }
    z = minimize(
        compute_objective,
        start,
        jac=True,
        bounds=[(None, None)] * margin_matrix.shape[1] + [(0, None)] * n,
        constraints=margin_constraints,
        options={"ftol": tol, "maxiter": 1000},
    ).x
    hinge_errors = 1 - margin_matrix @ z[:-n]
    z[-n:] = np.sqrt(np.maximum(z[-n:] ** 2, hinge_errors))  # makes z exactly feasible
    return z[: -n - 1], z[-n:] ** 2, C * compute_objective(z)[0]


def factor_kernel(K: np.ndarray) -> np.ndarray:
    """Return Φ (n, rank) with ΦΦᵀ = K, whose rows represent the feature vectors φ(xᵢ)."""
    eigenvalues, eigenvectors = np.linalg.eigh(K)
    is_nonzero = eigenvalues > 1e-12 * eigenvalues[-1]
    return eigenvectors[:, is_nonzero] * np.sqrt(eigenvalues[is_nonzero])


def make_noisy_moons(row_count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return two noisy, interlocking half-moons, with labels ±1."""
    X, y = make_moons(row_count, noise=0.35, random_state=seed)
    return X, 2.0 * y - 1


def evaluate_on_grid(
    function: Callable[[np.ndarray], np.ndarray], X: np.ndarray, padding: float, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return both coordinates and the values, each (size, size), on a grid around X (n, 2)."""
    coordinates = np.linspace(X.min(axis=0) - padding, X.max(axis=0) + padding, size)
    grid_x, grid_y = np.meshgrid(*coordinates.T)
    values = function(np.column_stack([grid_x.ravel(), grid_y.ravel()]))
    return grid_x, grid_y, values.reshape(grid_x.shape)


def draw_boundary(
    ax: Axes, decision_function: Callable[[np.ndarray], np.ndarray], X: np.ndarray, **style: Any
) -> None:
    """Draw the curve decision_function(x) = 0 over the region that X (n, 2) covers."""
    ax.contour(*evaluate_on_grid(decision_function, X, padding=0.3, size=100), [0], **style)


def draw_samples(ax: Axes, X: np.ndarray, y: np.ndarray, size: float | np.ndarray = 12) -> None:
    """Draw the class +1 as filled circles and −1 as open ones. `size` is a scalar or (n,)."""
    face_colors = np.where(y > 0, "0.25", "white")
    ax.scatter(X[:, 0], X[:, 1], s=size, facecolors=face_colors, edgecolors="0.25", linewidths=0.6)
    ax.set(xlabel="feature 1", ylabel="feature 2", xticks=[], yticks=[])
