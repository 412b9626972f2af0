"""A reduced holdout experiment, and the comparisons on tables with known results."""

import numpy as np
import pandas as pd
import pytest
from experiments import contrasts, holdout_studies, report, storage
from joblib import parallel_config
from pandas.testing import assert_frame_equal
from scipy import stats


def test_recomputed_repeat_equals_the_stored_one(tmp_path, monkeypatch):
    grids = {"standard": {"C": [0.1, 1]}, "signed": {"loss": ["signed"]}}
    experiment = holdout_studies.Experiment(
        "svm", ["heart", "sonar"], 2, holdout_studies.draw_flipped_folds, lambda _: grids
    )
    monkeypatch.setitem(holdout_studies.EXPERIMENTS, "small", experiment)
    monkeypatch.setattr(storage, "RESULTS_DIRECTORY", tmp_path)
    with parallel_config("sequential"):
        storage.write_result("small", *holdout_studies.run_experiment("small"))
    stored = storage.read_result("small")
    assert len(stored.drop_duplicates([*contrasts.FOLD_COLUMNS, "loss"])) == 2 * 2 * 5 * 2
    columns = ["fold", "loss", "accuracy", "inner_score"]
    first_repeat, second_repeat = (
        rows[columns].reset_index(drop=True)
        for _, rows in stored.query("dataset == 'sonar'").groupby("repeat")
    )
    recomputed = holdout_studies.compute_table(experiment, ["sonar"], repeat_count=1)
    assert_frame_equal(recomputed[columns], first_repeat)
    assert not first_repeat.equals(second_repeat)


def test_selection_uses_the_inner_score_and_not_the_test_score():
    table = pd.DataFrame(
        {
            "dataset": "a",
            "model": "mlp",
            "repeat": [0, 0, 1, 1],
            "fold": 0,
            "loss": ["p", "q"] * 2,
            "inner_score": [0.7, 0.8, 0.9, 0.6],
            "accuracy": [0.9, 0.5, 0.4, 0.8],
        }
    )
    selected = contrasts.select_best_arm(table, "either", ["p", "q"])
    assert selected["accuracy"].tolist() == [0.5, 0.4]


def test_independent_draws_get_the_ordinary_paired_t_test():
    scores = np.random.default_rng(0).uniform(0.7, 0.9, (2, 8))
    table = pd.DataFrame(
        {
            "dataset": "a",
            "model": "mlp",
            "loss": np.repeat(["standard", "signed"], 8),
            "repeat": list(range(8)) * 2,
            "fold": 0,
            "n_train": 300,
            "n_test": 2000,
            "accuracy": scores.ravel(),
        }
    )
    expected = stats.ttest_rel(scores[1], scores[0])
    expected_bounds = list(expected.confidence_interval())
    interval = report.compute_t_interval(contrasts.compute_differences(table, "signed", "standard"))
    for row in interval, contrasts.summarize_draws(table).iloc[1]:
        assert (row["low"], row["high"]) == pytest.approx(expected_bounds, abs=1e-5)
        assert row["p_value"] == pytest.approx(expected.pvalue, abs=1e-4)
