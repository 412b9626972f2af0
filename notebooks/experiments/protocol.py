"""The nested cross-validations of real data: "study", "regression" and "grouped".

Completed folds are cached in results/.folds/, so an interrupted run resumes.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrloss.datasets import NAMES, load
from corrloss.study import Study, run_studies
from experiments import report, storage


class Protocol(NamedTuple):
    datasets: list[str]
    models: list[str]
    repeats: int = 10


STUDY_DATASETS = list(NAMES[:7])  # the paper's seven
REGRESSION_DATASETS = ["yacht", "concrete", "airfoil", "wine_quality"]
PROTOCOLS = {
    "study": Protocol(STUDY_DATASETS, ["svm", "svm-pso", "mlp", "adaboost"]),
    "regression": Protocol(REGRESSION_DATASETS, ["svr", "svr-wide"]),
    "grouped": Protocol(["breast"], ["svm", "mlp", "adaboost"]),
}

UNCALIBRATED_GRID = {"mlp": {"calibrate": [False]}}  # calibration would mask the losses' effects

# C, γ·d and ε near which the standard SVR scored best on inner folds.
SVR_GRID_CENTRES = {
    "yacht": (10_000, 0.25, 0.03),
    "concrete": (300, 0.25, 0.15),
    "airfoil": (30, 4, 0.05),
    "wine_quality": (1, 0.25, 0.25),
}
SVR_NEIGHBOR_MASSES = [0.5, 4]


def build_svr_settings(dataset: str, model: str) -> dict[str, Any]:
    """Return Study's arguments for the `model` "svr" or "svr-wide".

    In "svr" every loss tunes C. In "svr-wide" the standard loss tunes γ and ε too.
    """
    C, gamma, epsilon = SVR_GRID_CENTRES[dataset]
    C_values = [C * tenths / 10 for tenths in (1, 3, 10, 30)]
    factors: list[float] = [1]
    losses = None
    if model == "svr-wide":
        # A mass m can act as a C that is 1 + m times larger, so the baseline's grid includes it.
        C_values.append(C_values[-1] * (1 + max(SVR_NEIGHBOR_MASSES)))
        factors = [0.25, 1, 4]
        losses = ["standard"]
    grid = {
        "C": C_values,
        "neighbor_mass": SVR_NEIGHBOR_MASSES,
        "gamma": [f"{gamma * factor:g}/d" for factor in factors],
        "epsilon": [epsilon * factor for factor in factors],
    }
    return {"models": {model: "svr"}, "losses": losses, "grid": grid, "task": "regression"}


def build_studies(
    name: str,
    repeats: int | None = None,
    *,
    datasets: list[str] | None = None,
    models: list[str] | None = None,
    cache_directory: Path | None = None,
    **overrides: Any,
) -> list[Study]:
    """Return a Study for each data set and model, so that each has its own cache of folds.

    `overrides` replaces arguments of Study, such as `losses`.
    """
    protocol = PROTOCOLS[name]
    studies = []
    for dataset in datasets or protocol.datasets:
        X, y = load(dataset, return_X_y=True)
        # Only "study" lets rows with equal features fall into different folds.
        groups = range(len(y)) if name == "study" else np.unique(X, axis=0, return_inverse=True)[1]
        for model in models or protocol.models:
            if name == "regression":
                settings = build_svr_settings(dataset, model)
            else:
                settings = {"models": model, "grid": UNCALIBRATED_GRID}
            settings["repeats"] = repeats or protocol.repeats
            settings["groups"] = groups
            settings["dataset"] = dataset
            if cache_directory is not None:
                settings["out"] = cache_directory / f"{dataset}-{model}"
            studies.append(Study(X, y, **settings | overrides))
    return studies


def compute_table(
    name: str = "study",
    repeats: int = 1,
    *,
    max_folds: int | None = None,
    n_jobs: int = -1,
    progress: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Compute the first `repeats` repeats, or only the first `max_folds` folds. Writes no file.

    `options` goes to `build_studies`, to select some `datasets`, `models` or `losses`.
    """
    studies = build_studies(name, repeats, **options)
    for study in studies:
        study.folds = study.folds[:max_folds]
    return run_studies(studies, n_jobs=n_jobs, progress=progress)


def run_experiment(name: str) -> storage.ExperimentResult:
    """Compute or resume all folds, and write the downloads that derive from them."""
    studies = build_studies(name, cache_directory=storage.RESULTS_DIRECTORY / ".folds" / name)
    table = run_studies(studies, n_jobs=-1)
    for file_name, text in report.render_downloads(name, table).items():
        (storage.RESULTS_DIRECTORY / "tables" / file_name).write_text(text, "utf-8")
    if name == "study":
        from experiments import cover  # this import changes matplotlib's global style

        cover.draw_cover(table).savefig(storage.RESULTS_DIRECTORY / "cover.png", dpi=130)
    settings = {
        "repeats": PROTOCOLS[name].repeats,
        "studies": [study.manifest["protocol"] for study in studies],
    }
    return table, settings
