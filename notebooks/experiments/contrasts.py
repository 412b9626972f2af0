"""Paired comparisons of the arms in the tables that `experiments.holdout_studies` stores."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from corrloss.study import summarize
from experiments.report import compute_t_interval
from experiments.rivals import CORRELATED_LOSSES, RIVAL_GRIDS

FOLD_COLUMNS = ["dataset", "model", "repeat", "fold"]


def select_best_arm(table: pd.DataFrame, name: str, arms: Collection[str]) -> pd.DataFrame:
    """Return a new arm `name`: in each fold, the one of `arms` with the highest inner score."""
    rows = table[table["loss"].isin(arms)]
    best_indices = rows.groupby(FOLD_COLUMNS, sort=False)["inner_score"].idxmax()
    return rows.loc[best_indices].assign(loss=name)


def add_selection_arms(table: pd.DataFrame) -> pd.DataFrame:
    """Append two arms in which the inner folds also select the method."""
    any_rival = select_best_arm(table, "any rival", RIVAL_GRIDS)
    any_correlated = select_best_arm(table, "any correlated", CORRELATED_LOSSES)
    return pd.concat([table, any_rival, any_correlated], ignore_index=True)


def summarize_draws(table: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """Call `summarize` on a table whose folds are independent samples."""
    return summarize(table, "accuracy", independent=True, **options)


def compute_differences(table: pd.DataFrame, arm: str, baseline: str) -> pd.Series:
    """Return the accuracy of `arm` minus that of `baseline`, in each fold."""
    accuracies = table.pivot(index=FOLD_COLUMNS, columns="loss", values="accuracy")
    return accuracies[arm] - accuracies[baseline]


def compare_across_datasets(table: pd.DataFrame, arm: str, baseline: str) -> pd.Series:
    """Return the t interval of the mean difference, with one observation for each data set."""
    differences = compute_differences(table, arm, baseline)
    return compute_t_interval(differences.groupby("dataset").mean())


def compute_score_distances(recomputed: np.ndarray, stored: np.ndarray) -> tuple[float, float]:
    """Return the mean L1 distance of an arm's scores to its own stored ones, and to other arms'.

    Both arrays have shape (arms,) or (arms, scores).
    """
    arm_count = len(recomputed)
    deviations = abs(recomputed[:, None] - stored)
    distances = deviations.reshape(arm_count, arm_count, -1).sum(axis=2)
    is_same_arm = np.eye(arm_count, dtype=bool)
    return distances[is_same_arm].mean(), distances[~is_same_arm].mean()
