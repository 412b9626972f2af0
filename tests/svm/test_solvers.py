"""The solvers against known answers, scikit-learn, cvxpy and each other."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.datasets import make_classification, make_friedman1, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR

from corrloss import CorrelatedSVC, CorrelatedSVR, coupling_matrix, similarity_matrix
from corrloss.datasets import load
from corrloss.losses import LOSSES, loss_names
from corrloss.svm.solvers import working_set
from corrloss.svm.solvers.mm import build_majorizer

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
seeded = settings(derandomize=True, max_examples=15, deadline=None, database=None)
seeds = st.integers(0, 2**31 - 1)
CONVEX_LOSSES = ["standard", "density", "smooth", "same_class_smooth"]


def make_classes(seed=0, n=60):
    X, y = make_classification(n, 4, n_redundant=0, flip_y=0.15, random_state=seed)
    return scale(X), y


def make_targets(seed=0, n=50):
    X, y = make_friedman1(n, 5, noise=1.0, random_state=seed)
    return scale(X), scale(y)


def make_identity(X):
    return np.eye(len(X))


def fit_heart(loss, **options):
    X, y = load("heart", return_X_y=True)
    model = CorrelatedSVC(loss=loss, C=2, gamma=0.1, gamma_f=0.25, **options)
    return model.fit(scale(X)[:100], y[:100])


@pytest.mark.parametrize(("tol", "error"), [(1e-3, 1e-3), (1e-7, 1e-5)])
def test_known_convex_optima(tol, error):
    for loss, optimum in zip(CONVEX_LOSSES, [50.6747, 77.1015, 69.7329, 54.1164], strict=True):
        assert fit_heart(loss, tol=tol).objective_ == pytest.approx(optimum, rel=error)
    X, y = (scale(part)[::3] for part in load("yacht", return_X_y=True))
    for loss, optimum in {"standard": 40.5358, "density": 61.7876, "smooth": 56.3347}.items():
        model = CorrelatedSVR(loss=loss, C=2, gamma=0.2, gamma_f=1, tol=tol).fit(X, y)
        assert model.objective_ == pytest.approx(optimum, rel=error)


def polish_with_slsqp(model, X, y, A):
    """The local minimum that SLSQP finds in (w, b, u), from the model's own solution."""
    features = np.linalg.cholesky(rbf_kernel(X, gamma=model.gamma))
    n, signs = len(y), 2 * y - 1
    signed_features = signs[:, None] * np.c_[features, np.ones(n)]

    def evaluate_objective(x):
        w, u = x[:n], x[n + 1 :]
        return w @ w / 2 + model.C * u @ A @ u, np.r_[w, 0, 2 * model.C * A @ u]

    margins = {
        "type": "ineq",
        "fun": lambda x: signed_features @ x[: n + 1] - 1 + x[n + 1 :] ** 2,
        "jac": lambda x: np.c_[signed_features, np.diag(2 * x[n + 1 :])],
    }
    w = features[model.support_].T @ model.dual_coef_[0]
    start = np.r_[w, model.intercept_, np.sqrt(model.slack_)]
    bounds = [(None, None)] * (n + 1) + [(0, None)] * n
    options = {"method": "SLSQP", "jac": True, "bounds": bounds, "constraints": margins}
    return minimize(evaluate_objective, start, **options).fun


@pytest.mark.parametrize(
    ("loss", "known_minimum"), [("coupled", 53.7366), ("same_class", 52.4636), ("signed", 47.4012)]
)
def test_a_non_convex_loss_ends_at_a_local_minimum(loss, known_minimum):
    X, y = load("heart", return_X_y=True)
    X, y = scale(X)[:100], y[:100]
    A = coupling_matrix(similarity_matrix(X, gamma_f=0.25), y, loss)
    minimum = polish_with_slsqp(fit_heart(loss, tol=1e-7), X, y, A)
    assert minimum <= 1.005 * known_minimum
    for tol, error in [(1e-3, 1e-3), (1e-7, 1e-4)]:
        assert fit_heart(loss, tol=tol).objective_ == pytest.approx(minimum, rel=error)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_at_the_identity_every_loss_is_svc(loss, kernel):
    X, y = make_classes()
    weight = np.random.default_rng(0).uniform(0.2, 3, len(y))
    options = {"kernel": kernel, "C": 2, "coef0": 1, "tol": 1e-7, "class_weight": {0: 1, 1: 2}}
    actual = CorrelatedSVC(loss=loss, similarity=make_identity, **options).fit(X, y, weight)
    reference = SVC(**options).fit(X, y, weight)
    assert_allclose(actual.decision_function(X), reference.decision_function(X), atol=1e-4)
    assert_allclose(actual.support_, reference.support_)
    assert_allclose(actual.dual_coef_, reference.dual_coef_, atol=1e-3)


