"""Interactive figures, in which the reader selects a loss and a neighbour mass."""

import io
import re
from collections.abc import Callable

import matplotlib.pyplot as plt
import numpy as np
import plotly.graph_objects as go
from booktools import COLORS
from contourpy import contour_generator
from IPython.display import display
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from plotly.basedatatypes import BaseTraceType as Trace

from corrloss import CorrelatedSVC, coupling_matrix, similarity_matrix
from corrloss.losses import LOSSES
from experiments.theory import evaluate_on_grid

type FittedModels = dict[tuple[str, float], CorrelatedSVC]  # by loss and neighbour mass

LOSS_LABELS = {
    loss: f"L{chr(ord('₀') + index)} {loss}" if index else loss for index, loss in enumerate(LOSSES)
}
MEANINGS = {
    "standard": "Every error has weight 1, whatever its neighbours do.",
    "coupled": "An error weighs more when its neighbours err too.",
    "same_class": "An error weighs more when neighbours of its own class err too.",
    "signed": "An error weighs more near errors of its class, and less near those of the other.",
    "density": "An error weighs more when it has many neighbours, whether they err or not.",
    "smooth": "An error weighs more if it is larger than its neighbours', and less if smaller.",
    "same_class_smooth": "Like L₅, but only neighbours of the same class count.",
}
INITIAL_LOSS = "coupled"
FOREGROUND_COLOR = "#333333"
MUTED_COLOR = "#999999"
ERROR_TOLERANCE = 1e-3  # a smaller hinge error, or √slack, is within the solver's tolerance


def make_outlier_dataset() -> tuple[np.ndarray, np.ndarray]:
    """Return X (33, 2) and y (33,) in ±1. The first five rows are outliers of the class −1.

    Rows 0 to 3 form a cluster, and row 4 is isolated. Each class also has two lines of points.
    """
    clustered = [(x, height) for x in (-1.75, -1.25) for height in (0.75, 1.25)]
    isolated = (1.5, 1.3)
    inliers = np.array([(x, height) for x in range(-3, 4) for height in (-3, -2, 1.8, 2.8)])
    X = np.vstack([clustered, isolated, inliers])
    y = np.concatenate([np.full(5, -1), np.sign(inliers[:, 1])])
    return X, y


