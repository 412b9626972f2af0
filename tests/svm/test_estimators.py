"""The estimators with data in the forms that users hold."""

import pickle
import signal
import subprocess
import sys
import time

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

from corrloss import CorrelatedSVC, CorrelatedSVR
from corrloss.losses import LOSSES

X, y = make_classification(80, 4, n_redundant=0, flip_y=0.1, random_state=0)
X = np.round(8 * X)  # exact in every dtype
target = X[:, 0] + np.sin(X[:, 1])
NOT_REPEATED_ROWS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "weights are not repeated rows, as in SVC"
    for kind in ("dense", "sparse")
}


@pytest.fixture(scope="module")
def expected_outputs():
    return CorrelatedSVC().fit(X, 2 * y - 1).decision_function(X)


@parametrize_with_checks(
    [CorrelatedSVC(), CorrelatedSVR()], expected_failed_checks=lambda _: NOT_REPEATED_ROWS
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("dtype", ["Int64", "boolean"])
def test_nullable_labels_are_not_predicted_as_floats(dtype):
    labels = pd.Series(y).astype(dtype)
    assert CorrelatedSVC().fit(X, labels).predict(X).dtype == labels.dtype.numpy_dtype


def make_read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "convert",
    [np.float32, np.int16, np.asfortranarray, make_read_only, sparse.csc_array, pd.DataFrame],
)
def test_any_container_of_X(convert, expected_outputs):
    converted = convert(X.copy())
    assert_allclose(
        CorrelatedSVC().fit(converted, y).decision_function(converted), expected_outputs, atol=1e-9
    )
    assert_array_equal(converted.toarray() if sparse.issparse(converted) else converted, X)


def test_feature_names_are_kept_and_checked():
    frame = pd.DataFrame(X, columns=[*"abcd"])
    model = CorrelatedSVC().fit(frame, y)
    assert list(model.feature_names_in_) == [*"abcd"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[[*"badc"]])


@pytest.mark.parametrize("loss", LOSSES)
def test_rows_of_weight_zero_drop_out_and_equal_weights_act_as_C(loss):
    has_weight = np.arange(len(y)) % 3 > 0
    weighted = CorrelatedSVC(loss=loss).fit(X, y, sample_weight=4.0 * has_weight)
    subset_model = CorrelatedSVC(loss=loss, C=4).fit(X[has_weight], y[has_weight])
    assert_allclose(weighted.decision_function(X), subset_model.decision_function(X), atol=2e-3)
    assert_array_equal(X[weighted.support_], weighted.support_vectors_)
    assert has_weight[weighted.support_].all()
    assert not weighted.slack_[~has_weight].any()


def test_balanced_class_weights_are_those_of_svc():
    rows = (y == 0) | (np.arange(len(y)) % 3 == 0)
    actual = CorrelatedSVC(loss="standard", class_weight="balanced").fit(X[rows], y[rows])
    expected = SVC(class_weight="balanced").fit(X[rows], y[rows])
    assert_allclose(actual.decision_function(X), expected.decision_function(X), atol=5e-3)


def test_precomputed_kernel_builds_F_from_its_own_distances():
    scoring, scaled_X = "roc_auc", X / 8
    model = CorrelatedSVC(loss="smooth", tol=1e-6)
    direct = cross_val_score(model.set_params(kernel="linear"), scaled_X, y, scoring=scoring)
    precomputed = cross_val_score(
        model.set_params(kernel="precomputed"), scaled_X @ scaled_X.T, y, scoring=scoring
    )
    assert_allclose(precomputed, direct)


def test_linear_coef():
    model = CorrelatedSVC(kernel="linear").fit(X, y)
    assert_allclose(X @ model.coef_[0] + model.intercept_, model.decision_function(X), atol=1e-9)
    assert not hasattr(CorrelatedSVC().fit(X, y), "coef_")


@pytest.mark.parametrize(("solver", "tol"), [("mm", 1e-6), ("conic", 1e-3)])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_huge_offset_changes_nothing(kernel, solver, tol):
    model = CorrelatedSVC(loss="smooth", kernel=kernel, C=0.1, solver=solver, tol=tol)
    expected = model.fit(X, y).decision_function(X)
    assert_allclose(model.fit(X + 1e9, y).decision_function(X + 1e9), expected, atol=1e-2)


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("loss", ["standard", "coupled"])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_unscaled_features_and_a_huge_C_reach_the_hard_margin_optimum(kernel, loss):
    gamma = 1 / (X.shape[1] * X.var())  # "scale", with which the scale of X does not matter
    K = pairwise_kernels(X, metric=kernel, filter_params=True, gamma=gamma, coef0=0)
    alpha, signs = cp.Variable(len(y), nonneg=True), 2 * y - 1
    dual = cp.sum(alpha) - cp.quad_form(cp.multiply(signs, alpha), cp.psd_wrap(K)) / 2
    optimum = cp.Problem(cp.Maximize(dual), [signs @ alpha == 0]).solve(solver=cp.CLARABEL)
    assert alpha.value.max() < 1e6  # so C does not bind, and no row has a slack
    model = CorrelatedSVC(loss=loss, kernel=kernel, C=1e6).fit(1e6 * X, y)
    assert model.objective_ == pytest.approx(optimum, rel=1e-3)


