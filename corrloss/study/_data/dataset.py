"""A user's validated data, and the numeric arrays of one split of it."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from corrloss._base.outliers import find_outliers
from corrloss._base.targets import encode_classes, find_suspect_labels, validate_targets
from corrloss._validation import (
    ArrayLike,
    check_choice,
    check_memory_limit,
    check_same_index,
    validate_per_row,
)
from corrloss.similarity import encode_groups, holds_labels
from corrloss.study._data.columns import Columns
from corrloss.study._data.preprocessing import Encoder

type Split = tuple[np.ndarray, np.ndarray]  # the training and the test row indices, into all of X
MAX_INFERRED_CLASSES = 20  # of integers that count from 0 or 1
_KEEP_Y = 'To use y as it is, pass keep=["y"].'


class TrainingData(NamedTuple):
    X: np.ndarray  # (n, d), standardised
    y: np.ndarray  # (n,)
    side_info: ArrayLike  # n rows, or None
    classes: np.ndarray | None  # None in regression


class EncodedSplit(NamedTuple):
    """The arrays of one split, with features encoded by the statistics of its training rows."""

    train: TrainingData
    X_test: np.ndarray
    y_test: np.ndarray


class Dataset:
    """The validated data arguments of a study.

    Attributes
    ----------
    numbers, text : ndarray of shape (n, a) and (n, b)
        X's numeric columns, and the levels of its categorical ones.
    y : ndarray of shape (n,)
        The targets that the models get. Labels such as 0.5, which scikit-learn's classifiers and
        scorers refuse, are replaced by their class indices.
    encoded_y : ndarray of shape (n,)
        Each row's class index, or in regression its target.
    classes, labels : ndarray of shape (k,), or None in regression
        The classes as they are in `y`, and as the user wrote them.
    groups : ndarray of shape (n,), or None
        Each row's group index.
    group_copies : bool
        Whether rows that are equal in X must share a fold.
    has_group_labels : bool
        Whether `side_info` names groups: it is text or categorical, or the integers of `groups`.
    reorders_columns : bool
        Whether X has a categorical or empty column, so that encoding can change column indices.
    task : "classification" or "regression"
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike,
        side_info: ArrayLike,
        task: str,
        keep: Sequence,
        group_copies: bool,
    ) -> None:
        check_choice("task", task, ("auto", "classification", "regression"))
        check_same_index(X=X, y=y, groups=groups, side_info=side_info)
        keep = [keep] if isinstance(keep, str) else list(keep)
        targets = _validate_vector("y", y, X)
        columns = Columns(X, keep, _is_sorted(targets))
        self.numbers, self.text = columns.read(X)
        self.reorders_columns = len(columns.numeric_indices) < len(columns.names)
        level_count = sum(len(set(column)) for column in self.text.T)
        check_memory_limit(
            8 * len(targets) * level_count,
            f"A column for each of the {level_count:,} levels of X's text",
            "Merge rare levels, or drop the column with the most.",
        )
        if "y" not in keep:
            _check_no_total_row(targets, getattr(y, "index", None))
        self._set_targets(targets, task)
        if "y" not in keep:
            self._check_no_missing_value_code()
        self.side_info = None if side_info is None else validate_per_row("side_info", side_info, X)
        if groups is not None:
            groups = _validate_vector("groups", groups, X)
        self._set_groups(groups, group_copies)

    def _set_groups(self, groups: np.ndarray | None, group_copies: bool) -> None:
        """Set `groups`, `group_copies` and `has_group_labels`, after `side_info`."""
        self.group_copies = group_copies
        self.has_group_labels = self.side_info is not None and holds_labels(self.side_info)
        if groups is None:
            self.groups = encode_groups(self.side_info) if self.has_group_labels else None
            return
        self.groups = pd.factorize(groups)[0]
        if groups.tolist() == list(range(len(groups))):  # groups=range(n) disables all grouping
            self.group_copies = False
        elif self.side_info is not None and self.groups.max() + 1 < len(groups):
            values = np.ravel(self.side_info)
            if values.dtype.kind in "iu" and np.array_equal(pd.factorize(values)[0], self.groups):
                self.has_group_labels = True

    def _set_targets(self, y: np.ndarray, task: str) -> None:
        if y.dtype.kind == "f" and np.isinf(y).any():
            raise ValueError("y contains infinity. Drop those rows.")
        values = np.unique(y)
        if len(values) == 1:
            raise ValueError(f"y has only one class or value, {values[0]}, and two are needed.")
        self.task = _infer_task(values) if task == "auto" else task
        self.labels = self.classes = None
        if self.task == "classification":
            self.labels, self.encoded_y = encode_classes(y, None)
            self.y = self.encoded_y if _has_fractions(values) else y
            self.classes = np.unique(self.y)
        elif y.dtype.kind in "biuf":
            self.y = self.encoded_y = y.astype(float)
        else:
            raise ValueError(f"task='regression' needs numbers in y, not {values[0]!r}.")

    def _check_no_missing_value_code(self) -> None:
        """Raise if y has a label such as "?", or several outliers of one value, such as −9999."""
        if self.labels is not None:
            labels = [*map(str, self.labels)]
            if len(labels) > 2 and (suspects := find_suspect_labels(labels)):
                raise ValueError(
                    f"y has the labels {labels[:12]}, of which {suspects} look like misspellings "
                    f"or missing values. Correct them, or drop those rows. {_KEEP_Y}"
                )
            return
        outliers = self.y[find_outliers(self.y)]
        if len(outliers) > 1 and (outliers == outliers[0]).all():
            raise ValueError(
                f"y is {outliers[0]:.15g} in {len(outliers)} rows, far from all its other values. "
                f"If that is a code for a missing value, drop those rows. {_KEEP_Y}"
            )

    def encode_split(self, split: Split) -> EncodedSplit:
        """Encode both parts with an Encoder fitted to the training rows. y is not scaled."""
        train_rows, test_rows = split
        encoder = Encoder(self.numbers[train_rows], self.text[train_rows])
        X, X_test = (encoder.transform(self.numbers[rows], self.text[rows]) for rows in split)
        side_info = None if self.side_info is None else self.side_info.take(train_rows, axis=0)
        train = TrainingData(X, self.y[train_rows], side_info, self.classes)
        return EncodedSplit(train, X_test, self.y[test_rows])

    def describe_split(self, split: Split) -> dict:
        """What `summarize` must know of an outer split, as columns of the results."""
        train_rows, test_rows = split
        group_count = len(self.y) if self.groups is None else int(self.groups.max()) + 1
        sizes = {"n_train": len(train_rows), "n_test": len(test_rows), "n_groups": group_count}
        if self.classes is not None:
            sizes["n_rarest"] = int(np.bincount(self.encoded_y).min())
        contents = [np.sort(train_rows), np.sort(test_rows), self.encoded_y]
        checksum = hashlib.sha256(np.concatenate(contents, dtype=float).tobytes()).hexdigest()
        return sizes | {"split": "s" + checksum[:11]}  # "s" keeps it a string in a CSV file

    def get_checksum_arrays(self) -> list:
        """The arrays that identify the data in a manifest, in the layout of format 1."""
        has_groups = self.groups is not None and self.groups.max() + 1 < len(self.y)
        arrays = [self.numbers, self.text, self.y, self.groups if has_groups else None]
        return arrays if self.side_info is None else [*arrays, self.side_info]


