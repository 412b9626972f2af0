"""Paired comparisons of scores from overlapping folds, within and across data sets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from corrloss.study._reports.pairing import Baseline, Comparison, pair_with_baselines
from corrloss.study._search.scores import LOWER_IS_BETTER, has_units

_TEST_COLUMNS = ["difference", "low", "high", "p_value", "p_better", "p_equivalent", "p_worse"]


def adjust_holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. A NaN is no test, and stays NaN."""
    adjusted = np.array(p_values, dtype=float)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]
    steps = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return adjusted


def _run_t_test(
    mean: float, standard_error: float, sample_size: int, rope: float, alpha: float
) -> dict[str, float]:
    """The values of _TEST_COLUMNS, for a score of which more is better."""
    t_values = np.array([rope - mean, rope + mean, abs(mean)]) / max(standard_error, 1e-300)
    p_above, p_below, p_one_sided = stats.t.sf(t_values, sample_size - 1)
    half_width = standard_error * stats.t.isf(alpha / 2, sample_size - 1)
    return {
        "difference": mean,
        "low": mean - half_width,
        "high": mean + half_width,
        "p_value": 2 * p_one_sided,
        "p_better": p_above,
        "p_equivalent": max(0.0, 1.0 - p_above - p_below),
        "p_worse": p_below,
    }


def _compute_standard_error(
    pairs: pd.DataFrame, score: str, unit: float, independent: bool
) -> float:
    """Of the mean `difference` over k folds.

    Training folds overlap, so Nadeau and Bengio replace the variance s²/k by
    s²(1/k + n_test/n_train). And a score that counts rows can tie by chance: n rows on which two
    models agree still allow 3/n on which they do not. That sets the least width of an interval.
    """
    test_count = pairs["n_test"].sum()
    row_count = (pairs["n_train"] + pairs["n_test"]).max()
    overlap = 0 if independent else test_count / pairs["n_train"].sum()
    variance = pairs["difference"].var() * (1 / len(pairs) + overlap)
    if pairs["accuracy"].isna().all() or score in LOWER_IS_BETTER or score.startswith("neg_"):
        return variance**0.5
    effective_count = test_count if independent else min(test_count, row_count)
    if score != "accuracy":  # these weigh a row of the rarest class as if the classes were even
        effective_count *= np.fmin(1, 2 * pairs["n_rarest"].max() / row_count)
    return (variance + (3 / 1.96 * unit / effective_count) ** 2) ** 0.5


def _summarize_arm(
    comparison: Comparison, rope: float | None, alpha: float, independent: bool
) -> dict:
    """One row of the summary. Its verdict is final only if the arm is not tested."""
    dataset, arm, baseline_arm, score, folds, baseline_mean = comparison
    pairs = folds.dropna(subset="difference")
    difference = pairs["difference"].mean()
    unit = (abs(baseline_mean) or 1) if has_units(score) else 1
    rope = 0.01 * unit if rope is None else rope
    test = dict.fromkeys(_TEST_COLUMNS, np.nan)
    verdict = "not compared"
    if arm == baseline_arm:
        verdict = "baseline"
        if (folds["scoring"] == score).all() and baseline_mean <= folds["majority"].mean() + 1e-12:
            verdict = "baseline, no better than the majority class"
    elif len(pairs):
        # Folds that share their groups hold no more information than those groups do.
        sample_size = len(pairs) if independent else np.fmin(len(pairs), pairs["n_groups"].max())
        standard_error = _compute_standard_error(pairs, score, unit, independent)
        test = _run_t_test(difference, standard_error, sample_size, rope, alpha)
        if score in LOWER_IS_BETTER:
            test["p_better"], test["p_worse"] = test["p_worse"], test["p_better"]
    scores = pairs[score] if len(pairs) else folds[score]
    return {
        "dataset": dataset,
        "model": arm[0],
        "loss": arm[1],
        "score": score,
        "folds": scores.count(),
        "mean": baseline_mean + difference if len(pairs) else scores.mean(),
        "std": scores.std(),
        **test,
        "rope": rope,
        "seconds": folds["seconds"].mean() if "seconds" in folds else np.nan,
        "verdict": verdict,
    }