@pytest.mark.parametrize("loss", loss_names(classes=False))
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_at_the_identity_every_loss_is_svr(loss, kernel):
    X, y = make_targets()
    y, weight = 5 * y + 20, np.random.default_rng(0).uniform(0.2, 3, len(y))
    options = {"kernel": kernel, "C": 2, "epsilon": 0.5, "tol": 1e-7}
    actual = CorrelatedSVR(loss=loss, similarity=make_identity, **options).fit(X, y, weight)
    assert_allclose(actual.predict(X), SVR(**options).fit(X, y, weight).predict(X), atol=1e-3)


def test_density_is_a_weighted_svc():
    X, y = make_classes()
    actual = CorrelatedSVC(loss="density", tol=1e-7).fit(X, y)
    reference = SVC(tol=1e-7).fit(X, y, similarity_matrix(X).sum(axis=1))
    assert_allclose(actual.decision_function(X), reference.decision_function(X), atol=1e-4)


@seeded
@given(seeds, st.sampled_from(CONVEX_LOSSES), st.floats(-1, 2), st.floats(0.5, 8))
def test_mm_agrees_with_cvxpy(seed, loss, log_C, mass):
    X, y = make_classes(seed, n=40)
    model = CorrelatedSVC(loss=loss, C=10**log_C, neighbor_mass=mass)
    actual = model.fit(X, y).objective_
    assert actual == pytest.approx(model.set_params(solver="conic").fit(X, y).objective_, rel=1e-3)


@pytest.mark.parametrize(("C", "mass", "epsilon"), [(0.1, 8, 0.1), (100, 8, 0.1), (3, 2, 0)])
def test_mm_agrees_with_cvxpy_in_regression(C, mass, epsilon):
    model = CorrelatedSVR(loss="smooth", C=C, neighbor_mass=mass, epsilon=epsilon)
    actual = model.fit(*make_targets(n=30)).objective_
    exact = model.set_params(solver="conic").fit(*make_targets(n=30)).objective_
    assert actual == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("solver", ["mm", "pso"])
def test_objective_is_the_primal_value_at_a_feasible_point(loss, solver):
    X, y = make_classes()
    model = CorrelatedSVC(loss=loss, C=3, gamma=0.3, solver=solver, random_state=0).fit(X, y)
    coef, u = model.dual_coef_[0], np.sqrt(model.slack_)
    regularizer = coef @ rbf_kernel(model.support_vectors_, gamma=0.3) @ coef / 2
    A = coupling_matrix(similarity_matrix(X), y, loss)
    assert model.objective_ == pytest.approx(regularizer + 3 * u @ A @ u)
    assert ((2 * y - 1) * model.decision_function(X) >= 1 - model.slack_ - 1e-9).all()


@seeded
@given(seeds, st.sampled_from([*LOSSES]), st.sampled_from([0.1, 1e-3]))
def test_plain_mm_steps_descend(seed, loss, delta):
    X, y = make_classes(seed, n=30)
    model = CorrelatedSVC(loss=loss, gamma=0.5, tol=1e-8)
    inputs = model._validate_fit_inputs(X, y)
    _, builder = next(model._iterate_builders(inputs))
    problem, start = builder.build_problem(model._build_specification(inputs))
    dual = start.dual
    A, values = coupling_matrix(similarity_matrix(X), y, loss), []
    for _ in range(6):
        u = np.sqrt(dual.xi[0] + delta)
        values.append(dual.regularizer + u @ A @ u)
        majorizer = build_majorizer(problem, dual.xi, delta)
        assert dual.solve(majorizer.U, majorizer.r, delta, 1e-9)
    assert (np.diff(values) <= 1e-6).all()


@seeded
@given(seeds, st.sampled_from(CONVEX_LOSSES))
def test_row_order_and_label_names_do_not_matter(seed, loss):
    X, y = make_classes(seed)
    order = np.random.default_rng(seed).permutation(len(y))
    model = CorrelatedSVC(loss=loss, tol=1e-8)
    scores = model.fit(X, y).decision_function(X)
    assert_allclose(model.fit(X[order], 1 - y[order]).decision_function(X), -scores, atol=2e-3)


@pytest.mark.parametrize("loss", LOSSES)
def test_own_loss_equals_the_built_in_one(loss):
    X, y = make_classes()
    callable_model = CorrelatedSVC(loss=lambda F, y: coupling_matrix(F, y, loss), tol=1e-6).fit(
        X, y
    )
    built_in_model = CorrelatedSVC(loss=loss, tol=1e-6).fit(X, y)
    assert callable_model.objective_ == pytest.approx(built_in_model.objective_, rel=1e-4)


