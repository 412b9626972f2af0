"""nested_cv against scikit-learn's own tools and the estimators fitted by hand."""

import json
import logging
import os
import random

import joblib
import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal
from sklearn import metrics
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_info

from corrloss import CorrelatedSVC, Terms
from corrloss.losses import LOSSES
from corrloss.nn import CorrelatedMLPClassifier
from corrloss.study import Study, nested_cv, run_studies
from corrloss.study.grids import FAMILIES, GRIDS, ModelFamily

X, y = make_classification(90, 5, flip_y=0.15, weights=[0.6], random_state=0)
X = X * [1, 10, 100, 0.1, 1] + 50
SMALL_GRID = {
    "C": [0.3, 3],
    "gamma": ["1/d"],
    "similarity": ["gaussian"],
    "neighbor_mass": [1, 4],
    "hidden_layer_sizes": [(4,)],
    "epochs": [1, 3],
    "n_estimators": [2, 5],
}
SCORERS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "f1": "f1",
    "auc": "roc_auc",
}


def run_small_study(X=X, y=y, **options):
    """A small study, without the columns that hold times."""
    defaults = {"losses": ["smooth"], "grid": SMALL_GRID, "outer_cv": 3, "inner_cv": 2}
    results = nested_cv(X, y, **defaults | options)
    return results.drop(columns=results.filter(like="seconds").columns)


def add_scaler(estimator):
    return Pipeline([("scale", StandardScaler()), ("model", estimator)])


def assert_matches_grid_search(
    results, estimator, grid, scoring, X=X, y=y, scorers=SCORERS, sign=1
):
    """Each fold's selection and scores are those of GridSearchCV, with the splitters below."""
    for row, (train, test) in zip(results.to_dict("records"), OUTER.split(X, y > 0), strict=True):
        inner = list(INNER.split(X[train], y[train] > 0))
        search = GridSearchCV(estimator, grid, scoring=scoring, cv=inner).fit(X[train], y[train])
        best = {key.rpartition("__")[2]: value for key, value in search.best_params_.items()}
        assert json.loads(row["params"]) == best
        assert row["inner_score"] == pytest.approx(sign * search.best_score_, rel=1e-4)
        assert (row["n_train"], row["n_test"]) == (len(train), len(test))
        for column, name in scorers.items():
            expected = metrics.get_scorer(name)(search.best_estimator_, X[test], y[test])
            assert abs(row[column]) == pytest.approx(abs(expected), rel=1e-4)


OUTER = StratifiedKFold(3, shuffle=True, random_state=1)
INNER = StratifiedKFold(2, shuffle=True, random_state=2)
SPLITTERS = {"outer_cv": OUTER, "inner_cv": INNER, "losses": ["standard"]}


@pytest.mark.parametrize(
    ("scoring", "class_weight"),
    [
        ("accuracy", None),
        ("balanced_accuracy", "balanced"),
        ("f1", {0: 1, 1: 3}),
        ("roc_auc", None),
        ("average_precision", None),
    ],
)
def test_standard_svm_selects_and_scores_as_grid_search(scoring, class_weight):
    grid = {"C": [0.1, 1, 10], "gamma": [0.05, 0.8]}
    options = {"scoring": scoring, "class_weight": class_weight}
    results = run_small_study(grid=grid | {"tol": [1e-7]}, **options, **SPLITTERS)
    reference = {f"model__{key}": values for key, values in (grid | {"tol": [1e-7]}).items()}
    scorers = SCORERS | ({scoring: scoring} if scoring == "average_precision" else {})
    svc = add_scaler(SVC(class_weight=class_weight))
    assert_matches_grid_search(results, svc, reference, scoring, scorers=scorers)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (KNeighborsClassifier(), {"n_neighbors": [1, 5]}),  # tied probabilities in the AUC
        (FixedThresholdClassifier(LogisticRegression()), {"threshold": [0.2, 0.8]}),
        (SGDClassifier(random_state=0), {"alpha": [0.1]}),  # its `loss` is not ours
    ],
)
def test_own_estimator_selects_and_scores_as_grid_search(estimator, grid):
    results = run_small_study(models={"own": (estimator, grid)}, **SPLITTERS | {"losses": None})
    reference = {f"model__{key}": values for key, values in grid.items()}
    assert_matches_grid_search(results, add_scaler(estimator), reference, "accuracy")


def test_staged_adaboost_selects_and_scores_as_grid_search():
    grid = {"n_estimators": [1, 3, 8], "random_state": [0]}
    results = run_small_study(models="adaboost", grid=grid, **SPLITTERS | {"losses": None})
    reference = {f"model__{key}": values for key, values in grid.items()}
    assert_matches_grid_search(results, add_scaler(AdaBoostClassifier()), reference, "accuracy")


