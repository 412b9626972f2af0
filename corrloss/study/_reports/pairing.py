"""Pairing each arm's folds with those of its baseline, in a table of results."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from corrloss.study._storage.reading import NAME_COLUMNS

type Baseline = str | tuple[str, str]
_FOLD_COLUMNS = ["repeat", "fold"]
_SIZE_COLUMNS = ["n_train", "n_test"]
# Older tables, and those made by hand, may lack these.
_OPTIONAL_COLUMNS = ["accuracy", "n_groups", "n_rarest", "split", "scoring", "majority"]


class Comparison(NamedTuple):
    """One arm against its baseline, on one data set. Both are pairs (model, loss)."""

    dataset: str
    arm: tuple
    baseline_arm: tuple
    score: str
    folds: pd.DataFrame  # the arm's rows, with the `difference` of its score from the baseline's
    baseline_mean: float


def pair_with_baselines(
    results: pd.DataFrame, score: str | None, baseline: Baseline
) -> list[Comparison]:
    """A Comparison for each arm on each data set, the baselines included."""
    comparisons = []
    is_baseline_found = False
    for dataset, rows in _validate_results(results).groupby("dataset", sort=False):
        score_name = _resolve_score_name(rows, score)
        arm_groups = rows.set_index(_FOLD_COLUMNS).groupby(["model", "loss"], sort=False)
        folds_by_arm = dict(iter(arm_groups))
        for arm, folds in folds_by_arm.items():
            baseline_arm = (arm[0], baseline) if isinstance(baseline, str) else tuple(baseline)
            is_baseline_found |= baseline_arm in folds_by_arm
            baseline_folds = folds_by_arm.get(baseline_arm, folds[:0])
            aligned_folds = baseline_folds.reindex(folds.index)
            if _have_different_splits(folds, aligned_folds):
                raise ValueError(
                    f"{arm} and {baseline_arm} ran on different folds or labels, so they cannot "
                    "be paired. Run both with the same data, splits and random_state."
                )
            folds = folds.assign(difference=folds[score_name] - aligned_folds[score_name])
            folds = _merge_repeated_splits(folds, [score_name, "difference"])
            baseline_mean = _merge_repeated_splits(baseline_folds, [score_name])[score_name].mean()
            comparisons.append(
                Comparison(dataset, arm, baseline_arm, score_name, folds, baseline_mean)
            )
    if not is_baseline_found and baseline != "standard":
        raise ValueError(f"baseline={baseline!r} is neither a loss nor a (model, loss) in results.")
    return comparisons


def _validate_results(results: pd.DataFrame) -> pd.DataFrame:
    required_columns = [*NAME_COLUMNS, *_FOLD_COLUMNS, *_SIZE_COLUMNS]
    if missing := [name for name in required_columns if name not in results]:
        raise ValueError(f"results lacks the columns {missing}. Pass the table from nested_cv.")
    if results.empty:
        raise ValueError("results has no rows.")
    # pandas.read_csv takes a name such as "NA" for a missing value.
    names = {name: results[name].astype(object).fillna("NA").astype(str) for name in NAME_COLUMNS}
    absent_columns = {name: np.nan for name in _OPTIONAL_COLUMNS if name not in results}
    results = results.assign(**names, **absent_columns)
    if results.duplicated([*NAME_COLUMNS, *_FOLD_COLUMNS]).any():
        raise ValueError("results has some folds twice. Give each study its own dataset= name.")
    return results


def _resolve_score_name(rows: pd.DataFrame, score: str | None) -> str:
    available = [name for name in rows.select_dtypes("number") if rows[name].notna().any()]
    if score is None:
        optimised = rows["scoring"].dropna().unique()
        fallback = "rmse" if "rmse" in available else "accuracy"
        score = optimised[0] if len(optimised) == 1 else fallback
    if score not in available:
        raise ValueError(f"score={score!r} is not in these results. Use one of {available}.")
    return score


def _have_different_splits(left: pd.DataFrame, right: pd.DataFrame) -> bool:
    return any(
        ((left[name] != right[name]) & left[name].notna() & right[name].notna()).any()
        for name in [*_SIZE_COLUMNS, "split"]
    )


def _merge_repeated_splits(folds: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Few groups allow few splits. One that was drawn again counts once, with its mean values."""
    is_repeated = folds["split"].notna() & folds["split"].duplicated()
    if not is_repeated.any():
        return folds
    means = folds.groupby("split")[columns].transform("mean")
    return folds.assign(**means.fillna(folds[means.columns]))[~is_repeated]
