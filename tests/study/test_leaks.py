"""On noise, nothing about the rows or their order may lift a score above chance."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from corrloss.study import Study, nested_cv, tune

NEAREST = {"nearest": (KNeighborsClassifier(1), {})}  # recalls any row that leaks


def draw_copies(distinct_count, copy_count, flip_share=0.0, column_count=4, seed=0):
    """Rows of noise with balanced, random labels. Each is repeated, and some labels are flipped."""
    rng = np.random.default_rng(seed)
    origins = rng.permutation(np.repeat(np.arange(distinct_count), copy_count))
    X = rng.normal(size=(distinct_count, column_count))[origins]
    return X, (origins % 2) ^ (rng.random(len(X)) < flip_share)


def compute_accuracy(X, y, **settings):
    return nested_cv(X, y, models=NEAREST, inner_cv=2, **settings)["accuracy"].mean()


def count_leaks(study, keys):
    """The number of test rows, in all splits, whose key is also that of a training row."""
    splits = [split for fold in study.folds for split in [fold.outer, *fold.inner]]
    return sum(np.isin(keys[test], keys[train]).sum() for train, test in splits)


@pytest.mark.parametrize("distinct_count", [10, 20, 21, 30, 100])
@pytest.mark.parametrize("copy_count", [2, 3, 10, 40])
def test_no_number_of_copies_or_label_conflicts_puts_a_row_in_two_folds(distinct_count, copy_count):
    for flip_share in [0, 0.06, 0.2, 0.5]:
        for column_count in [1, 4]:
            X, y = draw_copies(distinct_count, copy_count, flip_share, column_count)
            assert count_leaks(Study(X, y, models=NEAREST, outer_cv=3), X[:, 0]) == 0


@pytest.mark.parametrize(
    ("distinct_count", "copy_count", "flip_share"), [(100, 5, 0.06), (30, 10, 0), (12, 25, 0.05)]
)
def test_copies_of_noise_score_at_chance(distinct_count, copy_count, flip_share):
    samples = [draw_copies(distinct_count, copy_count, flip_share, seed=seed) for seed in range(6)]
    assert np.mean([compute_accuracy(X, y) for X, y in samples]) < 0.6
    X, y = samples[0]
    assert compute_accuracy(X, y, groups=range(len(y))) > 0.8
    assert compute_accuracy(X, y, group_copies=False) > 0.8


def test_triplicate_measurements_of_noise_explain_nothing():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(100, 4)), 3, axis=0)
    y = np.repeat(rng.normal(size=100), 3) * (1 + 0.01 * rng.normal(size=300))
    assert nested_cv(X, y, losses=["standard"])["r2"].mean() < 0.05
    models = {"nearest": (KNeighborsRegressor(1), {})}
    assert nested_cv(X, y, models=models, group_copies=False)["r2"].mean() > 0.8


@pytest.mark.parametrize("levels", [(2,) * 30, (5,) * 6, (10,) * 4, (20, 20, 20), (21, 2)])
@pytest.mark.parametrize("copied_count", [20, 100])
def test_copies_in_a_table_of_whole_numbers_share_a_fold(levels, copied_count):
    X = np.random.default_rng(0).integers(levels, size=(100, len(levels)))
    X = np.r_[X, X[:copied_count]]
    row_keys = np.unique(X, axis=0, return_inverse=True)[1]
    assert count_leaks(Study(X, np.arange(len(X)) % 2, models=NEAREST), row_keys) == 0


@pytest.mark.parametrize(
    "make_table",
    [
        lambda cell: np.c_[cell % 4, cell // 4],
        lambda cell: np.eye(12)[cell],
        lambda cell: np.c_[cell % 4 / 2, cell // 4 - 0.7],
        lambda cell: pd.DataFrame({"town": np.array([*"abcdefghijkl"])[cell]}),
        lambda cell: (cell + 12 * (np.arange(len(cell)) % 2))[:, None] % 20,
    ],
    ids=["two factors", "indicators", "doses", "text", "20 values"],
)
def test_rows_that_repeat_by_nature_get_plain_folds(make_table):
    cell = np.random.default_rng(0).integers(12, size=300)
    default, plain = (
        Study(make_table(cell), cell % 2, models=NEAREST, groups=groups).folds[0].outer[1]
        for groups in (None, range(300))
    )
    assert default.tolist() == plain.tolist()


@pytest.mark.parametrize("group_size", [1, 2, 4, 10])
@pytest.mark.parametrize("copied_count", [10, 100])
def test_groups_that_share_a_copy_are_merged(group_size, copied_count):
    X, y = draw_copies(100, 1)
    X = np.r_[X, X[:copied_count]]
    y = np.r_[y, y[:copied_count]]
    groups = 1 + np.arange(len(y)) // group_size
    merged = Study(X, y, groups=groups)
    assert count_leaks(merged, X[:, 0]) == count_leaks(merged, groups) == 0
    unmerged = Study(X, y, groups=groups, group_copies=False)
    assert count_leaks(unmerged, X[:, 0]) > count_leaks(unmerged, groups) == 0


def test_groups_that_copies_merge_into_one_are_refused():
    X = np.tile(np.arange(30) / 7, 10)[:, None]
    with pytest.raises(ValueError, match=r"only 1 groups.*group_copies=False"):
        Study(X, np.arange(300) % 2, groups=np.arange(300) // 30)


@pytest.mark.parametrize(("copied_count", "is_refused"), [(4, False), (6, True)])
def test_a_users_split_may_test_on_a_tenth_of_copies(copied_count, is_refused):
    X, y = draw_copies(150, 1)
    X[100 : 100 + copied_count] = X[:copied_count]
    settings = {"models": NEAREST, "outer_cv": [(np.arange(100), np.arange(100, 150))]}
    if is_refused:
        with pytest.raises(ValueError, match=r"12% of test rows"):
            Study(X, y, **settings)
    else:
        assert len(Study(X, y, **settings).folds) == 1


def test_a_group_splitter_still_needs_groups():
    with pytest.raises(ValueError, match="'groups' parameter should not be None"):
        Study(*draw_copies(30, 2), outer_cv=LeaveOneGroupOut())


@pytest.mark.parametrize("patient_count", [10, 50, 150])
@pytest.mark.parametrize("convert", [lambda ids: ids.astype(str), pd.Categorical])
def test_labels_in_side_info_are_the_default_groups(patient_count, convert):
    X, y = draw_copies(patient_count, 300 // patient_count)
    patients = np.unique(X[:, 0], return_inverse=True)[1]
    X += 0.01 * np.random.default_rng(1).normal(size=X.shape)
    study = Study(X, y, losses=["smooth"], side_info=convert(patients))
    assert count_leaks(study, patients) == 0
    assert {params["similarity"] for params in study.arms[-1].candidates} == {"same_group"}


def test_integers_in_side_info_are_labels_only_if_they_are_the_groups():
    def list_similarities(**settings):
        study = Study(*draw_copies(60, 1), losses=["smooth"], **settings)
        return {params["similarity"] for params in study.arms[-1].candidates}

    batches = np.arange(60) // 3
    assert list_similarities(side_info=batches, groups=batches) == {"same_group"}
    assert "same_group" not in list_similarities(side_info=batches, groups=batches // 2)
    assert "same_group" not in list_similarities(side_info=batches + 0.5, groups=batches)
    assert "same_group" not in list_similarities(side_info=np.arange(60), groups=range(60))
    periods = pd.Series(pd.period_range("2020-01", periods=60, freq="M"))
    assert "same_group" not in list_similarities(side_info=periods)
    with pytest.raises(ValueError, match="groups=side_info"):
        list_similarities(side_info=batches, grid={"similarity": ["same_group"]})


@pytest.mark.parametrize(
    "column",
    [
        np.arange(120) // 3,
        np.arange(120) // 40,
        1.7e9 - np.cumsum(np.random.default_rng(0).exponential(size=120)),
    ],
    ids=["patient", "batch", "timestamp"],
)
@pytest.mark.parametrize(
    "y", [np.arange(120) // 60, np.array([*"bca"]).repeat(40), np.arange(120) / 7]
)
def test_a_sorted_column_is_refused_where_y_is_sorted(column, y):
    X = pd.DataFrame(draw_copies(120, 1)[0]).assign(order=column)
    nearly_sorted_y = np.concatenate([y[1:5], y[-1:], y[5:-1], y[:1]])
    for target in (y, nearly_sorted_y):
        with pytest.raises(ValueError, match=r"'order' of X .* is sorted, as y is(.|\n)*keep="):
            Study(X, target)
    assert Study(X, y, keep="order").folds
    assert Study(X, np.random.default_rng(0).permutation(y)).folds


def test_a_smooth_function_of_a_sorted_column_is_accepted():
    x = np.linspace(0, 12, 100)
    assert Study(x[:, None], np.sin(x)).folds


@pytest.mark.parametrize("outer_cv", [TimeSeriesSplit(3), [*TimeSeriesSplit(3).split(range(120))]])
def test_outer_folds_in_time_order_need_an_inner_splitter(outer_cv):
    X, y = draw_copies(120, 1)
    with pytest.raises(ValueError, match="inner_cv=TimeSeriesSplit"):
        Study(X, y, outer_cv=outer_cv)
    for fold in Study(X, y, outer_cv=outer_cv, inner_cv=TimeSeriesSplit(2)).folds:
        assert all(train.max() < test.min() for train, test in fold.inner)
    assert Study(X, y, outer_cv=StratifiedKFold(3)).folds


@pytest.mark.parametrize("function", [nested_cv, tune])
def test_pandas_arguments_with_different_indexes_are_refused(function):
    X, y = draw_copies(200, 1)
    with pytest.raises(ValueError, match="y has another index than X"):
        function(pd.DataFrame(X).drop(0), pd.Series(y).drop(199))
    with pytest.raises(ValueError, match="groups has another index than y"):
        function(X, pd.Series(y), groups=pd.Series(np.arange(200) // 2)[::-1])
