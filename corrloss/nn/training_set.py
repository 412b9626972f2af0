"""The rows that a network is trained on."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from corrloss._base.estimator import FitInputs
from corrloss._cache import cache_by_arguments
from corrloss._linalg.geometry import Geometry
from corrloss._linalg.operators import DenseOperator, Operator
from corrloss.nn._outliers import fit_outlier_layer, split_outliers
from corrloss.similarity import Similarity, SimilarityInputs, sample_rows

type BlockFunction = Callable[[np.ndarray], np.ndarray]  # from row indices (b,) to F's block (b, b)


class BatchSimilarity(NamedTuple):
    get_block: BlockFunction
    gamma_f: float | np.ndarray | None


class TrainingSet:
    """The features `X` (n, d), the class indices `y` (n,), and each F that networks request."""

    def __init__(self, inputs: FitInputs) -> None:
        self.inputs = inputs
        self.X = inputs.X
        self.y = inputs.y
        self.sample_indices = sample_rows(len(self.y))  # these set batch norm's final moments
        self.row_count = len(self.sample_indices)  # the most rows of an F that is stored
        self.outlier_layer = fit_outlier_layer(self.X)
        self.center = split_outliers(self.outlier_layer, self.X[self.sample_indices]).mean(axis=0)
        self._similarity_inputs = SimilarityInputs(Geometry(inputs.X), inputs.side_info)

    def transform_features(self, X: np.ndarray) -> np.ndarray:
        """A stack's float32 inputs. They are centred, since an offset would cost digits."""
        centered = split_outliers(self.outlier_layer, X) - self.center
        return np.ascontiguousarray(centered, dtype=np.float32)

    @cache_by_arguments
    def fit_similarity(self, similarity: Similarity, batch_size: int) -> BatchSimilarity:
        """F for batches of this size. Equal arguments return the same function."""
        F, gamma_f = similarity.fit(self._similarity_inputs, batch_size)
        if F.shape[0] <= self.row_count:
            F = DenseOperator(F.to_dense().astype(np.float32))
        return BatchSimilarity(partial(_get_principal_block, F), gamma_f)


def _get_principal_block(F: Operator, row_indices: np.ndarray) -> np.ndarray:
    return F.get_block(row_indices, row_indices)
