"""The paper's empirical claims, evaluated by one rule on a table from `nested_cv` or `benchmark`.

A claim says that some quantity lies in a range. `get_verdict` compares that range with a 95%
interval for the quantity. Every loss but "standard" and "selected" counts as a new loss.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from corrloss.study import summarize
from experiments import report
from experiments.formatting import format_interval, format_number
from experiments.protocol import STUDY_DATASETS
from experiments.report import INTERVAL_COLUMNS, ArmKey

ALPHA = 0.05
# The thresholds by which we interpret the paper's wording.
MAX_OBJECTIVE_EXCESS = 1  # "solves": per cent above MM's objective
EQUIVALENCE_MARGIN = 1  # "the same", "as well": percentage points
NEGLIGIBLE_MILLISECONDS = 1000  # "negligible time"
MIN_SLOWDOWN = 10  # "much more slowly": a ratio of times

REFERENCE_LOSSES = ["standard", "selected"]
STANDARD_NETWORK = ("mlp", "standard")
ADABOOST = ("adaboost", "standard")
FORMULA_DEPENDENT_CLAIMS = [6, 7]  # these name rows of the paper's tables


class Interval(NamedTuple):
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan


UNMEASURED = Interval()


class Claim(NamedTuple):
    """The claim that `quantity` lies in [`minimum`, `maximum`], and its measured `interval`."""

    number: int
    part: str  # the model, or the half of the claim, that this row evaluates
    quantity: str
    interval: Interval
    minimum: float = -np.inf
    maximum: float = np.inf


def get_verdict(interval: Interval, minimum: float = -np.inf, maximum: float = np.inf) -> str:
    """Evaluate the claim that the quantity lies between `minimum` and `maximum`."""
    if np.isnan(interval.estimate):
        return "not tested"
    if minimum <= interval.low and interval.high <= maximum:
        return "supported"
    if interval.high < minimum or maximum < interval.low:
        return "contradicted"
    return "undecided"


def build_scorecard(results: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each `claim` and `part` of it.

    The claim says that the `quantity` lies between `least` and `most`. The row has an `estimate`,
    an interval from `low` to `high`, and the `verdict`. If `needs_formulas` is true, the verdict
    applies to the paper only if the losses in `results` are the paper's own.
    """
    summarize(results[:1])  # raises ValueError if `results` lacks a study's columns
    rows = [
        {
            "claim": claim.number,
            "part": claim.part,
            "quantity": claim.quantity,
            "least": claim.minimum,
            "most": claim.maximum,
            **claim.interval._asdict(),
            "verdict": get_verdict(claim.interval, claim.minimum, claim.maximum),
            "needs_formulas": claim.number in FORMULA_DEPENDENT_CLAIMS,
        }
        for claim in _measure_claims(results)
    ]
    return pd.DataFrame(rows).set_index(["claim", "part"])


