"""The confirmation's hypothesis tests, on simulated tables."""

import numpy as np
import pandas as pd
import pytest
from experiments import hypotheses
from scipy import stats


def simulate_results(gain, standard_deviation):
    """Return a table in which "signed" is better than every other arm by `gain`."""
    levels = [
        hypotheses.DATASETS,
        range(hypotheses.DRAW_COUNT),
        list(hypotheses.build_grids("any")),
    ]
    table = pd.MultiIndex.from_product(levels, names=["dataset", "repeat", "loss"]).to_frame(False)
    inner_scores, noise = np.random.default_rng(0).normal(0, standard_deviation, (2, len(table)))
    accuracy = 0.8 + noise + gain * (table["loss"] == "signed")
    return table.assign(model="mlp", fold=0, inner_score=inner_scores, accuracy=accuracy)


@pytest.mark.parametrize(
    ("gain", "standard_deviation", "is_confirmed", "expected_verdict"),
    [
        (0.0, 0.01, False, "ruled out"),
        (0.01, 0.01, True, "ruled out"),
        (0.03, 0.01, True, "met"),
        (0.01, 0.3, False, "undecided"),
    ],
)
def test_verdicts_on_known_gains(gain, standard_deviation, is_confirmed, expected_verdict):
    tests = hypotheses.compute_intervals(simulate_results(gain, standard_deviation))
    assert tests.loc["signed", "confirmed"].tolist() == [is_confirmed] * 4
    assert not tests.loc["same_class", "confirmed"].any()
    assert hypotheses.get_verdict(tests, "signed") == expected_verdict


def test_intervals_are_bonferroni_t_intervals_over_the_draws():
    table = simulate_results(0.01, 0.02)
    means = table.pivot_table("accuracy", "repeat", "loss")
    expected = stats.ttest_rel(means["signed"], means["standard"]).confidence_interval(1 - 0.05 / 8)
    row = hypotheses.compute_intervals(table).loc["signed"].loc["standard"]
    assert (row["low"], row["high"]) == pytest.approx(expected)


def test_test_rows_are_disjoint_from_training_rows_and_have_clean_labels(monkeypatch):
    row_indices = np.arange(3000)
    data = (row_indices[:, None], row_indices % 2)
    monkeypatch.setattr(hypotheses, "load", lambda *_, **__: data)
    (sample,) = hypotheses.draw_flipped_sample("any", np.random.default_rng(0))
    assert (len(sample.y), len(sample.y_test)) == (300, 2000)
    assert not np.isin(sample.X_test, sample.X).any()
    assert np.array_equal(sample.y_test, sample.X_test[:, 0] % 2)
    assert 0.13 < np.mean(sample.y != sample.X[:, 0] % 2) < 0.27