@pytest.mark.slow
def test_unscaled_features_and_a_huge_C_warn_with_a_linear_kernel():
    with pytest.warns(ConvergenceWarning, match="Standardise the features"):
        model = CorrelatedSVC(kernel="linear", C=1e6).fit(1e6 * X, y)
    assert np.isfinite(model.decision_function(1e6 * X)).all()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_a_fit():
    program = (
        "import numpy as np; from corrloss import CorrelatedSVC\n"
        "X = np.random.default_rng(0).normal(size=(30000, 5)); y = np.arange(30000) % 2\n"
        "CorrelatedSVC().fit(X[:900], y[:900]); print(flush=True); CorrelatedSVC(C=1e6).fit(X, y)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    with subprocess.Popen([sys.executable, "-c", prelude + program], **pipes) as process:
        try:
            process.stdout.readline()
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1].strip().endswith("KeyboardInterrupt")
        finally:
            process.kill()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (np.c_[X[:20], np.ones(20)], y[:20]),
        (np.r_[X[:10], X[:10]], np.r_[y[:10], 1 - y[:10]]),
        (X[:4], [0, 1, 0, 1]),
        (X[:2], [0, 1]),
        (np.ones((6, 2)), [0, 0, 0, 0, 1, 1]),
    ],
)
def test_degenerate_data_gives_a_finite_fit(loss, kernel, rows, labels):
    model = CorrelatedSVC(loss=loss, kernel=kernel).fit(rows, labels)
    assert np.isfinite([model.objective_, *model.decision_function(rows)]).all()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_constant_target_needs_no_support_vectors(kernel):
    model = CorrelatedSVR(kernel=kernel).fit(X, np.full(len(X), 7.0))
    assert_allclose(model.predict(X), 7)
    assert len(model.support_) == 0


@pytest.mark.parametrize("loss", ["standard", "coupled", "density", "smooth"])
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_regression_in_other_units(loss, unit):
    expected = CorrelatedSVR(loss=loss, C=5).fit(X, target)
    model = CorrelatedSVR(loss=loss, C=5 * unit, epsilon=0.1 * unit).fit(X, unit * target)
    assert_allclose(model.predict(X) / unit, expected.predict(X), atol=1e-2)
    assert model.objective_ / unit**2 == pytest.approx(expected.objective_, rel=1e-4)


def test_a_gamma_f_that_does_nothing_warns():
    with pytest.warns(UserWarning, match="standard one"):
        CorrelatedSVC(gamma_f=1e6).fit(X, y)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"loss": "L5"}, "loss='L5'.*smooth"),
        ({"C": 0}, "C must be a positive"),
        ({"C": np.nan}, "C must be a positive"),
        ({"gamma": "big"}, "gamma, unless"),
        ({"gamma_f": 0}, "gamma_f, unless"),
        ({"kernel": "sigmoid"}, "kernel='sigmoid'.*rbf"),
        ({"solver": "smo"}, "solver='smo'.*mm"),
        ({"solver": "conic"}, "needs a convex loss"),
        ({"kernel": "poly", "gamma": 1e200}, "kernel overflows"),
        ({"max_iter": 0}, "max_iter"),
        ({"class_weight": {0: -1, 1: 1}}, "class_weight"),
        ({"solver": "pso", "solver_options": {"speed": 1}}, "solver_options.*inertia"),
        ({"kernel": "precomputed"}, "square, symmetric"),
    ],
)
def test_invalid_parameters_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        CorrelatedSVC(**options).fit(X, y)


def test_invalid_data_is_refused():
    def check_error(model, cause, *data):
        with pytest.raises(ValueError, match=cause):
            model.fit(*data)

    check_error(CorrelatedSVC(), "X contains NaN", np.where(X > 9, np.nan, X), y)
    check_error(CorrelatedSVR(), "y contains infinity", X, np.where(y, np.inf, 0))
    check_error(
        CorrelatedSVR(), "missing value", X, pd.to_timedelta(pd.Series([1, None] * 40), "s")
    )
    check_error(CorrelatedSVC(), "one class", X, np.ones(len(X)))
    check_error(CorrelatedSVC(), "sample_weight", X, y, -np.ones(len(X)))
    check_error(CorrelatedSVC(), "Rescale X", X * 1e150, y)
    check_error(CorrelatedSVR(loss="signed"), "needs class labels", X, target)
    check_error(
        CorrelatedSVC(kernel="precomputed", similarity="laplacian"), "features", rbf_kernel(X), y
    )


def test_signed_refuses_an_F_that_makes_it_unbounded():
    def make_star_similarity(X):
        F = np.eye(len(X))
        F[0], F[:, 0] = 1, 1
        return F

    with pytest.raises(ValueError, match="semidefinite"):
        CorrelatedSVC(loss="signed", similarity=make_star_similarity).fit(X, y)


@pytest.mark.parametrize(
    ("n", "options"),
    [
        (100_001, {}),
        (50_000, {"solver": "pso"}),
        (50_000, {"solver": "conic", "loss": "smooth"}),
        (50_000, {"loss": lambda F, y: F}),
        (50_000, {"similarity": rbf_kernel}),
    ],
)
def test_too_many_rows_are_refused_before_any_work(n, options, monkeypatch):
    monkeypatch.delattr("corrloss._linalg.geometry.Geometry.get_distances")
    with pytest.raises(MemoryError, match="GiB"):
        CorrelatedSVC(**options).fit(np.arange(n)[:, None], np.arange(n) % 2)


def test_pickle_and_clone(expected_outputs):
    model = CorrelatedSVC().fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), expected_outputs)
    assert_array_equal(clone(model).fit(X, y).decision_function(X), expected_outputs)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["mm", "pso"])
def test_global_state_is_unchanged(solver):
    def get_global_state():
        return pickle.dumps(np.random.get_state()), threadpool_info()  # noqa: NPY002

    CorrelatedSVC().fit(X, y)  # loads every library
    before = get_global_state()
    CorrelatedSVC(solver=solver, max_iter=20).fit(X, y)
    assert get_global_state() == before