def format_scorecard(scorecard: pd.DataFrame) -> pd.DataFrame:
    """Format a scorecard as text. A dagger marks the claims that need the paper's formulas."""
    rows = {}
    for (number, _), row in scorecard.iterrows():
        marker = "†" if row["needs_formulas"] else ""
        rows[f"{number}{marker}", row["quantity"]] = {
            "claimed": _format_range(row["least"], row["most"]),
            "found": _format_estimate(row["estimate"], row["low"], row["high"]),
            "verdict": row["verdict"],
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _measure_claims(results: pd.DataFrame) -> Iterator[Claim]:
    arms: list[ArmKey] = list(dict.fromkeys(zip(results["model"], results["loss"], strict=True)))
    new_arms: dict[str, list[ArmKey]] = {}  # by model
    for model, loss in arms:
        if loss not in REFERENCE_LOSSES and (model, "standard") in arms:
            new_arms.setdefault(model, []).append((model, loss))
    new_arms = new_arms or {"svm": [], "mlp": []}
    model_labels = {model: report.MODEL_LABELS.get(model, model) for model in new_arms}
    standard_svm = ("svm" if ("svm", "standard") in arms else "svm-pso", "standard")
    networks = [(model, loss) for model, loss in arms if model == "mlp"]
    new_networks = new_arms.get("mlp", [])

    excess = _measure_objective_excess(results)
    yield Claim(
        4, "svm-pso", "swarm's objective above MM's, %", excess, maximum=MAX_OBJECTIVE_EXCESS
    )

    for model, label in model_labels.items():
        gain = _measure_gain(results, new_arms[model])
        quantity = f"gain of the new losses, {label}"
        yield Claim(5, model, quantity, gain, -EQUIVALENCE_MARGIN, EQUIVALENCE_MARGIN)

    for number, dataset in [(6, "sonar"), (7, "wdbc")]:
        lead = _negate_interval(_measure_lead(results, dataset, STANDARD_NETWORK, new_networks))
        quantity = f"best new network's lead, {report.DISPLAY_NAMES[dataset]}"
        yield Claim(number, "mlp", quantity, lead, minimum=0)

    lead = _measure_lead(results, "iono", STANDARD_NETWORK, new_networks)
    yield Claim(8, "mlp", "standard network's lead, Iono", lead, minimum=0)

    lead_count = _count_leads(results, standard_svm, networks)
    yield Claim(9, "accuracy", "sets on which the SVM leads", lead_count, minimum=3, maximum=3)
    ratio = _measure_time_ratio(results, [STANDARD_NETWORK], standard_svm)
    yield Claim(9, "time", "network's time ÷ SVM's", ratio, minimum=1)

    has_both_models = standard_svm in arms and STANDARD_NETWORK in arms
    rivals = [arm for arm in arms if arm != ADABOOST] if has_both_models else []
    lead = _measure_lead(results, "breast", ADABOOST, rivals)
    yield Claim(10, "accuracy", "AdaBoost's lead, Breast", lead, minimum=0)
    adaboost_rows = _select_arms(results[results["dataset"] == "breast"], [ADABOOST])
    time = _estimate_geometric_mean(1000 * _get_column(adaboost_rows, "seconds"))
    yield Claim(10, "time", "AdaBoost's time there, ms", time, maximum=NEGLIGIBLE_MILLISECONDS)

    for model, label in model_labels.items():
        ratio = _measure_time_ratio(results, new_arms[model], (model, "standard"))
        yield Claim(11, model, f"time ÷ standard loss's, {label}", ratio, minimum=MIN_SLOWDOWN)

    for model, label in model_labels.items():
        gain = _measure_gain(results, [(model, "selected")])
        quantity = f"gain of choosing the loss, {label}"
        yield Claim(12, model, quantity, gain, minimum=-EQUIVALENCE_MARGIN)


def _measure_objective_excess(results: pd.DataFrame) -> Interval:
    """Estimate the swarm's objective above MM's, in per cent, as a mean over the data sets."""
    fits = results[~results["loss"].isin(REFERENCE_LOSSES)]
    excess = 100 * (_get_column(fits, "objective") / _get_column(fits, "mm_objective") - 1)
    return _estimate_mean(excess.groupby(fits["dataset"]).mean())


def _measure_gain(results: pd.DataFrame, arms: list[ArmKey]) -> Interval:
    """Estimate the mean gain of one model's `arms` over its standard loss, in points."""
    if not arms:
        return UNMEASURED
    model, _ = arms[0]
    gains = _compute_differences(results, arms, (model, "standard"))
    return _estimate_mean(gains.groupby("dataset")["difference"].mean())


def _measure_lead(
    results: pd.DataFrame, dataset: str, arm: ArmKey, rivals: list[ArmKey], alpha: float = ALPHA
) -> Interval:
    """Estimate the accuracy of `arm` minus that of the best of `rivals` on `dataset`, in points.

    The best rival is known only after testing, so the rivals get simultaneous (Bonferroni)
    intervals. The largest true gain then lies between the largest lower and upper bounds.
    """
    if not rivals:
        return UNMEASURED
    rows = results[results["dataset"] == dataset]
    gains = _compute_differences(rows, rivals, arm, alpha / len(rivals))
    return _negate_interval(Interval(*gains[INTERVAL_COLUMNS].max(skipna=False)))


def _count_leads(results: pd.DataFrame, arm: ArmKey, rivals: list[ArmKey]) -> Interval:
    """Count the study's data sets on which `arm` leads: by the estimate, and by each bound."""
    alpha = ALPHA / len(STUDY_DATASETS)
    leads = pd.DataFrame(
        [_measure_lead(results, dataset, arm, rivals, alpha) for dataset in STUDY_DATASETS]
    )
    if leads["estimate"].isna().any():
        return UNMEASURED
    counts = (leads[["estimate", "low"]] > 1e-9).sum()  # rounding must not turn a tie into a lead
    excluded_count = (leads["high"] <= 0).sum()
    return Interval(counts["estimate"], counts["low"], len(leads) - excluded_count)


def _measure_time_ratio(results: pd.DataFrame, arms: list[ArmKey], baseline: ArmKey) -> Interval:
    """Estimate the median refit time of `arms` over the baseline's, as a geometric mean."""
    log_ratios = _compute_log_seconds(results, arms) - _compute_log_seconds(results, [baseline])
    return _estimate_geometric_mean(np.exp(log_ratios))


def _compute_log_seconds(results: pd.DataFrame, arms: list[ArmKey]) -> pd.Series:
    """Return, for each data set, the mean over `arms` of the log of the median refit time."""
    rows = _select_arms(results, arms)
    keys = [rows[column] for column in report.ARM_COLUMNS]
    medians = _get_column(rows, "seconds").groupby(keys).median()
    return np.log(medians[medians > 0]).groupby("dataset").mean()


def _compute_differences(
    results: pd.DataFrame, arms: list[ArmKey], baseline: ArmKey, alpha: float = ALPHA
) -> pd.DataFrame:
    """Return the gain and interval, in points, of each arm that can be paired with `baseline`."""
    scored_rows = results[_get_column(results, "accuracy").notna()]
    rows = _select_arms(scored_rows, [*arms, baseline])
    if _select_arms(rows, [baseline]).empty:
        return pd.DataFrame(columns=["dataset", *INTERVAL_COLUMNS])
    summary = summarize(rows, "accuracy", baseline=baseline, alpha=alpha)
    summary[INTERVAL_COLUMNS] *= 100
    return summary.dropna(subset="difference")


def _estimate_mean(values: pd.Series) -> Interval:
    """Return the mean and its t interval. With fewer than two values the bounds are NaN."""
    values = values.dropna().astype(float)
    if len(values) < 2:
        return Interval(values.mean())
    return Interval(*report.compute_t_interval(values, ALPHA)[INTERVAL_COLUMNS])


def _estimate_geometric_mean(values: pd.Series) -> Interval:
    log_interval = _estimate_mean(np.log(values[values > 0]))
    return Interval(*np.exp(log_interval))


def _negate_interval(interval: Interval) -> Interval:
    return Interval(-interval.estimate, -interval.high, -interval.low)


def _select_arms(results: pd.DataFrame, arms: list[ArmKey]) -> pd.DataFrame:
    return results[pd.MultiIndex.from_frame(results[["model", "loss"]]).isin(arms)]


def _get_column(results: pd.DataFrame, name: str) -> pd.Series:
    """Return the column `name` as floats, or NaN if `results` lacks it."""
    return results.reindex(columns=[name])[name].astype(float)


def _format_range(minimum: float, maximum: float) -> str:
    minimum_text = format_number(minimum, "g")
    maximum_text = format_number(maximum, "g")
    if np.isinf(minimum):
        text = f"≤ {maximum_text}"
    elif np.isinf(maximum):
        text = f"≥ {minimum_text}"
    elif minimum == maximum:
        text = minimum_text
    else:
        text = f"{minimum_text} to {maximum_text}"
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def _format_estimate(estimate: float, low: float, high: float) -> str:
    """Format an estimate, with its interval if it has one, to a precision that suits both."""
    if np.isnan(estimate):
        return ""
    is_count = estimate % 1 == 0 and low % 1 == 0
    if is_count or abs(estimate) >= 10:
        spec = "z.0f"
    elif high - low < 1:
        spec = "z.2f"
    else:
        spec = "z.1f"
    if np.isnan(low):
        return format_number(estimate, spec)
    return format_interval(estimate, low, high, spec)
