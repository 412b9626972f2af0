"""The options of the two criteria, against their counterparts in PyTorch and dense formulas."""

import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from corrloss import coupling_matrix, similarity_matrix
from corrloss.losses import LOSSES
from corrloss.nn import (
    CorrelatedBCEWithLogitsLoss,
    CorrelatedCrossEntropyLoss,
    correlated_loss,
    dense_similarity,
)

RNG = np.random.default_rng(0)
LOGITS = torch.tensor(RNG.normal(size=(12, 4)))
X = torch.tensor(RNG.normal(size=(12, 4)))
F = torch.tensor(similarity_matrix(X, gamma_f=0.2))
Y = torch.arange(12) % 3  # no row has class 3
LABELS = (X > 0).double()
WEIGHT = torch.tensor([1.0, 2, 5, 3]).double()
each_loss = pytest.mark.parametrize("loss", [*LOSSES, lambda F, y: torch.diag(F.sum(1))])


def compute_value_and_gradient(criterion, logits, *arguments):
    logits = logits.clone().requires_grad_()
    value = criterion(logits, *arguments)
    return value.detach(), torch.autograd.grad(value, logits)[0]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize(
    ("target", "options"),
    [
        (Y, {}),
        (Y, {"weight": WEIGHT}),
        (Y, {"label_smoothing": 0.2}),
        (Y.where(Y > 0, -100), {}),
        (Y, {"weight": WEIGHT, "label_smoothing": 1.0, "ignore_index": 1}),
        (torch.full((12,), -100), {"weight": WEIGHT}),
    ],
)
def test_at_the_identity_it_equals_pytorchs_cross_entropy(loss, reduction, target, options):
    options = options | {"reduction": reduction}
    criterion = CorrelatedCrossEntropyLoss(loss=loss, similarity="precomputed", **options)
    actual = compute_value_and_gradient(criterion, LOGITS, target, torch.eye(12))
    expected = compute_value_and_gradient(nn.CrossEntropyLoss(**options), LOGITS, target)
    assert_close(actual, expected, equal_nan=True)


@pytest.mark.parametrize("label_smoothing", [0.0, 0.3])
def test_the_signed_loss_equals_its_dense_formula(label_smoothing):
    A = (torch.eye(12) + F * torch.where(Y[:, None] == Y, 1, -1 / 3)) / 2

    def compute_dense_loss(logits):
        u = nn.CrossEntropyLoss(reduction="none", label_smoothing=label_smoothing)(logits, Y).sqrt()
        return u @ A @ u / 12

    criterion = CorrelatedCrossEntropyLoss(
        loss="signed", gamma_f=0.2, label_smoothing=label_smoothing
    )
    expected = compute_value_and_gradient(compute_dense_loss, LOGITS)
    assert_close(compute_value_and_gradient(criterion, LOGITS, Y, X), expected)


@each_loss
@pytest.mark.parametrize("similarity", ["gaussian", "same_group"])
def test_an_ignored_row_equals_a_removed_row(loss, similarity):
    criterion = CorrelatedCrossEntropyLoss(
        loss=loss, similarity=similarity, gamma_f=0.2, weight=[1, 3], label_smoothing=0.1
    )
    logits = LOGITS[:, :2]
    target = Y.where(Y < 2, -100)
    groups = torch.arange(12) // 7
    rows = Y < 2
    value, gradient = compute_value_and_gradient(criterion, logits, target, groups)
    expected = compute_value_and_gradient(criterion, logits[rows], target[rows], groups[rows])
    assert_close((value, gradient[rows]), expected)
    assert not gradient[~rows].any()


@each_loss
@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize("pos_weight", [None, WEIGHT, torch.tensor(3.0)])
def test_at_the_identity_multilabel_targets_equal_pytorchs_bce(loss, reduction, pos_weight):
    options = {"pos_weight": pos_weight, "reduction": reduction}
    criterion = CorrelatedBCEWithLogitsLoss(loss=loss, similarity="precomputed", **options)
    expected = compute_value_and_gradient(nn.BCEWithLogitsLoss(**options), LOGITS, LABELS)
    assert_close(compute_value_and_gradient(criterion, LOGITS, LABELS, torch.eye(12)), expected)


@each_loss
def test_each_label_is_coupled_separately(loss):
    values = []
    for logits, target, pos_weight in zip(LOGITS.T, LABELS.T, WEIGHT, strict=True):
        criterion = CorrelatedBCEWithLogitsLoss(loss=loss, gamma_f=0.2, pos_weight=pos_weight)
        values.append(criterion(logits, target, X))
    criterion = CorrelatedBCEWithLogitsLoss(loss=loss, gamma_f=0.2, pos_weight=WEIGHT)
    assert_close(criterion(LOGITS, LABELS, X), torch.stack(values).mean())


