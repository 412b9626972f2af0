"""Tables and statistics that several chapters compute from the stored folds, and the downloads."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from corrloss.datasets import NAMES
from corrloss.study import summarize, to_latex
from experiments.formatting import format_interval

type ArmKey = tuple[str, str]  # the values of the columns "model" and "loss"

ARM_COLUMNS = ["dataset", "model", "loss"]
KEY_COLUMNS = [*ARM_COLUMNS, "repeat", "fold"]  # these identify one row of results
INTERVAL_COLUMNS = ["difference", "low", "high"]
SCORES = ["accuracy", "balanced_accuracy", "f1", "auc"]
REGRESSION_BASELINE = ("svr-wide", "standard")
PAPER_LEAD = 0.826 - 0.800  # the paper's best network on Sonar, minus its baseline
MODEL_LABELS = {"svm": "SVM", "svm-pso": "SVM by swarm", "mlp": "network", "adaboost": "AdaBoost"}
# The models whose losses the book compares.
COMPARED_MODELS = {model: MODEL_LABELS[model] for model in ["svm", "mlp"]}
DISPLAY_NAMES = {
    **MODEL_LABELS,
    **{name: name.replace("_", " ").capitalize() for name in NAMES},
    "wdbc": "WDBC",
    "svr": "SVR",
    "svr-wide": "wide SVR",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
    "auc": "AUC",
    "gamma": "γ",
    "epsilon": "ε",
    "neighbor_mass": "neighbour mass",
    "hidden_layer_sizes": "hidden layers",
    "n_estimators": "stumps",
}


def apply_display_names(table: pd.DataFrame) -> pd.DataFrame:
    """Relabel the rows and columns by DISPLAY_NAMES, and remove the names of the axes."""
    table = table.rename(index=DISPLAY_NAMES, columns=DISPLAY_NAMES)
    return table.rename_axis(
        index=[None] * table.index.nlevels, columns=[None] * table.columns.nlevels
    )


def format_intervals(rows: pd.DataFrame, spec: str = ".1f", scale: float = 1) -> pd.Series:
    """Format each row's `difference`, `low` and `high` as text, such as "+0.2 [−0.1, 0.5]"."""
    texts = [
        format_interval(difference, low, high, f"z{spec}", signed=True)
        for difference, low, high in scale * rows[INTERVAL_COLUMNS].to_numpy(float)
    ]
    return pd.Series(texts, rows.index)


def pivot_by_dataset(
    table: pd.DataFrame, values: str, index: Iterable[str] = ("model", "loss")
) -> pd.DataFrame:
    """Return one column of `values` for each data set, keeping the order of `table`."""
    pivot = table.pivot_table(values, list(index), "dataset", aggfunc="first", sort=False)
    return pivot.rename_axis(columns=None)


def format_accuracy_table(results: pd.DataFrame) -> pd.DataFrame:
    """Format the outer folds' accuracy as "mean (standard deviation)", in per cent."""
    summary = summarize(results, "accuracy")
    texts = [f"{100 * row.mean:.1f} ({100 * row.std:.1f})" for row in summary.itertuples()]
    return pivot_by_dataset(summary.assign(text=texts), "text")


def compare_with_standard(
    results: pd.DataFrame, score: str = "accuracy", **options: Any
) -> pd.DataFrame:
    """Test each arm of the SVM and the network against its standard loss, as one Holm family."""
    summary = summarize(results[results["model"].isin(COMPARED_MODELS)], score, **options)
    return summary.query("loss != 'standard'")


def compute_refit_seconds(results: pd.DataFrame) -> pd.DataFrame:
    """Return median refit times, since other processes make some fits several times slower."""
    medians = results.groupby(ARM_COLUMNS, sort=False)["seconds"].median()
    return pivot_by_dataset(medians.reset_index(), "seconds")


def compute_slowdowns(results: pd.DataFrame) -> pd.DataFrame:
    """Divide each refit time by that of the same model with the standard loss."""
    seconds = compute_refit_seconds(results.query("model != 'adaboost' and loss != 'selected'"))
    ratios = seconds.div(seconds.xs("standard", level="loss"), level="model")
    return ratios.drop("standard", level="loss")


