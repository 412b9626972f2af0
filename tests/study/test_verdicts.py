"""Studies whose verdicts could be wrong without an error."""

import threading
import time
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from experiments import coverage
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut
from torch.nn.functional import binary_cross_entropy_with_logits

from corrloss.study import Study, nested_cv, summarize

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
y = np.arange(200) % 2
SINGLE_CANDIDATE = {"C": [1], "gamma": ["1/d"], "similarity": ["gaussian"], "neighbor_mass": [2]}


def run_small_study(y=y, **options):
    return nested_cv(X, y, **{"losses": ["density"], "grid": SINGLE_CANDIDATE} | options)


def test_few_groups_get_new_partitions_and_none_counts_twice():
    sites = RNG.choice(8, 200, p=np.arange(1, 9) / 36)
    folds = Study(X, y, groups=sites, repeats=10).folds
    tests = [frozenset(sites[fold.outer[1]]) for fold in folds]
    assert len({frozenset(tests[k : k + 5]) for k in range(0, 50, 5)}) >= 8
    row = summarize(run_small_study(groups=sites, repeats=10)).iloc[1]
    assert row["folds"] == len(set(tests)) < 50
    # The interval's t has the degrees of freedom of eight sites.
    t = abs(row["difference"]) / (row["high"] - row["difference"]) * stats.t.isf(0.025, 7)
    assert row["p_value"] == pytest.approx(2 * stats.t.sf(t, 7)) != 1


def test_groups_of_unequal_size_make_even_folds():
    groups = np.repeat(np.arange(25), [30] * 5 + [2, 3] * 10)
    sizes = [len(fold.outer[1]) for fold in Study(X, y, groups=groups, repeats=5).folds]
    assert 30 <= min(sizes) <= max(sizes) <= 60


def test_groups_of_one_class_are_stratified():
    for fold in Study(X, np.arange(200) < 50, groups=np.arange(200) // 10, repeats=3).folds:
        assert (fold.outer[1] < 50).sum() == 10


def test_ties_prove_nothing_and_a_majority_baseline_is_reported():
    summary = summarize(run_small_study(np.arange(200) < 6, repeats=3))
    assert [*summary["verdict"]] == [
        "baseline, no better than the majority class",
        "no difference found",
    ]
    assert summary["difference"][1] == 0 and summary["high"][1] >= 3 / 200
    assert summarize(run_small_study(X[:, 0] > 0))["verdict"][0] == "baseline"


@pytest.mark.parametrize("design", ["plain", "8 groups"])
def test_with_50_rows_a_gain_of_3_points_is_not_called_equivalent(design):
    rates = coverage.count_outcomes(design, 50, draw_count=30).query(
        "gain == 0.03 and repeats == 10"
    )
    corrected, uncorrected = rates.to_dict("records")
    assert corrected["equivalent"] == 0 and corrected["covered"] >= 28
    assert uncorrected["equivalent"] >= 3


@pytest.mark.parametrize("change", [{"random_state": 1}, {"y": 1 - y}])
def test_unrelated_studies_are_not_paired_but_old_tables_are(change):
    joined = pd.concat(
        [
            run_small_study(),
            run_small_study(**change).query("loss == 'density'").assign(loss="other"),
        ]
    )
    with pytest.raises(ValueError, match="different folds or labels"):
        summarize(joined)
    old = joined.drop(columns=["split", "n_groups", "n_rarest", "majority"])
    assert summarize(old)["difference"][1:].notna().all()


@pytest.mark.parametrize("short", ["standard", "density"])
def test_mean_and_difference_agree_when_an_arm_has_fewer_folds(short):
    results = run_small_study(repeats=4)
    results = results[(results["loss"] != short) | (results["repeat"] == 0)]
    results = results.assign(accuracy=results["accuracy"] + 0.2 * (results["repeat"] == 0))
    base, arm = summarize(results).to_dict("records")
    assert arm["mean"] - base["mean"] == pytest.approx(arm["difference"]) and arm["folds"] == 5


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "f1", "outer_cv": LeaveOneGroupOut(), "groups": np.arange(200) % 20},
        {"scoring": "recall", "outer_cv": LeaveOneGroupOut(), "groups": np.arange(200) % 20},
        {"scoring": make_scorer(f1_score), "outer_cv": LeaveOneOut()},
        {"scoring": "auc", "outer_cv": LeaveOneOut()},
        {"scoring": "r2", "outer_cv": LeaveOneOut(), "y": X[:, 0]},
    ],
)
def test_a_score_that_the_folds_leave_undefined_is_refused_before_the_run(options):
    with pytest.raises(ValueError, match="undefined on a test fold"):
        Study(**{"X": X, "y": y} | options)


