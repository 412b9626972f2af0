"""The book's data sets, shipped as CSV files. data/README.md describes and credits them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.utils import Bunch

from corrloss._validation import check_choice

__all__ = ["NAMES", "load"]

_DATA_DIRECTORY = Path(__file__).parent / "data"

# The names of classes 0 and 1, or None for regression.
_CLASS_NAMES = {
    "sonar": ("rock", "mine"),
    "haberman": ("survived", "died"),
    "heart": ("absent", "present"),
    "iono": ("good", "bad"),
    "wdbc": ("benign", "malignant"),
    "breast": ("benign", "malignant"),
    "german": ("good", "bad"),
    "spambase": ("not spam", "spam"),
    "magic": ("hadron", "gamma"),
    "phoneme": ("nasal", "oral"),
    "banana": ("negative", "positive"),
    "ring": ("wide", "narrow"),
    "twonorm": ("upper", "lower"),
    "yacht": None,
    "concrete": None,
    "airfoil": None,
    "wine_quality": None,
}
NAMES = tuple(_CLASS_NAMES)


def load(name: str, *, return_X_y: bool = False, as_frame: bool = False) -> Any:
    """Load one of the book's data sets, unscaled. Nothing is downloaded.

    Parameters
    ----------
    name : str
        The study's "sonar", "haberman", "heart", "iono", "wdbc", "breast" or "german"; the larger
        "spambase", "magic", "phoneme", "banana", "ring" or "twonorm"; or, for regression,
        "yacht", "concrete", "airfoil" or "wine_quality".
    return_X_y : bool
        Return only ``(data, target)``.
    as_frame : bool
        Give `data` as a DataFrame and `target` as a Series.

    Returns
    -------
    sklearn.utils.Bunch
        With `data`, floats of shape (n, d); `target` of shape (n,), 0 or 1 for classes and floats
        in regression; `feature_names`; `target_names`, the names of classes 0 and 1 or of the
        regression target; `frame`, all columns if `as_frame` and else None; and `DESCR`, the
        description and credit.

    Examples
    --------
    >>> X, y = load("sonar", return_X_y=True)
    >>> X.shape
    (208, 60)
    """
    check_choice("name", name, NAMES)
    table = _read_table(name)
    classes = _CLASS_NAMES[name]
    X = table.iloc[:, :-1].astype(float)
    y = table.iloc[:, -1]
    y = y.astype(float) if classes is None else (y == classes[1]).astype(int)
    data, target = (X, y) if as_frame else (np.array(X, order="C"), np.array(y))
    if return_X_y:
        return data, target
    return Bunch(
        data=data,
        target=target,
        feature_names=list(X.columns),
        target_names=list(classes or [y.name]),
        frame=X.join(y) if as_frame else None,
        DESCR=_read_description(name),
    )


def _read_table(name: str) -> pd.DataFrame:
    """The features, then the target, with classes by name."""
    if name == "wdbc":
        wdbc = load_breast_cancer(as_frame=True)
        return wdbc.data.assign(diagnosis=wdbc.target_names[wdbc.target])
    return pd.read_csv(_DATA_DIRECTORY / f"{name}.csv")


def _read_description(name: str) -> str:
    sections = (_DATA_DIRECTORY / "README.md").read_text(encoding="utf-8").split("\n## ")
    return next(section for section in sections if section.startswith(f"{name}\n"))
