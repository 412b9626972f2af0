"""CustomLoss in the swarm against cvxpy, and in the network against the built-in losses."""

import cvxpy as cp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from torch.nn.functional import cross_entropy, softplus

from corrloss import CorrelatedSVC, CorrelatedSVR, CustomLoss, coupling_matrix, similarity_matrix
from corrloss.nn import CorrelatedMLPClassifier

X, y = make_classification(40, 4, n_redundant=0, flip_y=0.15, random_state=0)
X, signs = scale(X), 2 * y - 1
K, F = rbf_kernel(X, gamma=0.3), similarity_matrix(X)
SWARM = {"solver": "pso", "gamma": 0.3, "random_state": 0}


def solve_with_cvxpy(loss):
    """The minimum of ½‖w‖² + loss(f), by cvxpy."""
    w, b = cp.Variable(len(X)), cp.Variable()
    f = np.linalg.cholesky(K + 1e-9 * np.eye(len(X))) @ w + b
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + loss(f))).solve()


def test_the_swarm_minimises_a_formula_outside_the_family():
    def sum_pair_maxima(f, y, F):
        xi = np.maximum(0, 1 - y * f)
        return (F * np.maximum.outer(xi, xi)).sum()

    def build_cvxpy_loss(f):
        xi = cp.pos(1 - cp.multiply(signs, f))
        return cp.sum(cp.multiply(F, cp.maximum(xi[:, None], xi[None])))

    model = CorrelatedSVC(loss=CustomLoss(sum_pair_maxima), **SWARM).fit(X, y)
    minimum, start = solve_with_cvxpy(build_cvxpy_loss), model.objective_history_[0]
    assert minimum <= model.objective_ < minimum + 0.3 * (start - minimum)
    coef = model.dual_coef_[0]
    regularizer = coef @ K[np.ix_(model.support_, model.support_)] @ coef / 2
    assert model.objective_ == pytest.approx(
        regularizer + sum_pair_maxima(model.decision_function(X), signs, F)
    )


def test_in_regression_it_gets_the_targets_own_units():
    target = 50 * X[:, 0] + 1000
    squares = CustomLoss(lambda f, y, F: ((f - y) ** 2).sum())
    model = CorrelatedSVR(loss=squares, **SWARM).fit(X, target)
    minimum = solve_with_cvxpy(lambda f: cp.sum_squares(f - target))
    assert minimum <= model.objective_ < 1.1 * minimum < model.objective_history_[0]


def fit_logits(loss, y=y):
    model = CorrelatedMLPClassifier(
        loss=loss, epochs=4, batch_size=16, calibrate=True, random_state=0
    )
    return model.fit(X, y).decision_function(X)


def test_the_network_trains_a_formula_as_it_does_the_same_built_in_loss():
    def coupled(f, y, F):
        u = softplus(-y * f).sqrt()
        return u @ F @ u

    assert_allclose(fit_logits(CustomLoss(coupled)), fit_logits("coupled"), atol=1e-3)
    assert abs(fit_logits("coupled") - fit_logits("standard")).max() > 0.02


def test_with_three_classes_the_network_passes_logits_and_indices():
    three = np.digitize(X[:, 0], [-0.5, 0.5])
    unweighted_loss = CustomLoss(lambda f, y, F: cross_entropy(f, y, reduction="sum"))
    assert_allclose(fit_logits(unweighted_loss, three), fit_logits("standard", three), atol=1e-3)


def test_it_shares_a_stack_with_other_losses():
    focal = CustomLoss(lambda f, y, F: (torch.sigmoid(-y * f) ** 2 * softplus(-y * f)).sum())
    model = CorrelatedMLPClassifier(epochs=4, batch_size=16, calibrate=True, random_state=0)
    stacked_logits = model.grid_outputs(X, y, X, [{"loss": "smooth"}, {"loss": focal}])
    assert_allclose(stacked_logits, [fit_logits("smooth"), fit_logits(focal)], atol=1e-3)


@pytest.mark.parametrize(
    "model", [CorrelatedSVC(), CorrelatedSVC(**SWARM), CorrelatedMLPClassifier()]
)
@pytest.mark.parametrize(
    ("fn", "cause"),
    [
        (lambda f, y, F: f.sum() * np.nan, "returned NaN"),
        (lambda f, y, F: (f - y) ** 2, r"one scalar.*not shape \(40,\)"),
        (lambda f, y, F: None, "one scalar.*not None"),
    ],
)
def test_bad_values_are_named(model, fn, cause):
    with pytest.raises(ValueError, match=cause):
        model.set_params(loss=CustomLoss(fn)).fit(X, y)


SQUARES = CustomLoss(lambda f, y, F: ((f - y) ** 2).sum())
MISUSES = {
    "solver='conic'.*mm.*pso": lambda: CorrelatedSVR(loss=SQUARES, solver="conic").fit(X, y),
    "no sample or class": lambda: CorrelatedSVC(loss=SQUARES, **SWARM).fit(X, y, 1.0 + y),
    "takes no sample": lambda: CorrelatedMLPClassifier(loss=SQUARES).fit(X, y, 1.0 + y),
    "no matrix": lambda: coupling_matrix(F, y, SQUARES),
    "no gradient": lambda: fit_logits(CustomLoss(lambda f, y, F: f.detach().sum())),
    "infinite gradient": lambda: fit_logits(
        CustomLoss(lambda f, y, F: (f - f.detach()).sqrt().sum())
    ),
    "read-only": lambda: CorrelatedSVC(loss=CustomLoss(lambda f, y, F: F.fill(0)), **SWARM).fit(
        X, y
    ),
    "takes a function": lambda: CustomLoss("focal"),
    "use CustomLoss": lambda: CorrelatedSVC(loss=SQUARES.fn).fit(X, y),
}


@pytest.mark.parametrize("cause", MISUSES)
def test_misuse_is_named(cause):
    with pytest.raises(ValueError, match=cause):
        MISUSES[cause]()