def _validate_vector(name: str, values: ArrayLike, X: ArrayLike) -> np.ndarray:
    values = validate_per_row(name, values, X)
    if values.shape[1:] not in [(), (1,)]:
        raise ValueError(f"{name} must be one column, not of shape {values.shape}.")
    return validate_targets(values).ravel()


def _is_sorted(y: np.ndarray) -> bool:
    """Whether y falls, or rises, less than a quarter as often as it would in a random order.

    Its rank must also travel less than a third as far, which a series of rising runs does not.
    """
    _, ranks, counts = np.unique(y, return_inverse=True, return_counts=True)
    steps = np.diff(ranks)
    expected_count = (len(y) - counts @ counts / max(len(y), 1)) / 2
    has_one_direction = min(np.sum(steps > 0), np.sum(steps < 0)) < expected_count / 4
    shuffled_steps = np.diff(np.random.default_rng(0).permutation(ranks))
    return has_one_direction and 3 * abs(steps).sum() < abs(shuffled_steps).sum()


def _check_no_total_row(y: np.ndarray, index: ArrayLike) -> None:
    """Raise if the first or last value of y is the largest, and within 1% of the others' sum."""
    if y.dtype.kind not in "iuf" or len(np.unique(y)) <= 2 or np.isinf(y).any():
        return
    for row in (0, len(y) - 1):
        others = np.delete(y, row)
        if abs(y[row]) > abs(others).max() and np.isclose(others.sum(), y[row], rtol=0.01, atol=0):
            label = index[row] if isinstance(index, pd.Index) else row
            raise ValueError(
                f"Row {label} looks like a total: its y, {y[row]:.15g}, is the sum of all other "
                f"rows. Drop it. {_KEEP_Y}"
            )


def _has_fractions(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and bool((values % 1).any())


def _infer_task(values: np.ndarray) -> str:
    """The task for a y with these sorted, distinct values."""
    if len(values) == 2 or values.dtype.kind not in "iuf":
        return "classification"
    if _has_fractions(values):
        return "regression"
    is_consecutive = values[-1] - values[0] == len(values) - 1
    if values[0] in (0, 1) and is_consecutive and len(values) <= MAX_INFERRED_CLASSES:
        return "classification"
    raise ValueError(
        f"y has {len(values)} distinct integers, which could be continuous or classes. "
        "Pass task='regression' or task='classification'."
    )
