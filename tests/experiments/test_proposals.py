"""The estimators of the chapters on anisotropic F, Muon and deep networks."""

import numpy as np
import pytest
import torch
from experiments import digits, muon, networks
from experiments.metric import LearnedMetricClassifier, draw_dataset, get_true_metric
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.svm import SVC
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from corrloss import CorrelatedSVC, similarity_matrix
from corrloss.nn import CorrelatedMLPClassifier, Stack

X, y = draw_dataset("disc", seed=0, row_count=80)


def test_metric_in_f_changes_f_and_not_the_kernel():
    model = LearnedMetricClassifier(CorrelatedSVC(), metric=get_true_metric).fit(X, y)
    reference = CorrelatedSVC(similarity=lambda X: similarity_matrix(X[:, :2])).fit(X, y)
    assert_allclose(model.decision_function(X), reference.decision_function(X), atol=1e-2)


def test_metric_in_both_matches_scikit_learn_on_the_relevant_features():
    svm = CorrelatedSVC(loss="standard", gamma=0.05)
    model = LearnedMetricClassifier(svm, use="both", metric=get_true_metric).fit(X, y)
    expected = SVC(gamma=0.5).fit(X[:, :2], y).decision_function(X[:, :2])
    assert_allclose(model.decision_function(X), expected, atol=1e-2)


@pytest.mark.parametrize("use", ["neither", "F", "both"])
@pytest.mark.parametrize(
    "model", [CorrelatedSVC(), CorrelatedMLPClassifier(epochs=2, random_state=0)]
)
def test_grid_outputs_with_a_metric_match_separate_fits(model, use):
    wrapper = LearnedMetricClassifier(model, use)
    candidates = [{}, {"model__neighbor_mass": 8}]
    expected = [
        clone(wrapper).set_params(**params).fit(X, y).decision_function(X) for params in candidates
    ]
    assert_allclose(wrapper.grid_outputs(X, y, X, candidates), expected, atol=1e-2)


def train_with_muon(network, learning_rate, inputs, target, step_count):
    """Train a plain PyTorch network, with Muon on its two hidden matrices and Adam on the rest."""
    hidden_matrices = [network[4].weight, network[8].weight]
    other_parameters = [
        parameter
        for parameter in network.parameters()
        if all(parameter is not matrix for matrix in hidden_matrices)
    ]
    optimizers = [
        torch.optim.Muon(hidden_matrices, lr=learning_rate, **muon.MUON_OPTIONS),
        torch.optim.Adam(other_parameters, lr=learning_rate),
    ]
    for _ in range(step_count):
        network.train().zero_grad()
        binary_cross_entropy_with_logits(network(inputs)[:, 0], target).backward()
        for optimizer in optimizers:
            optimizer.step()


def test_each_network_of_a_muon_stack_matches_plain_pytorch():
    learning_rates = np.array([0.01, 0.05])
    inputs = X.astype(np.float32)
    target = torch.tensor(y).float()
    stack = Stack([20, 8, 8, 8, 1], learning_rates, np.zeros(2), np.random.default_rng(0))
    apply_gradient = muon.MuonMLP().optimizer(stack)
    _, moments = stack.forward(stack.parameters, inputs)[:2]
    initial_parameters = stack.parameters.clone()
    references = [stack.export_network(index, moments, 0.0) for index in range(2)]
    masks = [np.ones((8, len(y)), np.float32)] * 3
    for _ in range(3):
        gradient = stack.compute_gradient(
            inputs, masks, lambda logits: (logits.sigmoid() - target) / len(y)
        )
        apply_gradient(gradient)
    for index, reference in enumerate(references):
        train_with_muon(reference, learning_rates[index], torch.tensor(inputs), target, 3)
        deviation = nn.utils.parameters_to_vector(reference.parameters()) - stack.parameters[index]
        update = stack.parameters[index] - initial_parameters[index]
        assert deviation.norm() < 0.05 * update.norm()  # Muon rounds to bfloat16


def test_only_training_labels_of_digits_are_flipped():
    clean = digits.load_fold("clean", 0, 0)
    noisy = digits.load_fold("noisy", 0, 0)
    assert (noisy.y != clean.y).mean() == pytest.approx(0.3, abs=0.04)
    assert (noisy.y_test == clean.y_test).all()


def test_batch_loss_matches_the_signed_loss_for_ten_classes():
    images, labels = (torch.tensor(array[:40]) for array in load_digits(return_X_y=True))
    model = networks.ConvNet(errors="cross_entropy", loss="signed", source="embeddings")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = model.build_network(64).double()
    embeddings = network[0](images)
    F = torch.tensor(similarity_matrix(embeddings.detach().numpy(), neighbor_mass=8))
    A = (torch.eye(40) + F * torch.where(labels[:, None] == labels, 1, -1 / 9)) / 2
    u = cross_entropy(network[1](embeddings), labels, reduction="none").sqrt()
    loss = model.compute_batch_loss(network, images, labels, update_gamma_f=True)
    assert loss.item() == pytest.approx((u @ A @ u / 40).item(), rel=1e-5)


def test_fit_restores_the_best_epoch_and_preserves_the_global_rng_state():
    rng_state = torch.get_rng_state()
    params = {"errors": "squared", "random_state": 0}
    target = np.random.default_rng(0).normal(size=len(X))  # noise, so that training overfits
    model = networks.Regressor(epochs=30, **params).fit(X, target)
    reference = networks.Regressor(epochs=model.best_epoch_, **params).fit(X, target)
    assert model.best_epoch_ < 30
    assert_allclose(model.predict(X), networks.compute_outputs(reference.last_network_, X)[:, 0])
    assert torch.equal(rng_state, torch.get_rng_state())
