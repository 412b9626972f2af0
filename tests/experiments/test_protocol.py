"""Reduced versions of the nested cross-validations, and the table of stored results."""

import json
from pkgutil import resolve_name

import numpy as np
import pytest
from experiments import protocol, storage
from experiments.__main__ import RUNS
from joblib import parallel_config
from pandas.testing import assert_frame_equal

from corrloss.datasets import load
from corrloss.study import GRIDS, run_studies
from corrloss.study._search.search import Search


def test_every_stored_result_has_a_function():
    for function_path in RUNS.values():
        assert callable(resolve_name(f"experiments.{function_path}"))


def test_study_datasets_are_those_of_the_stored_study():
    assert list(storage.read_result("study")["dataset"].unique()) == protocol.STUDY_DATASETS


def test_computed_table_is_the_first_repeat_of_the_stored_one(tmp_path, monkeypatch):
    small_protocol = protocol.Protocol(["heart"], ["adaboost"], repeats=2)
    monkeypatch.setitem(GRIDS, "adaboost", {"n_estimators": [1, 2]})
    monkeypatch.setitem(protocol.PROTOCOLS, "grouped", small_protocol)
    monkeypatch.setattr(storage, "RESULTS_DIRECTORY", tmp_path)
    (tmp_path / "tables").mkdir()
    with parallel_config("sequential"):
        storage.write_result("grouped", *protocol.run_experiment("grouped"))
    stored = storage.read_result("grouped").query("repeat == 0")
    columns = ["dataset", "fold", "accuracy", "params"]
    assert_frame_equal(protocol.compute_table("grouped", n_jobs=1)[columns], stored[columns])
    manifest = json.loads((tmp_path / "grouped.json").read_text())
    assert manifest["protocol"]["studies"][0]["models"][0]["grid"] == [{"n_estimators": [1, 2]}]


def test_every_dataset_completes_a_repeat_before_the_next_repeat_starts(monkeypatch):
    repeats = []
    original_method = Search.run_fold

    def record_repeat(self, fold):
        repeats.append(fold.repeat)
        return original_method(self, fold)

    monkeypatch.setitem(GRIDS, "adaboost", {"n_estimators": [1]})
    monkeypatch.setattr(Search, "run_fold", record_repeat)
    studies = protocol.build_studies("study", 2, datasets=["heart", "sonar"], models=["adaboost"])
    run_studies(studies)
    assert repeats == [0] * 10 + [1] * 10


@pytest.mark.parametrize(("name", "expect_duplicates"), [("study", True), ("grouped", False)])
def test_only_the_plain_study_has_test_rows_that_duplicate_training_rows(name, expect_duplicates):
    X, _ = load("breast", return_X_y=True)
    (study,) = protocol.build_studies(name, 1, datasets=["breast"], models=["svm"])
    train, test = study.folds[0].outer
    assert np.any((X[train, None] == X[test]).all(axis=2)) == expect_duplicates
