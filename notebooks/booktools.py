"""Helpers for all chapters: figure and table styles, values for the prose, and two checks."""

import os
import re
import textwrap
import warnings
from types import ModuleType

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from experiments.formatting import format_interval, format_number
from IPython.display import HTML, Markdown, display
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from corrloss.losses import LOSSES

# The Okabe-Ito palette, which colour-blind readers can tell apart.
_PALETTE = ["#555555", "#E69F00", "#56B4E9", "#009E73", "#CC79A7", "#0072B2", "#D55E00"]
COLORS = dict(zip(LOSSES, _PALETTE, strict=True)) | {"selected": "#000000"}
LABELS = {name: f"$L_{index}$ {name}" if index else name for index, name in enumerate(LOSSES)}
RELATION_SYMBOLS = {"==": "=", "<=": "≤", ">=": "≥", "<": "<", ">": ">"}

if os.environ.get("CORRLOSS_STRICT_PROSE"):  # under test, a deprecated call fails its chapter
    for category in (DeprecationWarning, FutureWarning):
        warnings.simplefilter("error", category)

plt.rcParams.update(
    {
        "figure.figsize": (7, 3.2),
        "figure.dpi": 110,
        "figure.constrained_layout.use": True,
        "figure.facecolor": "white",  # opaque, so that it is legible in the dark theme too
        "axes.spines.top": False,
        "axes.spines.right": False,
        "font.size": 9,
        "legend.frameon": False,
    }
)


def glue(name: str, value: object, spec: str = "") -> None:
    """Store `value` in a hidden output. `make refresh` copies it into <span title="name">."""
    text = value if isinstance(value, str) else format_number(value, spec)
    display({"text/x-glued": f"{name}: {text}"}, raw=True)


def glue_interval(name: str, row: pd.Series, spec: str = "z.2f", scale: float = 100) -> None:
    """Glue the `difference`, `low` and `high` of `row`, by default in percentage points."""
    difference, low, high = (scale * row[key] for key in ("difference", "low", "high"))
    glue(name, format_interval(difference, low, high, spec))


def check(claim: str, left: ArrayLike, relation: str, right: ArrayLike, tol: float = 0) -> None:
    """Check a `claim` that must hold at any valid setting, and print its worst case.

    `relation` is "==", "<=", ">=", "<" or ">", and may be violated by `tol`. Arrays broadcast.
    """
    left, right = np.broadcast_arrays(np.asarray(left, float), np.asarray(right, float))
    if not left.size:
        print(f"– {claim} [no such case at these settings]")
        return
    differences = (left - right).ravel()
    violations = {
        "==": abs(differences),
        "<=": differences,
        "<": differences,
        ">=": -differences,
        ">": -differences,
    }[relation]
    worst_index = violations.argmax()  # or the first NaN, which fails
    left_text = format_number(left.flat[worst_index], "z.6g")
    right_text = format_number(right.flat[worst_index], "z.6g")
    details = f"{left_text} {RELATION_SYMBOLS[relation]} {right_text}"
    if tol:
        details += f" to within {format_number(tol, '.2g')}"
    if left.size > 1:
        details += f", the worst of {left.size:,} cases"
    violation = violations[worst_index]
    is_satisfied = violation <= tol if "=" in relation else violation < tol
    if not is_satisfied:
        raise AssertionError(f"This does not hold: {claim} [{details}]")
    print(f"✓ {claim} [{details}]")


def text_says(claim: str, condition: object) -> None:
    """Check a `claim` that the prose makes about these particular numbers.

    If `condition` is false, the tests fail, and a reader who changed a setting sees a note.
    """
    if condition:
        return
    if os.environ.get("CORRLOSS_STRICT_PROSE"):
        raise AssertionError(f"The text is stale. It says that {claim}.")
    display(Markdown(f"> **The text does not apply to this run.** It says that {claim}."))


def show_plan(module: ModuleType) -> None:
    """Quote the docstring of `module`. An unindented line above indented ones is a heading."""
    text = re.sub(r"(?m)^(\S.*)\n(?= )", r"**\1**\n\n", module.__doc__ or "")
    text = text.replace("\n    ", "\n")
    display(Markdown(textwrap.indent(text, "> ", predicate=lambda _: True)))


def format_axis_in_points(ax: Axes) -> None:
    """Label an x axis of differences in accuracy in percentage points."""
    ax.xaxis.set_major_formatter(lambda value, _: format_number(round(100 * value, 6), "zg"))


def show_table(table: pd.DataFrame, spec: str = ".3f") -> None:
    """Display `table` as escaped HTML, with floats formatted by `spec`."""
    spec = re.sub(r"^(\+?)z?", r"\1z", spec)  # "z" prints -0.0 as 0.0
    html = table.to_html(float_format=lambda value: format_number(value, spec), na_rep="", border=0)
    # On narrow screens the style sheet hides the span, and only the symbol remains.
    for index, name in enumerate(list(LOSSES)[1:], start=1):
        header = f'L<sub>{index}</sub><span class="loss"> {name}</span>'
        html = html.replace(f">{name}</th>", f">{header}</th>")
    display(HTML(html))
