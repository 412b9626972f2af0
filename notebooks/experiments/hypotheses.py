"""The confirmation: hypotheses and their test, fixed before any loss was scored on these sets.

Setting
    A network with two hidden layers learns from 300 rows, each of whose labels is flipped with
    probability 0.2. Three inner folds tune it on those labels. It is scored by its accuracy on
    2,000 other rows, with their true labels. There are 40 independent draws from each of six sets.

Hypotheses, for each of the two losses that did best under label noise in the exploration
    1. It beats cross-entropy with early stopping ("standard").
    2. It beats itself with F shuffled.
    3. It beats the generalised cross-entropy, the best rival in the exploration.
    4. It beats the rival that the inner folds choose among all five ("any rival").

Test
    A draw's paired differences are averaged over the six sets. The 40 averages give a two-sided
    t interval at the level 0.05/8, so that the eight intervals hold together with 95% confidence.
    A hypothesis is confirmed if its interval lies above 0. The aim is met if a loss has 3 and 4
    confirmed, each with an estimate of 2 points or more. It is ruled out for a loss if the
    interval of 3 or of 4 lies below 2 points. Anything else that is reported is description.
"""

import pandas as pd
from numpy.random import Generator

from corrloss.datasets import load
from experiments.contrasts import add_selection_arms, compute_differences
from experiments.problems import TEST_COUNT, Sample, flip_labels, get_uniform_rate
from experiments.report import compute_t_interval
from experiments.rivals import RIVAL_GRIDS, ArmGrids, build_network_grids

DATASETS = ["spambase", "magic", "phoneme", "banana", "ring", "twonorm"]
LOSSES = ["signed", "same_class"]
BEST_RIVALS = ["generalised_ce", "any rival"]
DRAW_COUNT = 40
TRAIN_COUNT = 300
ALPHA = 0.05
TARGET_GAIN = 0.02
# Each hypothesis is a loss, and the arm that it should beat.
HYPOTHESES = [
    (loss, baseline)
    for loss in LOSSES
    for baseline in ["standard", f"{loss} shuffled", *BEST_RIVALS]
]


def draw_flipped_sample(dataset: str, rng: Generator) -> list[Sample]:
    X, y = load(dataset, return_X_y=True)
    row_indices = rng.permutation(len(y))
    train = row_indices[:TRAIN_COUNT]
    test = row_indices[TRAIN_COUNT : TRAIN_COUNT + TEST_COUNT]
    noisy_y = flip_labels(X[train], y[train], get_uniform_rate, rng)
    return [Sample(X[train], noisy_y, X[test], y[test])]


def build_grids(dataset: str) -> ArmGrids:
    grids = build_network_grids()
    controls = [f"{loss} shuffled" for loss in LOSSES]
    names = ["standard", "unstopped", *RIVAL_GRIDS, *LOSSES, *controls]
    return {name: grids[name] for name in names}


def compute_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each hypothesis: its difference, its interval, and `confirmed`."""
    table = add_selection_arms(table)
    intervals = {}
    for loss, baseline in HYPOTHESES:
        draw_means = compute_differences(table, loss, baseline).groupby("repeat").mean()
        intervals[loss, baseline] = compute_t_interval(draw_means, ALPHA / len(HYPOTHESES))
    tests = pd.DataFrame(intervals).T.drop(columns="p_value").rename_axis(["loss", "against"])
    return tests.assign(confirmed=tests["low"] > 0)


def get_verdict(tests: pd.DataFrame, loss: str) -> str:
    """Decide from `compute_intervals` whether `loss` beats the best rivals by TARGET_GAIN."""
    rows = tests.loc[loss].loc[BEST_RIVALS]
    if (rows["confirmed"] & (rows["difference"] >= TARGET_GAIN)).all():
        return "met"
    return "ruled out" if (rows["high"] < TARGET_GAIN).any() else "undecided"
