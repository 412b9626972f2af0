"""The default solver on a CustomLoss, against cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

from corrloss import CorrelatedSVC, CorrelatedSVR, CustomLoss, similarity_matrix
from corrloss.datasets import load

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

heart_X, heart_y = load("heart", return_X_y=True)
heart_X = scale(heart_X)
X, y = heart_X[:70], 2.0 * heart_y[:70] - 1
F = similarity_matrix(X)


def compute_hinge(f, y):
    return (1 - y * f).clip(min=0)


def build_hinge(f):
    return cp.pos(1 - cp.multiply(y, f))


# Each loss for NumPy and for cvxpy: two smooth ones, one with kinks, and three that couple rows.
LOSSES = {
    "squared hinge": (
        lambda f, y, F: (compute_hinge(f, y) ** 2).sum(),
        lambda f: cp.sum_squares(build_hinge(f)),
    ),
    "logistic": (
        lambda f, y, F: np.logaddexp(0, -y * f).sum(),
        lambda f: cp.sum(cp.logistic(-cp.multiply(y, f))),
    ),
    "weighted hinge": (
        lambda f, y, F: compute_hinge(f / 2, y) @ (2 + y),
        lambda f: build_hinge(f / 2) @ (2 + y),
    ),
    "squared sums": (
        lambda f, y, F: ((F @ compute_hinge(f, y)) ** 2).sum(),
        lambda f: cp.sum_squares(F @ build_hinge(f)),
    ),
    "ten largest hinges": (
        lambda f, y, F: np.sort(compute_hinge(f, y))[-10:].sum(),
        lambda f: cp.sum_largest(build_hinge(f), 10),
    ),
    "largest sum": (
        lambda f, y, F: (F @ compute_hinge(f, y)).max(),
        lambda f: cp.max(F @ build_hinge(f)),
    ),
}


def solve_with_cvxpy(features, C, build_loss):
    w, f = cp.Variable(features.shape[1]), cp.Variable(len(features))
    objective = cp.Minimize(cp.sum_squares(w) / 2 + C * build_loss(f))
    return cp.Problem(objective, [f == features @ w + cp.Variable()]).solve(solver=cp.CLARABEL)


def compute_rbf_features(X):
    return np.linalg.cholesky(rbf_kernel(X) + 1e-10 * np.eye(len(X)))


@pytest.mark.parametrize("C", [0.1, 1, 10, 100])
@pytest.mark.parametrize("name", LOSSES)
def test_it_reaches_the_optimum_of_a_convex_loss(name, C):
    evaluate_loss, build_loss = LOSSES[name]
    model = CorrelatedSVC(loss=CustomLoss(evaluate_loss), C=C, gamma="auto").fit(X, y)
    coef = model.dual_coef_[0]
    regularizer = coef @ rbf_kernel(model.support_vectors_) @ coef / 2
    objective = regularizer + C * evaluate_loss(model.decision_function(X), y, F)
    assert model.objective_ == pytest.approx(objective)
    optimum = solve_with_cvxpy(compute_rbf_features(X), C, build_loss)
    assert objective == pytest.approx(optimum, rel=5e-3)


def test_the_squared_hinge_on_heart_reaches_its_known_optimum():
    model = CorrelatedSVC(loss=CustomLoss(LOSSES["squared hinge"][0]), C=10)
    assert model.fit(heart_X, heart_y).objective_ == pytest.approx(231.2, rel=5e-3)


def test_a_linear_model_with_an_offset_predicts_what_the_solver_found():
    evaluate_loss, build_loss = LOSSES["logistic"]
    model = CorrelatedSVC(loss=CustomLoss(evaluate_loss), kernel="linear").fit(X + 1000, y)
    objective = (model.coef_**2).sum() / 2 + evaluate_loss(model.decision_function(X + 1000), y, F)
    assert objective == pytest.approx(solve_with_cvxpy(X, 1, build_loss), rel=1e-4)


def test_a_quantile_regression_in_the_targets_own_units():
    target = 50 * X[:, 0] + 10 * X[:, 1] ** 2 + 1000
    pinball = CustomLoss(lambda f, y, F: np.maximum(0.9 * (y - f), 0.1 * (f - y)).sum())
    model = CorrelatedSVR(loss=pinball, C=100, gamma="auto").fit(X, target)
    optimum = solve_with_cvxpy(
        compute_rbf_features(X),
        100,
        lambda f: cp.sum(cp.maximum(0.9 * (target - f), 0.1 * (f - target))),
    )
    assert model.objective_ == pytest.approx(optimum, rel=5e-3)


def test_it_warns_when_it_stops_early():
    logistic = CustomLoss(LOSSES["logistic"][0])
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        CorrelatedSVC(loss=logistic, max_iter=1).fit(X, y)
    barrier = CustomLoss(lambda f, y, F: np.where(y * f < 0.99, np.inf, 0).sum())
    with pytest.warns(ConvergenceWarning, match="loss is infinite"):
        CorrelatedSVC(loss=barrier, C=1e4).fit(X, y)
