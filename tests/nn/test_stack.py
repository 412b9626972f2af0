"""Each network of a stack against the same network trained alone, with plain PyTorch."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.testing import assert_close

from corrloss import CustomLoss, coupling_matrix, similarity_matrix
from corrloss.losses import LOSSES
from corrloss.nn import CorrelatedMLPClassifier, _trainer
from corrloss.nn._fused import FusedStack
from corrloss.nn._trainer import iterate_batches
from corrloss.nn.stack import Stack

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 5))
X -= X.mean(axis=0)
Y = (X[:, 0] + RNG.normal(size=40) > 0).astype(int)
NETWORKS = [
    {"loss": loss, "gamma_f": gamma_f, "learning_rate": 0.01, "weight_decay": 0.0}
    for loss in LOSSES
    for gamma_f in (0.1, 0.5)
] + [
    {"loss": "smooth", "gamma_f": 0.1, "learning_rate": 0.03, "weight_decay": 0.5},
    {"loss": lambda F, y: F**2, "gamma_f": 0.1, "learning_rate": 0.01, "weight_decay": 0.0},
]


def train_reference(widths, loss, gamma_f, learning_rate, weight_decay):
    """The logits after two epochs, by autograd through a dense A and torch's layers and AdamW."""
    rng = np.random.default_rng(0)
    inputs = torch.tensor(X, dtype=torch.float32)
    stack = Stack([5, *widths, 1], np.ones(1), np.ones(1), rng)
    _, moments = stack.forward(stack.parameters, X)
    network = stack.export_network(0, moments, dropout=0.25).train()
    optimizer = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=weight_decay)
    F = similarity_matrix(X, gamma_f=gamma_f)
    for _ in range(2):
        for rows, masks in iterate_batches(40, 16, widths, 0.25, rng):
            outputs = inputs[rows]
            for module in network:
                if isinstance(module, nn.Dropout):
                    outputs = outputs * torch.tensor(masks.pop(0).T)
                else:
                    outputs = module(outputs)
            logits = outputs[:, 0].double()
            target = torch.tensor(1.0 * Y[rows])
            u = binary_cross_entropy_with_logits(logits, target, reduction="none").sqrt()
            A = torch.tensor(coupling_matrix(F[rows][:, rows], Y[rows], loss))
            optimizer.zero_grad()
            (u @ A @ u / 16).backward()
            optimizer.step()
    # Without dropout and in training mode, batch norm takes the moments of all the rows.
    modules = [module for module in network if not isinstance(module, nn.Dropout)]
    with torch.no_grad():
        return nn.Sequential(*modules)(inputs)[:, 0].numpy()


@pytest.mark.parametrize("widths", [(6,), (7, 4, 6, 5)])
def test_each_network_matches_plain_pytorch(widths, monkeypatch):
    expected = np.array([train_reference(widths, **network) for network in NETWORKS])
    model = CorrelatedMLPClassifier(
        hidden_layer_sizes=widths,
        epochs=2,
        batch_size=16,
        dropout=0.25,
        calibrate=False,
        random_state=0,
    )
    assert np.abs(expected[2:] - expected[0]).max(axis=1).min() > 2e-3, "the losses must differ"
    for stack_class in FusedStack, Stack:  # the second is what any other device runs
        monkeypatch.setattr(_trainer, "FusedStack", stack_class)
        np.testing.assert_allclose(model.grid_outputs(X, Y, X, NETWORKS), expected, atol=1e-4)


def test_an_exported_network_computes_the_stacks_logits():
    rng = np.random.default_rng(0)
    inputs = X.astype(np.float32)
    stack = FusedStack([5, 4, 3, 1], np.array([0.01, 0.1]), np.zeros(2), rng)
    for rows, masks in iterate_batches(40, 16, [4, 3], 0.1, rng):
        stack.adamw(stack.compute_gradient(inputs[rows], masks, lambda logits: logits - 1))
    logits, moments = stack.forward(stack.parameters, inputs)
    for index in range(2):
        network = stack.export_network(index, moments, 0.1)
        assert_close(network(torch.tensor(inputs))[:, 0], logits[index])


@pytest.mark.parametrize(("row_count", "sizes"), [(33, [16] * 3), (32, [16] * 2), (5, [5])])
def test_batches_are_full_and_cover_every_row(row_count, sizes):
    batches = list(iterate_batches(row_count, 16, [2000], 0.25, np.random.default_rng(0)))
    assert [len(set(rows)) for rows, _ in batches] == sizes
    assert set(np.concatenate([rows for rows, _ in batches])) == set(range(row_count))
    _, (mask,) = batches[0]
    assert mask.mean() == pytest.approx(1, abs=0.02)
    assert (mask == 0).mean() == pytest.approx(0.25, abs=0.02)


class SquaredErrorNetwork(CorrelatedMLPClassifier):
    def batch_errors(self, networks):
        compute_errors = super().batch_errors(networks)
        powers = torch.full((len(networks), 1), 2.0)
        return lambda logits, target: compute_errors(logits, target) ** powers


def make_device_case(class_count):
    """Labels, and candidates with every kind of loss that takes so many classes."""
    custom_loss = CustomLoss(lambda outputs, y, F: (F @ outputs - 1).square().sum())
    weighted = [{"loss": loss, "class_weight": "balanced"} for loss in ("standard", "signed")]
    candidates = NETWORKS if class_count == 2 else NETWORKS[:-1]
    y = Y if class_count == 2 else Y + (X[:, 1] > 0)
    return y, [*candidates, *weighted, {"loss": custom_loss}]


each_model = pytest.mark.parametrize("model_class", [CorrelatedMLPClassifier, SquaredErrorNetwork])


@each_model
@pytest.mark.parametrize("class_count", [2, 3])
def test_the_step_for_other_devices_equals_the_fused_one(model_class, class_count, monkeypatch):
    y, candidates = make_device_case(class_count)
    model = model_class(epochs=2, batch_size=16, calibrate=False, random_state=0)
    expected = model.grid_outputs(X, y, X, candidates)
    monkeypatch.setattr(_trainer, "FusedStack", Stack)
    np.testing.assert_allclose(model.grid_outputs(X, y, X, candidates), expected, atol=1e-4)


@each_model
@pytest.mark.parametrize("class_count", [2, 3])
def test_a_step_reads_nothing_back_from_the_device(model_class, class_count, monkeypatch):
    """A meta tensor has no values, so the first read raises. That must be at the checkpoint."""
    gradients = []
    monkeypatch.setattr(Stack, "adamw", record_calls(Stack.adamw, gradients))
    y, candidates = make_device_case(class_count)
    model = model_class(hidden_layer_sizes=(4,), epochs=1, batch_size=20, device="meta")
    with pytest.raises(RuntimeError, match="meta") as error:
        model.grid_outputs(X, y, X, candidates)
    assert "_compute_moments" in [entry.name for entry in error.traceback]
    assert [gradient.is_meta for gradient in gradients] == [True, True]


def record_calls(method, arguments):
    def recording_method(self, argument):
        arguments.append(argument)
        return method(self, argument)

    return recording_method
