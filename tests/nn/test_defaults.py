"""The network's defaults, on features with outliers and with a user's own loss."""

import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import recall_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from torch.nn.functional import softplus

from corrloss import CustomLoss, Terms
from corrloss.nn import CorrelatedBCEWithLogitsLoss, CorrelatedMLPClassifier

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
TRAINING_ROW_COUNT = 500


def test_distant_clusters_stay_distinct():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 1000, p=[0.88, 0.06, 0.06])
    X = scale(100 * y[:, None] + rng.normal(size=(1000, 2)))
    predicted = CorrelatedMLPClassifier(random_state=0).fit(X, y).predict(X)
    assert_array_equal(recall_score(y, predicted, average=None), [1, 1, 1])


def make_distant_rows(kind, distant_count, distance):
    """Training rows with `distant_count` distant ones, then test rows of which half are distant."""
    rng = np.random.default_rng(distant_count)
    X = rng.normal(size=(TRAINING_ROW_COUNT + 600, 4))
    y = 1 * (X[:, 0] + X[:, 1] > 0)
    indices = np.arange(len(y))
    is_distant = (indices < distant_count) | (indices >= len(y) - 300)
    match kind:
        case "minority class":
            X[is_distant, 0] += distance
            y[is_distant] = 2
        case "sentinel":
            X[is_distant, 0] = -distance
        case "irrelevant column":
            X[is_distant, 3] = distance * rng.uniform(1, 10, is_distant.sum())
    return scale(X), y, is_distant


@pytest.mark.parametrize("kind", ["minority class", "sentinel", "irrelevant column"])
@pytest.mark.parametrize(
    ("distant_count", "distance"),
    [(1, 9999), (3, 9999), (10, 25), (10, 50), (60, 9999), (150, 200)],
)
def test_neither_part_of_the_data_is_far_behind_scikit_learn(kind, distant_count, distance):
    X, y, is_distant = make_distant_rows(kind, distant_count, distance)
    train = np.s_[:TRAINING_ROW_COUNT]
    test = np.s_[TRAINING_ROW_COUNT:]
    accuracies = []
    for model in CorrelatedMLPClassifier(random_state=0), MLPClassifier(random_state=0):
        is_correct = model.fit(X[train], y[train]).predict(X[test]) == y[test]
        accuracies.append([is_correct[is_distant[test] == part].mean() for part in (False, True)])
    actual, reference = np.array(accuracies)
    assert actual[0] > reference[0] - 0.08
    # Neither network learns a class from one row: its recall then depends on the seed.
    if (kind, distant_count) != ("minority class", 1):
        assert actual[1] > reference[1] - 0.08


def test_a_sentinel_does_not_hide_a_minority_in_the_same_column():
    X, y, _ = make_distant_rows("minority class", 30, 200)
    X[100, 0] = 1e9
    model = CorrelatedMLPClassifier(random_state=0)
    predicted = model.fit(X[:TRAINING_ROW_COUNT], y[:TRAINING_ROW_COUNT]).predict(X)
    assert recall_score(y, predicted, average=None).min() > 0.9


def test_every_interface_splits_outliers_alike():
    X, y, _ = make_distant_rows("sentinel", 10, 9999)
    X.flags.writeable = False
    model = CorrelatedMLPClassifier(epochs=2, random_state=0)
    (expected,) = model.grid_outputs(X[:100], y[:100], X, [{}])
    model = pickle.loads(pickle.dumps(model.fit(X[:100], y[:100])))
    assert model.network_[1].in_features == 5
    assert_allclose(model.decision_function(X), expected, atol=1e-3)
    logits = model.network_(torch.tensor(X, dtype=torch.float32))
    assert_allclose(logits.detach()[:, 0], expected, atol=0.02)


def compute_weighted_loss(outputs, y, F):
    return (torch.where(y > 0, 10, 1) * softplus(-y * outputs)).sum()


def build_weighted_matrix(F, y):
    return np.diag(np.where(y > 0, 10.0, 1.0))


class WeightedNetwork(CorrelatedMLPClassifier):
    def batch_errors(self, networks):
        compute_errors = super().batch_errors(networks)
        return lambda logits, target: (1 + 9 * target) * compute_errors(logits, target)


@pytest.mark.parametrize(
    "model",
    [
        CorrelatedMLPClassifier(loss=CustomLoss(compute_weighted_loss)),
        CorrelatedMLPClassifier(loss=build_weighted_matrix),
        WeightedNetwork(loss="standard"),
    ],
    ids=["CustomLoss", "callable", "batch_errors"],
)
def test_a_users_loss_that_favours_a_class_is_calibrated_only_on_request(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = rng.logistic(size=1000) < X[:, 0] - 2.5
    model.set_params(epochs=8, random_state=0)
    candidates = [{}, {"calibrate": False}, {"calibrate": True}]
    default, uncalibrated, calibrated = model.grid_outputs(X, y, X, candidates)
    assert_allclose(default, uncalibrated, atol=1e-4)
    assert recall_score(y, calibrated > 0) < 0.3
    assert recall_score(y, model.fit(X, y).predict(X)) > 0.6


@pytest.mark.parametrize("loss", ["standard", "smooth", Terms(1, 0.5)])
def test_built_in_losses_and_terms_are_calibrated_by_default(loss):
    X, y, _ = make_distant_rows("sentinel", 0, 1)
    model = CorrelatedMLPClassifier(loss=loss, epochs=1, random_state=0)
    candidates = [{}, {"calibrate": False}, {"calibrate": True}]
    default, uncalibrated, calibrated = model.grid_outputs(X, y, X, candidates)
    assert_allclose(default, calibrated, atol=1e-4)
    assert np.abs(default - uncalibrated).max() > 0.1


def test_a_formula_in_the_outputs_is_refused_as_a_callable_loss():
    def compute_hinge(outputs, y):
        return (1 - y * outputs).clip(min=0)

    X, y, _ = make_distant_rows("sentinel", 0, 1)
    with pytest.raises(ValueError, match="use CustomLoss"):
        CorrelatedMLPClassifier(loss=compute_hinge).fit(X, y)
    criterion = CorrelatedBCEWithLogitsLoss(loss=compute_hinge, gamma_f=0.5)
    with pytest.raises(ValueError, match="use CustomLoss"):
        criterion(torch.zeros(20), y[:20], X[:20])
