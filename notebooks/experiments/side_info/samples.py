"""Training rows with side information, and the shared noise that is added to their targets."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from corrloss import similarity_matrix

NOISE_KINDS = ["offsets", "annotators", "drift", "privileged"]
TRAIN_COUNT = 240
TEST_COUNT = 1000
FEATURE_COUNT = 4
WAVE_COUNT = 50
INNER_FOLD_COUNT = 3
INDEPENDENT_NOISE_SIZE = 0.3  # a standard deviation


class SideInfoRows(NamedTuple):
    """Training rows. `side_info` and `groups` are not available at prediction time."""

    X: np.ndarray  # (n, d)
    y: np.ndarray  # (n,)
    side_info: np.ndarray  # group labels (n,), or numbers (n, k) such as times
    groups: np.ndarray  # (n,), numbered from 0

    def select_rows(self, index: np.ndarray) -> SideInfoRows:
        """Return the rows at `index`, which is an array of indices or a boolean mask."""
        return SideInfoRows._make(array[index] for array in self)

    @property
    def similarity(self) -> str:
        return "same_group" if self.side_info.ndim == 1 else "gaussian"

    def compute_side_kernel(self, neighbor_mass: float) -> np.ndarray:
        """Return F (n, n): 1 within a group or, for numbers, Gaussian with `neighbor_mass`."""
        if self.similarity == "same_group":
            return 1.0 * (self.side_info[:, None] == self.side_info)
        return similarity_matrix(self.side_info, neighbor_mass=neighbor_mass)

    def split_inner_folds(self) -> list[SideInfoSample]:
        """Hold out consecutive groups in each fold. For drift they are an interval of time."""
        fold_indices = self.groups * INNER_FOLD_COUNT // (self.groups.max() + 1)
        test_masks = [fold_indices == fold_index for fold_index in np.unique(fold_indices)]
        return [
            SideInfoSample(self.select_rows(~mask), self.X[mask], self.y[mask])
            for mask in test_masks
        ]


class SideInfoSample(NamedTuple):
    """Training rows, and test rows that have no side information."""

    train: SideInfoRows
    X_test: np.ndarray
    y_test: np.ndarray

    def binarise_targets(self) -> SideInfoSample:
        """Replace the targets by their signs, as labels of ±1."""
        train = self.train._replace(y=np.sign(self.train.y))
        return SideInfoSample(train, self.X_test, np.sign(self.y_test))


def add_shared_noise(
    X: np.ndarray, y: np.ndarray, kind: str, size: float, group_count: int, rng: Generator
) -> SideInfoRows:
    """Divide the rows into equal groups, and add shared noise of standard deviation `size` to y.

    Drift and privileged noise are smooth functions of the side information. Each row's correlations
    sum to the size of a group, so the noise has about `group_count` degrees of freedom.
    """
    row_count = len(y)
    groups = np.arange(row_count) * group_count // row_count
    if kind == "offsets":
        noise = rng.normal(size=group_count)[groups]
        return SideInfoRows(X, y + size * noise, side_info=groups, groups=groups)
    if kind == "annotators":
        # A quarter of all rows are biased, so a bias of ±2 gives the noise a variance of 1.
        biases = rng.choice([-2, 2], group_count)
        bias_rates = rng.uniform(0, 0.5, group_count)
        row_biases = biases[groups] * (rng.random(row_count) < bias_rates[groups])
        return SideInfoRows(X, y + size * row_biases, side_info=groups, groups=groups)
    # Drift also draws the privileged features, so the stored tables depend on that draw.
    side_info = {
        "drift": np.linspace(0, 1, row_count)[:, None],
        "privileged": rng.random((row_count, 2)),
    }[kind]
    correlation = similarity_matrix(side_info, neighbor_mass=row_count / group_count - 1)
    cholesky_factor = np.linalg.cholesky(correlation + 1e-6 * np.eye(row_count))
    noise = cholesky_factor @ rng.normal(size=row_count)
    if kind == "privileged":  # test rows have such features too, so their mean effect is signal
        noise -= noise.mean()
    return SideInfoRows(X, y + size * noise, side_info, groups)


def draw_synthetic_sample(
    kind: str, size: float, group_count: int, rng: Generator
) -> SideInfoSample:
    """Draw a signal that is a standardised sum of random waves. The test targets have no noise."""
    X = rng.normal(size=(TRAIN_COUNT + TEST_COUNT, FEATURE_COUNT))
    frequencies = rng.normal(size=(FEATURE_COUNT, WAVE_COUNT)) / np.sqrt(FEATURE_COUNT)
    phases = rng.uniform(0, 2 * np.pi, WAVE_COUNT)
    signal = np.cos(X @ frequencies + phases).sum(axis=1)
    signal = (signal - signal.mean()) / signal.std()
    y = signal[:TRAIN_COUNT] + INDEPENDENT_NOISE_SIZE * rng.normal(size=TRAIN_COUNT)
    train = add_shared_noise(X[:TRAIN_COUNT], y, kind, size, group_count, rng)
    return SideInfoSample(train, X[TRAIN_COUNT:], signal[TRAIN_COUNT:])


def standardise_columns(values: np.ndarray, train_indices: np.ndarray) -> np.ndarray:
    """Scale `values` (n,) or (n, d) so that the rows `train_indices` have mean 0 and variance 1."""
    means = values[train_indices].mean(axis=0)
    deviations = values[train_indices].std(axis=0)
    return (values - means) / np.where(deviations > 0, deviations, 1)
