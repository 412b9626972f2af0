"""Muon against Adam on the study's seven data sets."""

from collections.abc import Callable
from itertools import chain

import torch
from torch import Tensor

from corrloss.datasets import load
from corrloss.nn import CorrelatedMLPClassifier, Stack
from corrloss.study import Study, run_studies
from experiments import storage
from experiments.protocol import STUDY_DATASETS

# This scaling gives Muon's steps about the size of Adam's, so both use one grid of learning rates.
MUON_OPTIONS: dict = {"weight_decay": 0.0, "adjust_lr_fn": "match_rms_adamw"}


class MuonMLP(CorrelatedMLPClassifier):
    """The study's network, with the same initial weights, batches and dropout masks.

    Muon updates each weight matrix between two hidden layers, and Adam all other parameters.
    """

    def optimizer(self, stack: Stack) -> Callable[[Tensor], None]:
        def get_hidden_matrices(parameters: Tensor) -> list[list[Tensor]]:
            """Return, for each network, views of the matrices between its hidden layers."""
            matrices = [layer[0] for layer in stack.layers(parameters)[1:-1]]
            return [[matrix[index] for matrix in matrices] for index in range(len(parameters))]

        adam_step = super().optimizer(stack)
        weights = get_hidden_matrices(stack.parameters)
        learning_rates = stack.rate[:, 0].tolist()
        parameter_groups = [
            {"params": matrices, "lr": learning_rate}
            for matrices, learning_rate in zip(weights, learning_rates, strict=True)
        ]
        muon = torch.optim.Muon(parameter_groups, **MUON_OPTIONS)

        def apply_gradient(gradient: Tensor) -> None:
            gradients = get_hidden_matrices(gradient)
            for weight, weight_gradient in zip(chain(*weights), chain(*gradients), strict=True):
                weight.grad = weight_gradient.clone()
                weight_gradient.zero_()  # so that Adam does not update this matrix
            adam_step(gradient)
            muon.step()

        return apply_gradient


ESTIMATOR_CLASSES = {"adam": CorrelatedMLPClassifier, "muon": MuonMLP}
HIDDEN_LAYER_SIZES = (32, 32, 32)
GRID = {"learning_rate": [0.004, 0.02, 0.1], "epochs": [2, 3, 5, 10, 20]}
LOSSES = ["standard", "coupled", "signed", "smooth"]
REPEAT_COUNT = 2


def build_study(dataset: str, repeats: int = REPEAT_COUNT, losses: list[str] = LOSSES) -> Study:
    """Return a study with the main study's folds and seeds, and one model for each optimiser."""
    models = {
        name: (estimator_class(hidden_layer_sizes=HIDDEN_LAYER_SIZES, calibrate=False), GRID)
        for name, estimator_class in ESTIMATOR_CLASSES.items()
    }
    X, y = load(dataset, return_X_y=True)
    return Study(
        X, y, models=models, losses=losses, groups=range(len(y)), repeats=repeats, dataset=dataset
    )


def run_experiment(name: str) -> storage.ExperimentResult:
    studies = [build_study(dataset) for dataset in STUDY_DATASETS]
    settings = {
        "repeats": REPEAT_COUNT,
        "muon": MUON_OPTIONS,
        "studies": [study.manifest["protocol"] for study in studies],
    }
    return run_studies(studies, n_jobs=-1), settings