@pytest.mark.parametrize("similarity", ["gaussian", "inverse_quadratic"])
@pytest.mark.parametrize("model", [CorrelatedSVC(loss="smooth"), CorrelatedSVR(loss="smooth")])
def test_a_small_cache_changes_nothing(model, similarity, monkeypatch):
    X, y = make_classes(n=300)
    model.set_params(similarity=similarity, cache_size=800)
    large_cache_objective = model.fit(X[:, :2], y).objective_
    monkeypatch.setattr(working_set, "MAX_UNSELECTED_COUNT", 0)
    monkeypatch.setattr("corrloss._linalg.geometry.MAX_STORED_ROWS", 0)
    small_cache_objective = model.set_params(cache_size=0.3).fit(X[:, :2], y).objective_
    assert small_cache_objective == pytest.approx(large_cache_objective, rel=1e-3)


def test_a_large_problem_is_still_svc():
    X, y = make_classes(n=4200)
    actual = CorrelatedSVC(loss="standard", tol=1e-4).fit(X, y)
    reference = SVC(tol=1e-4).fit(X, y)
    assert_allclose(
        actual.decision_function(X[:99]), reference.decision_function(X[:99]), atol=1e-3
    )


@pytest.mark.parametrize("loss", [*LOSSES][1:])
def test_the_swarm_improves_but_does_not_beat_mm(loss):
    swarm = fit_heart(loss, solver="pso", random_state=0)
    assert fit_heart(loss).objective_ <= 1.001 * swarm.objective_
    assert swarm.objective_ < swarm.objective_history_[0]
    assert fit_heart(loss, solver="pso", random_state=0).objective_ == swarm.objective_


@pytest.mark.parametrize("solver", ["mm", "pso"])
def test_stopping_early_warns(solver):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert fit_heart("smooth", solver=solver, max_iter=1).n_iter_ == 1


def test_a_huge_C_leaves_no_small_hinges():
    X, y = make_classes()
    hard_margin_model = CorrelatedSVC(loss="standard", C=1e4, gamma=2, tol=1e-8).fit(X, y)
    assert hard_margin_model.slack_.max() == 0
    model = CorrelatedSVC(C=1e6, gamma=2).fit(X, y)
    assert model.objective_ == pytest.approx(hard_margin_model.objective_, rel=1e-3)


@pytest.mark.parametrize("tol", [1e-3, 1e-6])
def test_a_class_without_slack_can_take_some(tol):
    X, y = make_moons((12, 5), noise=0.3, random_state=37)
    model = CorrelatedSVC(loss="same_class_smooth", C=30, gamma=1, neighbor_mass=4, tol=tol)
    actual = model.fit(X, y).objective_
    assert actual == pytest.approx(
        model.set_params(solver="conic").fit(X, y).objective_, rel=10 * tol
    )


def test_cvxpy_keeps_only_the_support_vectors():
    X, y = make_classes()
    actual = CorrelatedSVC(loss="standard", solver="conic").fit(X, y)
    reference = set(SVC(tol=1e-7).fit(X, y).support_)
    assert reference <= set(actual.support_)
    # A point next to the margin may keep a tiny coefficient.
    assert len(actual.support_) <= len(reference) + 2


@pytest.mark.parametrize("solver", ["mm", "pso", "conic"])
def test_a_linear_model_predicts_what_its_solver_found(solver):
    X, y = make_classes()
    model = CorrelatedSVC(loss="density", kernel="linear", solver=solver, random_state=0)
    scores = model.fit(X + 3, y).decision_function(X + 3)
    hinge = np.maximum(0, 1 - (2 * y - 1) * scores)
    value = (model.coef_**2).sum() / 2 + similarity_matrix(X).sum(axis=1) @ hinge
    assert value == pytest.approx(model.objective_, rel=1e-4)
    expansion = (X + 3) @ model.support_vectors_.T @ model.dual_coef_[0] + model.intercept_
    assert_allclose(expansion, scores, atol=1e-3)


def test_wide_data_with_an_offset_is_still_svc():
    X, y = make_classification(900, 200, flip_y=0.1, random_state=0)
    actual = CorrelatedSVC(loss="standard", gamma=0.005, tol=1e-5).fit(X + 1e6, y)
    reference = SVC(gamma=0.005, tol=1e-5).fit(X, y)
    assert_allclose(actual.decision_function(X + 1e6), reference.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("loss", ["coupled", "smooth"])
def test_a_large_fit_has_the_objective_of_the_dense_formula(loss):
    X, y = make_classes(n=1500)
    model = CorrelatedSVC(loss=loss, gamma=0.3).fit(X, y)
    coef, u = model.dual_coef_[0], np.sqrt(model.slack_)
    regularizer = coef @ rbf_kernel(model.support_vectors_, gamma=0.3) @ coef / 2
    assert model.objective_ == pytest.approx(
        regularizer + u @ coupling_matrix(similarity_matrix(X), y, loss) @ u, rel=1e-4
    )
    weighted = SVC(gamma=0.3, tol=1e-5).fit(X, y, np.maximum(model.effective_weight_, 1e-9))
    assert_allclose(weighted.decision_function(X), model.decision_function(X), atol=2e-2)
