"""Random SVM fits at extreme settings. MM must finish in time, with an objective ≤ the swarm's."""

import signal
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from corrloss import CorrelatedSVC, CorrelatedSVR
from corrloss.datasets import load
from corrloss.losses import loss_names
from corrloss.similarity import SIMILARITIES
from experiments import storage
from experiments.protocol import REGRESSION_DATASETS, STUDY_DATASETS

FIT_COUNT = 2000
MAX_ROWS = 300
TIMEOUT_SECONDS = 60


def run_random_fit(seed: int) -> dict[str, object]:
    """Return one row of the table: the parameters drawn from `seed`, and the fit's outcome."""
    rng = np.random.default_rng(seed)
    dataset = str(rng.choice(STUDY_DATASETS + REGRESSION_DATASETS))
    is_classification = dataset not in REGRESSION_DATASETS
    X, y = load(dataset, return_X_y=True)
    row_indices = rng.permutation(len(y))[: rng.integers(30, MAX_ROWS)]
    X = scale(X[row_indices])
    y = y[row_indices]
    params = {
        "loss": str(rng.choice(loss_names(classes=is_classification))),
        "kernel": str(rng.choice(["rbf", "linear", "poly"])),
        "similarity": str(rng.choice(list(SIMILARITIES))),
        "C": 10 ** rng.uniform(-4, 6),
        "neighbor_mass": np.exp(rng.uniform(np.log(0.01), np.log(len(y) / 2))),
    }
    model = (CorrelatedSVC if is_classification else CorrelatedSVR)(**params)
    signal.alarm(TIMEOUT_SECONDS)  # terminates the process if the fit hangs
    start_time = time.process_time()
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        model.fit(X, y)
    signal.alarm(0)
    seconds = time.process_time() - start_time
    with warnings.catch_warnings(action="ignore"):
        swarm = clone(model).set_params(solver="pso", max_iter=200, random_state=0).fit(X, y)
    return {
        "seed": seed,
        "dataset": dataset,
        "rows": len(y),
        **params,
        "seconds": seconds,
        "steps": model.n_iter_,
        "finite": np.isfinite([model.objective_, *model.predict(X), *model.slack_.ravel()]).all(),
        "start": model.objective_history_[0],
        "objective": model.objective_,
        "swarm": swarm.objective_,
        "warning": "; ".join(str(warning.message) for warning in caught_warnings),
    }


def run_experiment(name: str) -> storage.ExperimentResult:
    with threadpool_limits(1):
        table = pd.DataFrame(map(run_random_fit, range(FIT_COUNT)))
    return table, {"fits": FIT_COUNT, "max_rows": MAX_ROWS}
