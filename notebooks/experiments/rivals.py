"""The rivals of the correlated losses, their grids, and a study that tunes all arms equally."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from corrloss import CorrelatedSVC
from corrloss.losses import loss_names
from corrloss.nn import CorrelatedMLPClassifier, TrainingSet
from corrloss.study import Arm, Study
from experiments.problems import Sample, make_holdout_split
from experiments.shuffling import shuffle_rows

type Grid = dict[str, list]  # the candidate values of each parameter
type ArmGrids = dict[str, Grid]  # by the arm's name

CORRELATED_LOSSES = loss_names()[1:]
EPOCHS = [3, 6, 12, 25, 50]
NEIGHBOR_MASSES = [0.5, 2, 8, 32]
CLASS_WEIGHTS = [None, "balanced", {0: 1, 1: 2}, {0: 2, 1: 1}]
RIVAL_GRIDS: ArmGrids = {
    "early_stopping": {"learning_rate": [0.01, 0.003, 0.03, 0.1]},
    "weight_decay": {"weight_decay": [0.3, 1, 3, 10]},
    "label_smoothing": {"smoothing": [0.1, 0.2, 0.4, 0.6]},
    "generalised_ce": {"q": [0.25, 0.5, 0.75, 1]},
    "class_weights": {"class_weight": CLASS_WEIGHTS},
}


@dataclass(kw_only=True, eq=False, repr=False)
class RivalMLP(CorrelatedMLPClassifier):
    """The book's uncalibrated network, with two hidden layers and three more parameters.

    `smoothing` moves each target that fraction of the way to ½. With `q` > 0 the error is the
    generalised cross-entropy (1 − p^q)/q. `shuffle` applies one permutation to F's rows and columns.
    """

    loss: Any = "standard"
    epochs: int = 50
    calibrate: bool = False
    smoothing: float = 0.0
    q: float = 0.0
    shuffle: bool = False

    def batch_errors(self, networks: Sequence[Self]) -> Callable:
        compute_cross_entropy = super().batch_errors(networks)
        smoothing = torch.tensor([[network.smoothing] for network in networks]).float()
        q = torch.tensor([[network.q] for network in networks]).float()
        if not smoothing.any() and not q.any():
            return compute_cross_entropy
        is_generalised = q > 0
        q = torch.where(is_generalised, q, 1)  # avoids division by zero in the unused branch

        def compute_errors(logits: Tensor, target: Tensor) -> Tensor:
            cross_entropy = compute_cross_entropy(logits, target)
            smoothed = cross_entropy.lerp(compute_cross_entropy(logits, 1 - target), smoothing / 2)
            generalised = -torch.expm1(-q * cross_entropy) / q
            return torch.where(is_generalised, generalised, smoothed)

        return compute_errors

    def similarity_blocks(self, data: TrainingSet) -> Callable:
        get_block = super().similarity_blocks(data)
        return _shuffle_blocks(get_block, len(data.X)) if self.shuffle else get_block


# Cached, because networks that return the same function object share one block of F per batch.
@lru_cache(maxsize=len(NEIGHBOR_MASSES))
def _shuffle_blocks(get_block: Callable, row_count: int) -> Callable:
    permutation = shuffle_rows(np.arange(row_count))
    return lambda row_indices: get_block(permutation[row_indices])


def build_signed_matrix(F: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return F ∘ yyᵀ: the coupling matrix of the signed loss without its identity term."""
    return F * np.outer(y, y)


def build_network_grids(epochs: list[int] = EPOCHS) -> ArmGrids:
    """Return each arm's grid. All but the first two cross `epochs` with four other values."""
    tuned_grids = dict(RIVAL_GRIDS)
    for loss in CORRELATED_LOSSES:
        tuned_grids[loss] = {"loss": [loss], "neighbor_mass": NEIGHBOR_MASSES}
    for loss in CORRELATED_LOSSES:
        tuned_grids[f"{loss} shuffled"] = tuned_grids[loss] | {"shuffle": [True]}
    baseline_grids: ArmGrids = {
        "standard": {"epochs": epochs},
        "unstopped": {"epochs": epochs[-1:]},
    }
    return baseline_grids | {name: grid | {"epochs": epochs} for name, grid in tuned_grids.items()}


def build_svm_grids() -> ArmGrids:
    """Return each arm's grid of 36 candidates. The standard loss has more values of C and γ."""
    coarse_grid: Grid = {"C": [0.1, 1, 10, 100], "gamma": ["0.25/d", "1/d", "4/d"]}
    fine_grid: Grid = {
        "C": [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000],
        "gamma": ["0.1/d", "0.25/d", "1/d", "4/d"],
    }
    grids: ArmGrids = {
        "standard": fine_grid,
        "class_weights": coarse_grid | {"class_weight": CLASS_WEIGHTS[1:]},
    }
    for loss in CORRELATED_LOSSES:
        grids[loss] = coarse_grid | {"loss": [loss], "neighbor_mass": [0.5, 4, 32]}
    return grids


ESTIMATORS = {"mlp": RivalMLP(), "svm": CorrelatedSVC(loss="standard")}


def build_holdout_study(sample: Sample, model: str, grids: ArmGrids, **settings: Any) -> Study:
    """Return a study whose one outer fold is `sample`. Its inner folds use the training labels."""
    X = np.vstack([sample.X, sample.X_test])
    y = np.append(sample.y, sample.y_test)
    arms = [Arm(model, name, ESTIMATORS[model], grid) for name, grid in grids.items()]
    outer_cv = make_holdout_split(len(sample.y), len(sample.y_test))
    return Study(X, y, arms=arms, outer_cv=outer_cv, groups=range(len(y)), **settings)
