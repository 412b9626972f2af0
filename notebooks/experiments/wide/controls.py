"""Two controls for each model: F with its rows shuffled, and the loss Σ√ξ, which has no F."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from corrloss import CorrelatedSVC
from corrloss.nn import CorrelatedMLPClassifier
from experiments.shuffling import shuffle_rows

DELTA = 1e-3  # keeps the slope of √(ξ + δ) finite at ξ = 0
MAX_ITERATIONS = 30
MIN_RELATIVE_DECREASE = 1e-3


class ShuffledSVC(CorrelatedSVC):
    """Computes F from a permutation of the rows of X."""

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        return super().fit(X, y, side_info=shuffle_rows(X))

    def grid_outputs(self, X: Any, *args: Any) -> np.ndarray:  # type: ignore[override]
        return super().grid_outputs(X, *args, side_info=shuffle_rows(X))  # type: ignore[misc]


class RootSVC(ClassifierMixin, BaseEstimator):
    """Finds a stationary point of ½‖w‖² + CΣ√(ξ + δ), by iteratively reweighting an SVM."""

    def __init__(self, C: float = 1.0, gamma: float = 1.0) -> None:
        self.C = C
        self.gamma = gamma

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        K = rbf_kernel(X, gamma=self.gamma)
        sample_weight = np.ones(len(y))
        self.objective_ = np.inf
        for _ in range(MAX_ITERATIONS):
            svc = SVC(C=self.C, kernel="precomputed").fit(K, y, sample_weight)
            coefficients = np.bincount(svc.support_, svc.dual_coef_[0], len(y))
            signs = np.where(y == svc.classes_[1], 1, -1)
            margins = signs * (K @ coefficients + svc.intercept_)
            roots = np.sqrt(np.maximum(1 - margins, 0) + DELTA)
            objective = coefficients @ K @ coefficients / 2 + self.C * roots.sum()
            if objective > (1 - MIN_RELATIVE_DECREASE) * self.objective_:
                break
            self.objective_ = objective
            self.svc_ = svc
            sample_weight = 0.5 / roots
        self.X_ = X
        self.classes_ = svc.classes_
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self.svc_.decision_function(rbf_kernel(X, self.X_, gamma=self.gamma))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


class RootMLP(CorrelatedMLPClassifier):
    """With loss="standard", minimises the sum of the square roots of the cross-entropies."""

    def batch_errors(self, networks: Sequence[Self]) -> Callable:
        compute_cross_entropy = super().batch_errors(networks)
        return lambda logits, target: (compute_cross_entropy(logits, target) + 1e-12).sqrt()
