"""Side information, custom losses and many classes in a study; tune; and the benchmark."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from experiments import storage
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn import metrics
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from torch.nn.functional import softplus

from corrloss import CorrelatedSVC, CustomLoss, Terms
from corrloss.study import (
    Arm,
    Study,
    benchmark,
    nested_cv,
    read_results,
    results_table,
    run_studies,
    to_latex,
    tune,
)

X, codes = make_blobs([40, 30, 20], 3, cluster_std=4, random_state=0)
y = np.array(["low", "mid", "top"])[codes]
BATCH = np.array([*"abcdefghi"] * 10)
CV = KFold(3, shuffle=True, random_state=0)
GRID = {"C": [0.1, 1, 10], "gamma": [0.1, 1.0], "tol": [1e-7]}
SINGLE_CANDIDATE = {"C": [1], "gamma": [0.3], "neighbor_mass": [4]}
SQUARED_ERROR = CustomLoss(lambda f, y, F: ((f - y) ** 2).sum())


@pytest.mark.parametrize(
    ("models", "reference", "auc"),
    [
        ("svm", SVC(gamma=0.3), "decision_function"),
        ({"m": (LogisticRegression(), {})}, LogisticRegression(), "predict_proba"),
    ],
)
def test_three_classes_score_as_in_scikit_learn(models, reference, auc):
    results = nested_cv(
        X, y, models=models, losses=["standard"], grid=SINGLE_CANDIDATE, outer_cv=CV
    )
    for row, (train, test) in zip(results.itertuples(), CV.split(X), strict=True):
        fitted = make_pipeline(StandardScaler(), reference).fit(X[train], y[train])
        predicted, one_hot_y = fitted.predict(X[test]), pd.get_dummies(y[test])
        assert row.accuracy == metrics.accuracy_score(y[test], predicted)
        assert row.balanced_accuracy == pytest.approx(
            metrics.balanced_accuracy_score(y[test], predicted)
        )
        assert row.f1 == pytest.approx(metrics.f1_score(y[test], predicted, average="macro"))
        assert row.auc == pytest.approx(
            metrics.roc_auc_score(one_hot_y, getattr(fitted, auc)(X[test])), abs=0.01
        )


@pytest.mark.parametrize("model", ["svm", "mlp", "adaboost"])
def test_with_three_classes_a_shared_search_scores_as_single_fits_do(model):
    grid = SINGLE_CANDIDATE | {"epochs": [3], "hidden_layer_sizes": [(8,)], "n_estimators": [3, 9]}
    options = {"models": model, "losses": ["signed"], "grid": grid, "outer_cv": 2}
    shared, single = (nested_cv(X, codes, scoring=name, **options) for name in ("f1", "f1_macro"))
    assert_allclose(shared["inner_score"], single["inner_score"])


@pytest.mark.parametrize("side_info", [BATCH, 1000.0 * np.arange(90)])
def test_side_info_is_sliced_by_fold_and_neither_scaled_nor_a_feature(side_info):
    similarity = "same_group" if side_info is BATCH else "gaussian"
    grid = SINGLE_CANDIDATE
    if side_info is not BATCH:
        grid = grid | {"similarity": ["gaussian"], "gamma_f": [1e-7]}
    settings = {"side_info": side_info, "groups": range(90), "outer_cv": CV}
    results = nested_cv(X, y, losses=["smooth"], grid=grid, **settings)
    for row, (train, _) in zip(
        results.query("loss == 'smooth'").itertuples(), CV.split(X), strict=True
    ):
        params = json.loads(row.params)
        assert params["similarity"] == similarity
        model = CorrelatedSVC(loss="smooth", **params)
        model.fit(StandardScaler().fit_transform(X[train]), y[train], side_info=side_info[train])
        assert row.objective == pytest.approx(model.objective_)


def test_side_info_reaches_a_step_of_a_pipeline_and_skips_a_model_that_takes_none():
    pipeline = make_pipeline(
        StandardScaler(), CorrelatedSVC(similarity="same_group", gamma=0.3, neighbor_mass=4)
    )
    models = ["svm", {"own": (pipeline, {}), "other": (LogisticRegression(), {})}]
    results = nested_cv(
        X, y, models=models, losses=["smooth"], grid=SINGLE_CANDIDATE, side_info=BATCH
    )
    scores = results.query("loss == 'smooth'").pivot(index="fold", columns="model", values="auc")
    assert_allclose(scores["own"], scores["svm"])


def test_a_custom_loss_is_a_named_arm():
    grid = {"similarity": ["gaussian"], "epochs": [2], "hidden_layer_sizes": [(4,)]}
    options = {"grid": SINGLE_CANDIDATE | grid, "outer_cv": 2}
    losses = [{"squares": SQUARED_ERROR}, "selected"]
    default = nested_cv(X, codes > 0, losses=losses, **options)
    assert set(default["model"]) == {"svm"}
    assert default["loss"][:3].tolist() == ["standard", "squares", "selected"]
    assert default["objective"][0] != default["objective"][1]
    swarm = nested_cv(X, codes > 0, models="svm-pso", losses=losses, **options)
    assert json.loads(swarm["params"][1])["solver"] == "pso"
    assert default["objective"][1] <= 1.001 * swarm["objective"][1]
    bce = {"bce": CustomLoss(lambda f, y, F: softplus(-y * f).sum())}
    options["grid"] |= {"calibrate": [False]}  # "auto" would calibrate only the standard loss
    network = nested_cv(X, codes > 0, models="mlp", losses=bce, **options).set_index("loss")
    assert_allclose(network.loc["bce", "auc"], network.loc["standard", "auc"], atol=0.01)


def test_a_rival_is_an_arm_beside_the_models():
    rival = Arm("svm", "libsvm", SVC(), {"C": [1], "gamma": [0.3]})
    results = nested_cv(
        X, y, models="svm", losses=["standard"], grid=SINGLE_CANDIDATE, arms=[rival]
    ).set_index("loss")
    assert_array_equal(results.loc["libsvm", "accuracy"], results.loc["standard", "accuracy"])
    with pytest.raises(ValueError, match="same model and name"):
        Study(X, y, arms=[rival, rival])


FRAME = pd.DataFrame(X, columns=[*"abc"]).mask(np.random.default_rng(0).random(X.shape) < 0.1)
FRAME["town"] = np.where(X[:, 0] > 0, "Ayr", "Ely")


@pytest.mark.parametrize("regression", [False, True])
def test_tune_is_grid_search_over_the_same_pipeline(regression):
    target = 100 * X[:, 1] + 5000.5 if regression else y
    columns = make_column_transformer(
        (SimpleImputer(strategy="median"), [*"abc"]), (OneHotEncoder(), ["town"])
    )
    search = GridSearchCV(
        make_pipeline(
            columns,
            StandardScaler(),
            TransformedTargetRegressor(SVR(), transformer=StandardScaler())
            if regression
            else SVC(),
        ),
        {
            ("transformedtargetregressor__regressor__" if regression else "svc__") + key: GRID[key]
            for key in GRID
        },
        scoring="neg_root_mean_squared_error" if regression else "accuracy",
        cv=CV,
    ).fit(FRAME, target)
    tuned = pickle.loads(pickle.dumps(tune(FRAME, target, loss="standard", grid=GRID, inner_cv=CV)))
    expected = search.predict(FRAME).tolist()
    assert tuned.best_score_ == pytest.approx(abs(search.best_score_), rel=1e-4)
    assert tuned.predict(FRAME).tolist() == (
        pytest.approx(expected, rel=1e-4) if regression else expected
    )
    assert_array_equal(clone(tuned).fit(FRAME, target).predict(FRAME), tuned.predict(FRAME))


def test_a_tuned_model_finds_its_columns_by_name():
    tuned = tune(FRAME, y, grid=SINGLE_CANDIDATE)
    reordered = FRAME[FRAME.columns[::-1]].assign(town=FRAME["town"].str.upper() + " ", more=1)
    assert_array_equal(tuned.decision_function(reordered), tuned.decision_function(FRAME))
    assert tuned.predict(FRAME[:1].assign(a=None, town="new"))[0] in y
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        tuned.predict(FRAME.drop(columns="b"))


def test_a_tuned_model_reads_codes_as_floats_and_arrays_by_position():
    frame = FRAME[["a"]].assign(code=pd.Categorical(codes))
    tuned = tune(frame, y, loss="standard", grid=SINGLE_CANDIDATE)
    assert tuned.score(frame.astype(float), y) == tuned.score(frame.to_numpy(), y) == 1
    with pytest.raises(ValueError, match="3 columns, not 2"):
        tuned.predict(X)
    with pytest.raises(ValueError, match="'a' of X must hold numbers"):
        tuned.predict(frame.assign(a="?"))


def test_side_info_reaches_a_wrapped_model_and_is_never_dropped():
    wrapped = OneVsRestClassifier(CorrelatedSVC(similarity="same_group"))
    assert tune(X, y, model=(wrapped, {}), loss="smooth", side_info=BATCH).score(X, y) > 0.6
    with pytest.raises(ValueError, match="does not take it"):
        Study(X, y, models="adaboost", side_info=BATCH)


def test_tune_takes_each_kind_of_model_loss_and_label():
    binary_y, grid = (
        (codes > 0) + 0.5,
        SINGLE_CANDIDATE | {"epochs": [2], "hidden_layer_sizes": [(4,)]},
    )
    weighted = tune(
        X,
        binary_y,
        model="mlp",
        loss="smooth",
        grid=grid,
        class_weight={0.5: 1, 1.5: 2},
        side_info=BATCH,
    )
    assert set(weighted.predict(X)) <= {0.5, 1.5} and weighted.predict_proba(X).shape == (90, 2)
    assert (weighted[-1].similarity, weighted[-1].class_weight) == ("same_group", {0.5: 1, 1.5: 2})
    for model, solver in [(None, "mm"), ("svm-pso", "pso")]:
        tuned = tune(
            X, binary_y, model=model, loss=SQUARED_ERROR, grid=grid | {"similarity": ["gaussian"]}
        )
        assert tuned[-1].solver == solver
    assert tune(X, y, loss=["smooth"], grid=SINGLE_CANDIDATE).best_params_["loss"] in (
        "standard",
        "smooth",
    )
    assert tune(X, y, model=(LogisticRegression(), {"alpha": [1e9, 1]})).best_params_ == {
        "alpha": 1
    }
    with pytest.raises(TypeError, match="repeats"):
        tune(X, y, repeats=2)


def test_the_settings_that_a_study_chose_can_be_refitted():
    study = Study(X, y, losses=["standard"], grid={"C": [1], "gamma": ["0.25/d"]})
    params = json.loads(run_studies([study])["params"][0])
    actual, expected = CorrelatedSVC(loss="standard", **params), SVC(gamma=0.25 / 3)
    assert_array_equal(actual.fit(X, y).predict(X), expected.fit(X, y).predict(X))


def test_the_benchmark_is_the_books_study_and_resumes(tmp_path):
    options = {"models": "svm", "repeats": 1, "datasets": ["haberman"], "out": tmp_path}
    options |= {
        "losses": {"mine": lambda F, y: F},
        "grid": {"similarity": ["gaussian"], "neighbor_mass": [2]},
    }
    results = benchmark(**options)
    assert [*results["loss"].unique()] == ["standard", "mine"]
    stored = storage.read_result("study").query(
        "dataset == 'haberman' and model == 'svm' and repeat == 0"
    )
    actual, expected = (table.query("loss == 'standard'") for table in (results, stored))
    assert [*actual["split"]] == [*expected["split"]]
    assert_allclose(actual["inner_score"], expected["inner_score"], atol=0.005)
    assert_frame_equal(read_results(tmp_path), results)
    assert_frame_equal(benchmark(**options), results, check_exact=True)  # the times too


def test_the_results_table_by_hand():
    scores = {
        ("b", "standard"): [8, 10, 12],
        ("b", "a_b"): [9, 12, 15],
        ("a", "standard"): [5, 5, 5],
        ("a", "a_b"): [5, 5, 5],
    }
    results = pd.DataFrame(
        {"dataset": dataset, "model": "svr", "loss": loss, "repeat": 0, "fold": fold}
        | {"n_train": 20, "n_test": 10, "rmse": value}
        for (dataset, loss), values in scores.items()
        for fold, value in enumerate(values)
    )
    table = results_table(results)  # 2 ± 4.303·√(1/3 + 1/2)
    assert [*table.index] == ["b", "a", "mean rank"]
    assert table["svr"].to_dict("list") == {
        "standard": ["10", "5", "1.25"],
        "a_b": ["12 [−1.93, 5.93]", "5 [0, 0]", "1.75"],
    }
    assert to_latex(table).splitlines()[2:5:2] == [
        r"dataset & svr standard & svr a\_b \\",
        r"b & 10 & 12 {[}$-$1.93, 5.93{]} \\",
    ]


def test_tune_chooses_among_a_list_of_losses_in_any_order():
    worse = {"worse": Terms(identity=1e-6)}
    for losses in (["selected", worse], [worse, "selected"], [worse]):
        assert tune(X, y, loss=losses, grid=SINGLE_CANDIDATE).best_params_["loss"] == "standard"


def test_a_model_tuned_with_side_info_is_not_refitted_without_it():
    times = X[:, 0]
    tuned = tune(X, y, loss="smooth", grid=SINGLE_CANDIDATE, side_info=times)
    with pytest.raises(ValueError, match="needs side_info"):
        CalibratedClassifierCV(tuned).fit(X, y)
    refitted = clone(tuned).fit(X, y, model__side_info=times)
    assert_allclose(refitted.decision_function(X), tuned.decision_function(X))


def test_a_column_whose_type_changed_is_refused():
    table = pd.DataFrame({"code": np.where(codes, "007", "A1"), "size": X[:, 0]})
    tuned = tune(table, codes > 0, loss="standard", grid=SINGLE_CANDIDATE)
    text = table[codes > 0].to_csv(index=False)
    with pytest.raises(ValueError, match=r"'code' of X must hold text.*type changed.*dtype="):
        tuned.predict(pd.read_csv(io.StringIO(text)))
    assert tuned.predict(pd.read_csv(io.StringIO(text), dtype={"code": str})).all()


def test_a_tuned_model_names_its_columns():
    table = FRAME.assign(b=np.r_[-9999, X[1:, 1]], town=["Ayr", "Ely"] * 45)
    tuned = tune(table, y, loss="standard", grid=SINGLE_CANDIDATE)
    expected = ["a", "b", "c", "b_outliers", "town_Ayr", "town_Ely"]
    assert tuned.n_features_in_ == 4
    assert tuned.feature_names_in_.tolist() == ["a", "b", "c", "town"]
    assert tuned.get_feature_names_out().tolist() == expected
    predicted = tuned.predict(table)
    encoded = tuned.set_output(transform="pandas")[:-1].transform(table)
    assert encoded.columns.tolist() == expected
    assert encoded["b_outliers"].idxmin() == 0
    assert_array_equal(tuned.predict(table), predicted)


@pytest.mark.filterwarnings("error:.*feature names")
@pytest.mark.parametrize("target", [1 * (codes > 0), X[:, 0]], ids=["classification", "regression"])
def test_a_tuned_model_with_pandas_output_predicts_without_a_warning(target):
    tuned = tune(FRAME, target, loss="standard", grid=SINGLE_CANDIDATE)
    expected = tuned.predict(FRAME)
    expected_score = tuned.score(FRAME, target)
    tuned.set_output(transform="pandas")
    assert_allclose(tuned.predict(FRAME), expected)
    assert tuned.score(FRAME, target) == pytest.approx(expected_score)
    assert not hasattr(tuned, "predict_proba")
    assert_allclose(clone(tuned).fit(FRAME, target).predict(FRAME), expected, atol=0.01)


def test_a_callable_loss_gets_numpy_arrays_in_a_study_of_networks():
    def build_whitening_matrix(F, y):
        assert isinstance(F, np.ndarray)
        return 2 * np.linalg.inv(np.eye(len(F)) + F)

    grid = {"hidden_layer_sizes": [(4,)], "epochs": [1], "neighbor_mass": [2]}
    losses = [build_whitening_matrix]
    results = nested_cv(X, y == "low", models="mlp", losses=losses, grid=grid, outer_cv=2)
    assert set(results["loss"]) == {"standard", "build_whitening_matrix"}
