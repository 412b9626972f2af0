"""Scores of m candidates at once: targets (n,) and outputs (m, n, ...) give scores (m,).

Classes count from 0. Of two, 1 is the positive one; of more, each is positive in turn.
"""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn import metrics

from corrloss.study._data.dataset import EncodedSplit


class Outputs(NamedTuple):
    predicted: np.ndarray  # (m, n): class indices, or regression targets
    decision: np.ndarray  # (m, n), larger for the positive class; or (m, n, k)


def _compute_balanced_accuracy(y: np.ndarray, outputs: Outputs) -> np.ndarray:
    recalls = [(outputs.predicted[:, y == label] == label).mean(axis=1) for label in np.unique(y)]
    return np.mean(recalls, axis=0)


def _compute_f1(y: np.ndarray, outputs: Outputs) -> np.ndarray:
    classes = [1] if outputs.decision.ndim == 2 else np.arange(outputs.decision.shape[2])
    is_actual = y[:, None] == classes
    is_predicted = outputs.predicted[..., None] == classes
    true_positives = (is_actual & is_predicted).sum(axis=1)
    total = is_actual.sum(axis=0) + is_predicted.sum(axis=1)
    return np.nanmean(2 * true_positives / np.where(total, total, np.nan), axis=1)


def _compute_binary_auc(is_positive: np.ndarray, decision: np.ndarray) -> np.ndarray:
    positive_count = is_positive.sum()
    negative_count = len(is_positive) - positive_count
    rank_sums = rankdata(decision, axis=1)[:, is_positive].sum(axis=1)
    min_rank_sum = positive_count * (positive_count + 1) / 2
    return (rank_sums - min_rank_sum) / (positive_count * negative_count)


def _compute_auc(y: np.ndarray, outputs: Outputs) -> np.ndarray:
    decision = outputs.decision
    if decision.ndim == 2:
        return _compute_binary_auc(y == 1, decision)
    areas = [_compute_binary_auc(y == label, decision[..., label]) for label in np.unique(y)]
    return np.mean(areas, axis=0)


def _compute_mse(y: np.ndarray, outputs: Outputs) -> np.ndarray:
    return ((outputs.predicted - y) ** 2).mean(axis=1)


type Metric = Callable[[np.ndarray, Outputs], np.ndarray]
CLASSIFICATION_METRICS: dict[str, Metric] = {
    "accuracy": lambda y, outputs: (outputs.predicted == y).mean(axis=1),
    "balanced_accuracy": _compute_balanced_accuracy,
    "f1": _compute_f1,
    "auc": _compute_auc,
}
REGRESSION_METRICS: dict[str, Metric] = {
    "rmse": lambda y, outputs: np.sqrt(_compute_mse(y, outputs)),
    "mae": lambda y, outputs: np.abs(outputs.predicted - y).mean(axis=1),
    "r2": lambda y, outputs: 1 - _compute_mse(y, outputs) / y.var(),
}
LOWER_IS_BETTER = {"rmse", "mae", "objective", "seconds", "search_seconds"}
_SKLEARN_ALIASES = {
    "roc_auc": "auc",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
}
# scikit-learn's scorers of these names take the label 1 as positive, whichever class that is.
_POSITIVE_LABEL_METRICS: dict[str, tuple] = {
    "precision": (metrics.precision_score, "predict"),
    "recall": (metrics.recall_score, "predict"),
    "jaccard": (metrics.jaccard_score, "predict"),
    "average_precision": (metrics.average_precision_score, ("decision_function", "predict_proba")),
    "neg_brier_score": (metrics.brier_score_loss, "predict_proba"),
}


def has_units(score: str) -> bool:
    # A callable's column is "score", and its units could be any.
    return score in LOWER_IS_BETTER or score.startswith("neg_") or score == "score"


def is_score_defined(score: str, y_test: np.ndarray) -> bool:
    """A mean over rows always is. F1, AUC, R², or a callable, needs several classes or values."""
    is_row_mean = score.startswith(("accuracy", "rmse", "mae", "neg_"))
    return is_row_mean or bool((y_test != y_test[0]).any())


class Scoring(NamedTuple):
    """The scores that a study reports, and the one that its search optimises."""

    name: str  # of the optimised score
    metrics: dict[str, Metric]
    scorer: Callable | None  # computes the optimised score, if that is not in `metrics`

    def compute_scores(self, name: str, split: EncodedSplit, outputs: Outputs) -> np.ndarray:
        """The metric `name` of each candidate; NaN where the test rows leave it undefined."""
        if np.isnan(outputs.decision).any():
            raise ValueError("A model predicted NaN. Check its parameters in the grid.")
        if not is_score_defined(name, split.y_test):
            return np.full(len(outputs.predicted), np.nan)
        classes = split.train.classes
        y = split.y_test if classes is None else classes.searchsorted(split.y_test)
        return self.metrics[name](y, outputs)

    def compute_majority_score(self, split: EncodedSplit) -> float:
        """The optimised score of always predicting the training rows' most frequent class."""
        if split.train.classes is None or self.name not in self.metrics:
            return np.nan
        class_count = len(split.train.classes)
        majority_class = np.unique(split.train.y, return_counts=True)[1].argmax()
        predicted = np.full((1, len(split.y_test)), majority_class)
        decision = predicted if class_count == 2 else np.eye(class_count)[predicted]
        return self.compute_scores(self.name, split, Outputs(predicted, decision)).item()


def resolve_scoring(scoring: str | Callable | None, classes: np.ndarray | None) -> Scoring:
    task_metrics = REGRESSION_METRICS if classes is None else CLASSIFICATION_METRICS
    if callable(scoring):
        try:
            inspect.signature(scoring).bind("estimator", "X", "y")
        except TypeError as error:
            raise ValueError(
                "A callable scoring takes (estimator, X, y). Turn a metric such as f1_score into "
                "one with sklearn.metrics.make_scorer."
            ) from error
        return Scoring("score", task_metrics, scoring)
    if not isinstance(scoring, str | None):
        raise ValueError(f"scoring must be one name or a callable, not {scoring!r}.")
    name = next(iter(task_metrics)) if scoring is None else _SKLEARN_ALIASES.get(scoring, scoring)
    if name in task_metrics:
        return Scoring(name, task_metrics, None)
    if name in CLASSIFICATION_METRICS | REGRESSION_METRICS:
        raise ValueError(
            f"scoring={scoring!r} does not suit this task. Use one of {[*task_metrics]}."
        )
    if name in _POSITIVE_LABEL_METRICS and classes is not None and len(classes) == 2:
        metric, response_method = _POSITIVE_LABEL_METRICS[name]
        scorer = metrics.make_scorer(
            metric,
            response_method=response_method,
            greater_is_better=not name.startswith("neg_"),
            pos_label=classes[1],
        )
        return Scoring(name, task_metrics, scorer)
    return Scoring(name, task_metrics, metrics.get_scorer(name))
