"""Checks on users' parameters and arrays, on the memory they need, and on what is installed."""

import math
from collections.abc import Collection
from importlib import import_module
from itertools import pairwise
from numbers import Integral, Real
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

type ArrayLike = Any  # data as users hold it: an array, a list, a sparse matrix or a data frame
MAX_DENSE_BYTES = 2**32


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def check_positive(name: str, value: Any, *keywords: str) -> None:
    """Raise unless `value` is a positive number, or one of `keywords`."""
    is_positive = _is_finite_number(value) and value is not True and value > 0
    if not (is_positive or (isinstance(value, str) and value in keywords)):
        name += f", unless it is {' or '.join(map(repr, keywords))}," if keywords else ""
        raise ValueError(f"{name} must be a positive, finite number, not {value!r}.")


def check_range(name: str, value: Any, low: float, high: float = math.inf) -> None:
    if not (_is_finite_number(value) and low <= value < high):
        raise ValueError(f"{name} must be a finite number in [{low}, {high}), not {value!r}.")


def check_choice(name: str, value: Any, allowed: Collection[str]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name}={value!r} is not known. Use one of {[*allowed]}.")


def check_integer(name: str, value: Any, minimum: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}.")


def check_memory_limit(byte_count: float, description: str, remedy: str) -> None:
    """Raise before allocating more than MAX_DENSE_BYTES."""
    if byte_count > MAX_DENSE_BYTES:
        raise MemoryError(
            f"{description} would need {byte_count / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_DENSE_BYTES / 2**30:.0f} GiB. {remedy}"
        )


def check_complete(name: str, values: ArrayLike) -> None:
    # As objects, since NumPy would turn a NaN among strings into the string "nan".
    is_missing = pd.isna(np.asarray(values, None if hasattr(values, "dtype") else object))
    if np.any(is_missing):
        raise ValueError(
            f"{name} has missing values, such as NaN ({np.sum(is_missing)} in all). "
            "Drop those rows."
        )


def check_same_index(**arguments: ArrayLike) -> None:
    """Rows are matched by position, so all pandas objects in `arguments` need the same index."""
    indexes = {
        name: value.index
        for name, value in arguments.items()
        if isinstance(value, pd.Series | pd.DataFrame)
    }
    for (reference, expected), (name, index) in pairwise(indexes.items()):
        if len(index) == len(expected) and not index.equals(expected):
            raise ValueError(
                f"{name} has another index than {reference}, or that index in another order. To "
                f"match rows by index, pass {name}.loc[{reference}.index]; to match them by "
                f"position, {name}.to_numpy()."
            )


def densify(X: Any) -> np.ndarray:
    """A sparse matrix as a dense array, and anything else as it is."""
    if not sparse.issparse(X):
        return X
    byte_count = 8 * X.shape[0] * X.shape[1]
    check_memory_limit(byte_count, "X as a dense array", "Reduce its columns first.")
    return X.toarray()


def validate_matrix(X: ArrayLike, name: str = "X") -> np.ndarray:
    """X as a finite, dense float64 matrix."""
    if hasattr(X, "detach"):  # a tensor, which may have gradients, a device or half precision
        X = X.detach().cpu().double()
    return densify(check_array(X, dtype=np.float64, accept_sparse=True, input_name=name))


def validate_per_row(name: str, values: ArrayLike, X: ArrayLike) -> ArrayLike:
    """Complete `values` with one entry for each row of X, as a pandas object or an array."""
    row_count = np.shape(X)[0]
    if np.shape(values)[:1] != (row_count,):
        raise ValueError(
            f"{name} must have an entry for each of the {row_count} rows of X, "
            f"not shape {np.shape(values)}."
        )
    values = densify(values)
    check_complete(name, values)
    check_same_index(**{"X": X, name: values})
    if isinstance(values, pd.Series | pd.DataFrame):
        return values
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values)  # an array would lose a dtype such as category or period
    return np.asarray(values)


def import_optional(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an error that names the extra that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {module}, which comes with the extra corrloss[{extra}]. "
            f'In a clone of corrloss, run: pip install ".[{extra}]"'
        ) from error
