"""Side information, custom losses, many classes, `tune` and `benchmark`, against their peers."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.optimize import differential_evolution
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from torch import Tensor, nn
from torch.nn.functional import softplus

from corrloss import CorrelatedSVC, CustomLoss, estimate_gamma_f
from corrloss.nn import CorrelatedCrossEntropyLoss, CorrelatedMLPClassifier
from corrloss.study import benchmark, results_table, tune
from experiments.benchmarks.cases import Case
from experiments.benchmarks.networks import build_network, build_step_job, update_parameters
from experiments.benchmarks.svm import GRID, build_nested_search_jobs, build_pipeline_search
from experiments.benchmarks.timing import Job, make_row, time_implementations
from experiments.rivals import RivalMLP

EPOCHS = 5
SWARM_STEPS = 50


class JobPair(NamedTuple):
    ours: Job
    peer: Job


def build_same_group_jobs(row_count: int) -> JobPair:
    X, y = Case("easy", row_count, 10).load_data()
    model = CorrelatedSVC(loss="smooth", similarity="same_group")
    groups = np.arange(row_count) // 20
    return JobPair(partial(model.fit, X, y, side_info=groups), partial(SVC().fit, X, y))


def compute_squared_hinge(outputs: np.ndarray, y: np.ndarray, F: object = None) -> float:
    return (np.maximum(0, 1 - y * outputs) ** 2).sum()


def build_custom_swarm_jobs(row_count: int) -> JobPair:
    """Both jobs make the same number of evaluations, with 40 particles or a population of 40."""
    X, y = Case("noisy", row_count, 10).load_data()
    signs = 2 * y - 1

    def run_differential_evolution() -> None:
        K = rbf_kernel(X)

        def compute_objectives(points: np.ndarray) -> np.ndarray:
            """`points` has shape (row_count + 1, population)."""
            coefficients = points[:-1].T
            intercepts = points[-1:].T
            scores = coefficients @ K
            losses = [compute_squared_hinge(outputs, signs) for outputs in scores + intercepts]
            return (scores * coefficients).sum(axis=1) / 2 + losses

        differential_evolution(
            compute_objectives,
            bounds=[(-1, 1)] * (row_count + 1),
            init=np.random.default_rng(0).uniform(-1, 1, (40, row_count + 1)),
            maxiter=SWARM_STEPS,
            vectorized=True,
            updating="deferred",
            polish=False,
            tol=0,
        )

    loss = CustomLoss(compute_squared_hinge)
    model = CorrelatedSVC(loss=loss, solver="pso", max_iter=SWARM_STEPS)
    return JobPair(partial(model.fit, X, y), run_differential_evolution)


def compute_generalised_loss(
    outputs: Tensor, y: Tensor, F: object = None, q: float = 0.75
) -> Tensor:
    """Return the summed generalised cross-entropy, for labels y of ±1."""
    return -torch.expm1(-q * softplus(-y * outputs)).sum() / q


def build_custom_network_jobs(row_count: int) -> JobPair:
    X, y = Case("noisy", row_count, 10).load_data()

    def run_training_loop() -> None:
        network = build_network((10, 32, 32))
        inputs = torch.tensor(X).float()
        signs = torch.tensor(2 * y - 1)
        optimizer = torch.optim.Adam(network.parameters(), 0.01, fused=True)
        for _ in range(EPOCHS):
            for batch in torch.randperm(row_count).split(64):
                loss = compute_generalised_loss(network(inputs[batch]), signs[batch]) / 64
                update_parameters(optimizer, loss)

    model = CorrelatedMLPClassifier(loss=CustomLoss(compute_generalised_loss), epochs=EPOCHS)
    return JobPair(partial(model.fit, X, y), run_training_loop)


def build_custom_stack_jobs(row_count: int) -> JobPair:
    """Train eight robust losses in one stack: as CustomLoss functions, or by `batch_errors`."""
    X, y = Case("noisy", row_count, 10).load_data()
    fit_candidates = partial(RivalMLP(epochs=EPOCHS).grid_outputs, X, y, X)
    q_values = np.linspace(0.1, 1, 8)
    custom = [{"loss": CustomLoss(partial(compute_generalised_loss, q=q))} for q in q_values]
    batched = [{"q": q} for q in q_values]
    return JobPair(partial(fit_candidates, custom), partial(fit_candidates, batched))


def build_multiclass_svm_jobs(row_count: int) -> JobPair:
    X, y = Case("five classes", row_count, 15).load_data()
    return JobPair(partial(CorrelatedSVC().fit, X, y), partial(SVC().fit, X, y))


def build_multiclass_network_jobs(row_count: int) -> JobPair:
    X, y = Case("five classes", row_count, 15).load_data()
    model = CorrelatedMLPClassifier(epochs=EPOCHS)
    peer = MLPClassifier((32, 32), batch_size=64, max_iter=EPOCHS)
    return JobPair(partial(model.fit, X, y), partial(peer.fit, X, y))


def build_multiclass_step_jobs(batch_size: int) -> JobPair:
    """A `batch_size` of 64 uses a small network, and any other a large one."""
    X, y = map(torch.tensor, Case("five classes", 512, 30).load_data())
    width = 32 if batch_size == 64 else 512
    hidden_layers = list(build_network((30, width, width)))[:-2]
    network = nn.Sequential(*hidden_layers, nn.Linear(width, 5))
    criterion = CorrelatedCrossEntropyLoss(gamma_f=estimate_gamma_f(X, batch_size=batch_size))
    peer_criterion = nn.CrossEntropyLoss()
    build_job = partial(build_step_job, network, X.float(), y, batch_size)
    return JobPair(
        build_job(lambda logits, target, inputs, indices: criterion(logits, target, inputs)),
        build_job(lambda logits, target, inputs, indices: peer_criterion(logits, target)),
    )


def build_tuning_jobs(row_count: int) -> JobPair:
    X, y = Case("noisy", row_count, 10).load_data()
    return JobPair(
        partial(tune, X, y, loss="standard", grid=GRID, progress=False),
        partial(build_pipeline_search(X.shape[1], cv=3).fit, X, y),
    )


def build_benchmark_jobs(row_count: int) -> JobPair:
    dataset = {270: "heart", 1000: "german"}[row_count]

    def build_results_table() -> object:
        results = benchmark(
            ["standard"], models="svm", repeats=1, datasets=[dataset], grid=GRID, progress=False
        )
        return results_table(results)

    peer_jobs = build_nested_search_jobs(*Case(dataset).load_data())
    return JobPair(build_results_table, peer_jobs["pipeline"])


# For each case: the builder of its jobs, the name of the peer, and a small and a large row count.
COMPARISONS: dict[str, tuple[Callable[[int], JobPair], str, int, int]] = {
    "L₅ within groups, easy data": (build_same_group_jobs, "SVC", 300, 20_000),
    "CustomLoss, swarm": (build_custom_swarm_jobs, "differential evolution", 100, 1000),
    "CustomLoss, network": (build_custom_network_jobs, "a PyTorch loop", 320, 10_240),
    "8 CustomLoss networks": (build_custom_stack_jobs, "batch_errors", 320, 2000),
    "five classes, SVM": (build_multiclass_svm_jobs, "SVC", 200, 6000),
    "five classes, network": (build_multiclass_network_jobs, "MLPClassifier", 320, 10_240),
    "five classes, a step": (build_multiclass_step_jobs, "CrossEntropyLoss", 64, 256),
    "tune": (build_tuning_jobs, "GridSearchCV", 200, 3000),
    "benchmark and its table": (build_benchmark_jobs, "GridSearchCV", 270, 1000),
}


@torch.random.fork_rng()
def time_interfaces(small: bool) -> pd.DataFrame:
    rows = []
    for case, (build_jobs, peer, *row_counts) in COMPARISONS.items():
        for row_count in row_counts[:1] if small else row_counts:
            if build_jobs is build_multiclass_step_jobs:
                round_count = 99
            elif small or row_count > 2000:
                round_count = 1
            else:
                round_count = 5
            # Both jobs have a fixed number of iterations, and warn that they did not converge.
            with warnings.catch_warnings(action="ignore"):
                seconds = time_implementations(build_jobs(row_count)._asdict(), round_count)
            rows.append(make_row(case, row_count, seconds["ours"], peer, seconds["peer"]))
    return pd.DataFrame(rows)
