"""The table reader: what must not change the scores, and what must be refused."""

import io
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

from corrloss.study import Study, nested_cv

seeded = settings(derandomize=True, max_examples=12, deadline=None, database=None)
ROW_COUNT = 48
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(ROW_COUNT, 2)), columns=["u", "v"])
y = np.arange(ROW_COUNT) // (ROW_COUNT // 2)
KINDS = {
    "float": lambda rng: rng.normal(size=ROW_COUNT) + y,
    "whole": lambda rng: pd.array(rng.integers(5, size=ROW_COUNT) + y, "Int64"),
    "flag": lambda rng: pd.array(rng.random(ROW_COUNT) < 0.3 + 0.4 * y, "boolean"),
    "text": lambda rng: rng.choice(["red", "green", "blue"], ROW_COUNT),
    "category": lambda rng: pd.Categorical(rng.choice(["1", "2", "3"], ROW_COUNT)),
}


@st.composite
def generate_tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    kinds = ["float", *draw(st.lists(st.sampled_from([*KINDS]), max_size=4))]
    frame = pd.DataFrame({f"{kind} {k}": KINDS[kind](rng) for k, kind in enumerate(kinds)})
    return frame.mask(rng.random(frame.shape) < draw(st.sampled_from([0, 0.1])))


def compute_scores(X, y=y, **options):
    grid = {
        "C": [1],
        "gamma": ["1/d"],
        "similarity": ["gaussian"],
        "neighbor_mass": [2],
        "tol": [1e-6],
    }
    results = nested_cv(X, y, losses=["density"], grid=grid, outer_cv=2, inner_cv=2, **options)
    return results.filter(["accuracy", "rmse", "objective"]).to_numpy()


@seeded
@given(generate_tables(), st.randoms())
def test_the_order_of_columns_does_not_matter(frame, random):
    shuffled = random.sample([*frame], frame.shape[1])
    assert_allclose(compute_scores(frame[shuffled]), compute_scores(frame), rtol=1e-4)


@seeded
@given(generate_tables(), st.sampled_from([np.nan, None, pd.NA, pd.NaT]), st.integers(0, 1))
def test_an_empty_column_does_not_matter(frame, missing, index):
    wider = frame.copy()
    wider.insert(index, "Unnamed: 32", missing)
    assert_allclose(compute_scores(wider), compute_scores(frame), rtol=1e-12)


@seeded
@given(generate_tables())
def test_the_frame_library_does_not_matter(frame):
    arrow = pa.Table.from_pandas(frame)
    for other in arrow, pl.from_arrow(arrow), arrow.to_pandas(types_mapper=pd.ArrowDtype):
        assert_allclose(compute_scores(other), compute_scores(frame), rtol=1e-12)


def test_targets_and_groups_may_come_from_any_library():
    labels, groups = np.where(y, "yes", "no").tolist(), [f"g{k % 8}" for k in range(ROW_COUNT)]
    for column in pl.Series, pa.array, lambda values: pd.Series(values, dtype="string[pyarrow]"):
        assert_allclose(
            compute_scores(X, column(labels), groups=column(groups)),
            compute_scores(X, groups=groups),
        )


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_dates_are_refused_by_name_in_any_library(library):
    with pytest.raises(ValueError, match="'day' of X holds date"):
        Study(library(X.assign(day=pd.date_range("2020", periods=ROW_COUNT))), y)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (np.arange(ROW_COUNT), "is a row identifier"),
        (1000.0 + 7 * np.arange(ROW_COUNT), "is a row identifier"),
        (10 * RNG.permutation(ROW_COUNT), "is a row identifier"),
        (np.r_[np.nan, np.arange(1, ROW_COUNT) // 2], "is a row identifier"),
        (["1,5", "2,25"] * 24, "holds numbers or dates as text"),
        ([f"patient said {k} things" for k in range(ROW_COUNT)], "holds free text"),
        ([f"A{k}" for k in range(ROW_COUNT)], "holds free text or names"),
        (["Yes", "yes", "No"] * 16, r"spells a value in several ways: \['Yes', 'yes'\]"),
        (["?", "1", "2", "3"] * 12, r"holds numbers or dates as text, such as \['1', '\?'\]"),
        *(
            ([form.format(k % 12) for k in range(ROW_COUNT)], "holds numbers or dates as text")
            for form in [
                "{},000",
                "{},5",
                "${}",
                "{} kg",
                "{}%",
                "19{:02}-01-31",
                "EUR {}",
                "{} °C",
                "{}e-05",
            ]
        ),
    ],
)
def test_a_misleading_column_is_refused_unless_it_is_kept(column, cause):
    with pytest.raises(ValueError, match=f"'suspect' of X {cause}(.|\n)*keep="):
        Study(X.assign(suspect=column), y)
    kept = compute_scores(X.assign(suspect=column), keep=["suspect"])
    assert not np.allclose(kept, compute_scores(X))
    same = np.add(column, 0.5) if np.asarray(column).dtype.kind in "if" else pd.Categorical(column)
    assert_allclose(kept, compute_scores(X.assign(suspect=same), keep=["suspect"]), rtol=1e-4)


