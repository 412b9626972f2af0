"""Holdout studies of the losses and their rivals, on synthetic problems and on flipped labels."""

import json
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from corrloss.datasets import load
from corrloss.study import Study, run_studies
from experiments import hypotheses, storage
from experiments.contrasts import compute_score_distances
from experiments.problems import PROBLEMS, Sample, Scenario, get_uniform_rate, make_noisy_folds
from experiments.protocol import STUDY_DATASETS
from experiments.rivals import (
    EPOCHS,
    ESTIMATORS,
    ArmGrids,
    build_holdout_study,
    build_network_grids,
    build_signed_matrix,
    build_svm_grids,
)

COLUMNS = ["dataset", "model", "loss", "repeat", "fold", "n_train", "n_test", "accuracy"]
LEARNING_CURVE_GRIDS: ArmGrids = {
    "standard": {},
    "signed": {"loss": ["signed"], "neighbor_mass": [8]},
    "signed shuffled": {"loss": ["signed"], "neighbor_mass": [8], "shuffle": [True]},
    "signed without I": {"loss": [build_signed_matrix], "neighbor_mass": [8]},
    "generalised_ce": {"q": [0.75]},
}


class Experiment(NamedTuple):
    """The settings of one stored table."""

    model: str
    datasets: list[str]
    repeat_count: int
    draw_samples: Callable[[str, Generator], list[Sample]]  # for one repeat on a data set
    build_grids: Callable[[str], ArmGrids]  # for a data set


def draw_synthetic_sample(dataset: str, rng: Generator) -> list[Sample]:
    return [PROBLEMS[dataset].draw_sample(rng)]


def draw_flipped_folds(dataset: str, rng: Generator) -> list[Sample]:
    X, y = load(dataset, return_X_y=True)
    return make_noisy_folds(X, y, get_uniform_rate, rng)


def build_equal_step_grids(dataset: str) -> ArmGrids:
    """Scale the epochs so that a small sample gets as many optimiser steps as the default one."""
    default_count = Scenario().train_count
    train_count = PROBLEMS[dataset].train_count
    return build_network_grids([epochs * default_count // train_count for epochs in EPOCHS])


def build_checkpoint_grids(dataset: str) -> ArmGrids:
    """Return one arm for each learning curve and number of epochs, so that nothing is tuned."""
    return {
        f"{name} @ {epochs}": grid | {"epochs": [epochs]}
        for name, grid in LEARNING_CURVE_GRIDS.items()
        for epochs in [1, *EPOCHS, 100]
    }


EXPERIMENTS = {
    "controlled_mlp": Experiment(
        "mlp", list(PROBLEMS), 30, draw_synthetic_sample, build_equal_step_grids
    ),
    "controlled_svm": Experiment(
        "svm", list(PROBLEMS), 12, draw_synthetic_sample, lambda _: build_svm_grids()
    ),
    "flipped_curves": Experiment(
        "mlp", STUDY_DATASETS, 3, draw_flipped_folds, build_checkpoint_grids
    ),
    "flipped_mlp": Experiment(
        "mlp", STUDY_DATASETS, 5, draw_flipped_folds, lambda _: build_network_grids()
    ),
    "confirmation": Experiment(
        "mlp",
        hypotheses.DATASETS,
        hypotheses.DRAW_COUNT,
        hypotheses.draw_flipped_sample,
        hypotheses.build_grids,
    ),
}


def build_studies(experiment: Experiment, dataset: str, repeat: int) -> list[Study]:
    """Return one study for each sample of a repeat. The seed is (`dataset`, `repeat`)."""
    rng = np.random.default_rng([zlib.crc32(dataset.encode()), repeat])
    return [
        build_holdout_study(
            sample,
            experiment.model,
            experiment.build_grids(dataset),
            random_state=rng.integers(2**31),
            dataset=dataset,
            scoring=PROBLEMS.get(dataset, Scenario()).scoring,
        )
        for sample in experiment.draw_samples(dataset, rng)
    ]


def compute_table(
    experiment: Experiment,
    datasets: list[str] | None = None,
    repeat_count: int | None = None,
    *,
    n_jobs: int = 1,
    progress: bool = False,
) -> pd.DataFrame:
    """Compute the table, or only its first `repeat_count` repeats on `datasets`."""
    studies = {
        (dataset, repeat, fold): study
        for dataset in datasets or experiment.datasets
        for repeat in range(repeat_count or experiment.repeat_count)
        for fold, study in enumerate(build_studies(experiment, dataset, repeat))
    }
    table = run_studies(list(studies.values()), n_jobs=n_jobs, progress=progress)
    # Each study has one outer fold, and so numbers all its rows repeat 0, fold 0.
    table[["repeat", "fold"]] = [
        (repeat, fold) for (_, repeat, fold), study in studies.items() for _ in study.arms
    ]
    scores = table[[*COLUMNS, "inner_score", "n_warnings"]].round(6)
    return scores.assign(chosen=table["params"].map(_format_params))


def _format_params(params_json: str) -> str:
    """Format the selected parameters, except those that the arm's name determines."""
    params = json.loads(params_json)
    return " ".join(f"{key}={params[key]}" for key in params if key not in ("loss", "shuffle"))


def run_experiment(name: str) -> storage.ExperimentResult:
    experiment = EXPERIMENTS[name]
    table = compute_table(experiment, n_jobs=-1, progress=True)
    datasets = experiment.datasets
    grids = {dataset: experiment.build_grids(dataset) for dataset in datasets}
    default_grids = grids[datasets[0]]
    first_studies = {dataset: build_studies(experiment, dataset, 0)[0] for dataset in datasets}
    settings = {
        "repeats": experiment.repeat_count,
        "seeds": "numpy.random.default_rng([crc32(dataset), repeat])",
        "samples": experiment.draw_samples.__name__,
        "problems": {key: PROBLEMS[key]._asdict() for key in datasets if key in PROBLEMS},
        "estimator": ESTIMATORS[experiment.model],
        "inner_cv": 3,
        "arms": default_grids,
        "other_arms": {key: grids[key] for key in datasets if grids[key] != default_grids},
        "first_sample_checksums": {
            dataset: study.manifest["protocol"]["data_checksum"]
            for dataset, study in first_studies.items()
        },
    }
    return table, settings


def compare_first_fold(name: str, dataset: str) -> tuple[float, float]:
    """Recompute the first fold of `dataset`, and return its `compute_score_distances`."""
    first_study = build_studies(EXPERIMENTS[name], dataset, 0)[0]
    recomputed = run_studies([first_study], progress=False).set_index("loss")
    stored = storage.read_result(name).query("dataset == @dataset and repeat == 0 and fold == 0")
    score_columns = ["accuracy", "inner_score"]
    recomputed_scores = recomputed.loc[stored["loss"], score_columns].to_numpy()
    return compute_score_distances(recomputed_scores, stored[score_columns].to_numpy())
