"""The two runs: "wide" tunes as the study does, and "wide/equal" gives each arm six candidates.

Completed folds are cached in results/.folds/, so an interrupted run resumes.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from corrloss import CorrelatedSVC
from corrloss.study import GRIDS, Arm, Study, run_studies
from experiments import storage
from experiments.contrasts import FOLD_COLUMNS, select_best_arm
from experiments.protocol import UNCALIBRATED_GRID
from experiments.rivals import CORRELATED_LOSSES, NEIGHBOR_MASSES, Grid, RivalMLP
from experiments.wide import datasets, family
from experiments.wide.controls import RootMLP, RootSVC, ShuffledSVC

type Formulas = dict[str, tuple]  # from an arm's name to its loss and neighbour mass

_rng = np.random.default_rng(0)
FAMILY_MEMBERS: Formulas = {
    f"member {index}": (family.draw_member(_rng), NEIGHBOR_MASSES[index % 3])
    for index in range(100)
}
ALTERNATIVE_FORMULAS: Formulas = FAMILY_MEMBERS | {
    f"{name} @ {mass}": (loss, mass)
    for name, loss in family.NON_MEMBERS.items()
    for mass in NEIGHBOR_MASSES[1:3]
}
BUILT_IN_FORMULAS: Formulas = {
    f"{loss} @ {mass}": (loss, mass) for loss in CORRELATED_LOSSES for mass in NEIGHBOR_MASSES
}


def build_study_settings() -> dict:
    """Return the main study's arms, and a standard loss with as many candidates as each other."""
    svm_grid: Grid = {
        "C": np.logspace(-2, 3, 15).round(4).tolist(),
        "gamma": [f"{gamma:.3g}/d" for gamma in np.logspace(-5, 3, 12, base=2)],
    }
    mlp_grid = {
        "hidden_layer_sizes": GRIDS["mlp"]["hidden_layer_sizes"],
        "epochs": GRIDS["mlp"]["epochs"],
        "learning_rate": [0.01, 0.003, 0.03],
        "weight_decay": [0, 1],
    }
    arms = [
        Arm("svm", "finer grid", CorrelatedSVC(loss="standard"), svm_grid),
        Arm("mlp", "finer grid", RivalMLP(), mlp_grid),
    ]
    return {"models": ["svm", "mlp"], "grid": UNCALIBRATED_GRID, "arms": arms}


def _build_equal_budget_arms(
    model: str, grid: Grid, base: BaseEstimator, shuffled: BaseEstimator, root: BaseEstimator
) -> list[Arm]:
    arms = [Arm(model, "standard", base, grid), Arm(model, "root", root, grid)]
    for suffix, estimator, formulas in [
        ("", base, BUILT_IN_FORMULAS | ALTERNATIVE_FORMULAS),
        (" shuffled", shuffled, BUILT_IN_FORMULAS),
    ]:
        for name, (loss, mass) in formulas.items():
            formula_grid = grid | {"loss": [loss], "neighbor_mass": [mass]}
            arms.append(Arm(model, name + suffix, estimator, formula_grid))
    return arms


def build_equal_budget_settings() -> dict:
    """Return arms that each have one formula and one mass, and tune only C or the epochs."""
    svm_arms = _build_equal_budget_arms(
        "svm",
        {"C": [0.1, 0.3, 1, 3, 10, 30], "gamma": ["1/d"]},
        base=CorrelatedSVC(loss="standard"),
        shuffled=ShuffledSVC(),
        root=RootSVC(),
    )
    mlp_arms = _build_equal_budget_arms(
        "mlp",
        {"epochs": [1, 3, 5, 10, 20, 40]},
        base=RivalMLP(),
        shuffled=RivalMLP(shuffle=True),
        root=RootMLP(loss="standard", calibrate=False),
    )
    return {"arms": svm_arms + mlp_arms}


def pivot_by_arm(table: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each fold, with a column of accuracies for each arm."""
    return table.pivot_table("accuracy", FOLD_COLUMNS, "loss", sort=False).round(4).reset_index()


def pivot_with_selected_formula(table: pd.DataFrame) -> pd.DataFrame:
    """Apply `pivot_by_arm`, with one more arm: the formula that the inner folds selected."""
    selected_rows = select_best_arm(table, "any formula", ALTERNATIVE_FORMULAS)
    return pivot_by_arm(pd.concat([table, selected_rows]))


class Experiment(NamedTuple):
    build_settings: Callable[[], dict]  # arguments of Study
    repeat_count: int
    convert_table: Callable[[pd.DataFrame], pd.DataFrame]  # from the results to the stored table


EXPERIMENTS = {
    "wide": Experiment(build_study_settings, 3, lambda table: table.dropna(axis=1, how="all")),
    "wide/equal": Experiment(build_equal_budget_settings, 2, pivot_with_selected_formula),
}


def compute_table(
    name: str,
    data: Mapping[str, datasets.BinaryDataset],
    *,
    max_folds: int | None = None,
    cache_directory: Path | None = None,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """Run the experiment `name` on `data`, or only on each set's first `max_folds` folds."""
    experiment = EXPERIMENTS[name]
    studies = []
    for dataset in data:
        X, y, splits = datasets.make_outer_splits(dataset, data[dataset], experiment.repeat_count)
        study = Study(
            X,
            y,
            outer_cv=splits[:max_folds],
            groups=range(len(y)),
            keep=list(X.select_dtypes(exclude="number")),  # categories such as "2", "4" and "more"
            dataset=dataset,
            out=None if cache_directory is None else cache_directory / dataset,
            **experiment.build_settings(),
        )
        studies.append(study)
    table = run_studies(studies, n_jobs=n_jobs, progress=cache_directory is not None)
    table["repeat"], table["fold"] = divmod(table["fold"], datasets.FOLD_COUNT)
    return table


def _format_grid(grid: Grid) -> str:
    return json.dumps(grid, default=lambda loss: loss.__name__)


def run_experiment(name: str) -> storage.ExperimentResult:
    experiment = EXPERIMENTS[name]
    data = datasets.select_datasets()
    cache_directory = storage.RESULTS_DIRECTORY / ".folds" / name
    table = compute_table(name, data, cache_directory=cache_directory, n_jobs=-1)
    searches = table.groupby(FOLD_COLUMNS)
    seconds = searches["search_seconds"].first().sum() + table["seconds"].sum()
    arms = experiment.build_settings()["arms"]
    settings = {
        "sets": {dataset: data[dataset].X.shape for dataset in data},
        "repeats": experiment.repeat_count,
        "cpu_minutes": round(seconds / 60, 1),
        "warnings": int(searches["n_warnings"].first().sum()),
        "arms": {f"{arm.model} {arm.name}": _format_grid(arm.grid) for arm in arms},
    }
    return experiment.convert_table(table), settings
