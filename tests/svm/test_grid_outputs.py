"""Candidates share intermediate results, and each must still equal a fresh fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import ParameterGrid

from corrloss import CorrelatedSVC, CorrelatedSVR, CustomLoss, Terms

X, labels = make_classification(70, 4, n_redundant=0, flip_y=0.2, random_state=0)
target = X[:, 0] + np.sin(X[:, 1])
X_train, X_test = X[:50], X[50:]
each_model = pytest.mark.parametrize(
    ("model", "y"), [(CorrelatedSVC(), labels[:50]), (CorrelatedSVR(), target[:50])]
)
SWARM = {"solver": "pso", "random_state": 0, "max_iter": 20}

# For each parameter: the settings under which it matters, and its values.
VARIATIONS = {
    "loss": (
        {},
        [
            "standard",
            "smooth",
            Terms(1, 0.5, 0.5),
            lambda F, y: F**2,
            lambda F, y: F**0.5,
            CustomLoss(lambda f, y, F: ((f - y) ** 2).sum()),
            CustomLoss(lambda f, y, F: (f - y) @ F @ (f - y)),
        ],
    ),
    "similarity": ({}, ["gaussian", "laplacian", rbf_kernel, laplacian_kernel]),
    "gamma_f": ({}, ["auto", 0.2, np.array([1, 0, 0, 0.5]), [0, 1, 0, 0.5]]),
    "neighbor_mass": ({}, [1, 8]),
    "random_state": (SWARM, [0, 1]),
    "C": ({}, [0.5, 5]),
    "kernel": ({}, ["rbf", "linear", "poly"]),
    "gamma": ({}, ["scale", "4/d", 0.01]),
    "degree": ({"kernel": "poly"}, [2, 3]),
    "coef0": ({"kernel": "poly"}, [0, 1]),
    "solver": (SWARM | {"loss": "smooth"}, ["mm", "pso"]),
    "tol": ({}, [0.3, 1e-6]),
    "max_iter": ({}, [1, 100]),
    "solver_options": (SWARM, [None, {"n_particles": 7}]),
    "class_weight": ({}, [None, {0: 3}, {1: 3}]),
    "epsilon": ({}, [0.1, 0.5]),
}
WITHOUT_EFFECT_ON_OUTPUTS = {"cache_size", "requires_side_info", "verbose"}


def fit_and_compute_outputs(model, y):
    model.fit(X_train, y)
    return getattr(model, "decision_function", model.predict)(X_test)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@each_model
def test_changing_any_one_parameter_equals_a_fresh_fit(model, y):
    for name in model.get_params().keys() - WITHOUT_EFFECT_ON_OUTPUTS:
        settings, values = VARIATIONS[name]  # a new parameter fails here until it is listed
        base = clone(model).set_params(**settings)
        actual = base.grid_outputs(X_train, y, X_test, [{name: value} for value in values])
        expected = [
            fit_and_compute_outputs(clone(base).set_params(**{name: value}), y) for value in values
        ]
        assert_allclose(actual, expected, atol=1e-6, err_msg=name)
        assert abs(np.diff(actual, axis=0)).max(axis=1).min() > 1e-4, name


@each_model
def test_a_product_grid_equals_fresh_fits(model, y):
    grid = {"loss": ["standard", "coupled", "smooth"], "C": [0.5, 5], "neighbor_mass": [1, 4]}
    candidates = list(ParameterGrid(grid | {"kernel": ["rbf", "poly"]}))
    expected = [fit_and_compute_outputs(clone(model).set_params(**c), y) for c in candidates]
    assert_allclose(model.grid_outputs(X_train, y, X_test, candidates), expected)


def test_each_swarm_in_a_grid_starts_from_the_same_random_state():
    model = CorrelatedSVC(solver="pso", tol=0.01, random_state=np.random.RandomState(0))
    expected = clone(model).fit(X, labels).decision_function(X)
    assert_allclose(model.grid_outputs(X, labels, X, [{}, {}]), [expected, expected])


def test_a_candidate_cannot_change_what_x_means():
    with pytest.raises(ValueError, match="Set it on the estimator"):
        CorrelatedSVC().grid_outputs(X, labels, X, [{"kernel": "precomputed"}])
