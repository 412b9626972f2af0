"""F from side information, in the three estimators, against F built by hand."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from corrloss import CorrelatedSVC, CorrelatedSVR, similarity_matrix
from corrloss.nn import CorrelatedMLPClassifier

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
Z = RNG.normal(size=(60, 2))
y = (X[:, 0] + RNG.normal(size=60) > 0).astype(int)
BATCH = np.arange(60) % 6  # nine neighbours each, so a mass of 3 makes ρ a third
EXPECTED_F = np.where(np.eye(60, dtype=bool), 1, (BATCH[:, None] == BATCH) / 3)
parametrize_models = pytest.mark.parametrize(
    "model",
    [
        CorrelatedSVC(loss="smooth", tol=1e-7),
        CorrelatedSVR(loss="smooth", tol=1e-7),
        CorrelatedMLPClassifier(loss="smooth", epochs=3, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)


def compute_outputs(model, side_info=None, **settings):
    fitted = clone(model).set_params(**settings).fit(X, y, side_info=side_info)
    return getattr(fitted, "decision_function", fitted.predict)(X)


@parametrize_models
def test_same_group_is_the_matrix_made_by_hand(model):
    expected = compute_outputs(model, similarity=lambda X: EXPECTED_F)
    assert abs(expected - compute_outputs(model)).max() > 0.02
    names = np.array([*"abcdef"])[BATCH]
    two_columns = pd.DataFrame({"site": BATCH % 2, "day": names})
    for labels in BATCH, names.tolist(), pd.Series(names, dtype="category"), two_columns:
        given = compute_outputs(model, labels, similarity="same_group", neighbor_mass=3)
        assert_allclose(given, expected, atol=1e-3)


def test_rho_comes_from_the_median_row_and_is_at_most_one():
    labels = [*"aaaaabbc"]  # the median row has four neighbours
    F = similarity_matrix(labels, similarity="same_group", neighbor_mass=1)
    assert_array_equal(F[[0, 0, 5, 5, 7], [0, 1, 6, 7, 7]], [1, 0.25, 0.25, 0, 1])
    assert similarity_matrix(labels, similarity="same_group", neighbor_mass=9)[0, 1] == 1


def test_density_within_groups_is_a_weighted_svc():
    labels = np.repeat(np.arange(4), [30, 20, 9, 1])
    model = CorrelatedSVC(loss="density", similarity="same_group", neighbor_mass=50, tol=1e-7)
    reference = SVC(tol=1e-7).fit(X, y, np.bincount(labels)[labels])
    assert_allclose(compute_outputs(model, labels), reference.decision_function(X), atol=1e-3)


@parametrize_models
def test_any_similarity_takes_side_info_in_place_of_x(model):
    G = rbf_kernel(Z, gamma=0.7)
    expected = compute_outputs(model, similarity=lambda X: G)
    assert_allclose(compute_outputs(model, Z, gamma_f=0.7), expected, atol=1e-3)
    graph = compute_outputs(model, np.arange(60), similarity=lambda ids: G[np.ix_(ids, ids)])
    assert_allclose(graph, expected, atol=1e-3)


def test_times_count_as_numbers():
    days = RNG.permutation(60)
    dates = pd.Series(pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(days, "D"))
    assert_allclose(
        compute_outputs(CorrelatedSVC(), dates), compute_outputs(CorrelatedSVC(), days), atol=1e-6
    )


def test_a_callable_gets_side_info_as_it_was_given_less_the_rows_of_weight_zero():
    received, frame = [], pd.DataFrame({"who": [*"ab"] * 30})
    model = CorrelatedSVC(similarity=lambda given: received.append(given) or np.eye(len(given)))
    model.fit(X, y, sample_weight=np.arange(60) >= 10, side_info=frame)
    assert received[0].equals(frame[10:])


@parametrize_models
def test_grid_outputs_take_side_info(model):
    settings = {"similarity": "same_group"}
    (shared,) = model.grid_outputs(X, y, X, [settings], side_info=BATCH)
    assert_allclose(shared, compute_outputs(model, BATCH, **settings), atol=1e-4)


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_over_a_pipeline_slices_side_info(routing):
    pipeline = make_pipeline(StandardScaler(), CorrelatedSVR(similarity="same_group"))
    expected = [
        clone(pipeline)
        .fit(X[train], y[train], correlatedsvr__side_info=BATCH[train])
        .score(X[test], y[test])
        for train, test in KFold(3).split(X)
    ]
    with config_context(enable_metadata_routing=routing):
        key = "side_info" if routing else "correlatedsvr__side_info"
        search = GridSearchCV(pipeline, {"correlatedsvr__C": [1]}, cv=3).fit(X, y, **{key: BATCH})
    assert search.best_score_ == pytest.approx(np.mean(expected))


@pytest.mark.parametrize(
    "model",
    [
        CorrelatedSVC(loss="smooth", cache_size=20),
        CorrelatedMLPClassifier(epochs=1, batch_size=256),
    ],
)
def test_same_group_on_20000_rows_forms_no_f(model):
    rng = np.random.default_rng(0)
    y = np.arange(20_000) % 2
    X = rng.normal(size=(20_000, 2)) + 8 * y[:, None]
    tracemalloc.start()
    model.set_params(similarity="same_group").fit(X, y, side_info=np.arange(20_000) // 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6 and model.score(X[:500], y[:500]) > 0.99  # F would take 3,200 MB


@parametrize_models
@pytest.mark.parametrize(
    ("side_info", "similarity", "cause"),
    [
        (BATCH[1:], "same_group", "side_info must have an entry for each of the 60 rows"),
        (["a", np.nan] * 30, "same_group", "side_info has missing values"),
        (np.where(Z > 1, np.nan, Z), "gaussian", "side_info has missing values"),
        (["a", "b"] * 30, "gaussian", "holds text.*same_group"),
        (pd.Series(BATCH, dtype="category"), "laplacian", "holds text or categories"),
        (None, "same_group", "needs each row's group"),
    ],
)
def test_bad_side_info_is_refused(model, side_info, similarity, cause):
    with pytest.raises(ValueError, match=cause):
        compute_outputs(model, side_info, similarity=similarity)


def test_side_info_in_another_order_is_refused_and_singleton_groups_warn():
    with pytest.raises(ValueError, match="another order"):
        CorrelatedSVC().fit(pd.DataFrame(X), y, side_info=pd.Series(BATCH)[::-1])
    with pytest.warns(UserWarning, match="standard one"):
        compute_outputs(CorrelatedSVC(), np.arange(60), similarity="same_group")
