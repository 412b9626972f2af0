"""The scorecard, on synthetic tables with known verdicts, and on real runs."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from experiments.claims import Interval, build_scorecard, format_scorecard, get_verdict
from experiments.protocol import STUDY_DATASETS
from scipy import stats

from corrloss import CustomLoss
from corrloss.datasets import load
from corrloss.study import benchmark, nested_cv

ARMS = [
    *product(["svm", "mlp"], ["standard", "a", "b", "selected"]),
    *product(["svm-pso"], ["standard", "a", "selected"]),
    ("adaboost", "standard"),
]
BASELINES = [("svm", "standard"), ("mlp", "standard"), ("adaboost", "standard")]
ALL_CLAIMS = list(range(4, 13))
SMALL_GRID = {"C": [1], "gamma": ["1/d"], "similarity": ["gaussian"], "neighbor_mass": [2]}


def make_synthetic_results(
    get_gain=lambda *_: 0,
    get_seconds=lambda *_: 1,
    objective_excess=0.0,
    noise=1e-4,
    arms=ARMS,
    datasets=STUDY_DATASETS,
):
    """Return five folds. `get_gain`, in points, and `get_seconds` take (dataset, model, loss)."""
    rng = np.random.default_rng(0)
    tables = []
    for dataset, (model, loss) in product(datasets, arms):
        columns = {
            "dataset": dataset,
            "model": model,
            "loss": loss,
            "repeat": 0,
            "fold": range(5),
            "n_train": 80_000,
            "n_test": 20_000,
            "accuracy": 0.8 + get_gain(dataset, model, loss) / 100 + rng.normal(0, noise, 5),
            "seconds": get_seconds(dataset, model, loss) * rng.uniform(0.99, 1.01, 5),
            "objective": 1 + objective_excess * rng.uniform(0.9, 1.1, 5),
            "mm_objective": 1.0 if model == "svm-pso" else np.nan,
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def get_supporting_gain(dataset, model, loss):
    if model == "adaboost":
        return 3 if dataset == "breast" else -3
    if model != "mlp":
        return 2 if dataset in ["haberman", "heart", "german"] else -2
    return 0 if loss == "standard" else {"sonar": 0.5, "wdbc": 0.2, "iono": -0.5}.get(dataset, 0)


def get_contradicting_gain(dataset, model, loss):
    if model == "adaboost":
        return -5
    if loss == "standard":
        return 0 if model == "mlp" else 5
    return 1 if (dataset, model) == ("iono", "mlp") else -5


def get_tested_index(scorecard):
    return scorecard.query("verdict != 'not tested'").index


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (-0.5, 0.5, "supported"),
        (-1, 1, "supported"),
        (0.5, 1.5, "undecided"),
        (-2, 2, "undecided"),
        (1, 2, "undecided"),
        (1.1, 2, "contradicted"),
        (-3, -2, "contradicted"),
    ],
)
def test_verdict_compares_the_interval_with_the_claimed_range(low, high, expected):
    assert get_verdict(Interval((low + high) / 2, low, high), -1, 1) == expected


def test_results_that_match_the_paper_support_every_claim():
    def get_seconds(dataset, model, loss):
        return (0.1 if model == "mlp" else 0.01) * (1 if loss == "standard" else 30)

    results = make_synthetic_results(get_supporting_gain, get_seconds, objective_excess=0.001)
    scorecard = build_scorecard(results)
    assert set(scorecard["verdict"]) == {"supported"}
    assert list(scorecard.index.unique("claim")) == ALL_CLAIMS
    assert list(scorecard.query("needs_formulas").index.unique("claim")) == [6, 7]
    expected = {
        (4, "svm-pso"): 0.1,
        (6, "mlp"): 0.5,
        (8, "mlp"): 0.5,
        (9, "accuracy"): 3,
        (9, "time"): 10,
        (10, "accuracy"): 3,
        (10, "time"): 10,
        (11, "svm"): 30,
    }
    assert scorecard["estimate"][list(expected)].to_dict() == pytest.approx(expected, rel=0.05)


def test_results_opposite_to_the_paper_contradict_every_claim():
    def get_seconds(dataset, model, loss):
        return 2 if model == "mlp" else 5

    results = make_synthetic_results(get_contradicting_gain, get_seconds, objective_excess=0.05)
    assert set(build_scorecard(results)["verdict"]) == {"contradicted"}


def test_noisy_results_leave_the_rankings_undecided():
    arms = [*BASELINES, ("mlp", "a")]
    scorecard = build_scorecard(make_synthetic_results(get_supporting_gain, noise=0.05, arms=arms))
    rankings = [(6, "mlp"), (7, "mlp"), (8, "mlp"), (9, "accuracy"), (10, "accuracy")]
    assert set(scorecard["verdict"][rankings]) == {"undecided"}


@pytest.mark.parametrize("lead_count", [2, 4])
def test_claim_9_requires_exactly_three_leads(lead_count):
    def get_gain(dataset, model, loss):
        return (model == "svm") * (2 if dataset in STUDY_DATASETS[:lead_count] else -2)

    row = build_scorecard(make_synthetic_results(get_gain, arms=BASELINES)).loc[9, "accuracy"]
    assert row[["estimate", "low", "high"]].tolist() == [lead_count] * 3
    assert row["verdict"] == "contradicted"


def test_intervals_match_their_formulas():
    arms = [("mlp", "standard"), ("mlp", "a"), ("mlp", "b")]
    results = make_synthetic_results(noise=0.02, arms=arms)
    intervals = build_scorecard(results)[["estimate", "low", "high"]]
    accuracies = 100 * results["accuracy"].to_numpy().reshape(7, 3, 5)
    gains = accuracies[:, 1:] - accuracies[:, :1]

    dataset_gains = gains.mean(axis=(1, 2))
    half_width = 2.4469 * dataset_gains.std(ddof=1) / 7**0.5
    expected = dataset_gains.mean() + half_width * np.array([0, -1, 1])
    assert intervals.loc[5, "mlp"].tolist() == pytest.approx(expected, abs=1e-3)

    sonar_gains = gains[0]
    standard_errors = np.sqrt(sonar_gains.var(axis=1, ddof=1) * (1 / 5 + 1 / 4))
    half_widths = stats.t.isf(0.025 / 2, 4) * standard_errors
    expected = [(sonar_gains.mean(axis=1) + sign * half_widths).max() for sign in (0, -1, 1)]
    assert intervals.loc[6, "mlp"].tolist() == pytest.approx(expected, abs=1e-3)


def test_best_of_many_equal_losses_is_not_a_significant_lead():
    arms = [("mlp", "standard"), *[("mlp", f"loss {index}") for index in range(40)]]
    results = make_synthetic_results(noise=0.02, arms=arms, datasets=["sonar"])
    row = build_scorecard(results).loc[6, "mlp"]
    assert row["estimate"] > 1
    assert row["verdict"] == "undecided"


@pytest.mark.parametrize(
    ("query", "expected_claims"),
    [
        ("model == 'svm'", {5, 11, 12}),
        ("model == 'mlp' and loss != 'selected'", {5, 6, 7, 8, 11}),
        ("model == 'adaboost'", {10}),
        ("loss == 'standard'", {9, 10}),
        ("loss == 'a'", {4}),
        ("dataset == 'iono' and model == 'mlp'", {5, 8, 11, 12}),
    ],
)
def test_claim_with_missing_arms_or_datasets_is_not_tested(query, expected_claims):
    scorecard = build_scorecard(make_synthetic_results().query(query))
    assert list(scorecard.index.unique("claim")) == ALL_CLAIMS
    assert set(get_tested_index(scorecard).unique("claim")) == expected_claims
    assert "nan" not in format_scorecard(scorecard).to_string().lower()


@pytest.mark.parametrize(("query", "claim"), [("dataset != 'wdbc'", 9), ("model != 'mlp'", 10)])
def test_claim_9_requires_all_datasets_and_claim_10_all_models(query, claim):
    results = make_synthetic_results(get_supporting_gain, arms=BASELINES)
    assert build_scorecard(results.query(query))["verdict"][claim, "accuracy"] == "not tested"


def test_single_fold_gives_an_estimate_but_no_verdict():
    results = make_synthetic_results(get_supporting_gain)
    scorecard = build_scorecard(results.query("dataset == 'sonar' and fold == 0"))
    assert set(scorecard["verdict"]) == {"undecided", "not tested"}
    assert scorecard["estimate"][6, "mlp"] == pytest.approx(0.5, abs=0.05)


def test_table_without_times_or_objectives_tests_only_accuracy():
    datasets = ["sonar", "wdbc", "iono", "breast"]
    results = make_synthetic_results(get_supporting_gain, datasets=datasets)
    results = results.drop(columns=["seconds", "objective", "mm_objective"])
    verdicts = build_scorecard(results)["verdict"]
    assert {*verdicts[[4, 11]], verdicts[9, "time"], verdicts[10, "time"]} == {"not tested"}
    assert set(verdicts[[5, 6, 7, 8, 12]]) == {"supported"}


def test_table_without_the_columns_of_a_study_raises():
    with pytest.raises(ValueError, match="lacks the columns"):
        build_scorecard(pd.DataFrame({"accuracy": [0.9]}))


def test_scorecard_of_a_benchmark_with_user_defined_losses():
    def build_identity(F, y):
        return np.eye(len(y))

    def average_with_identity(F, y):
        return (F + np.eye(len(y))) / 2

    results = benchmark(
        {"identity": build_identity, "halved": average_with_identity},
        models=["svm"],
        datasets=["sonar", "heart"],
        repeats=1,
        grid=SMALL_GRID,
        progress=False,
    )

    scorecard = build_scorecard(results.query("loss != 'halved'"))
    assert scorecard.loc[(5, "svm"), ["estimate", "verdict"]].tolist() == [0, "supported"]

    means = results.groupby("loss")["accuracy"].mean()
    expected_gain = 100 * (means["halved"] - means["standard"])
    scorecard = build_scorecard(results.query("loss != 'identity'"))
    assert scorecard["estimate"][5, "svm"] == pytest.approx(expected_gain)
    assert set(get_tested_index(scorecard)) == {(5, "svm"), (11, "svm")}


def test_custom_loss_without_an_mm_objective_does_not_test_claim_4():
    def compute_squared_hinge(outputs, y, F):
        return ((1 - y * outputs).clip(min=0) ** 2).sum()

    X, y = load("heart", return_X_y=True)
    losses = {"squared": CustomLoss(compute_squared_hinge)}
    options = {"models": "svm-pso", "grid": SMALL_GRID, "progress": False}
    results = nested_cv(X[:40], y[:40], losses=losses, **options)
    verdicts = build_scorecard(results)["verdict"]
    assert verdicts[4, "svm-pso"] == "not tested"
    assert verdicts[5, "svm-pso"] == "undecided"


def test_regression_results_test_only_time():
    X, y = load("yacht", return_X_y=True)
    results = nested_cv(X[:60], y[:60], losses=["density"], grid=SMALL_GRID, progress=False)
    assert set(get_tested_index(build_scorecard(results)).unique("claim")) == {11}
