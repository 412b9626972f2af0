"""A learned diagonal metric, applied to F alone or to the model too."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import ExtraTreesClassifier
from tqdm import tqdm

from corrloss import CorrelatedSVC, estimate_gamma_f
from corrloss.datasets import load
from corrloss.nn import CorrelatedMLPClassifier
from corrloss.study import nested_cv
from experiments import storage
from experiments.problems import make_holdout_split

# From X (n, d) and y (n,) to the feature weights (d,).
type MetricLearner = Callable[[np.ndarray, np.ndarray], np.ndarray]

TRAIN_COUNT = 200
TEST_COUNT = 2000
FEATURE_COUNT = 20
RELEVANT_FEATURE_COUNT = 2
FLIP_RATE = 0.1
DRAW_COUNT = 8
REPEAT_COUNT = 1
LABEL_RULES = {
    "plane": lambda a, b: a + b > 0,
    "disc": lambda a, b: a * a + b * b < 2 * np.log(2),  # the median, which balances the classes
    "quadrants": lambda a, b: a * b > 0,
}
LOSSES = ["coupled", "signed", "smooth", "selected"]
MODELS = {"svm": CorrelatedSVC(), "mlp": CorrelatedMLPClassifier(calibrate=False)}
PADDED_DATASETS = ["sonar", "haberman", "heart", "iono"]


def draw_dataset(
    problem: str, seed: int, row_count: int = TRAIN_COUNT + TEST_COUNT
) -> tuple[np.ndarray, np.ndarray]:
    """Draw Gaussian features, of which the first two determine y. The Bayes error is FLIP_RATE."""
    rng = np.random.default_rng([seed, list(LABEL_RULES).index(problem)])
    X = rng.normal(size=(row_count, FEATURE_COUNT))
    labels = LABEL_RULES[problem](*X.T[:RELEVANT_FEATURE_COUNT])
    is_flipped = rng.random(row_count) < FLIP_RATE
    return X, (labels ^ is_flipped).astype(int)


def load_padded_dataset(dataset: str) -> tuple[np.ndarray, np.ndarray]:
    """Load `dataset`, and append three columns of Gaussian noise for each of its features."""
    X, y = load(dataset, return_X_y=True)
    noise = np.random.default_rng(0).normal(size=(len(X), 3 * X.shape[1]))
    return np.hstack([X, noise]), y


def learn_forest_metric(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return weights (d,) with mean 1 that scale each feature by its importance to a forest."""
    forest = ExtraTreesClassifier(50, max_features=0.5, min_samples_leaf=5, random_state=0)
    weights = forest.fit(X, y).feature_importances_ ** 2
    return weights / weights.mean()


def get_true_metric(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the ideal weights (d,) for the data of `draw_dataset`."""
    is_relevant = np.arange(X.shape[1]) < RELEVANT_FEATURE_COUNT
    return is_relevant * X.shape[1] / RELEVANT_FEATURE_COUNT


@lru_cache(maxsize=64)  # every arm and candidate of a fold needs the same metric
def _learn_cached_metric(metric: MetricLearner, X_bytes: bytes, y: tuple[int, ...]) -> np.ndarray:
    X = np.frombuffer(X_bytes).reshape(len(y), -1)
    return metric(X, np.array(y))


class LearnedMetricClassifier(ClassifierMixin, BaseEstimator):
    """Learns `metric(X, y)` from its training rows, and applies it to a corrloss `model`.

    `use` is "F" for a per-feature gamma_f, "both" to rescale the inputs of the model and of F, or
    "neither". The similarity must be Gaussian.
    """

    def __init__(
        self,
        model: CorrelatedSVC | CorrelatedMLPClassifier,
        use: str = "F",
        metric: MetricLearner = learn_forest_metric,
    ) -> None:
        self.model = model
        self.use = use
        self.metric = metric

    def _fit_metric(
        self, X: np.ndarray, y: np.ndarray
    ) -> tuple[float | np.ndarray, Callable[[float], str | np.ndarray]]:
        """Return the scales of the model's inputs, and a function from neighbor_mass to gamma_f."""
        if self.use == "neither":
            return 1.0, lambda mass: "auto"
        weights = _learn_cached_metric(self.metric, np.asarray(X, float).tobytes(), tuple(y))
        if self.use == "both":
            return np.sqrt(weights), lambda mass: "auto"

        @lru_cache
        def compute_gamma_f(mass: float) -> np.ndarray:
            batch_size = getattr(self.model, "batch_size", None)
            scaled_X = X * weights**0.5
            return weights * estimate_gamma_f(scaled_X, neighbor_mass=mass, batch_size=batch_size)

        return 1.0, compute_gamma_f

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.scales_, compute_gamma_f = self._fit_metric(X, y)
        gamma_f = compute_gamma_f(self.model.neighbor_mass)
        self.model_ = clone(self.model).set_params(gamma_f=gamma_f)
        self.model_.fit(X * self.scales_, y)
        self.classes_ = self.model_.classes_
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self.model_.decision_function(X * self.scales_)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X * self.scales_)

    def grid_outputs(
        self, X: np.ndarray, y: np.ndarray, X_test: np.ndarray, candidates: list[dict[str, Any]]
    ) -> np.ndarray:
        """Delegate to `model`. Every key of a candidate must begin with "model__"."""
        scales, compute_gamma_f = self._fit_metric(X, y)
        default_mass: float = self.model.neighbor_mass
        model_candidates = []
        for candidate in candidates:
            params = {key.removeprefix("model__"): value for key, value in candidate.items()}
            params["gamma_f"] = compute_gamma_f(params.get("neighbor_mass", default_mass))
            model_candidates.append(params)
        return self.model.grid_outputs(X * scales, y, X_test * scales, model_candidates)


