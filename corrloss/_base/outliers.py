"""One rule for outliers, which may be errors, such as the code −9999, or a real minority.

The outliers of a column are a minority of its values that lie over ten times as far from the
median as all its other values. Values equal to the median count for neither side. A heavy tail has
no such gap, and so no outliers.
"""

import numpy as np

_GAP_RATIO = 10


def _measure_gap(
    values: np.ndarray, max_scale: float = np.inf
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's median, and the distances from it at which the gap starts and ends.

    `values` has shape (n,) or (n, d). Both distances are infinite in a column without outliers.
    """
    median = np.median(values, axis=0)
    distances = np.sort(np.abs(values - median).reshape(len(values), -1), axis=0)
    inner, outer = distances[:-1], distances[1:]
    outlier_counts = np.arange(len(outer), 0, -1)[:, None]
    is_minority = 2 * outlier_counts < np.count_nonzero(distances, axis=0)
    is_gap = is_minority & (outer > _GAP_RATIO * inner)
    if np.isfinite(max_scale):
        raised_inner = np.maximum(inner, max_scale / _GAP_RATIO)
        is_beyond_scale = (2 * outlier_counts < len(values)) & (outer > _GAP_RATIO * raised_inner)
        inner = np.where(is_gap, inner, raised_inner)
        is_gap |= is_beyond_scale
    gap_start = inner.min(axis=0, where=is_gap, initial=np.inf)
    gap_end = outer.min(axis=0, where=is_gap, initial=np.inf)
    return median, gap_start, gap_end


def find_outliers(values: np.ndarray) -> np.ndarray:
    """A mask of the outliers, with the shape of `values`, (n,) or (n, d)."""
    median, gap_start, _ = _measure_gap(values)
    return np.abs(values - median) > gap_start


def clip_outliers(values: np.ndarray) -> np.ndarray:
    """`values`, with outliers clipped to three times the others' largest distance from the median.

    This is for measuring a scale. A model must see the values themselves.
    """
    median, gap_start, _ = _measure_gap(values)
    return np.clip(values, median - 3 * gap_start, median + 3 * gap_start)


class OutlierSplitter:
    """Splits each column of X (n, d) that has outliers into two, whose sum is that column.

    The column keeps its inliers, and has its median in place of the outliers. An appended column
    has the outliers, less the median, and 0 elsewhere. Each part can then have its own scale, so
    an error does not flatten the inliers, and a real minority loses nothing.

    In a nearly constant column, a rare value could be an indicator in any unit. It is an outlier
    only if it lies more than `max_scale` from the median.

    Attributes
    ----------
    columns, median, threshold : ndarray of shape (c,)
        The indices of the split columns, their medians, and the distances from those beyond which
        a value, in any X, is an outlier: the geometric mean of the gap's two ends.
    """

    def __init__(self, X: np.ndarray, max_scale: float = np.inf) -> None:
        median, gap_start, gap_end = _measure_gap(X, max_scale)
        self.columns = np.flatnonzero(np.isfinite(gap_start))
        self.median = median[self.columns]
        self.threshold = (np.sqrt(gap_start) * np.sqrt(gap_end))[self.columns]

    def transform(self, X: np.ndarray) -> np.ndarray:
        """A matrix of shape (m, d + c); X itself if no column is split."""
        if not len(self.columns):
            return X
        deviations = X[:, self.columns] - self.median
        is_outlier = np.abs(deviations) > self.threshold
        split = np.hstack([X, np.where(is_outlier, deviations, 0.0)])
        split[:, self.columns] = np.where(is_outlier, self.median, X[:, self.columns])
        return split
