"""A convolutional network on digits, with noisy training labels and clean test labels."""

from collections.abc import Iterable
from itertools import product
from time import thread_time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from corrloss.losses import loss_names
from experiments import storage
from experiments.networks import ConvNet
from experiments.problems import Sample
from experiments.report import ArmKey

REPEAT_COUNT = 2
FOLD_COUNT = 5
FLIP_RATES = {"clean": 0.0, "noisy": 0.3}
LEARNING_RATES = [0.002, 0.006, 0.02]
# The baseline and its rival tune the learning rate.
TUNED_ARMS: dict[ArmKey, dict] = {
    (errors, "standard"): {"errors": errors} for errors in ["cross_entropy", "generalised"]
}
BASELINE = ("cross_entropy", "standard")
CORRELATED_ARMS = {
    (f"{source} {form}", loss): {"loss": loss, "source": source, "form": form}
    for source, form, losses in [
        ("inputs", "dense", loss_names()[1:]),
        ("embeddings", "dense", loss_names()[1:]),
        ("inputs", "blocked", ["coupled", "signed"]),
        ("inputs", "factored", ["coupled", "signed"]),
        ("embeddings", "blocked", ["coupled", "signed"]),
        ("embeddings", "factored", ["coupled", "signed"]),
        ("shuffled", "dense", ["coupled", "same_class"]),
    ]
    for loss in losses
}


def load_fold(dataset: str, repeat: int, fold: int) -> Sample:
    """Return one fold. A fraction FLIP_RATES[dataset] of its training labels is wrong."""
    X, y = load_digits(return_X_y=True)
    X = X / 16
    rng = np.random.default_rng(repeat)
    is_flipped = rng.random(len(y)) < FLIP_RATES[dataset]
    noisy_y = (y + is_flipped * rng.integers(1, 10, len(y))) % 10
    splitter = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=repeat)
    train, test = list(splitter.split(X, y))[fold]
    return Sample(X[train], noisy_y[train], X[test], y[test])


def run_fold(
    dataset: str, repeat: int, fold: int, arms: Iterable[ArmKey] = CORRELATED_ARMS
) -> pd.DataFrame:
    """Return a row for each of TUNED_ARMS and `arms`, which use the baseline's learning rate."""
    X, y, X_test, y_test = load_fold(dataset, repeat, fold)

    def evaluate_network(**params: Any) -> dict[str, float]:
        start_time = thread_time()
        model = ConvNet(random_state=repeat * FOLD_COUNT + fold, **params).fit(X, y)
        return {
            "accuracy": np.mean(model.predict(X_test) == y_test),
            "last_accuracy": np.mean(model.predict(X_test, last_epoch=True) == y_test),
            "inner_score": model.validation_score_,
            "learning_rate": model.learning_rate,
            "epoch": model.best_epoch_,
            "seconds": thread_time() - start_time,
        }

    rows = {}
    with threadpool_limits(1):
        for arm, params in TUNED_ARMS.items():
            fits = [evaluate_network(learning_rate=rate, **params) for rate in LEARNING_RATES]
            rows[arm] = max(fits, key=lambda row: row["inner_score"])
        baseline_params = TUNED_ARMS[BASELINE] | {"learning_rate": rows[BASELINE]["learning_rate"]}
        for arm in arms:
            rows[arm] = evaluate_network(**baseline_params, **CORRELATED_ARMS[arm])
    fold_columns = {"repeat": repeat, "fold": fold, "n_train": len(y), "n_test": len(y_test)}
    return pd.DataFrame(
        {"dataset": dataset, "model": model, "loss": loss} | fold_columns | row
        for (model, loss), row in rows.items()
    )


def run_experiment(name: str) -> storage.ExperimentResult:
    folds = list(product(FLIP_RATES, range(REPEAT_COUNT), range(FOLD_COUNT)))
    table = pd.concat([run_fold(*fold) for fold in tqdm(folds, unit="fold")], ignore_index=True)
    settings = {
        "repeats": REPEAT_COUNT,
        "folds": FOLD_COUNT,
        "flipped": FLIP_RATES,
        "learning_rates": LEARNING_RATES,
        "defaults": ConvNet(**TUNED_ARMS[BASELINE]),
        "arms": list((TUNED_ARMS | CORRELATED_ARMS).items()),
        "seed": "repeat * folds + fold",
    }
    return table, settings
