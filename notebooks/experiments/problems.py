"""Problems whose Bayes classifier is known, and samples with noisy training labels."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import softmax
from sklearn.model_selection import PredefinedSplit, StratifiedKFold

type Points = tuple[tuple[float, ...], ...]
# From X (n, d) and y (n,) to the probability of flipping a label: a scalar or (n,).
type FlipRate = Callable[[np.ndarray, np.ndarray], float | np.ndarray]

TEST_COUNT = 2000


class Sample(NamedTuple):
    """Training rows, whose labels may be noisy, and test rows, whose labels are clean."""

    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def make_holdout_split(train_count: int, test_count: int) -> PredefinedSplit:
    """Return one split, which trains on the first `train_count` rows and tests on the others."""
    return PredefinedSplit([-1] * train_count + [0] * test_count)


class Mixture(NamedTuple):
    """Isotropic Gaussian components in the plane, each of one class."""

    centres: Points
    labels: tuple[int, ...]
    weights: tuple[float, ...]
    standard_deviations: tuple[float, ...]

    def draw_rows(self, row_count: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        components = rng.choice(len(self.labels), row_count, p=self.weights)
        scales = np.take(self.standard_deviations, components)
        offsets = rng.normal(size=(row_count, 2)) * scales[:, None]
        return np.array(self.centres)[components] + offsets, np.take(self.labels, components)

    def compute_log_densities(self, X: np.ndarray) -> np.ndarray:
        """Return the log of each component's weight times its density, as (n, components)."""
        variances = np.square(self.standard_deviations)
        squared_distances = ((X[:, None, :2] - self.centres) ** 2).sum(axis=2)
        return np.log(self.weights / (2 * np.pi * variances)) - squared_distances / (2 * variances)

    def compute_eta(self, X: np.ndarray) -> np.ndarray:
        """Return η = P(y = 1 | x) as (n,). It depends only on the first two features."""
        return softmax(self.compute_log_densities(X), axis=1) @ self.labels


@cache
def compute_bayes_error(mixture: Mixture) -> float:
    """Return R*, the integral over the plane of the less probable class's density."""
    axis, step = np.linspace(-10, 10, 400, retstep=True)
    X = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    eta = mixture.compute_eta(X)
    density = np.exp(mixture.compute_log_densities(X)).sum(axis=1)
    return float(density @ np.minimum(eta, 1 - eta) * step**2)


CORNERS = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])


def _scale_corners(factor: float) -> Points:
    return tuple(map(tuple, (factor * CORNERS).tolist()))


BALANCED = Mixture(
    centres=_scale_corners(1.6),
    labels=(1, 1, 0, 0),
    weights=(0.25,) * 4,
    standard_deviations=(1.0,) * 4,
)
IMBALANCED = BALANCED._replace(weights=(0.05, 0.05, 0.45, 0.45))
# Beyond each large component lies a small one of the other class.
SUBGROUPS = Mixture(
    centres=_scale_corners(1.6) + _scale_corners(3.6),
    labels=(1, 1, 0, 0, 0, 0, 1, 1),
    weights=(0.225,) * 4 + (0.025,) * 4,
    standard_deviations=(1.0,) * 4 + (0.4,) * 4,
)


def get_zero_rate(X: np.ndarray, y: np.ndarray) -> float:
    return 0.0


def get_uniform_rate(X: np.ndarray, y: np.ndarray) -> float:
    return 0.2


def get_class_rates(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where(y == 1, 0.35, 0.05)


def get_clustered_rates(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Flip most labels in one small disc within each component."""
    distances = np.linalg.norm(X[:, None, :2] - 2 * CORNERS, axis=2)
    return 0.8 * (distances < 0.7).any(axis=1)


def get_boundary_rates(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Flip labels near the two axes, which are the Bayes boundary of BALANCED."""
    boundary_distances = np.abs(X[:, :2]).min(axis=1)
    return 0.5 * np.exp(-(boundary_distances**2) / 1.2)


def flip_labels(X: np.ndarray, y: np.ndarray, flip_rate: FlipRate, rng: Generator) -> np.ndarray:
    """Return the 0/1 labels y, each flipped with the probability flip_rate(X, y)."""
    return y ^ (rng.random(len(y)) < flip_rate(X, y))


class Scenario(NamedTuple):
    """The `source` of the training rows, and the `target` on which the risk is measured."""

    source: Mixture = BALANCED
    target: Mixture = BALANCED
    flip_rate: FlipRate = get_zero_rate
    train_count: int = 300
    noise_feature_count: int = 3
    scoring: str = "accuracy"

    def draw_sample(self, rng: Generator) -> Sample:
        X, y = self.source.draw_rows(self.train_count, rng)
        y = flip_labels(X, y, self.flip_rate, rng)
        X_test, y_test = self._draw_test_rows(rng)
        X = self._add_noise_features(X, rng)
        X_test = self._add_noise_features(X_test, rng)
        return Sample(X, y, X_test, y_test)

    def _draw_test_rows(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Accept rows with probability |2η − 1|, and label them by the Bayes classifier."""
        X, _ = self.target.draw_rows(2 * TEST_COUNT, rng)
        eta = self.target.compute_eta(X)
        is_accepted = rng.random(len(X)) < abs(2 * eta - 1)
        row_indices = np.flatnonzero(is_accepted)[:TEST_COUNT]
        return X[row_indices], (eta[row_indices] > 0.5).astype(int)

    def _add_noise_features(self, X: np.ndarray, rng: Generator) -> np.ndarray:
        return np.hstack([X, rng.normal(size=(len(X), self.noise_feature_count))])

    def compute_excess_risk(self, accuracy: float) -> float:
        """Return R(h) − R*, from the `accuracy` of h on a sample's test rows."""
        return (1 - 2 * compute_bayes_error(self.target)) * (1 - accuracy)


PROBLEMS = {
    "clean": Scenario(),
    "uniform noise": Scenario(flip_rate=get_uniform_rate),
    "class noise": Scenario(flip_rate=get_class_rates),
    "clustered noise": Scenario(flip_rate=get_clustered_rates),
    "boundary noise": Scenario(flip_rate=get_boundary_rates),
    "imbalance": Scenario(source=IMBALANCED, target=IMBALANCED),
    # The error on BALANCED is the balanced error on IMBALANCED.
    "balanced error": Scenario(source=IMBALANCED, scoring="balanced_accuracy"),
    "rare subgroups": Scenario(source=SUBGROUPS, target=SUBGROUPS),
    "irrelevant features": Scenario(noise_feature_count=18),
    "small sample": Scenario(train_count=60),
}


def make_noisy_folds(
    X: np.ndarray, y: np.ndarray, flip_rate: FlipRate, rng: Generator
) -> list[Sample]:
    """Return five samples whose test rows partition X. A row has one noisy label in all."""
    noisy_y = flip_labels(X, y, flip_rate, rng)
    splitter = StratifiedKFold(5, shuffle=True, random_state=rng.integers(2**31))
    return [
        Sample(X[train], noisy_y[train], X[test], y[test]) for train, test in splitter.split(X, y)
    ]
