"""The layer that precedes a network whose training features have outliers."""

import numpy as np
import torch
from torch import Tensor, nn

from corrloss._base.outliers import OutlierSplitter

# A median outlier becomes 1.8 standard deviations. With less, a class of three rows is not learned;
# with more, the untrained weights of a rare, irrelevant outlier disturb its row.
_OUTLIER_GAIN = 2


class OutlierLayer(nn.Module):
    """`splitter.transform` for tensors, (b, d) -> (b, d + c), with a scale for each part.

    Without it, one outlier would dominate batch norm's moments and make all other rows nearly
    equal. A split column's inliers get the standard deviation of the typical unsplit column of X.
    Its outliers are compressed by asinh, which keeps distinct values distinct, in any magnitude.
    """

    columns: Tensor
    median: Tensor
    threshold: Tensor
    inlier_factor: Tensor
    outlier_unit: Tensor

    def __init__(self, splitter: OutlierSplitter, X: np.ndarray) -> None:
        super().__init__()
        inliers, outliers = np.hsplit(splitter.transform(X), [X.shape[1]])
        deviations = inliers.std(axis=0)
        has_spread = np.ptp(inliers, axis=0) > 0
        is_reference = has_spread.copy()
        is_reference[splitter.columns] = False
        self.scale = float(np.median(deviations[is_reference])) if is_reference.any() else 1.0
        buffers = {
            "columns": splitter.columns,
            "median": splitter.median,
            "threshold": splitter.threshold,
            "inlier_factor": self.scale / np.where(has_spread, deviations, 1)[splitter.columns],
            "outlier_unit": [np.median(np.abs(column[column != 0])) for column in outliers.T],
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.from_numpy(np.array(values)))

    def forward(self, X: Tensor) -> Tensor:
        deviations = X[:, self.columns] - self.median
        is_outlier = deviations.abs() > self.threshold
        inliers = deviations.masked_fill(is_outlier, 0) * self.inlier_factor
        outliers = (deviations.masked_fill(~is_outlier, 0) / self.outlier_unit).asinh()
        split = X.index_copy(1, self.columns, inliers)
        return torch.cat([split, _OUTLIER_GAIN * self.scale * outliers], 1)


def fit_outlier_layer(X: np.ndarray) -> OutlierLayer | None:
    """The layer for the training features X (n, d), in float64; None if they have no outliers."""
    deviations = X.std(axis=0)
    typical_deviation = np.median(deviations[deviations > 0]) if deviations.any() else 1.0
    # No value of a standardised column lies this far from its median.
    splitter = OutlierSplitter(X, max_scale=2 * len(X) ** 0.5 * typical_deviation)
    return OutlierLayer(splitter, X) if len(splitter.columns) else None


def split_outliers(layer: OutlierLayer | None, X: np.ndarray) -> np.ndarray:
    return X if layer is None else layer(torch.from_numpy(X.copy())).numpy()