def list_selected_params(results: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each parameter that the inner folds selected: its `setting` and `value`."""
    rows = [
        (*key, setting, value)
        for key, params in zip(results[KEY_COLUMNS].to_numpy(), results["params"], strict=True)
        for setting, value in json.loads(params).items()
    ]
    return pd.DataFrame(rows, columns=[*KEY_COLUMNS, "setting", "value"])


def compute_t_interval(differences: pd.Series, alpha: float = 0.05) -> pd.Series:
    """Return the mean of independent `differences`, its t interval, and the two-sided p-value."""
    test = stats.ttest_1samp(differences, 0)
    low, high = test.confidence_interval(1 - alpha)
    return pd.Series([np.mean(differences), low, high, test.pvalue], [*INTERVAL_COLUMNS, "p_value"])


def compute_repeat_accuracies(results: pd.DataFrame) -> pd.Series:
    """Return the accuracy of each arm and repeat, pooled over the repeat's test rows."""
    counts = results.assign(n_correct=results["accuracy"] * results["n_test"])
    totals = counts.groupby([*ARM_COLUMNS, "repeat"], sort=False)[["n_correct", "n_test"]].sum()
    return totals["n_correct"] / totals["n_test"]


def estimate_standard_errors(results: pd.DataFrame, dataset: str, model: str) -> dict[str, float]:
    """Return three estimates of the standard error of one loss's accuracy, relative to the others'.

    "all repeats" and "one repeat" come from the residuals of a two-way ANOVA of loss by repeat.
    "corrected" comes from the intervals of `summarize`, which allow for overlapping folds.
    """
    rows = results.query("dataset == @dataset and model == @model and loss != 'selected'")
    accuracies = compute_repeat_accuracies(rows).unstack("repeat").to_numpy()
    loss_count, repeat_count = accuracies.shape
    repeat_means = accuracies.mean(axis=0)
    loss_means = accuracies.mean(axis=1, keepdims=True)
    residuals = accuracies - repeat_means - loss_means + accuracies.mean()
    degrees_of_freedom = (loss_count - 1) * (repeat_count - 1)
    residual_deviation = np.sqrt((residuals**2).sum() / degrees_of_freedom)

    tests = compare_with_standard(rows)
    half_widths = tests["high"] - tests["difference"]
    difference_errors = half_widths / stats.t.isf(0.025, tests["folds"] - 1)
    return {
        "all repeats": residual_deviation / np.sqrt(repeat_count),
        "one repeat": residual_deviation,
        # A difference has twice the variance of one accuracy.
        "corrected": np.sqrt((difference_errors**2).mean() / 2),
    }


def compute_lead_probability(lead: float, arm_count: int, standard_error: float) -> float:
    """Return P(the best of `arm_count` scores exceeds a baseline by `lead`).

    All scores are independent and normal, with equal means and the given `standard_error`.
    """
    z = np.linspace(-8, 8, 801)
    density = stats.norm.pdf(z) * stats.norm.cdf(z + lead / standard_error) ** arm_count
    return 1 - np.trapezoid(density, z)


def compute_agreement(
    recomputed: pd.DataFrame, stored: pd.DataFrame, score: str = "accuracy"
) -> pd.DataFrame:
    """Compare `recomputed` folds with the `stored` ones, in per cent.

    For each model and loss: the fractions of folds with the same settings, the same score (to 0.1%)
    and the same objective (to 1%); the mean relative change in the score; and the mean absolute
    relative change in the inner folds' score.
    """
    new = recomputed.set_index(KEY_COLUMNS)
    old = stored.set_index(KEY_COLUMNS).loc[new.index]
    if not np.array_equal(new[["n_train", "n_test"]], old[["n_train", "n_test"]]):
        raise ValueError(
            "n_train or n_test differs between `recomputed` and `stored`. "
            "Recompute with the folds of the stored table."
        )
    columns = {
        "same settings": new["params"] == old["params"],
        "same score": np.isclose(new[score], old[score], rtol=1e-3, atol=0),
        "same objective": np.isclose(new["objective"], old["objective"], 1e-2, equal_nan=True),
        "shift": new[score] / old[score] - 1,
        "inner gap": abs(new["inner_score"] / old["inner_score"] - 1),
    }
    return 100 * pd.DataFrame(columns).groupby(["model", "loss"], sort=False).mean()


def summarize_regression(
    results: pd.DataFrame, baseline: str | ArmKey = REGRESSION_BASELINE
) -> pd.DataFrame:
    """Call `summarize`, with differences and intervals in per cent of the baseline's mean error."""
    summary = summarize(results, baseline=baseline)
    baseline_errors = summary.query("verdict == 'baseline'").groupby("dataset")["mean"].first()
    divisors = summary["dataset"].map(baseline_errors)
    summary[INTERVAL_COLUMNS] = 100 * summary[INTERVAL_COLUMNS].div(divisors, axis=0)
    return summary


def render_downloads(name: str, results: pd.DataFrame) -> dict[str, str]:
    """Return the name and text of each file in results/tables/ that derives from `results`."""
    if name == "regression":
        summary = summarize(results, baseline=REGRESSION_BASELINE)
        columns = ["mean", "std", *INTERVAL_COLUMNS, "seconds", "verdict"]
        tables = {"rmse": summary.set_index(ARM_COLUMNS)[columns]}
    else:
        # The swarm has one repeat, and is a separate family of comparisons.
        families = [rows for _, rows in results.groupby(results["model"] == "svm-pso")]
        summaries = [summarize(rows, score) for score in SCORES for rows in families]
        summary = pd.concat(summaries, ignore_index=True)
        tables = {"accuracy": format_accuracy_table(results)}
    if name == "study":
        tables["milliseconds"] = (1000 * compute_refit_seconds(results)).round(3)
    files = {f"{name}_summary.csv": _render_csv(summary)}
    for title, table in tables.items():
        files[f"{name}_{title}.csv"] = _render_csv(table.reset_index())
        files[f"{name}_{title}.tex"] = to_latex(table, ".1f" if name == "study" else ".3f")
    return files


def _render_csv(table: pd.DataFrame) -> str:
    # Rounding makes the text independent of the order of summation. Adding 0.0 turns -0.0 into 0.0.
    numbers = table.select_dtypes("float").round(12).round(5) + 0.0
    return table.assign(**numbers).to_csv(index=False, lineterminator="\n")
