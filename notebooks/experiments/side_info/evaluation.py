"""Tuning every arm on the same inner folds, and scoring it on the test rows."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from threadpoolctl import threadpool_limits

from corrloss.study import Arm, select_best_candidates
from experiments.report import INTERVAL_COLUMNS, compute_t_interval
from experiments.side_info.methods import Method
from experiments.side_info.samples import SideInfoSample


def score_candidates(
    samples: list[SideInfoSample], method: Method, candidates: list[dict]
) -> np.ndarray:
    """Return minus each candidate's error rate, or mean squared error, on all the test rows."""
    outputs = np.hstack(
        [
            method.function(method.model, sample.train, sample.X_test, candidates)
            for sample in samples
        ]
    )
    y_test = np.concatenate([sample.y_test for sample in samples])
    if is_classifier(method.model):
        return -((outputs > 0) != (y_test > 0)).mean(axis=1)
    return -((outputs - y_test) ** 2).mean(axis=1)


def tune_arms(arms: list[Arm], sample: SideInfoSample) -> list[Arm]:
    """Reduce each arm's grid to the candidate that best predicts held-out training groups."""
    tunable_arms = [arm for arm in arms if len(arm.candidates) > 1]
    inner_samples = sample.train.split_inner_folds()
    selections = select_best_candidates(tunable_arms, partial(score_candidates, inner_samples))
    tuned_arms = {
        arm: replace(arm, grid={key: [value] for key, value in selection.params.items()})
        for arm, selection in zip(tunable_arms, selections, strict=True)
    }
    return [tuned_arms.get(arm, arm) for arm in arms]


def evaluate_arms(arms: list[Arm], sample: SideInfoSample) -> pd.DataFrame:
    """Return a row for each arm: its test `error`, its `chosen` values, and all arms' `n_warnings`.

    The error is the fraction of wrong signs, or the root mean squared error.
    """
    with threadpool_limits(1), warnings.catch_warnings(record=True, action="always") as caught:
        tuned_arms = tune_arms(arms, sample)
        # Each arm has one candidate now, so this only fits and scores it.
        test_results = select_best_candidates(tuned_arms, partial(score_candidates, [sample]))
    rows = []
    for arm, (params, score) in zip(tuned_arms, test_results, strict=True):
        error = -score if is_classifier(arm.estimator.model) else np.sqrt(-score)
        chosen = " ".join(f"{key}={value}" for key, value in params.items() if key != "loss")
        rows.append({"arm": arm.name, "error": round(float(error), 6), "chosen": chosen})
    return pd.DataFrame(rows).assign(n_warnings=len(caught or []))


def compute_gain(
    table: pd.DataFrame,
    arm: str,
    baseline: str = "standard",
    unit: str = "draw",
    alpha: float = 0.05,
) -> pd.Series:
    """Return the fraction by which `arm` lowers the error, as a geometric mean with a t interval.

    The values of the column `unit` are treated as independent, and the rows of each are averaged.
    """
    log_errors = np.log(table["error"]).groupby([table[unit], table["arm"]]).mean().unstack()
    log_ratio = compute_t_interval(log_errors[arm] - log_errors[baseline], alpha)
    # The gain decreases as the ratio increases, so the bounds swap.
    gains = 1 - np.exp(log_ratio[["difference", "high", "low"]].to_numpy())
    return pd.Series(gains, INTERVAL_COLUMNS)
