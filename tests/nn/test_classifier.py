"""CorrelatedMLPClassifier as a scikit-learn estimator."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch.nn.functional import binary_cross_entropy_with_logits

from corrloss import Terms, estimate_gamma_f, similarity_matrix
from corrloss.losses import LOSSES
from corrloss.nn import CorrelatedMLPClassifier

X, Y = make_moons(65, noise=0.15, random_state=0)  # one row more than a batch


def make_model(**parameters):
    return CorrelatedMLPClassifier(**{"epochs": 3, "random_state": 0} | parameters)


def fit_logits(X=X, y=Y, sample_weight=None, **parameters):
    return make_model(**parameters).fit(X, y, sample_weight).decision_function(X)


@parametrize_with_checks(
    [make_model(epochs=10, hidden_layer_sizes=(16,))],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "Weights are not repeated rows."
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_every_loss_learns_a_curved_boundary():
    X_test, y_test = make_moons(300, noise=0.15, random_state=1)
    outputs = make_model(epochs=40).grid_outputs(X, Y, X_test, [{"loss": loss} for loss in LOSSES])
    assert ((outputs > 0) == y_test).mean(axis=1).min() > 0.92


def test_grid_outputs_equal_separate_fits():
    candidates = [
        {},
        {},
        {"epochs": 1},
        {"loss": "standard", "epochs": 5},
        {"loss": "standard", "class_weight": {0: 1, 1: 3}},
        {"loss": "signed", "class_weight": {0: 1, 1: 3}},
        {"loss": "smooth", "similarity": "laplacian", "neighbor_mass": 8},
        {"gamma_f": np.array([1.0, 3.0]), "weight_decay": 1.0},
        {"hidden_layer_sizes": [5]},
        {"batch_size": 10, "dropout": 0},
        {"random_state": np.random.RandomState(1)},
    ]
    base = make_model()
    outputs = base.grid_outputs(X, Y, X[:9], candidates)
    assert vars(base) == vars(make_model())
    for candidate, output in zip(candidates, outputs, strict=True):
        expected = clone(base).set_params(**candidate).fit(X, Y).decision_function(X[:9])
        assert_allclose(output, expected, atol=1e-4)
    with pytest.raises(ValueError, match="depth"):
        base.grid_outputs(X, Y, X, [{"depth": 2}])


CHANGED_VALUES = {
    "loss": "signed",
    "similarity": "laplacian",
    "gamma_f": 0.1,
    "neighbor_mass": 16,
    "random_state": 1,
    "hidden_layer_sizes": (8,),
    "epochs": 4,
    "batch_size": 16,
    "learning_rate": 0.03,
    "weight_decay": 5.0,
    "dropout": 0.1,
    "class_weight": {0: 1, 1: 3},
    "calibrate": False,
    "requires_side_info": True,
    "device": "cpu:0",  # the only other device that every machine has
}


@pytest.mark.parametrize("name", make_model().get_params())
def test_changing_one_parameter_in_a_grid_equals_a_fresh_fit(name):
    change = {name: CHANGED_VALUES[name]}
    for candidates in [{}, change], [change, {}]:
        models = [make_model(**candidate).fit(X, Y, side_info=X) for candidate in candidates]
        expected = [model.decision_function(X) for model in models]
        outputs = make_model().grid_outputs(X, Y, X, candidates, side_info=X)
        assert_allclose(outputs, expected, atol=1e-4)
    has_effect = np.abs(expected[0] - expected[1]).max() > 1e-2
    assert has_effect == (name not in ("device", "requires_side_info"))


def test_with_three_classes_each_loss_in_a_grid_equals_a_fresh_fit():
    y = Y + (X[:, 0] > 0.5)
    outputs = make_model().grid_outputs(X, y, X, [{"loss": loss} for loss in LOSSES])
    assert_allclose(outputs, [fit_logits(y=y, loss=loss) for loss in LOSSES], atol=1e-4)


class GradientDescentNetwork(CorrelatedMLPClassifier):
    def __init__(self, *, step_size=0.1):
        super().__init__(epochs=3, random_state=0)
        self.step_size = step_size

    def optimizer(self, stack):
        return lambda gradient: stack.parameters.sub_(self.step_size * gradient)


def test_a_grid_varies_a_parameter_of_a_subclass_optimizer():
    outputs = GradientDescentNetwork().grid_outputs(X, Y, X, [{}, {"step_size": 0.5}])
    models = [GradientDescentNetwork(step_size=size).fit(X, Y) for size in (0.1, 0.5)]
    assert np.abs(outputs[0] - outputs[1]).max() > 0.1
    assert_allclose(outputs, [model.decision_function(X) for model in models], atol=1e-4)


def test_terms_equal_to_the_standard_loss_need_no_f():
    model = make_model(loss=Terms(identity=1)).fit(X, Y)
    assert model.gamma_f_ is None
    assert_array_equal(model.decision_function(X), fit_logits(loss="standard"))


def test_more_candidates_than_one_stack_holds():
    candidates = [{"learning_rate": rate} for rate in np.linspace(0.001, 0.02, 70)]
    outputs = make_model().grid_outputs(X, Y, X, candidates)
    assert_allclose(outputs[-1], fit_logits(learning_rate=0.02), atol=1e-4)


class FlippedNetwork(CorrelatedMLPClassifier):
    def __init__(self, *, loss="coupled", flip=0.0, use_identity=False, epochs=3, random_state=0):
        super().__init__(loss=loss, epochs=epochs, calibrate=False, random_state=random_state)
        self.flip = flip
        self.use_identity = use_identity

    def batch_errors(self, networks):
        flip = torch.tensor([[network.flip] for network in networks])
        return lambda z, y: binary_cross_entropy_with_logits(z, abs(y - flip), reduction="none")

    def similarity_blocks(self, data):
        if self.use_identity:
            return lambda row_indices: np.eye(len(row_indices))
        return super().similarity_blocks(data)


def test_a_subclass_varies_the_errors_and_f_within_a_stack():
    outputs = FlippedNetwork().grid_outputs(X, Y, X, [{}, {"flip": 1.0}, {"use_identity": True}])
    equivalents = [{}, {"y": 1 - Y}, {"loss": "standard"}]
    expected = [fit_logits(calibrate=False, **arguments) for arguments in equivalents]
    assert_allclose(outputs, expected, atol=1e-3)


def test_input_types_and_offsets_give_the_same_logits():
    rounded = np.round(10 * X)
    read_only = rounded.copy()
    read_only.flags.writeable = False
    inputs = [
        rounded.astype(int),
        rounded.astype(np.float32),
        np.asfortranarray(rounded),
        sparse.csc_array(rounded),
        read_only,
        pd.DataFrame(rounded, columns=["a", "b"]),
        rounded + 1e9,
    ]
    for features in inputs:
        assert_allclose(fit_logits(features), fit_logits(rounded), atol=1e-3)


def test_class_weights_are_sample_weights_and_a_zero_drops_the_row():
    weight = np.arange(65) % 3.0
    subset_model = make_model().fit(X[weight > 0], Y[weight > 0], weight[weight > 0])
    assert_array_equal(fit_logits(sample_weight=weight), subset_model.decision_function(X))
    assert_array_equal(fit_logits(class_weight={0: 1, 1: 9}), fit_logits(sample_weight=1 + 8 * Y))
    assert fit_logits(class_weight={0: 1, 1: 9}).mean() > fit_logits().mean() + 0.1


def test_network_is_a_plain_sequential():
    fitted = pickle.loads(pickle.dumps(make_model().fit(X + 3, Y)))
    assert type(fitted.network_) is torch.nn.Sequential
    output = fitted.network_(torch.tensor(X + 3, dtype=torch.float32))[:, 0]
    assert output.requires_grad
    assert_allclose(output.detach(), fitted.decision_function(X + 3), atol=1e-4)


def test_the_mass_counts_within_a_batch():
    fitted = make_model(batch_size=16).fit(X, Y)
    assert fitted.gamma_f_ == pytest.approx(estimate_gamma_f(X, batch_size=16))
    with_callable = fit_logits(
        batch_size=16, similarity=lambda X: similarity_matrix(X, gamma_f=fitted.gamma_f_)
    )
    assert_allclose(with_callable, fitted.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("loss", list(LOSSES)[1:])
def test_at_the_identity_every_loss_warns_and_is_the_standard_one(loss):
    with pytest.warns(UserWarning, match="standard one"):
        assert_array_equal(fit_logits(loss=loss, gamma_f=1e9), fit_logits(loss="standard"))


def test_f_for_each_batch_of_many_rows_is_that_of_those_rows():
    X, y = make_moons(2100, noise=0.15, random_state=0)
    parameters = {"similarity": "laplacian", "gamma_f": 2.0}
    with_callable = fit_logits(
        X, y, epochs=1, similarity=lambda X: similarity_matrix(X, **parameters)
    )
    assert_allclose(fit_logits(X, y, epochs=1, **parameters), with_callable, atol=1e-3)


def test_many_rows_need_no_dense_f():
    X, y = make_moons(20_000, noise=0.15, random_state=0)
    tracemalloc.start()
    fitted = make_model(epochs=1, batch_size=256).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6 and fitted.score(X, y) > 0.95
    mass = np.median(similarity_matrix(X[:256], gamma_f=fitted.gamma_f_).sum(axis=1) - 1)
    assert mass == pytest.approx(2, rel=0.25)


DEGENERATE_DATA = {
    "constant column": (np.c_[X, np.ones(65)], Y),
    "opposite duplicates": (np.r_[X, X], np.r_[Y, 1 - Y]),
    "two rows": (X[:2], [0, 1]),
    "all rows equal": (np.ones((6, 2)), [0, 1] * 3),
    "large features": (1e6 * X, Y),
}


@pytest.mark.parametrize("case", DEGENERATE_DATA)
def test_degenerate_data_give_finite_outputs(case):
    X, y = DEGENERATE_DATA[case]
    candidates = [{"loss": loss, "neighbor_mass": m} for loss in LOSSES for m in (0.01, 1e4)]
    assert np.isfinite(make_model().grid_outputs(X, y, X, candidates)).all()


def test_saturated_logits_stay_finite():
    parameters = {"learning_rate": 3.0, "epochs": 150, "dropout": 0, "hidden_layer_sizes": (16,)}
    outputs = make_model(calibrate=False, **parameters).grid_outputs(
        X, Y, X, [{"loss": loss} for loss in LOSSES]
    )
    assert 100 < np.abs(outputs).max() < np.inf


def test_overflow_is_an_error():
    with pytest.raises(ValueError, match="Standardise X"):
        fit_logits(1e25 * X)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("loss", "L5"),
        ("similarity", "rbf"),
        ("gamma_f", -1),
        ("neighbor_mass", 0),
        ("hidden_layer_sizes", ()),
        ("hidden_layer_sizes", 8),
        ("epochs", 0),
        ("batch_size", 1),
        ("dropout", 1),
        ("learning_rate", np.nan),
        ("weight_decay", -1),
        ("calibrate", "no"),
        ("class_weight", {0: 0, 1: 1}),
    ],
)
def test_an_invalid_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        fit_logits(**{name: value})


def test_global_state_is_unchanged():
    def get_global_state():
        numpy_state = pickle.dumps(np.random.get_state())  # noqa: NPY002
        return numpy_state, torch.get_rng_state().tolist(), torch.get_num_threads()

    expected = get_global_state()
    with torch.no_grad():
        assert (fit_logits(random_state=None) != fit_logits(random_state=None)).any()
        FlippedNetwork().fit(X, Y)
    assert get_global_state() == expected


def test_the_network_learns_three_named_classes():
    iris = load_iris()
    X = scale(iris.data)
    y = iris.target_names[iris.target]
    model = CorrelatedMLPClassifier(random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.9
    logits = model.network_(torch.tensor(X, dtype=torch.float32)).detach()
    assert_allclose(model.predict_proba(X), logits.softmax(1), atol=1e-4)
    outputs = model.grid_outputs(X[::2], y[::2], X, [{}, {"loss": "signed"}])
    assert_allclose(outputs[0], model.decision_function(X), atol=1e-2)


def test_calibration_agrees_with_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = rng.logistic(size=2000) < 2 * X[:, 0] - 1
    weight = rng.uniform(0.1, 3, 2000)
    logits = make_model(epochs=2).fit(X, y, weight).decision_function(X)
    regression = LogisticRegression(alpha=1e-6).fit(logits[:, None], y, weight)
    assert [*regression.coef_[0], *regression.intercept_] == pytest.approx([1, 0], abs=0.02)
