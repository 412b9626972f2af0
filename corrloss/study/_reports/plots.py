"""The forest plot."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from corrloss.study._reports.statistics import summarize
from corrloss.study._search.scores import LOWER_IS_BETTER

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_differences(
    results: pd.DataFrame,
    ax: "Axes | None" = None,  # noqa: UP037, since inspect.signature evaluates bare annotations
    *,
    colors: Mapping[str, Any] | None = None,
    **options: Any,
) -> "Axes":  # noqa: UP037
    """A forest plot of the paired differences from the standard loss, with corrected intervals.

    The grey band is the region of practical equivalence.

    Parameters
    ----------
    results : DataFrame
        As for :func:`summarize`.
    ax : Axes, optional
        By default, a new figure that is tall enough.
    colors : dict, optional
        A colour for each loss's name.
    **options
        For :func:`summarize`, such as `score` and `baseline`.

    Returns
    -------
    ax : Axes
    """
    table = summarize(results, **options).dropna(subset="difference")
    if table.empty:
        raise ValueError("results has only baselines. To compare models, pass baseline=.")
    if table["score"].nunique() > 1:
        raise ValueError(f"One axis cannot show {[*table['score'].unique()]}. Pass score=.")
    if ax is None:
        import matplotlib.pyplot as plt  # slow to load, and workers never need it

        _, ax = plt.subplots(figsize=(7, 1 + 0.25 * len(table)), layout="constrained")
    rows = range(len(table))
    row_colors = [(colors or {}).get(loss, "C0") for loss in table["loss"]]
    ax.barh(rows, 2 * table["rope"], height=1, left=-table["rope"], color="0.9", zorder=0)
    ax.axvline(0, color="0.4", linewidth=0.8, zorder=1)
    ax.hlines(rows, table["low"], table["high"], colors=row_colors)
    ax.scatter(table["difference"], rows, c=row_colors, s=20, zorder=3)
    names = [name for name in ("dataset", "model") if table[name].nunique() > 1]
    ax.set_yticks(rows, table[[*names, "loss"]].agg(" · ".join, axis=1), parse_math=False)
    ax.use_sticky_edges = False
    ax.set_ylim(len(table) - 0.5, -0.5)
    score = table["score"].iloc[0]
    baseline = options.get("baseline", "standard")
    baseline_name = baseline if isinstance(baseline, str) else " · ".join(baseline)
    better_side = "left" if score in LOWER_IS_BETTER else "right"
    label = f"{score} minus that of {baseline_name} ({better_side} is better)"
    ax.set_xlabel(label, parse_math=False)
    return ax
