"""The data that the SVMs are timed on. Half of the cases were never profiled."""

from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.preprocessing import scale

from corrloss.datasets import load

# Arguments of make_classification. An easy problem has few support vectors, and a noisy one many.
SYNTHETIC_OPTIONS = {
    "easy": {"class_sep": 3.0, "flip_y": 0.0},
    "noisy": {"class_sep": 1.0, "flip_y": 0.2},
    "five classes": {"class_sep": 1.5, "flip_y": 0.05, "n_classes": 5},
}


class Case(NamedTuple):
    """A named data set, or a kind of synthetic data and its shape."""

    name: str
    row_count: int = 0
    feature_count: int = 0

    @property
    def label(self) -> str:
        if not self.row_count:
            return self.name
        return f"{self.name} {self.row_count:,} × {self.feature_count:,}"

    def load_data(self) -> tuple[np.ndarray, np.ndarray]:
        """Return standardised features, and labels or a standardised target."""
        shape = (self.row_count, self.feature_count)
        if self.name == "digits":
            X, y = load_digits(return_X_y=True)
        elif self.name == "regression":
            X, y = make_friedman1(*shape, noise=1.0, random_state=self.row_count)
        elif self.name == "very noisy":  # over half of the rows are support vectors
            rng = np.random.default_rng(0)
            X = rng.normal(size=shape)
            y = 1 * (X[:, 0] * X[:, 1] + 0.5 * X[:, 2] + 0.8 * rng.normal(size=len(X)) > 0)
        elif self.name in SYNTHETIC_OPTIONS:
            X, y = make_classification(
                *shape,
                n_informative=min(self.feature_count, 5),
                n_redundant=0,
                random_state=self.row_count,
                **SYNTHETIC_OPTIONS[self.name],
            )
        else:
            X, y = load(self.name, return_X_y=True)
        if y.dtype.kind == "f":
            y = scale(y)
        return scale(X), y


PROFILED_CASES = [
    Case("noisy", 100, 5),
    Case("heart"),
    Case("german"),
    Case("easy", 2500, 20),
    Case("easy", 6000, 10),
    Case("noisy", 8000, 10),
    Case("noisy", 1000, 3000),
    Case("noisy", 2000, 200),
    Case("concrete"),
    Case("regression", 4000, 10),
    Case("digits"),
]
HELD_OUT_CASES = [
    Case("easy", 150, 8),
    Case("iono"),
    Case("noisy", 700, 50),
    Case("twonorm"),
    Case("spambase"),
    Case("phoneme"),
    Case("easy", 1500, 1000),
    Case("noisy", 3000, 400),
    Case("airfoil"),
    Case("regression", 2500, 30),
    Case("five classes", 3000, 15),
]