VARIANTS: dict[str, dict[str, Any]] = {
    "no metric": {"use": "neither"},
    "metric in F": {"use": "F"},
    "true metric in F": {"use": "F", "metric": get_true_metric},
    "metric in both": {"use": "both"},
}


def build_grid(family: str, feature_count: int) -> dict[str, list[float]]:
    """Return the parameter grid of a LearnedMetricClassifier around MODELS[family]."""
    grid: dict[str, list[float]]
    if family == "svm":
        grid = {
            "C": [0.1, 1, 10, 100],
            "gamma": [factor / feature_count for factor in (0.25, 1, 4)],
            "neighbor_mass": [0.5, 4, 32],
        }
    else:
        grid = {"epochs": [3, 5, 10, 20, 40], "neighbor_mass": [0.5, 2, 8]}
    return {f"model__{name}": values for name, values in grid.items()}


def _compare_variants(
    X: np.ndarray, y: np.ndarray, family: str, variants: Iterable[str], **options: Any
) -> pd.DataFrame:
    grid = build_grid(family, X.shape[1])
    models = {
        variant: (LearnedMetricClassifier(MODELS[family], **VARIANTS[variant]), grid)
        for variant in variants
    }
    table = nested_cv(
        X, y, models=models, losses=LOSSES, groups=range(len(y)), progress=False, **options
    )
    # The metric is cached, so these times would exclude its cost.
    return table.drop(columns=["objective", "seconds", "search_seconds"]).assign(family=family)


def run_draw(problem: str, family: str, seed: int) -> pd.DataFrame:
    """Tune and train on one new sample, and test on another."""
    X, y = draw_dataset(problem, seed)
    outer_cv = make_holdout_split(TRAIN_COUNT, TEST_COUNT)
    table = _compare_variants(
        X, y, family, VARIANTS, outer_cv=outer_cv, dataset=problem, random_state=seed
    )
    return table.assign(repeat=seed)


def run_padded_dataset(dataset: str) -> pd.DataFrame:
    """Run the SVM's nested cross-validation on a real data set with added noise columns."""
    X, y = load_padded_dataset(dataset)
    variants = [variant for variant in VARIANTS if variant != "true metric in F"]
    return _compare_variants(X, y, "svm", variants, dataset=dataset, repeats=REPEAT_COUNT)


COMMON_SETTINGS = {
    "uses": VARIANTS,
    "losses": LOSSES,
    "svm_grid_for_one_feature": build_grid("svm", 1),
}


def run_synthetic_experiment(name: str) -> storage.ExperimentResult:
    draws = list(product(LABEL_RULES, MODELS, range(DRAW_COUNT)))
    table = pd.concat([run_draw(*draw) for draw in tqdm(draws, unit="draw")], ignore_index=True)
    settings = {
        "n_train": TRAIN_COUNT,
        "n_test": TEST_COUNT,
        "features": FEATURE_COUNT,
        "flipped": FLIP_RATE,
        "draws": DRAW_COUNT,
        "mlp": MODELS["mlp"],
        "mlp_grid": build_grid("mlp", 1),
    }
    return table, COMMON_SETTINGS | settings


def run_padded_experiment(name: str) -> storage.ExperimentResult:
    tables = [run_padded_dataset(dataset) for dataset in tqdm(PADDED_DATASETS, unit="set")]
    settings = {"repeats": REPEAT_COUNT, "seed": 0, "datasets": PADDED_DATASETS}
    return pd.concat(tables, ignore_index=True), COMMON_SETTINGS | settings
