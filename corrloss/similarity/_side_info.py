"""Side information, which replaces X in F: as numbers, or as the labels of groups."""

import numpy as np
import pandas as pd

from corrloss._validation import ArrayLike, validate_matrix


def _convert_dates(column: pd.Series) -> pd.Series:
    """Dates and periods as timestamps, and any other column as it is."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    return pd.to_datetime(column) if pd.api.types.infer_dtype(column) == "date" else column


def _convert_to_seconds(column: pd.Series) -> pd.Series:
    return (column - column.min()).dt.total_seconds() if column.dtype.kind in "mM" else column


def _infer_types(side_info: ArrayLike) -> pd.DataFrame:
    return pd.DataFrame(side_info).infer_objects().apply(_convert_dates)


def holds_labels(side_info: ArrayLike) -> bool:
    """Whether some column is text or categorical, and so has no distances."""
    return any(dtype.kind not in "biufmM" for dtype in _infer_types(side_info).dtypes)


def convert_to_numbers(side_info: ArrayLike) -> np.ndarray:
    """A matrix (n, d), with times in seconds."""
    if holds_labels(side_info):
        raise ValueError(
            "side_info holds text or categories, and this similarity needs numbers. "
            "Use similarity='same_group'."
        )
    return validate_matrix(_infer_types(side_info).apply(_convert_to_seconds), "side_info")


def encode_groups(labels: ArrayLike) -> np.ndarray:
    """Each row's group index, (n,). Two rows share a group if all their labels are equal."""
    codes = np.transpose([pd.factorize(column)[0] for _, column in pd.DataFrame(labels).items()])
    return np.unique(codes, axis=0, return_inverse=True)[1].ravel()
