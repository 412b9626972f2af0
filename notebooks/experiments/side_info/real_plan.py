"""Real groups, with nothing planted: the data and the test, fixed before the run.

Setting
    Seven data sets whose rows come in groups. The group is side information, and not an input.
    A draw holds out a random third of the groups, and trains on at most 240 rows of the others.
    The arms are those that the map has for offsets. There are 10 draws from each set.

Test
    The error is measured on the held-out groups, with their targets as recorded. The draws of a set
    share its groups, so each set counts once: an arm helps if the 95% t interval of its gain across
    the seven sets lies above 0. The test is of L5. The other arms are description.
"""

import zlib
from itertools import product

import numpy as np
import pandas as pd

from experiments.side_info.arms import build_arms
from experiments.side_info.datasets import GROUPED_LOADERS, GroupedDataset
from experiments.side_info.evaluation import evaluate_arms
from experiments.side_info.samples import (
    TRAIN_COUNT,
    SideInfoRows,
    SideInfoSample,
    standardise_columns,
)

DRAW_COUNT = 10
CASES = [
    {"dataset": name, "draw": draw} for name, draw in product(GROUPED_LOADERS, range(DRAW_COUNT))
]


def split_by_group(data: GroupedDataset, rng: np.random.Generator) -> SideInfoSample:
    """Hold out a random third of the groups, and train on at most TRAIN_COUNT other rows."""
    codes, labels = pd.factorize(data.groups)
    groups = rng.permutation(len(labels))[codes]
    test_mask = groups < len(labels) / 3
    train = rng.permutation(np.flatnonzero(~test_mask))[:TRAIN_COUNT]
    X = standardise_columns(data.X.to_numpy(float), train)
    y = standardise_columns(data.y.to_numpy(float), train)
    _, train_groups = np.unique(groups[train], return_inverse=True)
    rows = SideInfoRows(X[train], y[train], side_info=train_groups, groups=train_groups)
    sample = SideInfoSample(rows, X[test_mask], y[test_mask])
    return sample if data.model == "svr" else sample.binarise_targets()


def run_case(dataset: str, draw: int) -> pd.DataFrame:
    data = GROUPED_LOADERS[dataset]()
    rng = np.random.default_rng([zlib.crc32(dataset.encode()), draw])
    arms = build_arms(data.model, "offsets")
    return evaluate_arms(list(arms.values()), split_by_group(data, rng))