@pytest.mark.parametrize(
    "values",
    [
        ["20-29", "30-39", "40-49"],
        ["1st", "2nd", "3rd"],
        ["<18", "18-65", "65+"],
        ["a ", " b", "c"],
    ],
)
def test_bands_ordinals_and_stray_spaces_are_categories(values):
    clean = pd.Categorical([value.strip() for value in values] * 16)
    assert_allclose(
        compute_scores(X.assign(c=values * 8 + [*clean[:24]])), compute_scores(X.assign(c=clean))
    )


def test_every_column_with_decimal_commas_is_named():
    iris = load_iris(as_frame=True)
    text = pd.read_csv(io.StringIO(iris.data.to_csv(sep=";", decimal=",", index=False)), sep=";")
    with pytest.raises(ValueError, match="as text") as error_info:
        Study(text, iris.target)
    assert all(name in str(error_info.value) for name in [*iris.data, 'decimal=","'])


def test_a_file_read_with_the_wrong_separator_is_refused():
    frame = pd.read_csv(io.StringIO(X.assign(y=y).to_csv(sep=";", index=False)))
    with pytest.raises(ValueError, match="separator"):
        Study(frame.iloc[:, :-1], frame.iloc[:, -1])


def test_a_column_that_is_constant_but_for_rounding_is_a_constant():
    nearly_constant = 1 + 2.2e-16 * RNG.integers(-1, 2, ROW_COUNT)
    assert_allclose(
        compute_scores(X[["u"]].assign(c=nearly_constant), X["v"]),
        compute_scores(X[["u"]].assign(c=1.0), X["v"]),
        rtol=1e-6,
    )


def test_an_outlying_training_target_does_not_set_the_units():
    target, split = (X["u"] + X["v"]).to_numpy(), [(np.arange(36), np.arange(36, ROW_COUNT))]
    options = {"losses": ["standard"], "outer_cv": split, "scoring": "mae", "grid": {"C": [1]}}
    clean, with_outlier = (
        nested_cv(X, t, **options)["r2"][0] for t in (target, np.r_[99999999, target[1:]])
    )
    assert with_outlier > clean - 0.1 > 0.6


@pytest.mark.parametrize("suspect", ["Yes", "yes ", "?"])
def test_a_misspelt_label_is_refused_with_the_values_listed(suspect):
    with pytest.raises(ValueError, match=r"y has the labels \[.*'no', 'yes'"):
        Study(X, [suspect] * 6 + ["yes", "no"] * 21)


def test_copied_rows_stay_in_one_fold():
    rng, nearest = np.random.default_rng(0), {"nearest": (KNeighborsClassifier(1), {})}
    X, y = np.tile(rng.normal(size=(100, 3)), (2, 1)), np.tile(np.arange(100) % 2, 2)
    assert nested_cv(X, y, models=nearest)["accuracy"].mean() < 0.65  # 0.5 ± 0.05
    assert nested_cv(X, y, models=nearest, groups=range(200))["accuracy"].mean() > 0.85
    for fold in Study(X, y).folds:
        assert not any(np.isin(X[b], X[a]).any() for a, b in [fold.outer, *fold.inner])