def test_svr_selects_and_scores_as_grid_search():
    X, target = make_friedman1(80, 5, noise=1, random_state=0)
    target -= 14
    grid = {"C": [0.1, 10], "gamma": [0.05, 0.8], "epsilon": [0.1], "tol": [1e-7]}
    options = {
        "outer_cv": SignStratifiedSplitter(OUTER),
        "inner_cv": SignStratifiedSplitter(INNER),
        "losses": ["standard"],
    }
    results = run_small_study(X, target, grid=grid, **options)
    svr = add_scaler(TransformedTargetRegressor(SVR(), transformer=StandardScaler()))
    reference = {f"model__regressor__{key}": values for key, values in grid.items()}
    scorers = {"rmse": "neg_root_mean_squared_error", "mae": "neg_mean_absolute_error", "r2": "r2"}
    assert_matches_grid_search(
        results, svr, reference, scorers["rmse"], X, target, scorers, sign=-1
    )


class SignStratifiedSplitter:
    def __init__(self, cv):
        self.cv = cv

    def split(self, X, y, groups):
        return self.cv.split(X, y > 0)


def test_regression_does_not_depend_on_the_units():
    X, target = make_friedman1(60, 5, noise=1, random_state=0)
    options = {"losses": None, "models": ["svm", {"ridge": (Ridge(), {"alpha": [1, 100]})}]}
    small, large = (
        run_small_study(X, target / 1000, **options),
        run_small_study(X, target * 1000 + 5, **options),
    )
    assert [*small["loss"].unique()] == ["standard", "coupled", "density", "smooth", "selected"]
    assert small["params"].equals(large["params"])
    np.testing.assert_allclose(small["rmse"] * 1e6, large["rmse"], rtol=1e-2)


@pytest.mark.parametrize(
    ("model", "estimator"),
    [("svm", CorrelatedSVC()), ("svm-pso", CorrelatedSVC()), ("mlp", CorrelatedMLPClassifier())],
)
def test_rows_are_those_of_the_estimators_fitted_by_hand(model, estimator):
    options = {"losses": ["coupled", "smooth"], "grid": SMALL_GRID | {"gamma": [0.2]}, "repeats": 2}
    study = Study(X, y, models=model, outer_cv=2, inner_cv=2, **options)
    folds = {(fold.repeat, fold.number): fold for fold in study.folds}
    for row in run_studies([study]).itertuples():
        fold = folds[row.repeat, row.fold]
        train, test = fold.outer
        params = json.loads(row.params) | {"loss": row.loss, "random_state": fold.seed}
        params |= {"solver": "pso"} if model == "svm-pso" and row.loss != "standard" else {}
        fitted = add_scaler(clone(estimator).set_params(**params)).fit(X[train], y[train])
        assert row.accuracy == fitted.score(X[test], y[test])
        auc = metrics.roc_auc_score(y[test], fitted.decision_function(X[test]))
        assert row.auc == pytest.approx(auc, abs=0.005)
        if model != "mlp":
            assert row.objective == pytest.approx(fitted[-1].objective_, rel=1e-2)


def test_swarm_runs_one_repeat_at_the_standard_settings_beside_mm():
    results = run_small_study(models=["svm", "svm-pso"], losses=["coupled"], repeats=2)
    arms = dict(iter(results.query("repeat == 0").groupby(["model", "loss"])))
    assert set(results.query("model == 'svm-pso'")["repeat"]) == {0}
    standard, swarm = arms["svm", "standard"], arms["svm-pso", "coupled"]
    assert [*arms["svm-pso", "standard"]["accuracy"]] == [*standard["accuracy"]]
    for standard_params, swarm_params in zip(standard["params"], swarm["params"], strict=True):
        assert json.loads(standard_params).items() < json.loads(swarm_params).items()
    assert (swarm["mm_objective"] != swarm["objective"]).all()


def test_selected_has_the_best_inner_score_and_prefers_standard_in_a_tie():
    results = run_small_study(losses=None)
    assert [*results["loss"].unique()] == [*LOSSES, "selected"]
    for _, rows in results.set_index("loss").groupby("fold"):
        best = rows["inner_score"].round(10).idxmax()
        assert json.loads(rows.at["selected", "params"])["loss"] == best
        assert rows.at["selected", "auc"] == rows.at[best, "auc"]
    alone = run_small_study(losses=["selected"]).query("loss == 'selected'")
    assert [*alone["params"]] == [*results.query("loss == 'selected'")["params"]]
    tied = run_small_study(losses=[{"same": lambda F, y: np.eye(len(F))}, "selected"]).set_index(
        "loss"
    )
    assert [*tied.loc["same", "accuracy"]] == [*tied.loc["standard", "accuracy"]]
    assert {json.loads(p)["loss"] for p in tied.loc["selected", "params"]} == {"standard"}


