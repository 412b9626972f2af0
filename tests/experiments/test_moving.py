"""The frames of the interactive figures match the formulas, for each loss and mass."""

import numpy as np
import pytest
from experiments import moving
from experiments.theory import compute_error_weights

from corrloss import CorrelatedSVC, coupling_matrix, similarity_matrix

X, y = moving.make_outlier_dataset()
MASSES = [0.5, 2]


@pytest.fixture(scope="module")
def models():
    params = {"C": 0.5, "gamma": 0.06, "tol": 1e-8}
    return {
        (loss, mass): CorrelatedSVC(loss=loss, neighbor_mass=mass, **params).fit(X, y)
        for loss in moving.LOSS_LABELS
        for mass in MASSES
    }


def get_visible_traces(figure, loss, mass):
    """Return the traces, by name, that are visible once `loss` and `mass` are selected."""
    buttons = figure.layout.updatemenus[0].buttons
    (button,) = (button for button in buttons if button.label == moving.LOSS_LABELS[loss])
    (frame,) = (frame for frame in figure.frames if float(frame.name) == mass)
    visibility = zip(frame.data, button.args[0]["visible"], strict=False)
    return {trace.name: trace for trace, is_visible in visibility if is_visible}


def test_disc_areas_are_proportional_to_the_error_weights(models):
    figure = moving.build_weights_figure(models, X, y, MASSES[0])
    standard_traces = get_visible_traces(figure, "standard", MASSES[0])
    unit_diameter = standard_traces["weight of an error"].marker.size[0]
    for (loss, mass), model in models.items():
        traces = get_visible_traces(figure, loss, mass)
        A = coupling_matrix(similarity_matrix(X, neighbor_mass=mass), y, loss)
        has_error = y * model.decision_function(X) < 1 - moving.ERROR_TOLERANCE
        areas = np.square(traces["weight of an error"].marker.size) / unit_diameter**2
        expected = compute_error_weights(A, model.slack_ + 1e-30)[has_error]
        assert areas == pytest.approx(expected, abs=0.02)
        boundary = np.column_stack([traces["boundary"].x, traces["boundary"].y])
        assert model.decision_function(boundary) == pytest.approx(0, abs=0.02)


def test_multipliers_respect_their_bounds_and_attain_them_where_slack_is_positive(models):
    figure = moving.build_box_figure(models, X, y, MASSES[0])
    for (loss, mass), model in models.items():
        traces = get_visible_traces(figure, loss, mass)
        bounds = traces["upper bound"]
        multipliers = np.array(traces["multiplier"].y)
        distances_to_bound = bounds.y - multipliers[np.array(bounds.x, int) - 1]
        assert distances_to_bound.min() > -0.02
        assert (distances_to_bound < 0.02).sum() >= (model.slack_ > 0).sum()
        assert len(bounds.x) + len(traces["no bound"].x) == len(y)
    assert get_visible_traces(figure, "coupled", 2)["no bound"].x
    assert set(get_visible_traces(figure, "standard", 2)["upper bound"].y) == {1}
