"""The data sets, selected by a fixed rule from the files of two installed packages."""

import re
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import sklearn.datasets
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split

from experiments.data_files import get_data_directory

MIN_ROWS = 100
MIN_MINORITY_FRACTION = 0.1
MAX_ROWS = 2500
MAX_TRAIN_ROWS = 200
FOLD_COUNT = 5
MAIN_STUDY_SOURCES = {"cleveland", "haberman", "ionosphere", "wdbc", "wisconsin"}
SOURCE_ALIASES = {"crx": "australian", "new": "newthyroid"}


class BinaryDataset(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray

    @property
    def minority_count(self) -> int:
        return int(np.bincount(self.y, minlength=2).min())


def make_binary_dataset(table: pd.DataFrame) -> BinaryDataset:
    """Drop rows with duplicate features, and merge the classes of the last column into two.

    In order of decreasing size, each class joins the merged class that has fewer rows.
    """
    table = table.drop_duplicates(table.columns[:-1])
    labels = table.iloc[:, -1]
    class_sizes = labels.value_counts().sort_index().sort_values(kind="stable")[::-1]
    merged_sizes = np.zeros(2)
    merged_labels = {}
    for label, class_size in class_sizes.items():
        merged_labels[label] = merged_sizes.argmin()
        merged_sizes[merged_labels[label]] += class_size
    return BinaryDataset(table.iloc[:, :-1], labels.map(merged_labels).to_numpy())


@cache
def find_keel_files() -> dict[str, Path]:
    paths = sorted(get_data_directory().glob("classification/*/*.dat"))
    return {path.stem: path for path in paths}


def load_dataset(name: str) -> BinaryDataset:
    """Load the KEEL file `name` or, if there is none, scikit-learn's data set of that name."""
    if name not in find_keel_files():
        return make_binary_dataset(getattr(sklearn.datasets, f"load_{name}")(as_frame=True).frame)
    table = pd.read_csv(find_keel_files()[name], comment="@", header=None, skipinitialspace=True)
    table = table.map(lambda cell: cell.strip() if isinstance(cell, str) else cell)
    return make_binary_dataset(table)


def get_source(name: str) -> str:
    """Return the original data set from which the file `name` derives: "ecoli" for "ecoli1"."""
    prefix = re.split(r"[-_\d]", name)[0]
    return SOURCE_ALIASES.get(prefix, prefix)


def _is_eligible(name: str, data: BinaryDataset) -> bool:
    row_count = len(data.y)
    return (
        row_count >= MIN_ROWS
        and data.minority_count >= MIN_MINORITY_FRACTION * row_count
        and get_source(name) not in MAIN_STUDY_SOURCES
    )


@cache
def select_datasets() -> dict[str, BinaryDataset]:
    """Select, from each source's eligible files, the one with the largest minority class."""
    names = sorted([*find_keel_files(), "digits", "iris", "wine"])
    data = {name: load_dataset(name) for name in names}
    best_by_source: dict[str, str] = {}
    for name in sorted(data, key=lambda name: (-data[name].minority_count, -len(data[name].y))):
        if _is_eligible(name, data[name]):
            best_by_source.setdefault(get_source(name), name)
    return {name: data[name] for name in sorted(best_by_source.values())}


def _subsample_rows(indices: np.ndarray, y: np.ndarray, max_count: int, seed: int) -> np.ndarray:
    if len(indices) <= max_count + 1:  # a stratified split must leave out a row of each class
        return indices
    sampled_indices, _ = train_test_split(
        indices, train_size=max_count, stratify=y[indices], random_state=seed
    )
    return np.sort(sampled_indices)


def make_outer_splits(
    name: str, data: BinaryDataset, repeat_count: int
) -> tuple[pd.DataFrame, np.ndarray, list]:
    """Return X and y with at most MAX_ROWS rows, and splits with at most MAX_TRAIN_ROWS to train."""
    seed = zlib.crc32(name.encode()) >> 1
    row_indices = _subsample_rows(np.arange(len(data.y)), data.y, MAX_ROWS, seed)
    X = data.X.iloc[row_indices]
    y = data.y[row_indices]
    splitter = RepeatedStratifiedKFold(
        n_splits=FOLD_COUNT, n_repeats=repeat_count, random_state=seed
    )
    splits = [
        (_subsample_rows(train, y, MAX_TRAIN_ROWS, seed + split_index), test)
        for split_index, (train, test) in enumerate(splitter.split(X, y))
    ]
    return X, y, splits