def test_own_loss_and_own_pipeline_equal_the_built_in_ones():
    grid = {"model__C": [0.3, 3], "model__neighbor_mass": [1, 4]}
    models = {"svm": (add_scaler(CorrelatedSVC(gamma=0.2)), grid)}
    own = run_small_study(models=models, losses={"density": lambda F, y: np.diag(F.sum(axis=1))})
    built_in = run_small_study(losses=["density"])
    columns = ["loss", "accuracy", "inner_score", "objective"]
    assert_frame_equal(own[columns[:3]], built_in[columns[:3]])
    assert "neighbor_mass" not in own["params"][0] and "neighbor_mass" in own["params"][1]


def test_own_estimator_shares_work_and_standard_is_not_crossed_with_f():
    calls = []

    class RecordingSVC(CorrelatedSVC):
        def grid_outputs(self, X, y, X_test, candidates):
            calls.append([params["loss"] for params in candidates])
            return super().grid_outputs(X, y, X_test, candidates)

    run_small_study(models={"own": (RecordingSVC(), {"C": [1, 2], "neighbor_mass": [1, 2, 4]})})
    assert calls == [["standard"] * 2 + ["smooth"] * 6] * 6


def test_shuffled_labels_score_at_chance():
    rng = np.random.default_rng(0)
    studies = [
        Study(X, rng.permutation(np.arange(90) % 2), losses=["standard"], outer_cv=3, dataset=k)
        for k in range(20)
    ]
    results = run_studies(studies)
    assert results["accuracy"].mean() == pytest.approx(0.5, abs=0.035)
    assert results["inner_score"].mean() > 0.535  # what a leak from the search would give


def test_a_repeat_depends_on_no_other_repeat_model_or_loss():
    forest = {"forest": (RandomForestClassifier(2), {})}
    full = run_small_study(models=["svm", "mlp", forest], losses=["signed", "smooth"], repeats=2)
    subset = run_small_study(models=[forest, "mlp", "svm"]).set_index(
        ["model", "loss", "repeat", "fold"]
    )
    assert_frame_equal(subset, full.set_index(subset.index.names).loc[subset.index], atol=1e-9)
    first, second = (set(rows["auc"]) for _, rows in full.groupby("repeat"))
    assert first != second


def test_warnings_are_reissued_from_the_search():
    models = {"short": (LogisticRegression(max_iter=1), {})}
    with pytest.warns(ConvergenceWarning, match="'short' gave 9 × ConvergenceWarning"):
        results = run_small_study(models=models)
    assert [*results["n_warnings"]] == [3, 3, 3]


def test_global_state_is_unchanged():
    def get_global_state():
        generators = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
        threads = torch.get_num_threads(), [pool["num_threads"] for pool in threadpool_info()]
        return (
            generators,
            torch.get_rng_state().tolist(),
            threads,
            os.getcwd(),
            [*logging.root.handlers],
        )

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    before, copy = get_global_state(), X.copy()
    run_small_study(models=["svm", "mlp", "adaboost", {"forest": (RandomForestClassifier(2), {})}])
    after = get_global_state()
    torch.set_num_threads(threads)
    assert after == before and np.array_equal(X, copy)


@pytest.mark.slow
def test_workers_give_the_same_table_and_their_warnings():
    short = {"short": (LogisticRegression(max_iter=1), {})}
    options = {"models": ["svm", "svm-pso", "mlp", short], "losses": {"own": lambda F, y: F * F}}
    tables = []
    for n_jobs in (1, 2):
        with pytest.warns(ConvergenceWarning, match="'short'"):
            tables.append(run_small_study(n_jobs=n_jobs, **options))
    # Freshly compiled and cached machine code can differ in the last bit.
    assert_frame_equal(*tables, rtol=1e-10, atol=0)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_table():
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    loopback["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"models": ["svm", "adaboost"], "repeats": 2}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        with joblib.parallel_config(backend="dask"):
            results = run_small_study(**options)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) >= 12
    assert_frame_equal(results, run_small_study(**options), rtol=1e-10, atol=0)


@pytest.mark.parametrize("model", ["svm", "svm-pso"])
def test_the_identity_as_terms_is_run_as_the_standard_loss(model):
    results = run_small_study(models=model, losses={"identity": Terms(identity=1)})
    standard, identity = (
        rows.drop(columns="loss").reset_index(drop=True)
        for _, rows in results.groupby("loss", sort=False)
    )
    assert_frame_equal(identity, standard)


def test_a_model_family_needs_only_its_row(monkeypatch):
    estimator_path = "sklearn.neighbors:KNeighborsClassifier"
    family = ModelFamily("classification", estimator_path, {"n_neighbors": [3]})
    monkeypatch.setitem(FAMILIES, "knn", family)
    monkeypatch.setitem(GRIDS, "knn", family.grid)  # as importing grids.py does
    expected = run_small_study(models={"knn": (KNeighborsClassifier(), family.grid)})
    assert_frame_equal(run_small_study(models="knn"), expected)