def get_outlier_weights(model: CorrelatedSVC, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Return the mean error weight of the clustered outliers, and that of the isolated one."""
    weights = _get_error_weights(model, X, y)
    return np.nanmean(weights[:4]), weights[4]


def build_weights_figure(
    models: FittedModels, X: np.ndarray, y: np.ndarray, initial_mass: float
) -> go.Figure:
    """Plot the boundary and each error's weight, on the data of `make_outlier_dataset`."""

    def build_traces(loss: str, mass: float) -> list[Trace]:
        model = models[loss, mass]
        color = COLORS[loss]
        weights = _get_error_weights(model, X, y)
        has_error = weights >= 0
        diameters = _round_values(17 * weights[has_error] ** 0.5)
        discs = _make_markers(*X[has_error].T, color=color, opacity=0.6, size=diameters)
        tooltips = [f"weight {weight:.1f}" for weight in weights[has_error]]
        discs.update(name="weight of an error", hovertext=tooltips, hoverinfo="text")
        boundary = _make_line(*_find_boundary(model, X).T, color=color, width=3)
        clustered_weight, isolated_weight = get_outlier_weights(model, X, y)
        annotations = [
            f"errors together:<br>mean weight <b>{clustered_weight:.1f}</b>",
            f"an error alone:<br>weight <b>{isolated_weight:.1f}</b>",
        ]
        return [
            discs,
            boundary.update(name="boundary"),
            go.Scatter(x=[-1.5, 1.5], y=[-1.15, -1.15], text=annotations, mode="text"),
        ]

    standard_points = _find_boundary(models["standard", initial_mass], X)
    standard_line = _make_line(*standard_points.T, color=FOREGROUND_COLOR, width=1.5, dash="dot")
    outline = {"color": FOREGROUND_COLOR, "width": 1}
    static_traces = [
        standard_line.update(name="standard boundary"),
        _make_line([-1.5, -1.5], [-0.6, 0.5], color=MUTED_COLOR, width=1),
        _make_line([1.5, 1.5], [-0.6, 1.05], color=MUTED_COLOR, width=1),
        _make_markers(*X[y > 0].T, color=FOREGROUND_COLOR, size=7, line=outline),
        _make_markers(*X[y < 0].T, color="white", size=7, line=outline),
    ]
    figure = _build_figure(models, initial_mass, build_traces, static_traces)
    figure.update_xaxes(title_text="feature 1", range=[-3.4, 3.4], tickvals=[])
    return figure.update_yaxes(title_text="feature 2", range=[-3.4, 3.3], tickvals=[])


def build_box_figure(
    models: FittedModels, X: np.ndarray, y: np.ndarray, initial_mass: float
) -> go.Figure:
    """Plot each multiplier and its upper bound, in units of C, by decreasing standard margin."""
    row_count = len(y)
    margins = y * models["standard", initial_mass].decision_function(X).round(3)
    order = np.argsort(-margins, stable=True)
    positions = np.arange(1, row_count + 1)
    y_limit = 1.08 * max(_get_multipliers(model, row_count).max() for model in models.values())

    def build_traces(loss: str, mass: float) -> list[Trace]:
        model = models[loss, mass]
        A = coupling_matrix(similarity_matrix(X, neighbor_mass=mass), y, loss)
        bounds = _compute_upper_bounds(model, A)[order]
        multipliers = _get_multipliers(model, row_count)[order]
        is_bounded = ~np.isinf(bounds)
        heights = np.where(is_bounded, bounds, y_limit)
        finite_bars = _make_bars(positions[is_bounded], heights[is_bounded], COLORS[loss], 0.6)
        infinite_bars = _make_bars(positions[~is_bounded], heights[~is_bounded], MUTED_COLOR, 0.2)
        markers = _make_markers(positions, multipliers, color=FOREGROUND_COLOR, size=6)
        return [
            finite_bars.update(name="upper bound"),
            infinite_bars.update(name="no bound"),
            markers.update(name="multiplier"),
        ]

    x_range = [0, row_count + 1]
    standard_bound = _make_line(x_range, [1, 1], color=FOREGROUND_COLOR, width=1.5, dash="dot")
    standard_bound.update(name="standard bound")
    figure = _build_figure(models, initial_mass, build_traces, [standard_bound])
    figure.update_xaxes(title_text="samples, from easy to hard", range=x_range, tickvals=[])
    return figure.update_yaxes(title_text="α / C", range=[-0.03 * y_limit, y_limit])


def show_moving(figure: go.Figure) -> None:
    """Display the initial frame as a PNG, and attach the figure's JSON for the site.

    The JSON has a custom MIME type, because with plotly's own JupyterLab overwrites the image.
    """
    static_figure, ax = plt.subplots(figsize=(4.9, 3.9))
    for trace in figure.select_traces(lambda trace: trace.visible is not False):
        _draw_trace(ax, trace)
    layout = figure.layout
    (slider,) = layout.sliders
    mass = slider.steps[slider.active].label
    ax.set(title=f"{LOSS_LABELS[INITIAL_LOSS]}, neighbour mass {mass}", xticks=[])
    ax.set(xlabel=layout.xaxis.title.text, xlim=layout.xaxis.range)
    ax.set(ylabel=layout.yaxis.title.text, ylim=layout.yaxis.range)
    if layout.yaxis.tickvals is not None:
        ax.set_yticks(layout.yaxis.tickvals)
    static_figure.legend(loc="outside lower center", ncols=4, handlelength=1.3, columnspacing=1)
    image = io.BytesIO()
    static_figure.savefig(image, format="png", metadata={"Software": None})
    plt.close(static_figure)
    display({"image/png": image.getvalue(), "text/x-moving": figure.to_json()}, raw=True)


def _build_figure(
    models: FittedModels,
    initial_mass: float,
    build_traces: Callable[[str, float], list[Trace]],
    static_traces: list[Trace],
) -> go.Figure:
    """Build one frame for each mass, with every loss's traces. A menu sets which are visible."""
    masses = sorted({mass for _, mass in models})
    traces_by_mass = {
        mass: [trace for loss in LOSS_LABELS for trace in build_traces(loss, mass)]
        for mass in masses
    }
    initial_traces = traces_by_mass[initial_mass]
    trace_losses = np.repeat(list(LOSS_LABELS), len(initial_traces) // len(LOSS_LABELS))
    visibility = {
        loss: (trace_losses == loss).tolist() + [True] * len(static_traces) for loss in LOSS_LABELS
    }
    layout = _build_layout(visibility, masses, initial_mass)
    frames = [go.Frame(name=f"{mass:g}", data=traces) for mass, traces in traces_by_mass.items()]
    figure = go.Figure(initial_traces + static_traces, layout, frames)
    for trace, visible in zip(figure.data, visibility[INITIAL_LOSS], strict=True):
        trace.update(
            visible=visible, showlegend=bool(trace.name), hoverinfo=trace.hoverinfo or "skip"
        )
    return figure


def _build_layout(
    visibility: dict[str, list[bool]], masses: list[float], initial_mass: float
) -> dict:
    """Return plotly's layout, with a menu of losses and a slider of `masses`."""
    buttons = [
        {"label": label, "name": MEANINGS[loss], "args": [{"visible": visibility[loss]}]}
        for loss, label in LOSS_LABELS.items()
    ]
    no_transition = {"mode": "immediate", "frame": {"duration": 0}, "transition": {"duration": 0}}
    slider = {
        "currentvalue": {"prefix": "neighbour mass "},
        "y": -0.25,
        "steps": [
            {"label": f"{mass:g}", "method": "animate", "args": [[f"{mass:g}"], no_transition]}
            for mass in masses
        ],
        "active": masses.index(initial_mass),
    }
    axis = {
        "fixedrange": True,
        "showgrid": False,
        "zeroline": False,
        "showline": True,
        "title": {"standoff": 6, "font": {"size": 13}},
    }
    return {
        "updatemenus": [{"buttons": buttons, "active": list(LOSS_LABELS).index(INITIAL_LOSS)}],
        "sliders": [slider],
        "legend": {"orientation": "h", "y": -0.12, "itemclick": False, "itemdoubleclick": False},
        "font": {"color": FOREGROUND_COLOR, "size": 13},
        "xaxis": axis,
        "yaxis": axis,
        "height": 560,
        "margin": {"t": 20},
        "barmode": "overlay",
        "dragmode": False,
        "template": {},
    }


def _get_error_weights(model: CorrelatedSVC, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the effective weights (n,), with NaN for the samples that have no error."""
    has_error = 1 - y * model.decision_function(X) > ERROR_TOLERANCE
    return np.where(has_error, np.asarray(model.effective_weight_), np.nan)


def _get_multipliers(model: CorrelatedSVC, row_count: int) -> np.ndarray:
    """Return α/C, of shape (row_count,)."""
    return np.bincount(model.support_, abs(model.dual_coef_).ravel(), row_count) / model.C


def _compute_upper_bounds(model: CorrelatedSVC, A: np.ndarray) -> np.ndarray:
    """Return the upper bounds (n,) on α/C, in the three states of the theorem on the box."""
    u = np.sqrt(model.slack_)
    Au = A @ u
    return np.select(
        [u > ERROR_TOLERANCE, (u == 0) & (Au > 0), (u == 0) & (Au == 0)],
        [Au / u.clip(ERROR_TOLERANCE), np.inf, np.diag(A)],
        default=_get_multipliers(model, len(A)),  # state 1, with a slack too small to divide by
    )


def _find_boundary(model: CorrelatedSVC, X: np.ndarray) -> np.ndarray:
    """Return the points (m, 2) of the longest curve on which the decision function is 0."""
    grid = evaluate_on_grid(model.decision_function, X, padding=0.4, size=24)
    curves = contour_generator(*grid).lines(0)
    return max(map(np.asarray, curves), key=len)


def _round_values(values: ArrayLike) -> list[float]:
    """Round to two decimals, which keeps the stored JSON small."""
    return np.asarray(values).round(2).tolist()


def _make_markers(x: ArrayLike, y: ArrayLike, **marker: object) -> go.Scatter:
    return go.Scatter(x=_round_values(x), y=_round_values(y), mode="markers", marker=marker)


def _make_line(x: ArrayLike, y: ArrayLike, **line: object) -> go.Scatter:
    return go.Scatter(x=_round_values(x), y=_round_values(y), mode="lines", line=line)


def _make_bars(x: ArrayLike, y: ArrayLike, color: str, opacity: float) -> go.Bar:
    marker = {"color": color, "opacity": opacity}
    return go.Bar(x=_round_values(x), y=_round_values(y), width=0.8, marker=marker)


def _draw_trace(ax: Axes, trace: Trace) -> None:
    """Draw a plotly trace with matplotlib, since plotly needs a browser to export an image."""
    marker = trace.marker
    style = {"color": marker.color, "alpha": marker.opacity, "label": trace.name}
    if trace.type == "bar":
        ax.bar(trace.x, trace.y, **style)
    elif trace.mode == "markers":
        areas = np.square(marker.size) / 2  # from diameters in pixels
        edge_color = marker.line.color or "none"
        ax.scatter(trace.x, trace.y, areas, edgecolors=edge_color, lw=0.8, zorder=2, **style)
    elif trace.mode == "lines":
        line_style = ":" if trace.line.dash else "-"
        width = 0.75 * trace.line.width
        ax.plot(trace.x, trace.y, line_style, color=trace.line.color, lw=width, label=trace.name)
    else:
        for x, y, html in zip(trace.x, trace.y, trace.text, strict=True):
            text = re.sub("</?b>", "", html).replace("<br>", "\n")
            ax.text(x, y, text, ha="center", va="center", size=10)
