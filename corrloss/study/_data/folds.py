"""The outer and inner splits. They depend on nothing but the data, the settings and a seed."""

import warnings
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, StratifiedKFold, check_cv

from corrloss._validation import check_integer
from corrloss.study._data.dataset import Dataset, Split


class Fold(NamedTuple):
    repeat: int
    number: int  # its index within the repeat
    outer: Split
    inner: list[Split]  # of outer's training rows; these too are indices into all of X
    seed: int  # for the inner splits, and for estimators without a random_state


class FoldPlanner:
    """`groups` (n,) merges the `given_groups` that share an equal row; see `_find_originals`."""

    def __init__(self, data: Dataset, inner_cv: Any, seed: int) -> None:
        self.data = data
        self.inner_cv = inner_cv
        self.seed = seed
        self.rows = np.arange(len(data.y))
        self.originals = _find_originals(data) if data.group_copies else self.rows
        self.given_groups = self.rows if data.groups is None else data.groups
        edges = (self.given_groups, self.given_groups[self.originals])  # a copy merges two groups
        graph = sparse.coo_array((np.ones(len(data.y)), edges), shape=(len(data.y), len(data.y)))
        self.groups = sparse.csgraph.connected_components(graph)[1][self.given_groups]

    def plan_repeat(self, outer_cv: Any, repeat: int) -> list[Fold]:
        outer_cv = check_cv(outer_cv) if np.iterable(outer_cv) else outer_cv  # a list of splits
        if repeat and hasattr(outer_cv, "split"):
            raise ValueError("repeats > 1 needs an int as outer_cv. Or use a repeated splitter.")
        splits = self._split_rows("outer_cv", outer_cv, self.rows, self._derive_seed(repeat, 0))
        is_time_ordered = len(splits) > 1 and all(max(train) < min(test) for train, test in splits)
        if is_time_ordered and not hasattr(self.inner_cv, "split"):
            raise ValueError("outer_cv is time-ordered. Pass inner_cv=TimeSeriesSplit(3) to match.")
        return [self.plan_fold(split, repeat, number) for number, split in enumerate(splits)]

    def plan_fold(self, outer: Split, repeat: int = 0, number: int = 0) -> Fold:
        seed = self._derive_seed(repeat, number + 1)
        inner = self._split_rows("inner_cv", self.inner_cv, outer[0], seed)
        return Fold(repeat, number, outer, inner, seed)

    def _derive_seed(self, *indices: int) -> int:
        check_integer("random_state", self.seed, 0)
        return int(np.random.SeedSequence([self.seed, *indices]).generate_state(1)[0] >> 1)

    def _split_rows(self, name: str, cv: Any, rows: np.ndarray, seed: int) -> list[Split]:
        y = self.data.encoded_y
        splitter = copy(cv) if hasattr(cv, "split") else self._make_splitter(name, cv, rows, seed)
        if getattr(splitter, "random_state", 0) is None:
            splitter.random_state = seed
        groups = None if hasattr(cv, "split") and self.data.groups is None else self.groups[rows]
        with warnings.catch_warnings(action="ignore"):  # such as of unused groups
            positions = list(splitter.split(rows, y[rows], groups))
        splits = [(rows[train], rows[test]) for train, test in positions]
        for train, test in splits:
            if not len(test) or (self.data.classes is not None and set(y) - set(y[train])):
                raise ValueError(f"A fold of {name} is empty, or lacks a class. Use fewer folds.")
            if np.isin(self.given_groups[test], self.given_groups[train]).any():
                raise ValueError(f"{name} splits a group or tests on training rows. Pass an int.")
            copy_share = np.isin(self.originals[test], self.originals[train]).mean()
            if copy_share > 0.1:
                raise ValueError(
                    f"{name} tests on copies: {copy_share:.0%} of test rows equal a training row "
                    "(limit 10%). Pass an int, or group_copies=False if they are independent."
                )
        return splits

    def _make_splitter(self, name: str, fold_count: int, rows: np.ndarray, seed: int) -> Any:
        check_integer(f"{name}, unless it is a scikit-learn splitter,", fold_count, 2)
        y = self.data.encoded_y[rows]
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        labels = [] if self.data.labels is None else self.data.labels.tolist()
        counts = {f"rows of class {label!r}": np.sum(y == i) for i, label in enumerate(labels)}
        counts["groups (from groups, side_info or equal rows)"] = groups.max() + 1
        for description, count in counts.items():
            if count < fold_count:
                raise ValueError(
                    f"{name} has {fold_count} folds, but only {count} {description}. Use fewer; or "
                    'task="regression" if y is a count; or groups=range(n) or group_copies=False.'
                )
        is_grouped = groups.max() + 1 < len(rows)
        if self.data.classes is None:
            splitter_class = GroupKFold if is_grouped else KFold
            return splitter_class(fold_count, shuffle=True, random_state=seed)
        if is_grouped:
            return PredefinedSplit(_assign_folds(groups, y, fold_count, seed))
        return StratifiedKFold(fold_count, shuffle=True, random_state=seed)


def _find_originals(data: Dataset) -> np.ndarray:
    """For each row the index of the first equal row; or its own, if rows are equal by chance.

    They are if no column is continuous, and shuffling each column leaves at least half the copies.
    """
    numeric = pd.DataFrame(data.numbers.astype(np.float32))  # a copy may have lost its precision
    frame = pd.concat([numeric, pd.DataFrame(data.text)], axis=1, ignore_index=True)
    hashes = pd.util.hash_pandas_object(frame, index=False)
    _, first_rows, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    identifies_rows = (numeric % 1 > 0).any() & (numeric.nunique() == len(first_rows))
    is_discrete = not (identifies_rows | (numeric.nunique() > 20)).any()
    shuffled = frame.apply(np.random.default_rng(0).permutation)
    is_by_chance = is_discrete and 2 * shuffled.duplicated().sum() >= len(frame) - len(first_rows)
    return np.arange(len(frame)) if is_by_chance else first_rows[inverse]


def _assign_folds(groups: np.ndarray, y: np.ndarray, fold_count: int, seed: int) -> np.ndarray:
    """Each row's fold. StratifiedGroupKFold would give nearly the same folds for every seed.

    Greedy, in a randomised order of size: a group goes to the fold with the least of its classes.
    """
    counts = np.zeros((groups.max() + 1, y.max() + 1))
    np.add.at(counts, (groups, y), 1)
    sizes = counts.sum(axis=1)
    shares = np.c_[counts / counts.sum(axis=0), sizes / len(y) / 10]  # size fills an empty fold
    loads = np.zeros((fold_count, shares.shape[1]))
    fold_indices = np.empty(len(sizes), int)
    for group in np.argsort(-sizes * np.random.default_rng(seed).lognormal(size=len(sizes))):
        fold_indices[group] = (loads @ shares[group]).argmin()
        loads[fold_indices[group]] += shares[group]
    return fold_indices[groups]