def test_an_undefined_score_that_was_not_tuned_is_missing():
    results = run_small_study(outer_cv=LeaveOneGroupOut(), groups=np.arange(200) % 8, inner_cv=2)
    assert results[["f1", "auc", "balanced_accuracy"]].isna().all(axis=None)


@pytest.mark.parametrize(
    "config", [{"transform_output": "pandas"}, {"enable_metadata_routing": True}]
)
def test_scikit_learns_global_settings_change_nothing(config):
    def compute_scores():
        options = {"models": ["svm", "adaboost"], "grid": SINGLE_CANDIDATE | {"n_estimators": [3]}}
        frame = pd.DataFrame(X).mask(X > 2).assign(town=[*"abcd"] * 50)
        tables = (
            nested_cv(frame, y, losses=["density"], **options),
            run_small_study(X[:, 0] + X[:, 1]),
        )
        return pd.concat(tables).filter(["auc", "rmse", "inner_score"])

    with config_context(**config):
        changed = compute_scores()
    assert_frame_equal(changed, compute_scores())


class WarningClassifier(DummyClassifier):
    threads = set()  # noqa: RUF012

    def fit(self, X, y):
        self.threads.add(threading.get_ident())
        time.sleep(0.005)
        if self.strategy == "uniform":
            warnings.warn("a warning", stacklevel=1)
        return super().fit(X, y)


def test_workers_that_are_threads_count_their_own_warnings():
    models = {name: (WarningClassifier(strategy=name), {}) for name in ("uniform", "prior")}
    with joblib.parallel_config("threading"), pytest.warns(match="'uniform' gave 20 × UserWarning"):
        results = nested_cv(X, y, models=models, n_jobs=4)
    assert [*results["n_warnings"]] == [4] * 5 + [0] * 5 and len(WarningClassifier.threads) > 1


@pytest.mark.slow
def test_joblibs_multiprocessing_backend_runs():
    with joblib.parallel_config("multiprocessing"):
        assert [*run_small_study(n_jobs=2)["accuracy"]] == [*run_small_study()["accuracy"]]


def test_too_many_rows_are_refused_before_the_search():
    with pytest.raises(MemoryError, match="120,000 rows"):
        Study(RNG.normal(size=(150_000, 2)), np.arange(150_000) % 2)


def test_a_list_of_splits_is_used_as_it_is():
    splits = [(np.arange(150), np.arange(150, 200)), (np.arange(20, 200), np.arange(20))]
    assert [*run_small_study(outer_cv=iter(splits))["n_test"]] == [50, 50, 20, 20]
    with pytest.raises(ValueError, match="tests on training rows"):
        run_small_study(outer_cv=[(np.arange(150), np.arange(100, 200))])


def test_a_metric_or_a_criterion_as_the_wrong_argument_is_refused():
    with pytest.raises(ValueError, match="make_scorer"):
        Study(X, y, scoring=f1_score)
    for criterion in binary_cross_entropy_with_logits, lambda logits, y: ((logits - y) ** 2).mean():
        with pytest.raises(ValueError, match="use CustomLoss"):
            run_small_study(losses={"mine": criterion})


@pytest.mark.parametrize("model", ["svm", "mlp"])
def test_a_formula_in_the_outputs_is_refused_at_planning(model):
    with pytest.raises(ValueError, match="use CustomLoss"):
        Study(X, y, models=model, losses={"hinge": lambda f, y: (1 - y * f).clip(min=0)})


@pytest.mark.parametrize(
    ("row_count", "settings"),
    [(13_000, {"models": ["svm-pso"]}), (30_000, {"grid": {"similarity": [np.corrcoef]}})],
)
def test_a_refit_past_its_memory_limit_is_refused_at_planning(row_count, settings):
    features = np.random.default_rng(0).normal(size=(row_count, 2))
    labels = np.arange(row_count) % 2
    assert Study(features[:1000], labels[:1000], **settings).folds
    with pytest.raises(MemoryError, match="GiB"):
        Study(features, labels, **settings)
