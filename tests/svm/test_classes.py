"""More than two classes, and the effective weights, against scikit-learn's SVMs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsOneClassifier
from sklearn.svm import SVC

from corrloss import CorrelatedSVC, coupling_matrix, similarity_matrix
from corrloss.losses import LOSSES

X, codes = make_blobs([40, 25, 30, 15], 2, cluster_std=2.5, random_state=0)
y = np.array([*"dbca"])[codes]
X_test = np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), (3000, 2))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_standard_loss_is_svc_even_where_votes_tie(kernel):
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    options = {"kernel": kernel, "tol": 1e-8, "class_weight": {"a": 3}}
    actual = CorrelatedSVC(loss="standard", **options).fit(X, y, weight)
    reference = SVC(**options).fit(X, y, weight)
    assert_array_equal(actual.predict(X_test), reference.predict(X_test))
    assert_array_equal(actual.support_, reference.support_)
    for name in ["dual_coef_", "intercept_"] + ["coef_"] * (kernel == "linear"):
        assert_allclose(getattr(actual, name), getattr(reference, name), atol=5e-3)
    decision = reference.decision_function(X_test)
    tied = np.diff(np.sort(decision.round()))[:, -1] == 0
    assert tied.any()
    assert_allclose(actual.decision_function(X_test)[~tied], decision[~tied], atol=1e-3)


def test_a_correlated_loss_is_fitted_to_each_pair():
    model = CorrelatedSVC(loss="signed", gamma=0.1)
    pairs = OneVsOneClassifier(model).fit(X, y)
    model.fit(X, y)
    # Ties are broken differently.
    assert (
        model.predict(X_test) == pairs.predict(X_test)
    ).mean() > 0.98  # ties are broken differently
    assert model.objective_ == pytest.approx(sum(pair.objective_ for pair in pairs.estimators_))
    assert_allclose(model.gamma_f_, [pair.gamma_f_ for pair in pairs.estimators_])
    a_or_b = pairs.estimators_[0].slack_
    assert_allclose(model.slack_[0, np.isin(y, ["a", "b"])], a_or_b)


def test_a_grid_and_a_precomputed_kernel_give_the_same_votes():
    model = CorrelatedSVC(loss="standard", gamma=0.1, class_weight="balanced")
    expected = clone(model).fit(X, y).decision_function(X_test[:50])
    assert_allclose(model.grid_outputs(X, y, X_test[:50], [{}])[0], expected, atol=1e-9)
    K, K_test = rbf_kernel(X, gamma=0.1), rbf_kernel(X_test[:50], X, gamma=0.1)
    model.set_params(kernel="precomputed")
    assert_allclose(model.grid_outputs(K, y, K_test, [{}])[0], expected, atol=1e-2)
    assert_allclose(model.fit(K, y).decision_function(K_test), expected, atol=1e-2)


@pytest.mark.parametrize("loss", LOSSES)
def test_svc_with_the_effective_weights_is_the_same_model(loss):
    X, y = make_moons(120, noise=0.35, random_state=0)
    model = CorrelatedSVC(loss=loss, neighbor_mass=4).fit(X, y)
    weighted = SVC(tol=1e-6).fit(X, y, np.maximum(model.effective_weight_, 1e-9))
    assert_allclose(weighted.decision_function(X), model.decision_function(X), atol=1e-2)


@pytest.mark.parametrize("solver", ["mm", "pso"])
def test_the_effective_weight_of_a_row_with_slack_is_the_gradient_of_the_loss(solver):
    X, y = make_moons(60, noise=0.35, random_state=0)
    model = CorrelatedSVC(solver=solver, tol=1e-6 if solver == "mm" else 1e-3, random_state=0).fit(
        X, y
    )
    u, has_slack = np.sqrt(model.slack_), model.slack_ > 0.05
    gradient = (coupling_matrix(similarity_matrix(X), y, "coupled") @ u)[has_slack] / u[has_slack]
    assert gradient.max() > 1.5
    assert_allclose(model.effective_weight_[has_slack], gradient, rtol=2e-2)


def test_the_documented_differences_from_svc():
    weight = 1.0 * (y != "a")
    actual = CorrelatedSVC(loss="standard").fit(X, y, weight)
    subset = SVC().fit(X[y != "a"], y[y != "a"])
    assert [*actual.classes_] == [*"bcd"]
    assert (actual.predict(X_test) == subset.predict(X_test)).mean() > 0.995

    actual, reference = (m.fit(X, y) for m in (CorrelatedSVC(loss="standard"), SVC()))
    for model, is_consistent in [(actual, True), (reference, False)]:
        largest = model.classes_[model.decision_function(X_test).argmax(axis=1)]
        assert (largest == model.predict(X_test)).all() == is_consistent
