"""Labels and weights as users give them, validated and encoded for every estimator."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from corrloss._validation import ArrayLike, check_complete, check_positive

type ClassWeight = dict | str | None
type ClassFactors = tuple[float, ...] | None  # `class_weight`, by class index and hashable
_MISSING_LABEL = re.compile(r"\W*(n/a|nan|null)?\W*", re.IGNORECASE)  # such as "?" or "--"


def validate_targets(y: ArrayLike) -> np.ndarray:
    """y as an array of its values' own type: scikit-learn converts nullable labels to floats."""
    check_complete("y", y)
    values = y.to_numpy() if hasattr(y, "to_numpy") else np.asarray(y)
    if values.dtype == object and not any(isinstance(value, str) for value in values.flat):
        return np.array(values.tolist())
    return values


def validate_sample_weight(sample_weight: ArrayLike, row_count: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(row_count, sample_weight)
    weight = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weight.shape != (row_count,):
        raise ValueError(f"sample_weight must have shape ({row_count},), not {weight.shape}.")
    if weight.min() < 0 or weight.max() == 0:
        raise ValueError(
            "sample_weight must be non-negative, and the weights not all zero. "
            f"It ranges from {weight.min():g} to {weight.max():g}."
        )
    return weight


def find_spelling_variants(values: Iterable[str]) -> list[str]:
    """The distinct `values` that differ from another only in case or in surrounding spaces."""
    strings = pd.Series([*values], dtype=object)
    return sorted(strings[strings.str.strip().str.casefold().duplicated(keep=False)])


def find_suspect_labels(labels: list[str]) -> list[str]:
    """The distinct `labels` that are spelling variants, or have the form of a missing value."""
    return [*find_spelling_variants(labels), *filter(_MISSING_LABEL.fullmatch, labels)]


def encode_classes(y: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each row's index among them. Rows of weight 0 may hold any label."""
    classes, row_counts = np.unique(y if weight is None else y[weight > 0], return_counts=True)
    if len(classes) < 2:
        raise ValueError(f"y has only one class with any weight, {classes[0]}, and two are needed.")
    if len(classes) > 2:
        check_classification_targets(y)
        labels = [*map(str, classes)]
        single_row_labels = set(map(str, classes[row_counts == 1]))
        if suspects := sorted(single_row_labels.intersection(find_suspect_labels(labels))):
            raise ValueError(
                f"y has the labels {labels[:12]}, of which {suspects} occur only once, and look "
                "like a misspelling or a missing value. Correct or rename them, or drop those rows."
            )
    return classes, np.searchsorted(classes, y)


def compute_class_factors(
    class_weight: ClassWeight, classes: np.ndarray, y: np.ndarray
) -> ClassFactors:
    """The weight of each class, for y as `encode_classes` returns it."""
    if class_weight is None:
        return None
    labels = classes.tolist()
    if class_weight == "balanced":
        return tuple(len(y) / (len(labels) * np.bincount(y)))
    # A weight may be omitted, and a fold may lack a class. Both at once indicate a wrong label.
    if not isinstance(class_weight, dict) or (
        class_weight.keys() - labels and labels - class_weight.keys()
    ):
        raise ValueError(
            f"class_weight must be 'balanced', or a dict for the classes {labels}, "
            f"not {class_weight!r}."
        )
    for label, weight in class_weight.items():
        check_positive(f"class_weight[{label!r}]", weight)
    return tuple(float(class_weight.get(label, 1)) for label in labels)
