"""The statistics against arithmetic done by hand, and on data where nothing differs."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal

from corrloss.study import (
    compare_datasets,
    plot_differences,
    read_results,
    summarize,
    to_latex,
    write_table,
)
from corrloss.study._reports.statistics import adjust_holm


def make_results(scores, score="accuracy", dataset="data", model="svm"):
    """Results with the given scores for each loss, and n_test / n_train = 1/2."""
    shared = {"dataset": dataset, "model": model, "repeat": 0, "n_train": 20, "n_test": 10}
    return pd.DataFrame(
        shared | {"loss": loss, "fold": fold, score: value}
        for loss, values in scores.items()
        for fold, value in enumerate(values)
    )


def compute_t2_tail(t):
    """P(T > t) with two degrees of freedom has a closed form."""
    return (1 - t / np.sqrt(2 + t * t)) / 2


@pytest.mark.parametrize(("score", "min_error"), [("r2", 0), ("accuracy", 3 / 1.96 / 30)])
def test_summary_by_hand(score, min_error):
    # Differences 0.01, 0.03, 0.05: mean 0.03, s² = 0.0004, corrected by 1/3 + 1/2. 30 rows.
    scores = {"standard": [0.7, 0.8, 0.6], "new": [0.71, 0.83, 0.65], "other": [0.8, 0.7, 0.6]}
    results = make_results(scores, score).sample(frac=1, random_state=0)
    row = summarize(results, score).set_index("loss").loc["new"]
    error = np.sqrt(0.0004 * 5 / 6 + min_error**2)
    expected = {
        "mean": 0.73,
        "difference": 0.03,
        "low": 0.03 - 4.302653 * error,
        "high": 0.03 + 4.302653 * error,
        "p_value": 2 * compute_t2_tail(0.03 / error),
        "p_holm": min(1, 4 * compute_t2_tail(0.03 / error)),
        "p_better": compute_t2_tail(-0.02 / error),
        "p_equivalent": compute_t2_tail(0.02 / error) - compute_t2_tail(0.04 / error),
        "p_worse": compute_t2_tail(0.04 / error),
    }
    assert row[[*expected]].to_dict() == pytest.approx(expected)
    assert row["verdict"] == "no difference found"


@pytest.mark.parametrize(
    ("shift", "p_value", "probabilities", "verdict"),
    [
        (0, 1, [0, 1, 0], "equivalent"),
        (2**-8, 0, [0, 1, 0], "equivalent"),
        (0.125, 0, [1, 0, 0], "better"),
        (-0.125, 0, [0, 0, 1], "worse"),
    ],
)
def test_zero_variance_in_a_score_that_counts_no_rows(shift, p_value, probabilities, verdict):
    standard = np.array([0.5, 0.75, 0.625])
    row = summarize(make_results({"standard": standard, "new": standard + shift}, "r2"), "r2").iloc[
        1
    ]
    assert [*row[["low", "high", "p_value", "verdict"]]] == [shift, shift, p_value, verdict]
    assert [*row[["p_better", "p_equivalent", "p_worse"]]] == probabilities


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_errors_are_better_when_lower_and_their_region_is_relative(unit):
    standard = np.array([9, 10, 11]) * unit
    scores = {"standard": standard, "near": standard * 0.995, "less": standard * 0.8}
    summary = summarize(make_results(scores, "rmse"))
    assert [*summary["verdict"]] == ["baseline", "equivalent", "better"]
    assert summary["rope"][1] == pytest.approx(0.1 * unit)


def test_baselines_and_missing_folds():
    svm = make_results({"standard": [0.5, 0.6, 0.7], "new": [0.6, 0.8], "one": [0.9]})
    results = pd.concat([svm, make_results({"standard": [0.4, 0.4, 0.4]}, model="tree")])
    summary = summarize(results)
    assert summary["difference"][1] == pytest.approx(0.15)
    assert [*summary["verdict"][2:]] == ["not compared", "baseline"]
    assert summarize(results, baseline=("svm", "standard"))["difference"][3] == pytest.approx(-0.2)


def test_holm_by_hand_and_its_families():
    adjusted = adjust_holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.6])
    scores = {"standard": [0.7, 0.8, 0.6], "new": [0.71, 0.83, 0.65]}
    results = pd.concat([make_results(scores, dataset=name) for name in "ab"])
    pooled, separate = summarize(results), summarize(results, holm_within=["dataset"])
    np.testing.assert_allclose(pooled["p_holm"], np.minimum(1, 2 * pooled["p_value"]))
    np.testing.assert_allclose(separate["p_holm"], separate["p_value"])


def test_holm_limits_the_false_positives_of_a_whole_table():
    rng = np.random.default_rng(0)
    # Folds with correlation n_test / n = 1/3, as the correction assumes.
    scores = rng.normal(size=(400, 7, 1)) + np.sqrt(2) * rng.normal(size=(400, 7, 10))
    names = ["standard", *"abcdef"]
    results = [
        make_results(dict(zip(names, s, strict=True)), dataset=k) for k, s in enumerate(scores)
    ]
    summary = summarize(pd.concat(results), holm_within=["dataset"])
    assert 0.025 < (summary["p_value"].dropna() < 0.05).mean() < 0.075
    assert (
        summary["verdict"].isin(["better", "worse"]).groupby(summary["dataset"]).any().mean() < 0.08
    )


def test_comparison_across_data_sets_by_hand():
    results = pd.concat(
        make_results(
            {"standard": [0.5] * 2, "good": [0.5 + k / 100] * 2, "bad": [0.5 - k / 100] * 2},
            dataset=k,
        )
        for k in range(1, 7)
    )
    rows = compare_datasets(results).set_index("loss")
    assert rows["mean_rank"].to_dict() == {"standard": 2, "good": 1, "bad": 3}
    assert [*rows.loc["bad", ["wins", "ties", "defeats"]]] == [0, 0, 6]
    # Six wins in six: 2/2⁶. Friedman's χ² is 12 on two degrees of freedom, so p = e⁻⁶.
    expected = {"mean_gain": 0.035, "p_value": 2 / 64, "p_holm": 4 / 64, "p_friedman": np.exp(-6)}
    assert rows.loc["good", [*expected]].to_dict() == pytest.approx(expected)
    errors = compare_datasets(results.rename(columns={"accuracy": "rmse"})).set_index("loss")
    assert errors.at["good", "mean_gain"] == pytest.approx(-0.07)
    tied = compare_datasets(results.assign(accuracy=0.5))
    assert (tied[["p_value", "p_friedman"]][1:] == 1).all(axis=None)


def test_invalid_arguments_are_refused():
    results = make_results({"standard": [0.5, 0.6], "new": [0.6, 0.8]})
    for call, message in [
        (lambda: summarize(results.drop(columns="fold")), "lacks the columns"),
        (lambda: summarize(pd.concat([results, results])), "some folds twice"),
        (lambda: summarize(results, "auc"), "score='auc'"),
        (lambda: summarize(results, baseline="hinge"), "baseline='hinge'"),
        (lambda: summarize(results, alpha=5), "alpha must be"),
        (lambda: compare_datasets(results), "two data sets"),
        (lambda: plot_differences(results[:2]), "only baselines"),
        (lambda: write_table(results, "table.xls"), ".csv or .tex"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_names_survive_csv_and_a_plain_read_csv_is_summarised(tmp_path):
    scores = {"standard": [0.1 + 0.2, 0.6], 'a,"b"\n': [0.6, 0.8], "null": [np.nan, 0.7]}
    results = make_results(scores, dataset="NA", model="001")
    write_table(results, tmp_path / "results.csv")
    assert_frame_equal(read_results(tmp_path / "results.csv"), results, check_exact=True)
    plain = summarize(pd.read_csv(tmp_path / "results.csv"))
    np.testing.assert_allclose(plain["difference"], summarize(results)["difference"])


def test_latex_is_escaped(tmp_path):
    frame = pd.DataFrame({"p_%": [-0.5, np.nan]}, pd.Index([r"[a]\b&$#", "{~^}<"], name="my_loss"))
    write_table(frame, tmp_path / "table.tex", ".1f")
    assert (tmp_path / "table.tex").read_text().splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"my\_loss & p\_\% \\",
        r"\midrule",
        r"{[}a{]}\textbackslash{}b\&\$\# & $-0.5$ \\",
        r"\{\textasciitilde{}\textasciicircum{}\}\textless{} &  \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert r"$-50\%$" in to_latex(frame, ".0%")


def test_forest_plot_draws_the_intervals_and_keeps_dollars_as_text():
    name = r"$\nonsense{ to $5"  # as mathematics, this cannot be drawn
    results = make_results({"standard": [0.7, 0.8, 0.6], name: [0.71, 0.83, 0.65]}, score=name)
    ax = plot_differences(results, Figure().subplots(), score=name)
    ax.figure.savefig(io.BytesIO())
    assert [label.get_text() for label in ax.get_yticklabels()] == [name]
    row = summarize(results, name).iloc[1]
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 0], [row["low"], row["high"]])


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_a_callables_units_do_not_decide_the_verdict(unit):
    errors = {"standard": np.array([1, 1.1, 0.9]), "new": np.array([5, 5.2, 4.8])}
    results = make_results({loss: -unit * values for loss, values in errors.items()}, score="score")
    assert summarize(results, "score", holm_within="model")["verdict"][1] == "worse"


def test_folds_of_different_splits_are_not_paired():
    results = make_results({"standard": [0.7, 0.8], "new": [0.7, 0.9]})
    with pytest.raises(ValueError, match="different folds"):
        summarize(results.assign(n_test=[10, 10, 5, 5]))


def test_a_rewritten_table_keeps_its_permissions(tmp_path):
    path = tmp_path / "means.csv"
    path.touch(mode=0o600)
    write_table(make_results({"standard": [0.5, 1]}).groupby("loss")["accuracy"].mean(), path)
    assert (path.read_text(), path.stat().st_mode & 0o777) == (
        '"loss","accuracy"\n"standard",0.75\n',
        0o600,
    )


def test_names_that_a_spreadsheet_would_run_stay_text(tmp_path):
    names = ["=1+1", "@SUM(1)", "+a", "-b", "\tc", "'=quoted", "a\rb"]
    results = make_results(
        {name: np.random.default_rng(0).normal(size=5) for name in names}, "=score"
    )
    write_table(results, tmp_path / "results.csv")
    assert_frame_equal(read_results(tmp_path / "results.csv"), results, check_exact=True)
    with (tmp_path / "results.csv").open(newline="") as file:
        rows = [*csv.reader(file)]
    assert len(rows) == 1 + len(results)
    assert not [cell for row in rows for cell in row if re.match(r"[=@+\t]|-\D", cell)]


def test_a_link_a_missing_directory_and_a_failed_write(tmp_path):
    results, link = make_results({"standard": [0.5, 1]}), tmp_path / "link.csv"
    write_table(results, tmp_path / "new" / "real.csv")
    link.symlink_to(tmp_path / "new" / "real.csv")
    write_table(results[:1], link)
    assert link.is_symlink() and len(read_results(tmp_path / "new" / "real.csv")) == 1
    (tmp_path / "taken.csv").mkdir()
    with pytest.raises(IsADirectoryError) as failure:
        write_table(results, tmp_path / "taken.csv")
    assert failure.value.filename == str(tmp_path / "taken.csv")
    assert {file.name for file in tmp_path.iterdir()} == {"new", "link.csv", "taken.csv"}
