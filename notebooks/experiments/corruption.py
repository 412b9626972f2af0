"""Each estimator's defaults against scikit-learn's, on real data that is corrupted at random."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.random import Generator
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits

from corrloss import CorrelatedSVC, CorrelatedSVR
from corrloss.datasets import load
from corrloss.nn import CorrelatedMLPClassifier
from experiments import storage
from experiments.problems import Sample
from experiments.protocol import REGRESSION_DATASETS, STUDY_DATASETS

DRAW_COUNT = 900
MAX_ROWS = 1500
# Our estimator class, and scikit-learn's.
ESTIMATOR_PAIRS = {
    "SVM": (CorrelatedSVC, SVC),
    "SVR": (CorrelatedSVR, SVR),
    "network": (CorrelatedMLPClassifier, MLPClassifier),
}
CLASSIFICATION_DATASETS = [*STUDY_DATASETS, "spambase", "magic", "phoneme", "banana"]


def _draw_outliers(count: int, max_exponent: int, rng: Generator) -> np.ndarray:
    """Draw `count` values of random sign, with magnitudes from 10² to 10^max_exponent."""
    return rng.choice([-1, 1], count) * 10 ** rng.uniform(2, max_exponent, count)


def add_feature_outliers(sample: Sample, rng: Generator) -> Sample:
    X = sample.X.copy()
    outliers = _draw_outliers(int(rng.integers(1, 4)), 6, rng)
    X.flat[rng.choice(X.size, len(outliers))] = outliers
    return sample._replace(X=X)


def corrupt_targets(sample: Sample, rng: Generator) -> Sample:
    """Add outliers to a continuous target, or subsample class 1 to 2–10% of class 0."""
    if sample.y.dtype.kind == "f":
        y = sample.y.copy()
        outliers = _draw_outliers(int(rng.integers(1, 4)), 8, rng)
        y[: len(outliers)] = outliers
        return sample._replace(y=y)
    is_negative = sample.y == 0
    positive_count = max(3, rng.uniform(0.02, 0.1) * is_negative.sum())
    mask = is_negative | (sample.y.cumsum() <= positive_count)
    return sample._replace(X=sample.X[mask], y=sample.y[mask])


def add_duplicate_rows(sample: Sample, rng: Generator) -> Sample:
    """Append n/2 rows, which are duplicates of the first 1, 10 or 100 rows."""
    row_count = len(sample.y)
    source_count = min(row_count, int(rng.choice([1, 10, 100])))
    duplicate_indices = rng.integers(source_count, size=row_count // 2)
    row_indices = np.concatenate([np.arange(row_count), duplicate_indices])
    return sample._replace(X=sample.X[row_indices], y=sample.y[row_indices])


def rescale_columns(sample: Sample, rng: Generator) -> Sample:
    factors, offsets = 10 ** rng.uniform(-2, 3, (2, sample.X.shape[1]))
    return sample._replace(X=sample.X * factors + offsets, X_test=sample.X_test * factors + offsets)


def add_constant_columns(sample: Sample, rng: Generator) -> Sample:
    constants = rng.choice([0.0, 1.0, 5.0], rng.integers(1, 10))

    def append_constants(X: np.ndarray) -> np.ndarray:
        return np.hstack([X, np.tile(constants, (len(X), 1))])

    return sample._replace(X=append_constants(sample.X), X_test=append_constants(sample.X_test))


# The keys are the values of the stored table's column "dirt".
CORRUPTIONS = {
    "clean": lambda sample, rng: sample,
    "feature outliers": add_feature_outliers,
    "rare class or wild targets": corrupt_targets,
    "copied rows": add_duplicate_rows,
    "unscaled columns": rescale_columns,
    "constant columns": add_constant_columns,
}


def compare_estimators(seed: int, **params: object) -> dict[str, object]:
    """Return the balanced accuracy, or R², of our estimator with `params` and of scikit-learn's.

    `seed` determines the model, the data set and the corruption. The test rows are a third of the
    data, and have no outliers or duplicates added.
    """
    rng = np.random.default_rng(seed)
    round_index, family_index = divmod(seed, len(ESTIMATOR_PAIRS))
    family = list(ESTIMATOR_PAIRS)[family_index]
    corruption = list(CORRUPTIONS)[round_index % len(CORRUPTIONS)]
    is_regression = family == "SVR"
    dataset = str(rng.choice(REGRESSION_DATASETS if is_regression else CLASSIFICATION_DATASETS))
    X, y = load(dataset, return_X_y=True)
    X = scale(X)
    if is_regression:
        y = scale(y)
    row_indices = rng.permutation(len(y))[:MAX_ROWS]
    test, train = np.split(row_indices, [len(row_indices) // 3])
    sample = CORRUPTIONS[corruption](Sample(X[train], y[train], X[test], y[test]), rng)

    our_class, peer_class = ESTIMATOR_PAIRS[family]
    models = {
        "ours": our_class(random_state=seed, **params),
        "peer": SVR() if is_regression else peer_class(random_state=seed),
    }
    compute_score = r2_score if is_regression else balanced_accuracy_score
    row = {"seed": seed, "dataset": dataset, "model": family, "dirt": corruption}
    for column, model in models.items():
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            predictions = model.fit(sample.X, sample.y).predict(sample.X_test)
        row[column] = compute_score(sample.y_test, predictions)
    return row


def run_experiment(name: str) -> storage.ExperimentResult:
    rows = Parallel(n_jobs=-1)(delayed(compare_estimators)(seed) for seed in range(DRAW_COUNT))
    return pd.DataFrame(rows), {"draws": DRAW_COUNT, "max_rows": MAX_ROWS}
