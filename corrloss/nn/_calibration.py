"""After training, the logits' scale and biases are fitted again, by plain cross-entropy.

Most correlated losses have their minimum at a distorted probability, and a few epochs leave a rare
class's bias far from its optimum. Either can mean that the class is never predicted.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

_MAX_NEWTON_STEPS = 50


class Calibration(NamedTuple):
    """The map from logits to `scale` · logits + `bias`; by default, the identity."""

    scale: float = 1.0
    bias: float | np.ndarray = 0.0  # (k,) with k > 2 classes


def compute_prior_logits(y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """The biases that predict the class frequencies: (1,), or (k,) with k > 2 classes."""
    logits = np.log(np.bincount(y, weight))
    return np.diff(logits) if len(logits) == 2 else logits - logits.mean()


def fit_calibration(logits: np.ndarray, y: np.ndarray, weight: np.ndarray | None) -> Calibration:
    """Fit one network's logits, (n,) or (n, k), to the class indices y by Newton's method."""
    is_binary = logits.ndim == 1
    z = np.array([0 * logits, logits] if is_binary else logits.T, float, order="C")
    class_count = len(z)
    weight = np.ones(len(y)) if weight is None else weight / weight.mean()
    # As in Platt's scaling, each class counts as having one more misclassified row than it has.
    # Otherwise the scale would diverge when the network separates its training rows.
    label_smoothing = 1 / (np.bincount(y)[y] + 2)
    is_member = y == np.arange(class_count)[:, None]
    target = np.where(is_member, 1 - label_smoothing, label_smoothing / (class_count - 1))
    theta = np.zeros(class_count + 1)  # the scale, and then the biases
    for _ in range(_MAX_NEWTON_STEPS):
        p = softmax(theta[0] * z + theta[1:, None], axis=0)
        centered_z = z - (p * z).sum(axis=0)
        weighted_p = p * weight
        gradient = np.append(((p - target) * z).sum(axis=0) @ weight, (p - target) @ weight)
        hessian = np.diag(np.append(np.vdot(weighted_p, centered_z**2), p @ weight) + 1e-6)
        hessian[0, 1:] = hessian[1:, 0] = (p * centered_z) @ weight
        hessian[1:, 1:] -= weighted_p @ p.T
        step = np.linalg.solve(hessian, gradient)
        squared_decrement = step @ gradient
        theta -= step / max(1, 2 * (squared_decrement / len(y)) ** 0.5)  # a damped step
        if squared_decrement < 1e-5:
            break
    return Calibration(theta[0], theta[2] - theta[1] if is_binary else theta[1:])
