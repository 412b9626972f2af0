"""One against one: a machine for each pair of classes, in the order and the layout of SVC."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np


def find_pair_rows(y: np.ndarray, class_count: int) -> list[np.ndarray]:
    """The row indices of each pair of classes."""
    return [np.flatnonzero((y == i) | (y == j)) for i, j in combinations(range(class_count), 2)]


def arrange_by_other_class(
    pair_values: Sequence[np.ndarray], y: np.ndarray, class_count: int
) -> np.ndarray:
    """Each pair's values for its rows, as (k − 1, n): a row's value against each other class."""
    table = np.zeros((class_count - 1, len(y)))
    pairs = combinations(range(class_count), 2)
    for (i, j), rows, values in zip(
        pairs, find_pair_rows(y, class_count), pair_values, strict=True
    ):
        table[np.where(y[rows] == i, j - 1, i), rows] = values
    return table


def count_votes(outputs: np.ndarray, class_count: int) -> np.ndarray:
    """From the pairs' outputs (..., pairs), positive for the later class, to scores (..., k).

    A class's score is its votes, plus less than ⅓ for the sum of its outputs. Of classes with
    equal votes the first wins, so it gets ⅔ more, and the largest score is always the prediction.
    """
    earlier, later = (np.eye(class_count)[side] for side in np.triu_indices(class_count, 1))
    votes = (outputs > 0) @ later + (outputs <= 0) @ earlier
    confidence = outputs @ (later - earlier)
    is_top = votes == votes.max(axis=-1, keepdims=True)
    is_tied = is_top.sum(axis=-1, keepdims=True) > 1
    is_first_in_tie = is_tied & is_top & (is_top.cumsum(axis=-1) == 1)
    return votes + confidence / (3 * (abs(confidence) + 1)) + 2 / 3 * is_first_in_tie
