"""Benchmarks of corrloss.nn against its peers, on one thread, for the chapter "Speed and scale".

Each takes `small`, and returns one row for each case: case, size, ours_seconds, peer, peer_seconds.
Times are CPU times, after a warm-up.
"""

import copy
from collections.abc import Callable
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.preprocessing import scale
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap
from torch.nn.functional import binary_cross_entropy_with_logits

from corrloss import estimate_gamma_f
from corrloss.datasets import load
from corrloss.nn import (
    CorrelatedBCEWithLogitsLoss,
    CorrelatedMLPClassifier,
    blocked_similarity,
    correlated_loss,
    dense_similarity,
    factored_similarity,
)
from experiments.benchmarks.timing import Job, make_row, time_implementations
from experiments.rivals import CORRELATED_LOSSES

type LayerSizes = tuple[int, ...]  # the number of features, then the hidden widths
# From a batch's logits, target, inputs and row indices to its loss.
type Criterion = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]

NETWORK_SIZES = {"small": (30, 32, 32), "large": (128, 512, 512)}
APPROXIMATE_FORMS: dict[str, Callable] = {
    "blocked": blocked_similarity,
    "factored": factored_similarity,
}
BCE_KEY = ("standard", "no F")  # the peer's job; the other keys are (loss, form of F)
STACK_CANDIDATES = [{"loss": "standard"}] + [
    {"loss": loss, "neighbor_mass": mass, "similarity": similarity}
    for loss in CORRELATED_LOSSES
    for mass in (0.5, 2, 8)
    for similarity in ("gaussian", "laplacian")
]


def build_network(sizes: LayerSizes, track_running_stats: bool = True) -> nn.Sequential:
    """Build the study's architecture from plain PyTorch modules."""
    modules = []
    for fan_in, width in pairwise(sizes):
        batch_norm = nn.BatchNorm1d(width, track_running_stats=track_running_stats)
        modules += [nn.Linear(fan_in, width, bias=False), batch_norm, nn.ReLU(), nn.Dropout(0.3)]
    return nn.Sequential(*modules, nn.Linear(sizes[-1], 1), nn.Flatten(0))


def update_parameters(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def train_one_network(sizes: LayerSizes, X: Tensor, y: Tensor, epochs: int) -> None:
    network = build_network(sizes)
    optimizer = torch.optim.Adam(network.parameters(), 0.01, fused=True)
    for _ in range(epochs):
        for batch in torch.randperm(len(X)).split(64):
            update_parameters(
                optimizer, binary_cross_entropy_with_logits(network(X[batch]), y[batch])
            )


def train_networks_with_vmap(sizes: LayerSizes, X: Tensor, y: Tensor, epochs: int) -> None:
    network = build_network(sizes, track_running_stats=False)
    parameters, _ = stack_module_state([network] * len(STACK_CANDIDATES))
    forward = vmap(partial(functional_call, network), (0, None), randomness="same")
    optimizer = torch.optim.Adam(parameters.values(), 0.01, fused=True)
    for _ in range(epochs):
        for batch in torch.randperm(len(X)).split(64):
            logits = forward(parameters, X[batch])
            target = y[batch].expand_as(logits)
            update_parameters(optimizer, binary_cross_entropy_with_logits(logits, target))


def run_matrix_products(sizes: LayerSizes, step_count: int) -> None:
    """Run only the stack's forward and backward float32 products: a lower bound on its time."""
    layers = []
    for fan_in, width in pairwise(sizes):
        shapes = [(width, fan_in), (fan_in, 64), (width, 64)]
        layers.append([np.ones((len(STACK_CANDIDATES), *shape), np.float32) for shape in shapes])
    for _ in range(step_count):
        for layer_index, (weight, inputs, output_gradient) in enumerate(layers):
            weight @ inputs
            output_gradient @ inputs.mT
            if layer_index > 0:
                weight.mT @ output_gradient


@torch.random.fork_rng()
def time_stacked_networks(small: bool) -> pd.DataFrame:
    """Measure seconds per network, for the study's 37 networks of one depth on 304 rows of WDBC.

    Ours is a complete `grid_outputs` call, with every loss, γ_F, F and the predictions. The peers
    only train, and with plain BCE. Both use fused Adam. `product_seconds` is the time of our matrix
    products alone.
    """
    X, y = load("wdbc", return_X_y=True)
    X = scale(X)
    X_train, X_test, _ = np.split(X, [304, 456])
    y_train = y[: len(X_train)]
    inputs = torch.tensor(X_train, dtype=torch.float32)
    target = torch.tensor(y_train, dtype=torch.float32)
    epochs = 5 if small else 40
    network_count = len(STACK_CANDIDATES)
    rows = []
    for depth in (1,) if small else (1, 2, 3, 4):
        hidden_sizes = (32,) * depth
        sizes = (X.shape[1], *hidden_sizes)
        model = CorrelatedMLPClassifier(
            hidden_layer_sizes=hidden_sizes, epochs=epochs, calibrate=False, random_state=0
        )
        jobs: dict[str, Job] = {
            "ours": partial(model.grid_outputs, X_train, y_train, X_test, STACK_CANDIDATES),
            "plain loop": partial(train_one_network, sizes, inputs, target, epochs),
            "vmap": partial(train_networks_with_vmap, sizes, inputs, target, epochs),
            "products": partial(run_matrix_products, sizes, 5 * epochs),
        }
        seconds = time_implementations(jobs, round_count=3)
        case = f"{depth} hidden, {epochs} epochs"
        our_seconds = seconds["ours"] / network_count
        for peer, peer_seconds in [
            ("plain PyTorch loop", seconds["plain loop"]),
            ("torch.func.vmap", seconds["vmap"] / network_count),
        ]:
            row = make_row(case, len(X_train), our_seconds, peer, peer_seconds)
            row["product_seconds"] = seconds["products"] / network_count
            rows.append(row)
    return pd.DataFrame(rows)


def make_synthetic_tensors(row_count: int, feature_count: int) -> tuple[Tensor, Tensor]:
    """Return rows near a 4-dimensional subspace of the features, and noisy 0/1 labels."""
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(row_count, 4))
    loadings = rng.normal(size=(4, feature_count))
    X = scale(latent @ loadings + 0.1 * rng.normal(size=(row_count, feature_count)))
    y = latent[:, 0] + latent[:, 1] * latent[:, 2] + rng.logistic(size=row_count) / 2 > 0
    return torch.tensor(X, dtype=torch.float32), torch.tensor(y, dtype=torch.float32)


