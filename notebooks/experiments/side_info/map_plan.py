"""The map: its settings, its measure and the rule that picks its lead, fixed before the run.

Settings
    Four kinds of shared noise are planted in 240 synthetic training rows: offsets, annotators,
    drift and privileged features. The noise has the size 0, 0.25, 0.5 or 1 with 15 groups, and the
    size 1 with 3 or 60 groups. The SVR learns the targets, and the SVM and the network their signs.
    Three inner folds of whole groups tune each arm. There are 8 draws of each setting.

Measure
    The error on 1,000 new rows, whose targets have no noise: the root mean squared error, or the
    share of wrong signs. An arm's gain is the share by which it lowers the error of the tuned
    standard loss, as a geometric mean over the draws, with a 95% t interval.

Lead
    Of all coupled losses, models and settings, the one whose interval has the highest lower end.
    The map tests nothing. Its lead goes to a confirmation on other data.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from experiments.side_info.arms import ESTIMATORS, LOSSES, build_arms
from experiments.side_info.evaluation import compute_gain, evaluate_arms
from experiments.side_info.samples import NOISE_KINDS, draw_synthetic_sample

NOISE_SIZES = [0.0, 0.25, 0.5, 1.0]
GROUP_COUNTS = [3, 15, 60]
DEFAULT_GROUP_COUNT = 15
DRAW_COUNT = 8
SETTING_COLUMNS = ["model", "kind", "size", "groups"]
# Pairs of a noise size and a group count.
NOISE_SETTINGS = sorted(
    {*product(NOISE_SIZES, [DEFAULT_GROUP_COUNT]), *product([max(NOISE_SIZES)], GROUP_COUNTS)}
)
CASES = [
    {"model": model, "kind": kind, "size": size, "groups": groups, "draw": draw}
    for model, kind, (size, groups), draw in product(
        ESTIMATORS, NOISE_KINDS, NOISE_SETTINGS, range(DRAW_COUNT)
    )
]


class Lead(NamedTuple):
    """The setting and the loss that go to the confirmation."""

    model: str
    kind: str
    size: float
    groups: int
    loss: str


def run_case(model: str, kind: str, size: float, groups: int, draw: int) -> pd.DataFrame:
    """Evaluate all arms on one sample. A `draw` has the same inputs and signal in every setting."""
    sample = draw_synthetic_sample(kind, size, groups, np.random.default_rng(draw))
    if model != "svr":
        sample = sample.binarise_targets()
    return evaluate_arms(list(build_arms(model, kind).values()), sample)


def compute_gains(table: pd.DataFrame) -> pd.DataFrame:
    """Return each arm's gain over the standard loss in each setting, with its interval."""
    gains = {
        (*setting, arm): compute_gain(rows, arm)
        for setting, rows in table.groupby(SETTING_COLUMNS, sort=False)
        for arm in rows["arm"].unique()
        if arm != "standard"
    }
    return pd.DataFrame(gains).T.rename_axis([*SETTING_COLUMNS, "arm"])


def select_lead(gains: pd.DataFrame) -> Lead:
    """Select the coupled loss and the setting whose gain has the highest lower bound."""
    coupled_gains = gains[gains.index.isin(LOSSES["svm"], level="arm")]
    return Lead(*coupled_gains["low"].idxmax())