@pytest.mark.parametrize("levels", [(2, 3, 4), (10, 10, 10, 10)])
def test_rows_that_repeat_by_chance_are_split_as_any_others(levels):
    rng = np.random.default_rng(0)
    X, y = rng.integers(levels, size=(400, len(levels))), np.arange(400) % 2
    assert len(np.unique(X, axis=0)) < 400
    seed = int(np.random.SeedSequence([0, 0, 0]).generate_state(1)[0] >> 1)
    _, expected = next(StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y))
    assert Study(X, y).folds[0].outer[1].tolist() == expected.tolist()


def test_a_saved_index_of_a_sample_is_known_by_its_name():
    with pytest.raises(ValueError, match="is a row identifier"):
        Study(X.assign(**{"Unnamed: 0": RNG.choice(400, ROW_COUNT, replace=False)}), y)


def test_one_outlying_feature_does_not_flatten_its_column():
    X = np.random.default_rng(0).normal(size=(200, 4))
    y, X[0, 0] = X[:, 0] > 0, -9999
    assert nested_cv(X, y, losses=["standard"], grid={"C": [10]})["accuracy"].mean() > 0.92


def test_rows_of_a_few_kinds_are_learnt_once_they_are_declared_independent():
    rng = np.random.default_rng(0)
    kind = rng.integers(12, size=300)
    X = rng.normal(size=(12, 4))[kind]
    y = rng.random(300) < np.where(kind % 2, 0.95, 0.05)
    results = nested_cv(X, y, models={"near": (KNeighborsClassifier(), {})}, group_copies=False)
    assert results["accuracy"].mean() > 0.9


def test_a_splitter_that_separates_copies_is_refused():
    twice = np.r_[X, X.astype(np.float32)], np.r_[y, y]
    with pytest.raises(ValueError, match="tests on copies"):
        Study(*twice, outer_cv=StratifiedKFold(shuffle=True))
    assert Study(*twice, outer_cv=StratifiedKFold(shuffle=True), groups=range(2 * ROW_COUNT)).folds


@pytest.mark.parametrize("labels", [["-", "+", "++"], ["AA", "Aa", "aa"]])
def test_labels_that_look_misspelt_can_be_kept(labels):
    with pytest.raises(ValueError, match=r'keep=\["y"\]'):
        Study(X, labels * 16)
    expected = compute_scores(X, np.unique(labels * 16, return_inverse=True)[1])
    assert_allclose(compute_scores(X, labels * 16, keep=["y"]), expected)


def test_a_count_as_the_target_is_pointed_to_regression():
    with pytest.raises(ValueError, match=r'only 2 rows of class 0.*task="regression"'):
        Study(X, np.r_[0, 0, np.arange(46) % 4 + 1])


@pytest.mark.parametrize("word", ["None", "none"])
def test_the_text_none_is_not_a_gap(word):
    labels = np.arange(ROW_COUNT) % 2
    table = X.assign(treatment=np.where(labels, word, None))
    assert (compute_scores(table, labels)[:, 0] > 0.95).all()


@pytest.mark.parametrize("level_count", [31, 32, 33, 72])
def test_every_level_of_a_text_column_is_used(level_count):
    levels = np.arange(12 * level_count) % level_count
    table = pd.DataFrame({"site": [f"site-{level}" for level in levels]})
    results = nested_cv(table, levels % 2, models={"near": (KNeighborsClassifier(1), {})})
    assert results["accuracy"].min() == 1


def test_more_levels_than_fit_in_memory_are_refused():
    table = pd.DataFrame({"name": pd.Categorical(np.arange(30_000))})
    with pytest.raises(MemoryError, match="30,000 levels"):
        Study(table, np.arange(30_000) % 2)


@pytest.mark.parametrize(("value_count", "is_refused"), [(10, False), (11, True)])
def test_a_shuffled_identifier_is_known_by_its_name(value_count, is_refused):
    ids = np.random.default_rng(0).permutation(ROW_COUNT) % value_count
    assert Study(X.assign(visits=ids), y).folds
    with pytest.raises(ValueError, match="row identifier") if is_refused else nullcontext():
        Study(X.assign(patient_id=ids), y)