def summarize(
    results: pd.DataFrame,
    score: str | None = None,
    *,
    baseline: Baseline = "standard",
    rope: float | None = None,
    alpha: float = 0.05,
    holm_within: str | Sequence[str] = (),
    independent: bool = False,
) -> pd.DataFrame:
    """Each mean score, and its paired difference from the standard loss.

    Intervals and tests allow for the overlap of training folds, for ties among few rows, and for
    few groups. The chapter "Can the verdicts be trusted?" has the method, and measures it.

    Parameters
    ----------
    results : DataFrame
        From :func:`nested_cv`, or such a table read from a file. It may hold many data sets.
    score : str, optional
        A column. By default, the one that the inner folds optimised.
    baseline : str or (str, str)
        A loss, to compare within each model, or a pair (model, loss), to compare all with it.
    rope : float, optional
        Half the width of the region of practical equivalence. By default 0.01, or 1% of the
        baseline's mean for a score with units, such as rmse, and for a callable's.
    alpha : float
        The level of tests; intervals cover 1 − alpha.
    holm_within : str or sequence of str
        Columns, such as ``["dataset", "model"]``, whose groups Holm's correction treats apart.
        By default it covers every comparison in the table.
    independent : bool
        Each fold is a fresh sample, as in a simulation, so overlap needs no correction.

    Returns
    -------
    summary : DataFrame
        One row for each `dataset`, `model` and `loss`, with

        - `score`, the distinct `folds`, `mean`, `std`, and the mean `seconds` of a refit. If an
          arm's folds are not all the baseline's, its mean is the baseline's plus its difference;
        - `difference`, the score minus the baseline's on the folds that both have, and its
          interval from `low` to `high`, which is not adjusted for the number of comparisons;
        - `p_value` and `p_holm`;
        - `p_better`, `p_equivalent` and `p_worse`, from the Bayesian correlated t-test with
          the half-width `rope`. For rmse and mae, lower is better;
        - `verdict`: "equivalent" if p_equivalent ≥ 1 − alpha; else "better" or "worse" if
          p_holm < alpha; else "no difference found", which does not mean that there is none.
          The baseline's own verdict says if it is no better than the majority class.
    """
    if not 0 < alpha < 1 or not (rope is None or rope >= 0):
        raise ValueError(f"alpha must be in (0, 1) and rope at least 0, not {alpha} and {rope}.")
    comparisons = pair_with_baselines(results, score, baseline)
    table = pd.DataFrame([_summarize_arm(item, rope, alpha, independent) for item in comparisons])
    family_keys = np.ravel(holm_within).tolist() or np.zeros(len(table))
    p_holm = table.groupby(family_keys)["p_value"].transform(adjust_holm)
    table.insert(table.columns.get_loc("p_value") + 1, "p_holm", p_holm)
    conditions = {
        "equivalent": table["p_equivalent"] >= 1 - alpha,
        "better": (p_holm < alpha) & (table["p_better"] > table["p_worse"]),
        "worse": p_holm < alpha,
        "no difference found": p_holm.notna(),
    }
    table["verdict"] = np.select(list(conditions.values()), list(conditions), table["verdict"])
    return table


def compare_datasets(
    results: pd.DataFrame, score: str | None = None, *, baseline: Baseline = "standard"
) -> pd.DataFrame:
    """Compare across data sets, each of which counts once: Friedman's and Wilcoxon's tests.

    Parameters
    ----------
    results : DataFrame
        Tables from :func:`nested_cv` for two or more data sets, one below the other.
    score, baseline
        As in :func:`summarize`. The arms that share a baseline are ranked together, on the
        data sets that they all have.

    Returns
    -------
    comparison : DataFrame
        One row for each `model` and `loss`: the number of `datasets`; the `mean_gain` over the
        baseline, which is positive when better, and a fraction of the baseline for a score with
        units; `wins`, `ties` and `defeats`; the `mean_rank`, with 1 the best; Wilcoxon's
        signed-rank `p_value` and `p_holm`, over the whole table; and `p_friedman`, for the
        hypothesis that three or more arms ranked together are all alike.
    """
    gains_by_baseline: dict[tuple, dict] = {}
    for comparison in pair_with_baselines(results, score, baseline):
        gains_by_arm = gains_by_baseline.setdefault(comparison.baseline_arm, {})
        gains_by_arm.setdefault(comparison.arm, {})[comparison.dataset] = _compute_gain(comparison)
    rows = []
    for baseline_arm, gains_by_arm in gains_by_baseline.items():
        rows += _rank_arms(pd.DataFrame(gains_by_arm).dropna(), baseline_arm)
    table = pd.DataFrame(rows)
    return table.assign(p_holm=adjust_holm(table["p_value"]))


def _compute_gain(comparison: Comparison) -> float:
    """The mean difference, positive when better, and relative for a score with units."""
    gain = comparison.folds["difference"].mean()
    if comparison.score in LOWER_IS_BETTER:
        gain = -gain
    if has_units(comparison.score):
        gain /= abs(comparison.baseline_mean)
    return round(gain, 12)  # rounding error must not turn a tie into a win


def _rank_arms(gains: pd.DataFrame, baseline_arm: tuple) -> list[dict]:
    """A row for each arm, from `gains` with a row for each data set and a column for each arm."""
    if len(gains) < 2:
        raise ValueError(f"Comparing with {baseline_arm} needs two data sets that have every arm.")
    mean_ranks = gains.rank(axis=1, ascending=False).mean()
    p_friedman = np.nan
    if gains.shape[1] > 2:
        are_all_tied = not gains.any(axis=None)
        p_friedman = 1.0 if are_all_tied else stats.friedmanchisquare(*gains.T.values).pvalue
    rows = []
    for arm, gain in gains.items():
        p_value = stats.wilcoxon(gain[gain != 0]).pvalue if gain.any() else 1.0
        row = {
            "model": arm[0],
            "loss": arm[1],
            "datasets": len(gain),
            "mean_gain": gain.mean(),
            "wins": sum(gain > 0),
            "ties": sum(gain == 0),
            "defeats": sum(gain < 0),
            "mean_rank": mean_ranks[arm],
            "p_friedman": p_friedman,
            "p_value": np.nan if arm == baseline_arm else p_value,
        }
        rows.append(row)
    return rows
