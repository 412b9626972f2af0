"""Methods that use side information in training. None needs it to predict.

Each `predict_with_*` function takes an estimator, training rows, test features and candidates.
It fits every candidate, and returns their outputs, of shape (candidates, test rows).
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.metrics.pairwise import rbf_kernel

from experiments.shuffling import shuffle_rows
from experiments.side_info.samples import SideInfoRows

GAMMAS = [0.1, 0.4, 1.6]  # γ·d of the Gaussian kernel, for d features


class Method(BaseEstimator):
    """The estimator of an Arm: a `predict_with_*` function, and the `model` that it trains."""

    def __init__(self, function: Callable, model: BaseEstimator) -> None:
        self.function = function
        self.model = model


def compute_kernel(X_left: np.ndarray, X_right: np.ndarray, gamma: float) -> np.ndarray:
    """Return the Gaussian kernel (m, n) of rows (m, d) and (n, d), with γ = `gamma` / d."""
    return rbf_kernel(X_left, X_right, gamma=gamma / X_left.shape[1])


def compute_kernel_features(K: np.ndarray) -> np.ndarray:
    """Return Φ (n, rank) with orthogonal columns and ΦΦᵀ ≈ K, omitting 0.1% of K's trace."""
    eigenvalues, eigenvectors = np.linalg.eigh(K)
    is_retained = eigenvalues.cumsum() > 1e-3 * eigenvalues.sum()
    return eigenvectors[:, is_retained] * np.sqrt(eigenvalues[is_retained])


def _group_candidates(
    candidates: list[dict], *names: str
) -> Iterator[tuple[tuple, list[int], list[dict]]]:
    """Yield each combination of `names`, its candidates' indices, and their other parameters."""
    keys = [tuple(candidate.get(name) for name in names) for candidate in candidates]
    for key in dict.fromkeys(keys):
        indices = [index for index, other_key in enumerate(keys) if other_key == key]
        other_params = [
            {name: value for name, value in candidates[index].items() if name not in names}
            for index in indices
        ]
        yield key, indices, other_params


def predict_with_loss(
    model: Any, rows: SideInfoRows, X_test: np.ndarray, candidates: list[dict]
) -> np.ndarray:
    """Train with each candidate's loss, and with F computed from the side information."""
    model_candidates = [candidate | {"similarity": rows.similarity} for candidate in candidates]
    for params in model_candidates:
        if "gamma" in params:
            params["gamma"] /= rows.X.shape[1]
    return model.grid_outputs(rows.X, rows.y, X_test, model_candidates, side_info=rows.side_info)


def predict_with_shuffled_loss(
    model: Any, rows: SideInfoRows, X_test: np.ndarray, candidates: list[dict]
) -> np.ndarray:
    """Run the control, in which each row gets the side information of a random row."""
    shuffled_rows = rows._replace(side_info=shuffle_rows(rows.side_info))
    return predict_with_loss(model, shuffled_rows, X_test, candidates)


def predict_with_side_kernel(
    model: Any, rows: SideInfoRows, X_test: np.ndarray, candidates: list[dict]
) -> np.ndarray:
    """Train the standard loss with the kernel K + weight·F, and predict with K."""
    model = clone(model).set_params(kernel="precomputed")
    outputs = np.empty((len(candidates), len(X_test)))
    groups = _group_candidates(candidates, "gamma", "weight", "mass")
    for (gamma, weight, mass), indices, other_params in groups:
        K = compute_kernel(rows.X, rows.X, gamma) + weight * rows.compute_side_kernel(mass)
        K_test = compute_kernel(X_test, rows.X, gamma)
        outputs[indices] = model.grid_outputs(K, rows.y, K_test, other_params)
    return outputs


def predict_with_side_inputs(
    model: Any, rows: SideInfoRows, X_test: np.ndarray, candidates: list[dict]
) -> np.ndarray:
    """Append the kernel features of weight·F to a network's inputs, and predict at their mean."""
    outputs = np.empty((len(candidates), len(X_test)))
    for (weight, mass), indices, other_params in _group_candidates(candidates, "weight", "mass"):
        side_features = compute_kernel_features(weight * rows.compute_side_kernel(mass))
        mean_features = np.tile(side_features.mean(axis=0), (len(X_test), 1))
        train_inputs = np.hstack([rows.X, side_features])
        test_inputs = np.hstack([X_test, mean_features])
        outputs[indices] = model.grid_outputs(train_inputs, rows.y, test_inputs, other_params)
    return outputs


def predict_with_centring(
    model: Any, rows: SideInfoRows, X_test: np.ndarray, candidates: list[dict]
) -> np.ndarray:
    """Train the standard loss on targets and kernel features that are centred within groups."""
    model = clone(model).set_params(kernel="precomputed")
    is_same_group = rows.groups[:, None] == rows.groups
    H = np.eye(len(rows.y)) - is_same_group / is_same_group.sum(axis=1)  # the centring matrix
    outputs = np.empty((len(candidates), len(X_test)))
    for (gamma,), indices, other_params in _group_candidates(candidates, "gamma"):
        K = compute_kernel(rows.X, rows.X, gamma)
        # Subtracting the column means makes the mean output on the training rows 0.
        K_test = compute_kernel(X_test, rows.X, gamma) - K.mean(axis=0)
        outputs[indices] = model.grid_outputs(H @ K @ H, H @ rows.y, K_test @ H, other_params)
    return outputs + rows.y.mean()


def compute_teacher_outputs(rows: SideInfoRows) -> dict[str, np.ndarray]:
    """Fit kernel ridge regression to X and the side information, tuned by leave-one-out error.

    Returns its outputs (n,) at each row's "own" side information, and "averaged" over all rows'.
    """
    centred_y = rows.y - rows.y.mean()
    fits = []
    for gamma, mass in product(GAMMAS, [8, 32]):
        K = compute_kernel(rows.X, rows.X, gamma)
        F = rows.compute_side_kernel(mass)
        eigenvalues, eigenvectors = np.linalg.eigh(K + F)
        for ridge in [0.01, 0.03, 0.1, 0.3, 1, 3]:
            scaled_eigenvectors = eigenvectors / (eigenvalues + ridge)
            beta = scaled_eigenvectors @ (eigenvectors.T @ centred_y)
            held_out_residuals = beta / (scaled_eigenvectors * eigenvectors).sum(axis=1)
            fits.append((held_out_residuals @ held_out_residuals, K @ beta, F @ beta))
    _, feature_term, side_term = min(fits, key=lambda fit: fit[0])
    feature_term = feature_term + rows.y.mean()
    return {"own": feature_term + side_term, "averaged": feature_term + side_term.mean()}


def predict_with_distillation(
    model: Any, rows: SideInfoRows, X_test: np.ndarray, candidates: list[dict]
) -> np.ndarray:
    """Train the standard loss on a weighted mean of y and a teacher's outputs, or on its sign."""
    teacher_outputs = compute_teacher_outputs(rows)
    outputs = np.empty((len(candidates), len(X_test)))
    groups = _group_candidates(candidates, "side", "imitation")
    for (side, imitation), indices, other_params in groups:
        y = (1 - imitation) * rows.y + imitation * teacher_outputs[side]
        if is_classifier(model):
            has_both_classes = np.ptp(np.sign(y)) > 0
            y = np.sign(y) if has_both_classes else rows.y
        outputs[indices] = predict_with_loss(model, rows._replace(y=y), X_test, other_params)
    return outputs
