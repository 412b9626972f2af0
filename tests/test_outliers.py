"""The rule for outliers on both sides of its thresholds, and the SVMs beside scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import root_mean_squared_error
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR

from corrloss import CorrelatedSVC, CorrelatedSVR
from corrloss._base.outliers import OutlierSplitter, find_outliers
from corrloss.nn import CorrelatedMLPClassifier

INLIERS = np.r_[-np.ones(20), np.zeros(61), np.ones(20)]
ROW_COUNT = 200
DISTANT_COUNTS = [1, 2, 10, 40, 42, 60]


@pytest.mark.parametrize(("distance", "expected_count"), [(9.9, 0), (10.1, 1)])
def test_an_outlier_is_over_ten_times_as_far_as_the_rest(distance, expected_count):
    assert find_outliers(np.r_[INLIERS, distance]).sum() == expected_count


@pytest.mark.parametrize(("distant_count", "expected_count"), [(39, 39), (40, 0)])
def test_outliers_are_a_minority_of_the_values_off_the_median(distant_count, expected_count):
    assert find_outliers(np.r_[INLIERS, [500] * distant_count]).sum() == expected_count


def test_an_indicator_and_a_smooth_tail_have_no_outliers():
    columns = np.c_[np.arange(100) == 0, 1.5 ** np.arange(100)]
    assert not find_outliers(columns).any()
    assert OutlierSplitter(columns).transform(columns) is columns


@pytest.mark.parametrize("distant_count", DISTANT_COUNTS)
def test_splitting_loses_nothing_and_leaves_the_inliers_their_scale(distant_count):
    rng = np.random.default_rng(distant_count)
    X = rng.normal(size=(ROW_COUNT, 3))
    X[:distant_count, 1] = rng.uniform(200, 2000, distant_count)
    split = OutlierSplitter(X).transform(X)
    assert_allclose(split[:, 1] + split[:, 3], X[:, 1])
    assert_array_equal(split[distant_count:, :3], X[distant_count:])
    assert abs(split[:, 1]).max() < 4


@pytest.mark.parametrize("distant_count", DISTANT_COUNTS)
@pytest.mark.parametrize("kind", ["sentinel", "typo", "minority"])
def test_the_svr_matches_scikit_learn_on_both_parts(kind, distant_count):
    rng = np.random.default_rng(distant_count)
    X, X_test = rng.normal(size=(2, ROW_COUNT, 3))
    y, y_test = (rows[:, 0] + rows[:, 1] + rng.normal(size=ROW_COUNT) / 5 for rows in (X, X_test))
    is_distant, is_distant_test = np.arange(ROW_COUNT) < [[distant_count], [100]]
    C = 1
    if kind == "minority":  # a feature marks it, and C is large enough to reach it
        X[:, 2], X_test[:, 2] = 5 * is_distant, 5 * is_distant_test
        y, y_test = y + 5000 * is_distant, y_test + 5000 * is_distant_test
        C = 5000
    else:
        y[is_distant] = -9999 if kind == "sentinel" else 10 ** rng.uniform(2, 6, distant_count)
    expected = SVR(C=C).fit(X, y).predict(X_test)
    for loss in ["standard", "coupled", "smooth"]:
        actual = CorrelatedSVR(loss=loss, C=C).fit(X, y).predict(X_test)
        for part in (is_distant_test, ~is_distant_test):
            error = root_mean_squared_error(y_test[part], actual[part])
            assert error < 1.3 * root_mean_squared_error(y_test[part], expected[part])


@pytest.mark.parametrize("distant_count", DISTANT_COUNTS)
def test_the_svc_matches_scikit_learn_on_both_parts(distant_count):
    X = np.random.default_rng(distant_count).normal(size=(2 * ROW_COUNT, 3))
    is_training = np.arange(len(X)) < ROW_COUNT
    is_distant = np.r_[np.arange(ROW_COUNT) < distant_count, np.arange(ROW_COUNT) < 100]
    y = np.where(is_distant, 2, X[:, 0] > 0)
    X = scale(X + np.outer(is_distant, [0, 0, 1000]))
    actual, expected = (
        model.fit(X[is_training], y[is_training]) for model in (CorrelatedSVC(), SVC())
    )
    for part in (~is_training & is_distant, ~is_training & ~is_distant):
        assert actual.score(X[part], y[part]) > expected.score(X[part], y[part]) - 0.1


@pytest.mark.parametrize(("value", "expected_columns"), [(99, []), (101, [0])])
def test_a_rare_value_in_a_constant_column_is_an_outlier_beyond_max_scale(value, expected_columns):
    column = np.r_[value, np.zeros(50)][:, None]
    assert OutlierSplitter(column, max_scale=100).columns.tolist() == expected_columns


@pytest.mark.parametrize("rare_values", [[-9999], [3, 1e6], [-9999] * 20])
def test_a_sentinel_in_a_constant_column_does_not_degrade_the_network(rare_values):
    X, X_test = np.random.default_rng(0).normal(size=(2, ROW_COUNT, 4)) * [1, 1, 1, 0]
    X[: len(rare_values), 3] = rare_values
    model = CorrelatedMLPClassifier(random_state=0).fit(X, X[:, 0] > 0)
    assert model.score(X_test, X_test[:, 0] > 0) > 0.9