@each_loss
def test_multi_output_errors_equal_the_dense_formula_and_at_the_identity_the_mse(loss):
    u = (LOGITS - X).abs()
    A = coupling_matrix(F, Y > 0, loss)
    assert_close(correlated_loss(u**2, F, Y > 0, loss=loss), (u * (A @ u)).mean())
    assert_close(correlated_loss(u**2, torch.eye(12), Y > 0, loss=loss), nn.MSELoss()(LOGITS, X))


@pytest.mark.parametrize("neighbor_mass", [0.5, 2.0, 50.0])
@pytest.mark.parametrize(
    "groups",
    [
        torch.arange(12) // 4,
        torch.tensor([7] * 6 + [-1] * 3 + [0] * 3),  # the median is between two group sizes
        2**60 + torch.arange(12) // 6,
        torch.stack([Y, torch.arange(12) // 6], 1),
    ],
)
def test_same_group_equals_the_similarity_matrix_of_the_labels(groups, neighbor_mass):
    settings = {"similarity": "same_group", "neighbor_mass": neighbor_mass}
    expected_F = torch.tensor(similarity_matrix(groups.numpy(), **settings))
    assert_close(dense_similarity(groups, **settings), expected_F.float())
    criterion = CorrelatedCrossEntropyLoss(loss="smooth", **settings)
    errors = nn.CrossEntropyLoss(reduction="none")(LOGITS, Y)
    assert_close(criterion(LOGITS, Y, groups), correlated_loss(errors, expected_F, loss="smooth"))


@pytest.mark.parametrize(
    ("criterion_class", "torch_class", "name"),
    [
        (CorrelatedBCEWithLogitsLoss, nn.BCEWithLogitsLoss, "pos_weight"),
        (CorrelatedCrossEntropyLoss, nn.CrossEntropyLoss, "weight"),
    ],
)
def test_weights_are_buffers_that_a_state_dict_may_omit(criterion_class, torch_class, name):
    criterion = pickle.loads(pickle.dumps(criterion_class(gamma_f=1.0, **{name: WEIGHT})))
    assert_close(criterion.state_dict(), torch_class(**{name: WEIGHT}).state_dict())
    nn.Sequential(criterion).load_state_dict({})
    assert_close(getattr(criterion, name), WEIGHT)
    criterion.load_state_dict({name: 2 * WEIGHT})
    assert_close(getattr(criterion, name), 2 * WEIGHT)
    assert getattr(criterion.to("meta"), name).is_meta
    assert not criterion_class(gamma_f=1.0).state_dict()


@pytest.mark.parametrize(
    ("logits", "target", "settings", "message"),
    [
        (LOGITS[:, 0], Y, {}, r"shape \(b, k\)"),
        (LOGITS, Y[:5], {}, r"target must have shape \(12,\)"),
        (LOGITS, Y - 100, {}, "indices from 0 to 3, or ignore_index=-100"),
        (LOGITS, Y + 2, {}, "indices from 0 to 3"),
        (LOGITS, Y / 2, {}, "indices from 0 to 3"),
        (LOGITS, Y, {"weight": [1, 2]}, "each of the 4 classes"),
        (LOGITS, Y, {"weight": [1, 0, 1, 1]}, "weight must be positive"),
        (LOGITS, Y, {"label_smoothing": 1.1}, "label_smoothing"),
        (LOGITS, Y, {"similarity": "same_group"}, "integer label"),
        (LOGITS, Y, {"similarity": "same_group", "neighbor_mass": 0}, "neighbor_mass"),
    ],
)
def test_invalid_input_is_named(logits, target, settings, message):
    with pytest.raises(ValueError, match=message):
        CorrelatedCrossEntropyLoss(gamma_f=0.2, **settings)(logits, target, X)


def test_multilabel_shapes_are_not_broadcast():
    with pytest.raises(ValueError, match=r"target must have shape \(12, 4\)"):
        CorrelatedBCEWithLogitsLoss(gamma_f=0.2)(LOGITS, LABELS[:, 0], X)
    with pytest.raises(ValueError, match="each of the 4 columns"):
        CorrelatedBCEWithLogitsLoss(gamma_f=0.2, pos_weight=[1, 2])(LOGITS, LABELS, X)
