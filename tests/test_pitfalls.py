"""Ordinary inputs on which the estimators' defaults could silently give a wrong result."""

import importlib
import inspect
import pkgutil
import re

import numpy as np
import pandas as pd
import pytest
import torch
from numba.extending import is_jitted
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss, recall_score
from sklearn.svm import SVR

import corrloss
from corrloss import CorrelatedSVC, CorrelatedSVR, estimate_gamma_f, similarity_matrix
from corrloss.nn import CorrelatedBCEWithLogitsLoss, CorrelatedMLPClassifier

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("loss", ["standard", "coupled", "density", "smooth"])
@pytest.mark.parametrize("outlier", [99999999, -1e4])
def test_one_outlying_target_does_not_degrade_the_svr(loss, outlier):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = X @ [1, 2, 3] + rng.normal(size=1000) / 2
    y[0] = outlier
    actual, reference = (m.fit(X[:500], y[:500]) for m in (CorrelatedSVR(loss=loss), SVR()))
    assert actual.score(X[500:], y[500:]) > reference.score(X[500:], y[500:]) - 0.02 > 0.9


@pytest.mark.parametrize("sentinel_count", [1, 30, 150])
def test_sentinel_features_do_not_degrade_the_network(sentinel_count):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    y = X[:, 0] + X[:, 1] > 0
    X[:sentinel_count, 0] = -9999
    assert (
        CorrelatedMLPClassifier(random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
        > 0.95
    )


def fit_logistic_problem(slope, offset):
    """The default network, fitted to 3,000 rows; and fresh rows, with their true probabilities."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(23_000, 2))
    y = rng.random(len(X)) < (eta := expit(slope * X[:, 0] + offset))
    return (
        CorrelatedMLPClassifier(random_state=0).fit(X[:3000], y[:3000]),
        X[3000:],
        y[3000:],
        eta[3000:],
    )


def test_the_network_predicts_a_rare_class_nearly_as_often_as_bayes_does():
    model, X, y, eta = fit_logistic_problem(3.5, -8)
    assert recall_score(y, model.predict(X)) > 0.7 * recall_score(y, eta > 0.5) > 0.2


def test_the_networks_probabilities_are_nearly_the_true_ones():
    model, X, y, eta = fit_logistic_problem(1.5, 0)
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, eta) + 0.01


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 1, 3], [3, 0, 1, 2]])
def test_mm_leaves_a_symmetric_saddle(order):
    y, xor = np.array([1, 1, -1, -1])[order], np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])[order]
    # Two slacks of 2 cost (√2 + √2)². With XOR, w = (1, 1) costs 1, and one slack of 4 is left.
    assert CorrelatedSVC().fit(np.zeros((4, 1)), y).objective_ == pytest.approx(8, rel=1e-3)
    assert CorrelatedSVC(kernel="linear").fit(xor, y).objective_ == pytest.approx(5, rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_cvxpy_reaches_the_optimum_on_unscaled_columns(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 3))
    X, y = X * [1, 30, 1000], X.sum(axis=1) + rng.normal(size=50) > 0
    model = CorrelatedSVC(loss="smooth", kernel="linear", C=100, neighbor_mass=30)
    mm_objective = model.fit(X, y).objective_
    assert model.set_params(solver="conic").fit(X, y).objective_ == pytest.approx(
        mm_objective, rel=1e-3
    )


@pytest.mark.parametrize("loss", ["smooth", "same_class_smooth"])
def test_mm_converges_with_many_duplicate_rows(loss):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(2000, 4))
    X[:800] = X[0]
    assert CorrelatedSVC(loss=loss).fit(X, X[:, 0] + rng.normal(size=2000) > 0).n_iter_ < 500


class DeviceTensor(torch.Tensor):
    """Stands for a tensor on another device, which NumPy cannot read until it is moved."""

    def numpy(self, *args, **options):
        raise TypeError("can't convert a device tensor to numpy")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


@pytest.mark.parametrize(
    "convert",
    [torch.Tensor.requires_grad_, torch.Tensor.bfloat16, lambda t: t.as_subclass(DeviceTensor)],
)
def test_tensors_of_any_kind_give_the_f_of_their_values(convert):
    X, gamma_f = np.random.default_rng(0).integers(9, size=(20, 2)) / 2, [0.5, 2.0]
    assert estimate_gamma_f(convert(torch.tensor(X))) == estimate_gamma_f(X)
    F = similarity_matrix(convert(torch.tensor(X)), gamma_f=convert(torch.tensor(gamma_f)))
    assert_array_equal(F, similarity_matrix(X, gamma_f=gamma_f))
    batch = torch.ones(20), torch.ones(20), torch.tensor(X)
    values = [
        CorrelatedBCEWithLogitsLoss(gamma_f=g)(*batch)
        for g in (convert(torch.tensor(gamma_f)), gamma_f)
    ]
    assert values[0] == values[1]


each_classifier = pytest.mark.parametrize(
    "model", [CorrelatedSVC(), CorrelatedMLPClassifier(epochs=2, random_state=0)]
)
X = np.random.default_rng(0).normal(size=(40, 3))
y = X[:, 0] > 0


@each_classifier
def test_boolean_objects_and_fractions_are_labels(model):
    expected = model.set_params(class_weight={False: 1, True: 3}).fit(X, y).decision_function(X)
    assert_allclose(model.fit(X, pd.Series(y, dtype=object)).decision_function(X), expected)
    model.set_params(class_weight={0.5: 1, 1.5: 3}).fit(X, y + 0.5)
    assert_array_equal(model.predict(X), (expected > 0) + 0.5)


@each_classifier
@pytest.mark.parametrize("suspect", ["Yes", "yes ", "?", ""])
def test_a_misspelt_or_missing_label_is_no_third_class(model, suspect):
    with pytest.raises(ValueError, match=f"y has the labels.*{re.escape(repr(suspect))}"):
        model.fit(X, [suspect, *np.where(y, "yes", "no")[1:]])


def test_no_compiled_function_freezes_another_files_constant_or_code():
    """numba's cache of a function notices an edit only to that function's own file."""
    compiled_count = 0
    for module_info in pkgutil.walk_packages(corrloss.__path__, "corrloss."):
        module = importlib.import_module(module_info.name)
        imports = re.findall(
            r"^from corrloss\S* import (?:\([^)]*|.*)", inspect.getsource(module), re.M
        )
        for function in filter(is_jitted, vars(module).values()):
            if function.__module__ == module.__name__:
                compiled_count += 1
                used = inspect.getclosurevars(function.py_func).globals
                assert not used.keys() & re.findall(r"\w+", " ".join(imports)), function
    assert compiled_count > 10
