"""The shuffled-F control, in which F keeps its entries but assigns them to random rows."""

import numpy as np


def shuffle_rows(values: np.ndarray) -> np.ndarray:
    """Return a copy of `values` (n, ...) under a fixed permutation that depends only on n."""
    return np.random.default_rng(0).permutation(values)
