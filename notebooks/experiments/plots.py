"""Plots and labels for the differences between arms."""

from collections.abc import Iterable, Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from booktools import COLORS, LABELS
from matplotlib.axes import Axes

from experiments.formatting import format_number
from experiments.rivals import RIVAL_GRIDS

RIVAL_LABELS = {name: name.replace("_", " ").replace(" ce", " CE") for name in RIVAL_GRIDS}
# Every tuned arm stops early, so this one is labelled by the parameter that it tunes.
RIVAL_LABELS["early_stopping"] = "learning rate"
ARM_LABELS = LABELS | RIVAL_LABELS
INTERVAL_HEADERS = {"difference": "gain", "low": "interval from", "high": "to"}


def draw_forest_plot(
    ax: Axes, positions: Iterable, rows: pd.DataFrame, colors: Iterable, margin: float = 0
) -> None:
    """Draw each row's `difference` and interval at `positions`, over a grey band of ±`margin`."""
    positions = list(positions)
    colors = list(colors)
    ax.axvspan(-margin, margin, color="0.92", linewidth=0)
    ax.axvline(0, color="0.4", linewidth=0.8)
    ax.hlines(positions, rows["low"], rows["high"], colors=colors)
    ax.scatter(rows["difference"], positions, 15, colors, zorder=3)


def draw_intervals(
    ax: Axes, rows: Mapping[str, pd.Series], title: str, color: str | None = None
) -> None:
    """Draw a labelled forest plot, in points. `rows` has each arm's difference, low and high."""
    colors = [color or COLORS.get(arm, "black") for arm in rows]
    positions = range(len(rows))
    draw_forest_plot(ax, positions, 100 * pd.DataFrame(list(rows.values())), colors)
    ax.set_yticks(positions, [ARM_LABELS.get(arm, arm) for arm in rows])
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel="gain (points)", title=title)


def draw_gain_heatmap(summary: pd.DataFrame, arms: list[str], separator_rows: list[int]) -> None:
    """Draw the first arm's excess risk and the other arms' gains, with a column for each problem.

    Significant gains are boxed, and a line is drawn above each row index in `separator_rows`.
    """
    problems = summary["dataset"].unique()

    def pivot_column(column: str) -> np.ndarray:
        pivot = summary.pivot(index="loss", columns="dataset", values=column)
        return pivot.loc[arms, problems].to_numpy()

    excess_risks = -100 * pivot_column("mean")[0]
    gains = 100 * pivot_column("difference")
    is_significant = pivot_column("p_holm") < 0.05
    _, ax = plt.subplots(figsize=(7.6, 0.8 + 0.27 * len(arms)))
    ax.imshow(gains, cmap="RdBu", vmin=-6, vmax=6, aspect="auto")
    for (row, column), gain in np.ndenumerate(gains):
        text = format_number(gain, "+z.1f") if row else format_number(excess_risks[column], ".1f")
        color = "white" if abs(gain) > 3.5 else "black"
        style: dict = {"color": color, "ha": "center", "va": "center"}
        if is_significant[row, column]:
            style["bbox"] = {"fill": False, "edgecolor": color, "pad": 1.5}
            style["weight"] = "bold"
        ax.text(column, row, text, **style)
    separator_positions = np.array(separator_rows) - 0.5
    ax.hlines(separator_positions, -0.5, len(problems) - 0.5, color="black", linewidth=0.8)
    ax.set_xticks(range(len(problems)), [name.replace(" ", "\n") for name in problems], fontsize=8)
    row_labels = ["excess risk", *(ARM_LABELS.get(arm, arm) for arm in arms[1:])]
    ax.set_yticks(range(len(arms)), row_labels)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