def build_step_job(
    network: nn.Module, X: Tensor, y: Tensor, batch_size: int, criterion: Criterion
) -> Job:
    """Return a job that runs one training step of a copy of `network` on a random batch."""
    network = copy.deepcopy(network)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3, fused=True)

    def run_step() -> None:
        indices = torch.randperm(len(X))[:batch_size]
        inputs = X.index_select(0, indices)
        update_parameters(optimizer, criterion(network(inputs), y[indices], inputs, indices))

    return run_step


def build_bce_criterion() -> Criterion:
    module = nn.BCEWithLogitsLoss()
    return lambda logits, target, inputs, indices: module(logits, target)


def build_per_batch_criterion(**params: Any) -> Criterion:
    module = CorrelatedBCEWithLogitsLoss(**params)
    return lambda logits, target, inputs, indices: module(logits, target, inputs)


def build_precomputed_criterion(loss: str, F: Tensor) -> Criterion:
    module = CorrelatedBCEWithLogitsLoss(loss=loss, similarity="precomputed")
    return lambda logits, target, inputs, indices: module(logits, target, get_block(F, indices))


def get_block(F: Tensor, indices: Tensor) -> Tensor:
    """Return F[indices][:, indices]."""
    return F.index_select(0, indices).gather(1, indices.expand(len(indices), -1))


@torch.random.fork_rng()
def time_training_steps(small: bool) -> pd.DataFrame:
    """Time one step of Adam with each loss and with BCE, on batches from 512 rows.

    The time with a precomputed F includes the indexing of the batch's block.
    """
    rows = []
    for network_name in ["small"] if small else NETWORK_SIZES:
        sizes = NETWORK_SIZES[network_name]
        network = build_network(sizes)
        X, y = make_synthetic_tensors(512, sizes[0])
        for batch_size in (64,) if small else (64, 256):
            gamma_f = estimate_gamma_f(X.numpy(), batch_size=batch_size)
            F = dense_similarity(X, gamma_f=gamma_f)
            criteria = {BCE_KEY: build_bce_criterion()}
            for loss in CORRELATED_LOSSES:
                criteria[loss, "per batch"] = build_per_batch_criterion(loss=loss, gamma_f=gamma_f)
                criteria[loss, "precomputed"] = build_precomputed_criterion(loss, F)
            jobs = {
                key: build_step_job(network, X, y, batch_size, criterion)
                for key, criterion in criteria.items()
            }
            seconds = time_implementations(
                jobs,
                round_count=7 if small else 15,
                calls_per_round=20 if network_name == "small" else 3,
            )
            bce_seconds = seconds.pop(BCE_KEY)
            for (loss, source), our_seconds in seconds.items():
                case = f"{loss}, F {source}, {network_name} network"
                row = make_row(case, batch_size, our_seconds, "BCE step", bce_seconds)
                rows.append(row | {"loss": loss, "F": source, "network": network_name})
    return pd.DataFrame(rows)


