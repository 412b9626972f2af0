"""Tables for a paper, and their export as CSV and LaTeX."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from corrloss.study._reports.statistics import summarize
from corrloss.study._search.scores import LOWER_IS_BETTER, has_units
from corrloss.study._storage.reading import format_csv
from corrloss.study._storage.store import write_atomically

_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # these can extend a \\
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "}
    | {"−": "$-$"}
)


def results_table(results: pd.DataFrame, score: str | None = None, **options: Any) -> pd.DataFrame:
    """A table for a paper, with a row for each data set and a column for each model and loss.

    A cell is text: the mean score, and in brackets the interval of its difference from the
    baseline, both in per cent unless the score has units. The last row has each column's mean
    rank, with 1 the best, over the data sets that have every column. `score` and `options` are for
    :func:`summarize`. :func:`to_latex` and :func:`write_table` take the result. A page holds about
    four columns, so pass the rows of the arms that you want to print.
    """
    summary = summarize(results, score, **options)
    summary["cell"] = [_format_mean_and_interval(row) for row in summary.itertuples()]
    sign = np.where(summary["score"].isin(LOWER_IS_BETTER), 1, -1)
    summary["rank_key"] = sign * summary["mean"].round(12)
    table = summary.pivot_table(
        ["cell", "rank_key"], "dataset", ["model", "loss"], aggfunc="first", sort=False
    )
    mean_ranks = table["rank_key"].dropna().rank(axis=1).mean()
    rank_row = mean_ranks.map("{:.2f}".format).to_frame("mean rank").T
    return pd.concat([table["cell"], rank_row]).rename_axis("dataset")


def _format_mean_and_interval(row: Any) -> str:
    scale, format_spec = (1, "z.3g") if has_units(row.score) else (100, "z.1f")
    values = (row.mean, row.low, row.high)
    mean, low, high = (format(scale * value, format_spec) for value in values)
    text = mean if np.isnan(row.low) else f"{mean} [{low}, {high}]"
    return text.replace("-", "−")


def _flatten_table(table: pd.DataFrame) -> pd.DataFrame:
    """One row of headings, and the index as columns unless it only numbers the rows."""
    table = pd.DataFrame(table)
    if isinstance(table.columns, pd.MultiIndex):
        table = table.set_axis([" ".join(map(str, key)).strip() for key in table.columns], axis=1)
    is_row_number = table.index.name is None and pd.api.types.is_integer_dtype(table.index)
    return table.reset_index(drop=is_row_number)


def to_latex(table: pd.DataFrame, float_format: str = ".3f") -> str:
    """A table as a LaTeX tabular, for the package booktabs, with all its text escaped.

    Parameters
    ----------
    table : DataFrame or Series
        An index of integers is written only if it has a name.
    float_format : str
        As for ``format``. Missing values are left blank.

    Returns
    -------
    latex : str
    """

    def format_cell(value: Any) -> str:
        if isinstance(value, float | np.floating) and not np.isnan(value):
            return f"${value:{float_format}}$".replace("%", r"\%")
        return "" if pd.isna(value) is True else str(value).translate(_LATEX_ESCAPES)

    def format_row(values: Any) -> str:
        return " & ".join(map(format_cell, values)) + r" \\"

    table = _flatten_table(table)
    alignments = ("r" if pd.api.types.is_numeric_dtype(dtype) else "l" for dtype in table.dtypes)
    lines = [
        rf"\begin{{tabular}}{{{''.join(alignments)}}}",
        r"\toprule",
        format_row(table.columns),
        r"\midrule",
        *map(format_row, table.itertuples(index=False)),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def write_table(table: pd.DataFrame, path: str | os.PathLike, float_format: str = ".3f") -> None:
    """Save results or a summary, atomically.

    Parameters
    ----------
    table : DataFrame or Series
        An index of integers is written only if it has a name.
    path : str or path
        Ends in ".csv", for every digit, or in ".tex", for :func:`to_latex`. In a CSV file, a text
        that a spreadsheet would run gets an apostrophe, which :func:`read_results` removes.
    float_format : str
        For LaTeX.
    """
    path = Path(path).expanduser()
    if path.suffix == ".csv":
        write_atomically(path, format_csv(_flatten_table(table)))
    elif path.suffix == ".tex":
        write_atomically(path, to_latex(table, float_format))
    else:
        raise ValueError(f"path must end in .csv or .tex, not {path.name!r}.")
