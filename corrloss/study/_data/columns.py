"""A user's table as arrays of numbers and of text. Invalid or leaking columns are refused."""

import re
from collections.abc import Collection

import narwhals as nw
import numpy as np
import pandas as pd

from corrloss._base.targets import find_spelling_variants
from corrloss._validation import ArrayLike, densify

_NUMBER_TYPES = ("boolean", "decimal", "floating", "integer", "mixed-integer-float")
_TEXT_TYPES = ("mixed", "mixed-integer", "string")
_TYPE_NAMES = dict.fromkeys(_NUMBER_TYPES, "numbers") | dict.fromkeys(_TEXT_TYPES, "text")
_NUMBER = r"[-+]?[\d.,]*\d(?:e[-+]?\d+)?"  # with a decimal point or comma
_QUANTITY = r"(?:\W*|\w{1,3} )\d.*"  # such as "$1,234", "EUR 5", "80 kg" and "2020-01-31"
_IDENTIFIER_NAME = re.compile(r"unnamed: \d+|index|(.*[_ ])?id", re.IGNORECASE)
_MAX_LOW_CARDINALITY = 10  # distinct values, such as age bands: not identifiers or quantities


class Columns:
    """The schema of a training table X. `read` converts any table with that schema.

    `types` has the type of each non-empty column, and `levels` those of each categorical one, by
    column index. A level is keyed by its spelling and its case-folded spelling; None is missing.
    """

    def __init__(self, X: ArrayLike, keep: Collection = (), is_y_sorted: bool = False) -> None:
        frame = _convert_to_frame(X)
        self.names = list(frame.columns)
        self.types: dict[int, str] = {}
        self.levels: dict[int, dict] = {}
        errors = []
        for index in np.flatnonzero(frame.count()).tolist():
            column = frame.iloc[:, index].dropna()
            self.types[index] = _infer_type(column)
            is_categorical = column.dtype.type is pd.CategoricalDtype.type  # Arrow's too
            if is_categorical or self.types[index] != "numbers":
                values = set(map(_format_level, column))
                levels: dict = {value.casefold(): value for value in sorted(values)}
                levels[None] = " None" if "None" in values else "None"  # values are stripped
                self.levels[index] = levels | {value: value for value in values}
            is_exempt = is_categorical or column.name in keep
            if not is_exempt and (error := _find_column_error(column, is_y_sorted)):
                errors.append(f"Column {self.names[index]!r} of X {error}")
        if errors:
            raise ValueError("\n".join([*errors, "To use a column as it is, pass keep=[name]."]))
        if not self.types:
            raise ValueError(f"All {len(self.names)} columns of X are empty. Check the separator.")
        self.numeric_indices = [index for index in self.types if index not in self.levels]

    def read(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """X's numbers (n, a) and levels (n, b). Columns go by name, or in an array by index."""
        frame = _convert_to_frame(X)
        if hasattr(X, "columns") and list(frame.columns) != self.names:
            used_names = [self.names[index] for index in [*self.numeric_indices, *self.levels]]
            if absent_names := [name for name in used_names if name not in frame]:
                raise ValueError(f"X lacks the columns {absent_names}.")
            frame = frame.reindex(columns=self.names)
        if frame.shape[1] != len(self.names):
            raise ValueError(
                f"X has {frame.shape[1]} columns, not {len(self.names)} as in training."
            )
        for index, expected in self.types.items():
            column = frame.iloc[:, index].dropna()
            if len(column) and _infer_type(column) != expected:
                raise ValueError(
                    f"Column {self.names[index]!r} of X must hold {expected}, as in training, but "
                    f"its type changed to {_infer_type(column)}. Set dtype= when reading the file."
                )
        numbers = frame.iloc[:, self.numeric_indices].astype("Float64")
        if numbers.isin([np.inf, -np.inf]).any(axis=None):
            raise ValueError("X contains infinity. Use NaN for a missing value.")
        text = np.empty((len(frame), len(self.levels)), object)
        for position, (index, levels) in enumerate(self.levels.items()):
            text[:, position] = [_find_level(value, levels) for value in frame.iloc[:, index]]
        return np.ascontiguousarray(numbers.to_numpy(float, na_value=np.nan)), text


def _convert_to_frame(X: ArrayLike) -> pd.DataFrame:
    if len(np.shape(X)) != 2:
        raise ValueError(f"X must be a table of rows and columns, not of shape {np.shape(X)}.")
    if isinstance(X, pd.DataFrame) or not nw.dependencies.is_into_dataframe(X):
        return pd.DataFrame(densify(X))
    table = nw.from_native(X, eager_only=True)
    categorical = [name for name in table.columns if table[name].dtype in (nw.Categorical, nw.Enum)]
    frame = pd.DataFrame(table.to_dict(as_series=False))
    return frame.astype(dict.fromkeys(categorical, "category"))


def _infer_type(column: pd.Series) -> str:
    pandas_type = pd.api.types.infer_dtype(np.asarray(column))
    return _TYPE_NAMES.get(pandas_type, pandas_type)


def _format_level(value: object) -> str:
    is_integer = isinstance(value, float) and value.is_integer()  # one NaN makes codes floats
    return f"{value:.0f}" if is_integer else str(value).strip()


def _find_level(value: object, levels: dict) -> str:
    if pd.isna(value) is True:
        return levels[None]
    spelling = _format_level(value)
    return levels.get(spelling) or levels.get(spelling.casefold(), spelling)


def _find_column_error(column: pd.Series, is_y_sorted: bool) -> str | None:
    """The cause and the remedy if `column`, which has no missing values, is refused; else None."""
    if _infer_type(column) == "numbers":
        values = np.unique(column.to_numpy(float))
        is_monotonic = column.is_monotonic_increasing or column.is_monotonic_decreasing
        if len(values) > _MAX_LOW_CARDINALITY and (values == values.round()).all():
            is_evenly_spaced = np.sum(np.diff(values) == np.diff(values).min()) > 0.8 * len(column)
            if is_evenly_spaced or _IDENTIFIER_NAME.fullmatch(str(column.name)):
                return "is a row identifier, whose order can leak y. Drop it."
        if is_y_sorted and is_monotonic and len(values) > 1:
            return "is a row identifier or timestamp: it is sorted, as y is, and leaks y. Drop it."
        return None
    if _infer_type(column) != "text":
        return f"holds {_infer_type(column)} values. Convert them to numbers."
    levels = pd.Series(map(_format_level, column)).drop_duplicates()
    is_numeric = levels.str.fullmatch(_QUANTITY if len(levels) > _MAX_LOW_CARDINALITY else _NUMBER)
    if is_numeric.mean() > 0.5:
        unparsed = levels[pd.to_numeric(levels, errors="coerce").isna()]
        examples = list(dict.fromkeys([levels[is_numeric].iloc[0], *unparsed.iloc[:3]]))
        options = 'decimal=",", thousands=, na_values=, and skiprows=[1] for a row of units'
        remedy = f"Convert them to numbers: read_csv has {options}."
        return f"holds numbers or dates as text, such as {examples}. {remedy}"
    if len(levels) > max(_MAX_LOW_CARDINALITY, 0.45 * len(column)):
        return f"holds free text or names of rows, such as {levels.iloc[0]!r}. Drop it."
    if variants := find_spelling_variants(levels):
        return f"spells a value in several ways: {variants}. Use one spelling."
    return None