def compute_gradient_error(F: object, dense_F: Tensor, y: Tensor, loss: str) -> float:
    """Return the relative error of ∂loss/∂ξ when F replaces `dense_F`, at random errors ξ."""
    errors = torch.tensor(np.random.default_rng(0).exponential(size=len(y)), dtype=torch.float32)
    errors.requires_grad_()
    (gradient,) = torch.autograd.grad(correlated_loss(errors, F, y, loss=loss), errors)
    (exact_gradient,) = torch.autograd.grad(correlated_loss(errors, dense_F, y, loss=loss), errors)
    return float((gradient - exact_gradient).norm() / exact_gradient.norm())


def _time_similarity_forms(network_name: str, batch_size: int) -> list[dict[str, object]]:
    sizes = NETWORK_SIZES[network_name]
    network = build_network(sizes)
    X, y = make_synthetic_tensors(batch_size, sizes[0])
    gamma_f_by_mass = {
        mass: estimate_gamma_f(X[:1024].numpy(), neighbor_mass=mass * 1024 / batch_size)
        for mass in (2, 8, 256)
    }
    forms = APPROXIMATE_FORMS | {"dense": dense_similarity}
    losses = ["coupled", "same_class_smooth"]  # the cheapest and the most expensive
    keys = list(product(losses, forms))

    gradient_errors: dict[tuple[str, str], dict[str, float]] = {key: {} for key in keys}
    for mass, gamma_f in gamma_f_by_mass.items():
        dense_F = dense_similarity(X, gamma_f=gamma_f)
        for loss, form in keys:
            error = 0.0
            if form in APPROXIMATE_FORMS:
                error = compute_gradient_error(forms[form](X, gamma_f=gamma_f), dense_F, y, loss)
            gradient_errors[loss, form][f"error_mass_{mass}"] = error

    jobs = {BCE_KEY: build_step_job(network, X, y, batch_size, build_bce_criterion())}
    for loss, form in keys:
        similarity = partial(forms[form], gamma_f=gamma_f_by_mass[8])
        criterion = build_per_batch_criterion(loss=loss, similarity=similarity)
        jobs[loss, form] = build_step_job(network, X, y, batch_size, criterion)
    # The dense steps are timed separately, since they would evict the next job's data from the cache.
    dense_jobs = {(loss, "dense"): jobs.pop((loss, "dense")) for loss in losses}
    seconds = time_implementations(dense_jobs, round_count=3)
    round_count = 9 if network_name == "small" else 5
    calls_per_round = 5 if network_name == "small" else 1
    seconds |= time_implementations(jobs, round_count, calls_per_round)
    reversed_jobs = dict(reversed(jobs.items()))
    reversed_seconds = time_implementations(reversed_jobs, round_count, calls_per_round)

    rows = []
    for loss, form in keys:
        case = f"{loss}, {form} F, {network_name} network"
        row = make_row(case, batch_size, seconds[loss, form], "BCE step", seconds[BCE_KEY])
        row |= {"loss": loss, "F": form, "network": network_name}
        row |= gradient_errors[loss, form]
        row["reversed"] = reversed_seconds.get((loss, form), np.nan) / reversed_seconds[BCE_KEY]
        rows.append(row)
    return rows


@torch.random.fork_rng()
def time_approximate_similarities(small: bool) -> pd.DataFrame:
    """Time a step on a large batch, with an approximate or dense F of its inputs, and with BCE.

    `error_mass_M` is the gradient error at a neighbour mass of M; the times are for a mass of 8.
    `reversed` is the ratio to BCE's time when the jobs are interleaved in the opposite order.
    """
    rows = []
    for network_name in ["small"] if small else NETWORK_SIZES:
        rows += _time_similarity_forms(network_name, batch_size=1024 if small else 4096)
    return pd.DataFrame(rows)
