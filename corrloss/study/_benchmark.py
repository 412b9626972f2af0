"""The book's study of seven data sets, for a user's losses."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from corrloss.datasets import load
from corrloss.study._nested import run_studies
from corrloss.study._search.models import collect_named_values
from corrloss.study._study import Study

SEVEN_SETS = ["sonar", "haberman", "heart", "iono", "wdbc", "breast", "german"]


def benchmark(
    losses: Any = None,
    *,
    models: Any = None,
    repeats: int = 10,
    datasets: Sequence[str] = tuple(SEVEN_SETS),
    grid: dict | None = None,
    out: str | os.PathLike | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """Run your losses, and the standard one, through the book's study: its folds, seeds and grids.

    As there, equal rows may fall into different folds, and the network is not calibrated.
    `models` is by default "svm" and "mlp". `datasets` names
    sets of :func:`corrloss.datasets.load`. The other arguments, such as `arms` for a rival, and the
    result are those of :func:`nested_cv`. With `out`, a run that was stopped resumes.
    """
    if models is None:
        models = ["svm", "mlp"]
    if "mlp" in collect_named_values(models, "models").values():
        grid = {"calibrate": [False]} | (grid or {})
    settings |= {"losses": losses, "models": models, "grid": grid, "repeats": repeats}
    studies = []
    for name in [datasets] if isinstance(datasets, str) else datasets:
        X, y = load(name, return_X_y=True)
        directory = None if out is None else Path(out) / name
        studies.append(Study(X, y, groups=range(len(y)), dataset=name, out=directory, **settings))
    return run_studies(studies, n_jobs=n_jobs, progress=progress)
