"""Opening stored results, and the CSV format that they are saved in."""

import csv
import os
import re
from pathlib import Path

import pandas as pd

from corrloss.study._storage.store import ResultStore, build_results_table

NAME_COLUMNS = ["dataset", "model", "loss"]
# A spreadsheet evaluates text that starts like this, unless an apostrophe comes first.
_FORMULA_PREFIX = r"'*[-+=@\t\r]"


def read_results(path: str | os.PathLike) -> pd.DataFrame:
    """Open stored results, from any release.

    Parameters
    ----------
    path : str or path
        A directory that `nested_cv` or `benchmark` made, finished or not, or a CSV file. Unlike
        with a plain ``pandas.read_csv``, names such as "NA" and "001" stay as they are.

    Returns
    -------
    results : DataFrame
    """
    path = Path(path).expanduser()
    nested_manifests = sorted(path.glob("*/manifest.json"))  # a benchmark has one per data set
    if nested_manifests and not (path / "manifest.json").exists():
        tables = [read_results(manifest.parent) for manifest in nested_manifests]
        return pd.concat(tables, ignore_index=True)
    if path.is_dir():
        store = ResultStore(path)
        model_names = [model["name"] for model in store.read_manifest()["protocol"]["models"]]
        return build_results_table(store.read_records(), model_names)
    name_types = dict.fromkeys(NAME_COLUMNS, str)
    table = pd.read_csv(path, dtype=name_types, keep_default_na=False, na_values=[""])
    return _replace_in_text(table, f"^'({_FORMULA_PREFIX})", r"\1")


def format_csv(table: pd.DataFrame) -> str:
    """The CSV text that `read_results` reads back, with spreadsheet formulas escaped."""
    escaped = _replace_in_text(table, f"^({_FORMULA_PREFIX})", r"'\1")
    return escaped.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)


def _replace_in_text(table: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    """Replace `pattern` in the headings and in the cells that hold text."""

    def replace_in_value(value: object) -> object:
        return re.sub(pattern, replacement, value) if isinstance(value, str) else value

    def replace_in_column(column: pd.Series) -> pd.Series:
        has_text = column.dtype.kind not in "biuf" and not column.empty
        return column.map(replace_in_value) if has_text else column

    return table.apply(replace_in_column).rename(columns=replace_in_value)
