"""The inputs of nested_cv: tables, groups, labels, and invalid arguments."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from corrloss.study import Study, nested_cv, run_studies

X, y = make_classification(60, 4, flip_y=0.2, weights=[0.6], random_state=0)
X = np.round(X * 8)
SMALL_STUDY = {"losses": ["standard"], "grid": {"C": [1], "gamma": ["1/d"]}, "outer_cv": 3}


def compute_scores(X=X, y=y, **options):
    return nested_cv(X, y, **SMALL_STUDY | options)[["accuracy", "f1", "auc"]]


@pytest.mark.parametrize(
    "labels",
    [
        np.where(y, "yes", "no"),
        y == 1,
        y + 0.5,
        (y + 1).tolist(),
        y.astype(object),
        pd.Series(np.where(y, "b", "a"), dtype="category", index=np.arange(60)[::-1]),
        pd.DataFrame({"y": pd.array(y, dtype="Int64")}),
    ],
)
def test_any_two_labels_give_the_same_scores(labels):
    assert_frame_equal(compute_scores(y=labels), compute_scores())


def test_class_weight_is_keyed_by_the_users_labels():
    named = compute_scores(y=np.where(y, "yes", "no"), class_weight={"no": 1, "yes": 9})
    assert_frame_equal(named, compute_scores(class_weight={0: 1, 1: 9}))
    assert_frame_equal(named, compute_scores(y=y + 0.5, class_weight={0.5: 1, 1.5: 9}))
    assert not named.equals(compute_scores())
    with pytest.warns(UserWarning, match="'knn' takes no class_weight"):
        compute_scores(models={"knn": (KNeighborsClassifier(), {})}, class_weight="balanced")


@pytest.mark.parametrize(
    "convert",
    [np.float32, np.int64, np.asfortranarray, sparse.csr_array, pd.DataFrame, np.ndarray.tolist],
)
def test_any_form_of_x_gives_the_same_scores(convert):
    assert_frame_equal(compute_scores(convert(X)), compute_scores())


def test_text_and_missing_values_are_handled_inside_each_fold():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.where(rng.random(X.shape) < 0.2, np.nan, X), columns=[*"abcd"])
    frame["town"] = np.where(rng.random(60) < 0.2, None, np.where(X[:, 0] > 0, "Ayr", "Ely"))
    frame.loc[0, "town"] = "seen once"
    numbers = (SimpleImputer(strategy="median"), [*"abcd"])
    text = (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["town"])
    reference = make_pipeline(
        make_column_transformer(numbers, text), StandardScaler(), LogisticRegression()
    )
    typed = frame.astype({"a": "Int64", "b": object, "town": "category"})
    for table in (frame, typed, frame.to_numpy()):
        models = {"logistic": (LogisticRegression(), {})}
        study = Study(table, y, models=models, scoring="neg_log_loss", outer_cv=3)
        splits = [fold.outer for fold in study.folds]
        expected = cross_val_score(reference, frame, y, cv=splits, scoring="neg_log_loss")
        np.testing.assert_allclose(run_studies([study])["neg_log_loss"], expected, rtol=1e-6)


def test_uninformative_columns_give_finite_scores():
    uninformative = {"constant": 0.1, "empty": np.nan, "word": "same"}
    assert compute_scores(pd.DataFrame(X).assign(**uninformative)).notna().all(axis=None)


@pytest.mark.parametrize("target", [y, X[:, 0] + 0.5])
def test_groups_do_not_overlap_in_outer_and_inner_folds(target):
    groups = np.array([f"patient {k % 15}" for k in range(60)])
    for fold in Study(X, target, groups=groups, repeats=2).folds:
        for train, test in [fold.outer, *fold.inner]:
            assert not set(groups[train]) & set(groups[test])
        assert sorted(np.concatenate([test for _, test in fold.inner])) == sorted(fold.outer[0])


@pytest.mark.parametrize(("model", "key"), [("svm", "svr"), ("svr", "svm")])
def test_integer_targets_are_regression_on_request_and_svm_means_svr(model, key):
    options = SMALL_STUDY | {"models": model, "grid": {key: {"C": [7]}}, "task": "regression"}
    results = nested_cv(X[:, 1:], X[:, 0], **options)
    assert "rmse" in results and results["params"].str.contains('"C": 7').all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": np.zeros(60)}, "only one class"),
        ({"y": 3 + np.arange(60) % 3}, "3 distinct integers.*task='regression'"),
        ({"y": np.arange(60) < 4}, "outer_cv has 5 folds, but only 4 rows of class True"),
        ({"y": np.arange(60) < 3, "outer_cv": 3}, "inner_cv has 3 folds, but only 2 rows"),
        ({"y": y[1:]}, "y must have an entry for each of the 60 rows"),
        ({"y": np.where(y, np.nan, 1)}, "y has missing values"),
        ({"y": np.where(y, np.inf, 1)}, "y contains infinity"),
        ({"y": y.astype(str), "task": "regression"}, "needs numbers"),
        ({"X": X[:, 0]}, "X must be a table"),
        ({"X": np.where(X > 3, np.inf, X)}, "X contains infinity"),
        ({"X": pd.DataFrame({"day": pd.date_range("2020", periods=60)})}, "'day' of X holds"),
        ({"groups": np.arange(60) % 4, "group_copies": False}, "only 4 groups"),
        ({"groups": np.arange(60) % 9, "outer_cv": KFold(3)}, "outer_cv splits a group"),
        ({"outer_cv": KFold(3), "repeats": 2}, "repeats > 1 needs an int"),
        ({"outer_cv": 1}, "outer_cv.* at least 2"),
        ({"repeats": 0}, "repeats must be"),
        ({"random_state": None}, "random_state must be"),
        ({"task": "ranking"}, "task=.ranking. is not known"),
        ({"models": ["forest"]}, "models has 'forest'"),
        ({"models": []}, "models is empty"),
        ({"models": "mlp", "y": X[:, 0] + 0.5}, "For regression"),
        ({"models": {"own": LogisticRegression()}}, r"pair \(estimator, grid\)"),
        ({"models": [LogisticRegression()]}, "needs a name"),
        ({"losses": ["L5"]}, "'L5' is not known"),
        ({"losses": ["signed"], "y": X[:, 0] + 0.5}, "needs class labels"),
        ({"losses": {"standard": lambda F, y: F}}, "are reserved"),
        ({"grid": {"c": [1]}}, r"grid has \['c'\]"),
        ({"grid": {"svm": {"depth": [1]}}}, "does not take"),
        ({"grid": {"loss": ["smooth"]}}, "losses="),
        ({"scoring": "rmse"}, "does not suit"),
        ({"scoring": "best"}, "not a valid scoring"),
        ({"class_weight": "balanced", "y": X[:, 0] + 0.5}, "class_weight needs classes"),
    ],
)
def test_invalid_arguments_are_refused_before_any_fitting(options, message):
    with pytest.raises(ValueError, match=message):
        Study(**{"X": X, "y": y} | options)


@pytest.mark.parametrize("name", ["y", "groups"])
def test_a_series_in_another_order_than_x_is_refused(name):
    given = {"y": y, "groups": np.arange(60) // 2}
    shuffled = pd.Series(given[name]).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=f"{name} has another index than X"):
        compute_scores(pd.DataFrame(X), **given | {name: shuffled})
    renumbered = pd.Series(given[name], index=range(100, 160))
    with pytest.raises(ValueError, match=f"{name} has another index than X"):
        compute_scores(pd.DataFrame(X), **given | {name: renumbered})


@pytest.mark.parametrize("labels", [y + 1, np.where(y, "yes", "no")])
@pytest.mark.parametrize(
    "scoring", ["precision", "recall", "jaccard", "average_precision", "neg_brier_score"]
)
def test_the_later_class_is_positive_for_every_scorer(scoring, labels):
    options = {"models": {"own": (LogisticRegression(), {})}, "scoring": scoring, "outer_cv": 3}
    assert_frame_equal(
        nested_cv(X, labels, **options)[[scoring]], nested_cv(X, y, **options)[[scoring]]
    )


def test_a_model_that_needs_the_original_columns_is_refused():
    selector = make_pipeline(make_column_transformer(("passthrough", [1])), LogisticRegression())
    with pytest.raises(ValueError, match="'own' selects columns"):
        compute_scores(
            pd.DataFrame({"town": [*"ab"] * 30, "x": X[:, 0]}), models={"own": (selector, {})}
        )
    with pytest.raises(ValueError, match="'own' has a precomputed kernel"):
        compute_scores(X @ X.T, models={"own": (SVC(kernel="precomputed"), {})})
