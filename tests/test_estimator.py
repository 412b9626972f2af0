"""What the SVMs and the network must both do."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV

from corrloss import CorrelatedSVC
from corrloss.nn import CorrelatedMLPClassifier

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=[*"abc"])
y = np.where(X["a"] > 0, "sick", "healthy")
each_model = pytest.mark.parametrize(
    "model", [CorrelatedSVC(), CorrelatedMLPClassifier(epochs=2, random_state=0)]
)


@each_model
def test_a_failed_fit_leaves_the_previous_model_unchanged(model):
    model = clone(model).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="gamma_f"):
        model.set_params(gamma_f=[1, 1]).fit(X[[*"cba"]], y == "sick")
    assert_array_equal(model.predict(X), before)


@dataclass(frozen=True)
class WeightedSimilarity:
    scales: np.ndarray

    def __call__(self, X):
        return rbf_kernel(X * self.scales, gamma=1)


@each_model
def test_a_similarity_need_not_be_hashable(model):
    callable_model = (
        clone(model).set_params(similarity=WeightedSimilarity(np.array([1, 2, 3]))).fit(X, y)
    )
    named = clone(model).set_params(gamma_f=[1, 4, 9]).fit(X, y)
    assert_allclose(callable_model.decision_function(X), named.decision_function(X), atol=1e-4)


@each_model
@pytest.mark.parametrize("container", [list, tuple, pd.array])
def test_a_missing_label_is_no_class(model, container):
    with pytest.raises(ValueError, match="missing value"):
        clone(model).fit(X, container(["a", np.nan] * 20))


@each_model
@pytest.mark.parametrize("names", [["a", "b"], [False, True], [1, 2], [-1, 1]])
@pytest.mark.parametrize("container", [np.array, pd.Categorical])
def test_labels_of_any_kind(model, names, container):
    expected = clone(model).fit(X, y).decision_function(X)
    fitted = clone(model).fit(X, container(np.where(y == "sick", names[1], names[0])))
    assert_array_equal(fitted.decision_function(X), expected)
    assert_array_equal(fitted.predict(X), np.where(expected > 0, names[1], names[0]))


@pytest.mark.slow
@each_model
def test_a_search_in_two_processes(model):
    searches = [
        GridSearchCV(model, {"loss": ["standard", "signed"]}, cv=2, n_jobs=n) for n in (1, 2)
    ]
    assert_array_equal(*(search.fit(X, y).cv_results_["mean_test_score"] for search in searches))


@each_model
@pytest.mark.parametrize("labels", [["-", "+", "++"], ["AA", "Aa", "aa"]])
def test_labels_that_resemble_each_other_are_classes_from_two_rows_upwards(model, labels):
    first, second, third = labels
    fitted = clone(model).fit(X, [first, second] * 19 + [third] * 2)
    assert sorted(fitted.classes_) == sorted(labels)
    with pytest.raises(ValueError, match="occur only once"):
        clone(model).fit(X, [first, second] * 19 + [first, third])


@each_model
@pytest.mark.parametrize("name", ["y", "sample_weight", "side_info"])
@pytest.mark.parametrize("index", [np.arange(40)[::-1], np.arange(1, 41)])
def test_a_series_with_another_index_is_refused(model, name, index):
    arguments = {"y": y, "sample_weight": np.arange(1.0, 41), "side_info": np.arange(40.0)}
    expected = clone(model).fit(X, **arguments).decision_function(X)
    aligned = arguments | {name: pd.Series(arguments[name], X.index)}
    assert_array_equal(clone(model).fit(X, **aligned).decision_function(X), expected)
    with pytest.raises(ValueError, match=rf"{name} has another index than X.*{name}\.loc"):
        clone(model).fit(X, **arguments | {name: pd.Series(arguments[name], index)})


@each_model
def test_periods_are_times_and_categories_are_labels(model):
    periods = pd.Series(pd.period_range("2020-01", periods=40, freq="M"))
    expected = clone(model).fit(X, y, side_info=periods.dt.to_timestamp()).decision_function(X)
    for side_info in (periods, periods.array, pd.Index(periods)):
        assert_array_equal(
            clone(model).fit(X, y, side_info=side_info).decision_function(X), expected
        )
    with pytest.raises(ValueError, match="same_group"):
        clone(model).fit(X, y, side_info=pd.Categorical(np.arange(40) // 4))


@each_model
def test_a_clone_still_requires_side_info(model):
    model = clone(model).set_params(requires_side_info=True).fit(X, y, side_info=np.arange(40))
    with pytest.raises(ValueError, match="needs side_info"):
        CalibratedClassifierCV(model).fit(X, y)


@each_model
def test_a_pickle_of_a_later_format_is_refused(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("corrloss._base.pickling.PICKLE_FORMAT", 99)
        data = pickle.dumps(clone(model).fit(X, y))
    with pytest.raises(ValueError, match=r"format 99.*Upgrade corrloss"):
        pickle.loads(data)
