"""What every model of a study sees: imputed, encoded and standardised columns."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from corrloss._base.outliers import OutlierSplitter, clip_outliers, find_outliers
from corrloss._base.pickling import VersionedEstimator
from corrloss._validation import ArrayLike
from corrloss.study._data.columns import Columns


def compute_mean_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What standardises each column. One that varies only by rounding error is only centred."""
    varies = np.ptp(values, axis=0) > 1e-14 * np.abs(values).max(axis=0)
    return values.mean(axis=0), np.where(varies, values.std(axis=0), 1.0)


def clip_single_outlier(y: np.ndarray) -> np.ndarray:
    """The targets that set the scale. One outlier cannot be learnt, and several are data."""
    return clip_outliers(y) if find_outliers(y).sum() == 1 else y


class Encoder:
    """Imputes, encodes and standardises, by the statistics of the rows given to the constructor.

    It avoids scikit-learn's imputer and scaler, whose overhead exceeds the time of a small fit.

    Its output has the numeric columns, then a column for the outliers of each that has any, then
    a column for each level of the text.
    """

    def __init__(self, numbers: np.ndarray, text: np.ndarray) -> None:
        # np.nanmedian, but 0 for a column of only NaN. Sorting puts NaN last.
        value_counts = np.count_nonzero(~np.isnan(numbers), axis=0)
        middle_indices = np.array([value_counts - 1, value_counts]) // 2
        middle_values = np.take_along_axis(np.sort(numbers, axis=0), middle_indices, axis=0)
        self.median = np.nan_to_num(middle_values.mean(axis=0))
        self.outlier_splitter = OutlierSplitter(self._impute(numbers))
        if text.size:
            self.one_hot = OneHotEncoder(sparse_output=False, handle_unknown="ignore").fit(text)
        self.mean, self.scale = compute_mean_and_scale(self._encode(numbers, text))

    def _impute(self, numbers: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(numbers), self.median, numbers)

    def _encode(self, numbers: np.ndarray, text: np.ndarray) -> np.ndarray:
        X = self.outlier_splitter.transform(self._impute(numbers))
        return np.hstack([X, self.one_hot.transform(text)]) if text.size else X

    def transform(self, numbers: np.ndarray, text: np.ndarray) -> np.ndarray:
        return (self._encode(numbers, text) - self.mean) / self.scale


class Preprocessor(TransformerMixin, VersionedEstimator):
    """The study's preprocessing, as a step of a pipeline. `keep` is as in `nested_cv`."""

    def __init__(self, keep: Sequence = ()) -> None:
        self.keep = keep

    def fit(self, X: ArrayLike, y: ArrayLike = None) -> Self:
        self.columns_ = Columns(X, [self.keep] if isinstance(self.keep, str) else self.keep)
        self.encoder_ = Encoder(*self.columns_.read(X))
        self.feature_names_in_ = np.array(self.columns_.names, dtype=object)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        return self.encoder_.transform(*self.columns_.read(X))

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    def get_feature_names_out(self, input_features: ArrayLike = None) -> np.ndarray:
        """Names such as "age", "age_outliers" and "town_Ely". An array's columns are "x0", "x1"."""
        names = self.feature_names_in_ if input_features is None else input_features
        names = [name if isinstance(name, str) else f"x{name}" for name in names]
        output_names = [names[index] for index in self.columns_.numeric_indices]
        split_indices = self.encoder_.outlier_splitter.columns
        output_names += [f"{output_names[index]}_outliers" for index in split_indices]
        if text_names := [names[index] for index in self.columns_.levels]:
            output_names += list(self.encoder_.one_hot.get_feature_names_out(text_names))
        return np.array(output_names, dtype=object)

    def _migrate_state(self, stored_format: int) -> None:
        """Format 1 split no outliers, read a missing value as "None", and had no types of text."""
        if not hasattr(self, "columns_"):
            return
        state = vars(self.columns_)
        state["numeric_indices"] = state.pop("numbers")
        state["types"] = dict.fromkeys(state["numeric_indices"], "numbers")
        state["levels"] = state.pop("text")
        for levels in state["levels"].values():
            levels[None] = levels.get("None") or levels.get("none", "None")
        self.encoder_.outlier_splitter = OutlierSplitter(np.zeros((1, 1)))


class TargetScaler(StandardScaler):
    """Standardises a target, so that a single outlier does not set the units of C and ε."""

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        return super().fit(clip_single_outlier(X))


def wrap_with_target_scaler(regressor: BaseEstimator) -> TransformedTargetRegressor:
    return TransformedTargetRegressor(regressor, transformer=TargetScaler(), check_inverse=False)
