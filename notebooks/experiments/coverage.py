"""The error rates of `summarize`, on simulated studies whose true differences are known.

The folds and the verdicts are the package's own. The models are nearest-mean classifiers, which
NumPy fits to all fifty folds at once.
"""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.dummy import DummyClassifier

from corrloss.study import Study, summarize
from experiments import storage


class Design(NamedTuple):
    """A simulated population. Its repr, with the field names, is part of each sample's seed."""

    positive: float = 0.5  # the fraction of rows in class 1
    groups: int | None = None  # the number of groups
    group_size: int = 1  # used if `groups` is None
    score: str = "accuracy"


DESIGNS = {
    "plain": Design(),
    "rare class": Design(positive=0.1, score="balanced_accuracy"),
    "8 groups": Design(groups=8),
    "groups of 5": Design(group_size=5),
}
ROW_COUNTS = [50, 200, 1000]
DRAW_COUNT = 600
# Each rival's true gain over the baseline. The first uses another, equally informative feature.
# The others equal the baseline, except on a few hard rows that only they classify correctly.
TRUE_GAINS = {"other feature": 0.0, "gains 1.1": 0.011, "gains 3": 0.03}


class SimulatedData(NamedTuple):
    X: np.ndarray  # (n, 2)
    y: np.ndarray  # (n,), boolean
    groups: np.ndarray  # (n,), numbered from 0
    thresholds: np.ndarray  # (n,); a rival corrects the rows whose threshold is below its gain


def _draw_data(design: Design, row_count: int, seed: int) -> SimulatedData:
    rng = np.random.default_rng([row_count, seed, zlib.crc32(repr(design).encode())])
    group_count = design.groups or row_count // design.group_size
    groups = np.arange(row_count) % group_count
    has_groups = group_count < row_count
    y = rng.permutation(row_count) < design.positive * row_count
    X = rng.normal(size=(row_count, 2)) + 1.5 * y[:, None]
    group_offsets = 0.5 * rng.normal(size=(row_count, 2))[groups]
    # The hard rows lie in the rare class if there is one, and their density varies between groups.
    hard_row_density = 2 * y if design.positive < 0.5 else np.ones(row_count)
    if has_groups:
        X = X + group_offsets
        hard_row_density = hard_row_density * rng.gamma(4, 1 / 4, row_count)[groups]
    thresholds = rng.random(row_count) / np.maximum(hard_row_density, 1e-9)
    return SimulatedData(X, y, groups, thresholds)


def _classify_rows(data: SimulatedData, test_mask: np.ndarray) -> dict[str, np.ndarray]:
    """Return, for each arm, which rows it classifies correctly. All masks are (folds, n)."""

    def compute_means(mask: np.ndarray) -> np.ndarray:
        return (mask @ data.X / mask.sum(axis=1, keepdims=True))[:, None]

    negative_means = compute_means(~test_mask & ~data.y)
    positive_means = compute_means(~test_mask & data.y)
    predictions = abs(data.X - positive_means) < abs(data.X - negative_means)
    is_correct = predictions == data.y[:, None]  # (folds, n, features)
    is_hard = data.thresholds < max(TRUE_GAINS.values())
    baseline = is_correct[..., 0] & ~is_hard
    arms = {"standard": baseline, "other feature": is_correct[..., 1] & ~is_hard}
    for name, gain in TRUE_GAINS.items():
        if gain:
            arms[name] = baseline | (data.thresholds < gain)
    return arms


def _compute_scores(
    is_correct: np.ndarray, test_mask: np.ndarray, y: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each fold's test scores. `is_correct` and `test_mask` are (folds, n)."""

    def compute_accuracy(mask: np.ndarray) -> np.ndarray:
        return (is_correct & mask).sum(axis=1) / np.maximum(mask.sum(axis=1), 1)

    positive_recall = compute_accuracy(test_mask & y)
    negative_recall = compute_accuracy(test_mask & ~y)
    return {
        "accuracy": compute_accuracy(test_mask),
        "balanced_accuracy": (positive_recall + negative_recall) / 2,
    }


def simulate_study(design: Design, row_count: int, seed: int) -> pd.DataFrame:
    """Return the results of ten repeats of five folds, on one new sample."""
    data = _draw_data(design, row_count, seed)
    models: dict = {"dummy": (DummyClassifier(), {})}
    study = Study(
        data.X, data.y, models=models, groups=data.groups, inner_cv=2, repeats=10, random_state=seed
    )
    test_mask = np.zeros((len(study.folds), row_count), bool)
    for fold_index, fold in enumerate(study.folds):
        _, test_indices = fold.outer
        test_mask[fold_index, test_indices] = True
    fold_table = pd.DataFrame(
        {
            "dataset": seed,
            "model": "nearest mean",
            "scoring": design.score,
            "repeat": [fold.repeat for fold in study.folds],
            "fold": [fold.number for fold in study.folds],
            "n_train": row_count - test_mask.sum(axis=1),
            "n_test": test_mask.sum(axis=1),
            "n_groups": data.groups.max() + 1,
            "n_rarest": data.y.sum(),
            "split": [zlib.crc32(mask.tobytes()) for mask in test_mask],
        }
    )
    return pd.concat(
        fold_table.assign(loss=name, **_compute_scores(is_correct, test_mask, data.y))
        for name, is_correct in _classify_rows(data, test_mask).items()
    )


def drop_correction_columns(results: pd.DataFrame) -> pd.DataFrame:
    """Return the same scores, without the columns by which `summarize` corrects ties and groups."""
    columns = ["dataset", "model", "loss", "repeat", "fold", "n_train", "n_test"]
    score = results["scoring"].iloc[0]
    return results[columns].assign(value=results[score], scoring="value")


def count_outcomes(design: str, row_count: int, draw_count: int = DRAW_COUNT) -> pd.DataFrame:
    """Count the intervals that cover the true gain, and the verdicts of each kind."""
    results = pd.concat(
        simulate_study(DESIGNS[design], row_count, seed) for seed in range(draw_count)
    )
    tables = {"summarize": results, "overlap only": drop_correction_columns(results)}
    rows = []
    for method, table in tables.items():
        for repeat_count in (1, 10):
            first_repeats = table[table["repeat"] < repeat_count]
            summary = summarize(first_repeats, holm_within=["dataset", "loss"])
            for rival, gain in TRUE_GAINS.items():
                tests = summary[summary["loss"] == rival]
                row = {
                    "design": design,
                    "rows": row_count,
                    "repeats": repeat_count,
                    "method": method,
                    "rival": rival,
                    "gain": gain,
                    "draws": draw_count,
                    "covered": ((tests["low"] <= gain) & (gain <= tests["high"])).sum(),
                }
                for verdict in ("better", "worse", "equivalent"):
                    row[verdict] = (tests["verdict"] == verdict).sum()
                rows.append(row)
    return pd.DataFrame(rows)


def run_experiment(name: str) -> storage.ExperimentResult:
    tables = Parallel(n_jobs=-1)(
        delayed(count_outcomes)(design, row_count) for design in DESIGNS for row_count in ROW_COUNTS
    )
    settings = {
        "designs": {key: design._asdict() for key, design in DESIGNS.items()},
        "gains": TRUE_GAINS,
        "draws": DRAW_COUNT,
    }
    return pd.concat(tables, ignore_index=True), settings
