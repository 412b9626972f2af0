"""`tune` against scikit-learn on the same grid, from one distant row to a large minority."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from corrloss.study import Study, tune

TRAIN_COUNT = 300
GRID = {"C": [1, 10], "gamma": [0.1, 0.4]}
DISTANT_COUNTS = [1, 2, 6, 18, 36, 60, 63, 90]


def draw_features(distant_count, seed=0):
    """Training rows, then five times as many test rows, and a mask of the distant ones."""
    rng = np.random.default_rng([distant_count, seed])
    is_distant = np.tile(rng.permutation(TRAIN_COUNT) < distant_count, 6)
    return rng, rng.normal(size=(6 * TRAIN_COUNT, 3)), is_distant


def predict_test_rows(X, y, reference):
    """The predictions of `tune`, and those of a grid search over `reference`."""
    X_train, X_test = np.split(X, [TRAIN_COUNT])
    y_train = y[:TRAIN_COUNT]
    actual = tune(X_train, y_train, loss="standard", grid=GRID).predict(X_test)
    search = GridSearchCV(reference, GRID, cv=3)
    if isinstance(reference, SVR):
        search = TransformedTargetRegressor(search, transformer=StandardScaler())
    return actual, make_pipeline(StandardScaler(), search).fit(X_train, y_train).predict(X_test)


def compute_accuracies(role, distant_count, seed):
    """Of `tune` and of scikit-learn (rows), on the distant and the other test rows (columns)."""
    rng, X, is_distant = draw_features(distant_count, seed)
    y = X[:, 0] + X[:, 1] > 0
    if role == "irrelevant":
        X[is_distant, 2] = rng.uniform(200, 2000, is_distant.sum())
    elif role == "missing value":
        X[is_distant, 0] = -9999
    else:
        X[is_distant, 2] += 100
        y |= is_distant
    is_correct = np.array(predict_test_rows(X, y, SVC())) == y[TRAIN_COUNT:]
    parts = np.array([is_distant, ~is_distant])[:, TRAIN_COUNT:]
    return np.transpose([is_correct[:, part].mean(axis=1) for part in parts])


@pytest.mark.parametrize("distant_count", DISTANT_COUNTS)
@pytest.mark.parametrize("role", ["irrelevant", "missing value", "class"])
def test_distant_features_cost_neither_part_of_the_data(distant_count, role):
    samples = [compute_accuracies(role, distant_count, seed) for seed in range(3)]
    actual, expected = np.mean(samples, axis=0)
    assert actual[0] > expected[0] - 0.05 - 0.3 / distant_count  # few rows give a noisy mean
    assert actual[1] > max(expected[1] - 0.03, 0.94)


@pytest.mark.parametrize("distant_count", DISTANT_COUNTS[1:])
def test_several_distant_targets_are_data(distant_count):
    _, X, is_distant = draw_features(distant_count)
    X[:, 2] = is_distant
    y = np.where(is_distant, 500_000 + 10_000 * X[:, 0], 100 + 10 * X[:, 0])
    actual, expected = predict_test_rows(X, y, SVR())
    y_test = y[TRAIN_COUNT:]
    for part in np.array([is_distant, ~is_distant])[:, TRAIN_COUNT:]:
        actual_error, expected_error = (
            np.abs(predicted - y_test)[part].mean() for predicted in (actual, expected)
        )
        assert actual_error < 1.2 * expected_error + 0.05 * y.std()


def test_one_distant_target_is_harmless():
    _, X, is_distant = draw_features(1)
    y = X[:, 0] + X[:, 1]
    actual, _ = predict_test_rows(X, np.where(is_distant, -9999, y), SVR())
    assert np.abs(actual - y[TRAIN_COUNT:]).mean() < 0.15


@pytest.mark.parametrize("distant_count", DISTANT_COUNTS[1:])
def test_distant_targets_of_one_value_are_refused_unless_y_is_kept(distant_count):
    _, X, is_distant = draw_features(distant_count)
    y = np.where(is_distant, -9999, X[:, 0])[:TRAIN_COUNT]
    message = rf'y is -9999 in {distant_count} rows.*drop those rows.*keep=\["y"\]'
    with pytest.raises(ValueError, match=message):
        Study(X[:TRAIN_COUNT], y)
    assert Study(X[:TRAIN_COUNT], y, keep=["y"]).folds


@pytest.mark.parametrize("name", ["Total", "All regions"])
@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_row_of_totals_is_refused_by_its_index(name, order):
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, size=(60, 3)))
    table.loc[name] = table.sum()
    table = table.round(1)[order]
    with pytest.raises(ValueError, match=f"Row {name} looks like a total"):
        Study(table[[0, 1]], table[2])
    assert Study(table[[0, 1]], table[2], keep="y").folds
    table.loc[name, 2] *= 1.02
    assert Study(table[[0, 1]], table[2]).folds
