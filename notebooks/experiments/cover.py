"""The README's figure, from the results of the study."""

import matplotlib.pyplot as plt
import pandas as pd
from booktools import COLORS, LABELS
from matplotlib.figure import Figure

from experiments import report


def draw_cover(results: pd.DataFrame) -> Figure:
    gains = 100 * report.pivot_by_dataset(report.compare_with_standard(results), "difference")
    figure, axes = plt.subplots(1, 2, figsize=(7, 2.4), sharex=True, sharey=True)
    for ax, (model, title) in zip(axes, report.COMPARED_MODELS.items(), strict=True):
        rows = gains.loc[model].drop("selected")
        ax.axvspan(-1, 1, color="0.93")
        ax.axvline(0, color="0.4", linewidth=0.8)
        for row_index, (loss, dataset_gains) in enumerate(rows.iterrows()):
            ax.scatter(dataset_gains, [row_index] * len(dataset_gains), 16, COLORS[loss], zorder=3)
        ax.set_yticks(range(len(rows)), [LABELS[loss] for loss in rows.index])
        ax.set(title=title, ylim=(len(rows) - 0.5, -0.5))
    figure.supxlabel("accuracy minus the standard loss's, in points; a dot is a data set", size=9)
    return figure
