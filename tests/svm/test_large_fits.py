"""The methods for large fits, forced onto small problems and compared with SMO in double."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from threadpoolctl import threadpool_limits

from corrloss import CorrelatedSVC, CorrelatedSVR, coupling_matrix, similarity_matrix
from corrloss.svm.solvers.proximal import ProximalNewton

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(1100, 5))
target = X[:, 0] * X[:, 1] + 0.5 * X[:, 2] + 0.8 * rng.normal(size=len(X))
y = target > 0
SMALL = slice(500)
CASES = {
    "smooth": (CorrelatedSVC(loss="smooth"), X, y),
    "same class": (CorrelatedSVC(loss="same_class_smooth"), X[SMALL], y[SMALL]),
    "signed": (CorrelatedSVC(loss="signed"), X[SMALL], y[SMALL]),
    "regression": (CorrelatedSVR(loss="smooth"), X[SMALL], 100 * target[SMALL]),
    "small C": (CorrelatedSVC(loss="smooth", C=1e-3), X[SMALL], y[SMALL]),
    "large C": (CorrelatedSVC(loss="smooth", C=1e3), X[SMALL], y[SMALL]),
    "small mass": (CorrelatedSVC(loss="smooth", neighbor_mass=0.05), X[SMALL], y[SMALL]),
    "large mass": (CorrelatedSVC(loss="smooth", neighbor_mass=30), X[SMALL], y[SMALL]),
    "class weights": (CorrelatedSVC(loss="smooth", class_weight={True: 20}), X[SMALL], y[SMALL]),
    "offset": (CorrelatedSVC(loss="smooth", gamma=0.2), X[SMALL] + 1e6, y[SMALL]),
    "duplicates": (CorrelatedSVC(loss="smooth"), np.repeat(X[:50], 10, axis=0), y[SMALL]),
    "linear": (
        CorrelatedSVC(loss="smooth", kernel="linear"),
        X[SMALL] + 1e4,
        X[SMALL, 2] > target[SMALL] / 2,
    ),
    "poly": (CorrelatedSVC(loss="smooth", kernel="poly", coef0=1), X[SMALL], y[SMALL]),
    "precomputed": (
        CorrelatedSVC(loss="smooth", kernel="precomputed"),
        rbf_kernel(X[SMALL]),
        y[SMALL],
    ),
}


def lower_thresholds(monkeypatch):
    """Treat every problem as large. Returns the list to which each Newton step appends."""
    monkeypatch.setattr("corrloss._linalg.caching.LARGE_ROW_COUNT", 0)
    monkeypatch.setattr("corrloss.svm.solvers.dual.MAX_SMO_SLACK_COUNT", 100)
    monkeypatch.setattr("corrloss.svm.solvers.working_set.INITIAL_CAPACITY", 200)
    steps = []
    compute_step = ProximalNewton.compute_step

    def record_step(*arguments):
        steps.append(compute_step(*arguments))
        return steps[-1]

    monkeypatch.setattr(ProximalNewton, "compute_step", record_step)
    return steps


def compute_outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize(("model", "X", "y"), CASES.values(), ids=CASES)
def test_newtons_method_reaches_the_optimum_of_smo(model, X, y, monkeypatch):
    expected = clone(model).set_params(tol=1e-5).fit(X, y)
    newton_steps = lower_thresholds(monkeypatch)
    actual = clone(model).fit(X, y)
    assert newton_steps
    assert actual.objective_ == pytest.approx(expected.objective_, rel=1e-3)
    differences = compute_outputs(actual, X) - compute_outputs(expected, X)
    assert np.sqrt(np.mean(differences**2)) < 0.02 * abs(compute_outputs(expected, X)).max()


@pytest.mark.parametrize("loss", ["standard", "coupled", "smooth"])
def test_the_reported_objective_is_that_of_the_dense_formula(loss, monkeypatch):
    lower_thresholds(monkeypatch)
    model = CorrelatedSVC(loss=loss, gamma=0.2).fit(X, y)
    coef, u = model.dual_coef_[0], np.sqrt(model.slack_)
    regularizer = coef @ rbf_kernel(model.support_vectors_, gamma=0.2) @ coef / 2
    A = coupling_matrix(similarity_matrix(X), y, loss)
    assert model.objective_ == pytest.approx(regularizer + u @ A @ u, rel=1e-4)
    assert ((2 * y - 1) * model.decision_function(X) >= 1 - model.slack_ - 1e-4).all()


def test_two_threads_give_the_fit_of_one(monkeypatch):
    lower_thresholds(monkeypatch)
    fits = []
    for thread_count in (1, 2):
        with threadpool_limits(thread_count):
            fits.append([CorrelatedSVC(loss=loss).fit(X, y) for loss in ("standard", "smooth")])
    (standard, smooth), (threaded_standard, threaded_smooth) = fits
    assert_array_equal(standard.dual_coef_, threaded_standard.dual_coef_)
    assert_allclose(smooth.decision_function(X), threaded_smooth.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("verbose", [False, True])
def test_verbose_prints_each_step(verbose, capsys):
    model = CorrelatedSVC(loss="smooth", verbose=verbose).fit(X, y)
    output = capsys.readouterr().out
    assert ("SMO: KKT violation" in output) == verbose
    assert (f"MM step {model.n_iter_}:" in output) == verbose
    assert bool(output) == verbose
