"""Directories of folds: resuming, extending, refusing, and opening old ones."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression

from corrloss.losses import LOSSES
from corrloss.study import build_manifest, nested_cv, read_results, summarize

X = np.random.default_rng(0).normal(size=(40, 3))
y = np.arange(40) % 2
FORMAT_1 = Path(__file__).parent / "format_1"
OPTIONS = {
    "X": X,
    "y": y,
    "models": {"NA": "svm"},
    "losses": {"001": lambda F, y: F**2},
    "grid": {"C": [1, 2], "gamma": ["1/d"], "similarity": ["gaussian"], "neighbor_mass": [2]},
    "outer_cv": 2,
    "inner_cv": 2,
    "dataset": "../é",
}


def drop_timings(results):
    return results.drop(columns=["seconds", "search_seconds"])


def snapshot_files(directory):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in directory.iterdir()}


def test_a_directory_is_extended_and_never_computed_twice(tmp_path):
    first = nested_cv(**OPTIONS, out=tmp_path)
    before = snapshot_files(tmp_path)
    extended = nested_cv(**OPTIONS, out=tmp_path, repeats=2)
    assert before.items() < snapshot_files(tmp_path).items()
    assert_frame_equal(
        drop_timings(extended), drop_timings(nested_cv(**OPTIONS, repeats=2)), check_exact=True
    )
    assert_frame_equal(nested_cv(**OPTIONS, out=tmp_path), first, check_exact=True)
    assert_frame_equal(read_results(tmp_path), extended, check_exact=True)


@pytest.mark.parametrize(
    "change",
    [
        {"X": X + 1e-12},
        {"y": 1 - y},
        {"groups": np.arange(40) // 2},
        {"side_info": X[:, 0]},
        {"models": {"NA": (LogisticRegression(), {})}},
        {"losses": {"001": lambda F, y: F**3}},
        {"grid": OPTIONS["grid"] | {"C": [2, 1]}},
        {"inner_cv": 3},
        {"scoring": "f1"},
        {"class_weight": "balanced"},
        {"random_state": 1},
        {"dataset": "other"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_other_data_or_settings_are_refused(tmp_path, change):
    nested_cv(**OPTIONS, out=tmp_path)
    before = snapshot_files(tmp_path)
    with pytest.raises(ValueError, match=r"other data or settings|other scores"):
        nested_cv(**OPTIONS | change, out=tmp_path)
    assert snapshot_files(tmp_path) == before


SETTINGS = {"power": 1}
transform = np.sqrt


class OwnLoss:
    power = 1

    def apply_power(self, F):
        return transform(F ** SETTINGS["power"])

    def __call__(self, F, y):
        return self.apply_power(F) ** self.power


class OwnModel(LogisticRegression):
    def decision_function(self, X):
        return super().decision_function(X)


EDITS = {
    "a class attribute": lambda patch: patch.setattr(OwnLoss, "power", 2),
    "a helper method": lambda patch: patch.setattr(OwnLoss, "apply_power", lambda self, F: F),
    "a value in a dict": lambda patch: patch.setitem(SETTINGS, "power", 3),
    "an imported function": lambda patch: patch.setitem(globals(), "transform", np.square),
    "an estimator": lambda patch: patch.setattr(
        OwnModel, "decision_function", lambda self, X: X[:, 0]
    ),
    "a row of LOSSES": lambda patch: patch.setitem(LOSSES, "smooth", LOSSES["density"]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_anywhere_stops_a_resume_and_changes_nothing(tmp_path, monkeypatch, edit):
    options = OPTIONS | {"losses": [{"own": OwnLoss()}, "smooth"], "out": tmp_path}
    options["models"] = ["svm", {"own": (OwnModel(), {})}]
    assert_frame_equal(nested_cv(**options), nested_cv(**options))
    before = snapshot_files(tmp_path)
    EDITS[edit](monkeypatch)
    with pytest.raises(ValueError, match="other scores"):
        nested_cv(**options, repeats=2)
    assert snapshot_files(tmp_path) == before


def test_a_directory_with_only_ignored_files_is_new(tmp_path):
    (tmp_path / ".DS_Store").touch()
    assert_frame_equal(nested_cv(**OPTIONS, out=tmp_path), read_results(tmp_path))


def test_a_tilde_is_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    nested_cv(**OPTIONS, out="~/folds")
    assert_frame_equal(read_results("~/folds"), read_results(tmp_path / "folds"))


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json"])
def test_a_foreign_directory_or_a_file_is_refused(tmp_path, name):
    (tmp_path / name).write_text("{}")
    before = snapshot_files(tmp_path)
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(ValueError, match="holds no corrloss study"):
            nested_cv(**OPTIONS, out=out)
    assert snapshot_files(tmp_path) == before


def test_folds_from_another_study_are_not_mixed_in(tmp_path):
    nested_cv(**OPTIONS, out=tmp_path)
    shutil.copy(next(FORMAT_1.glob("repeat-*")), tmp_path)
    with pytest.raises(ValueError, match="belongs to another study"):
        read_results(tmp_path)


def test_a_write_that_fails_leaves_a_directory_that_resumes(tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError("disk full")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk full"):
        patch.setattr("os.fsync", raise_disk_full)
        nested_cv(**OPTIONS, out=tmp_path)
    assert not [*tmp_path.iterdir()]
    assert_frame_equal(
        drop_timings(nested_cv(**OPTIONS, out=tmp_path)), drop_timings(nested_cv(**OPTIONS))
    )


def test_other_versions_warn_and_a_later_format_is_refused(tmp_path):
    nested_cv(**OPTIONS, out=tmp_path)
    file = tmp_path / "manifest.json"
    manifest = json.loads(file.read_text())
    assert manifest["versions"]["numpy"] == np.__version__
    file.write_text(json.dumps(manifest | {"versions": {"numpy": "1.0"}}))
    with pytest.warns(UserWarning, match="other versions"):
        nested_cv(**OPTIONS, out=tmp_path)
    file.write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(ValueError, match="Upgrade"):
        read_results(tmp_path)


def test_format_1_still_opens():
    """Users hold directories like this one. Never regenerate it to make this pass."""
    results = read_results(FORMAT_1)
    assert results[["dataset", "model", "loss", "fold"]].values.tolist() == [
        ["NA", "001", loss, fold] for fold in (0, 1) for loss in ("standard", "smooth")
    ]
    assert [*results["accuracy"]] == [0.65, 0.6, 0.55, 0.6]
    assert summarize(results)["difference"][1] == pytest.approx(-0.0)


@pytest.mark.filterwarnings("ignore:.*other versions")
def test_a_format_1_directory_of_version_0_2_is_extended(tmp_path):
    """Its manifest has the checksums of functions' code, and its rows lack the newer columns."""
    directory = shutil.copytree(FORMAT_1.with_name("format_1_own_loss"), tmp_path / "folds")
    old, extended = read_results(directory), nested_cv(**OPTIONS, out=directory, repeats=2)
    assert_frame_equal(extended.query("repeat == 0")[old.columns], old)
    fresh = nested_cv(**OPTIONS, repeats=2)
    assert_frame_equal(
        summarize(extended).drop(columns="seconds"), summarize(fresh).drop(columns="seconds")
    )


@pytest.mark.slow
def test_a_killed_process_resumes_to_the_same_table(tmp_path):
    script = (
        "import runpy, sys; test = runpy.run_path(sys.argv[1]); "
        "test['nested_cv'](**test['OPTIONS'], repeats=150, out=sys.argv[2])"
    )
    process = subprocess.Popen([sys.executable, "-c", script, __file__, tmp_path])
    while len([*tmp_path.glob("repeat-*")]) < 3 and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    process.wait()
    finished = len([*tmp_path.glob("repeat-*")])
    assert 3 <= finished < 300
    repeats = finished // 2 + 3
    resumed = nested_cv(**OPTIONS, repeats=repeats, out=tmp_path)
    uninterrupted = nested_cv(**OPTIONS, repeats=repeats)
    # Freshly compiled and cached machine code can differ in the last bit.
    assert_frame_equal(drop_timings(resumed), drop_timings(uninterrupted), rtol=1e-10, atol=0)


def test_a_librarys_own_state_does_not_stop_a_resume(tmp_path):
    options = OPTIONS | {"scoring": lambda model, X, y: norm.cdf(model.score(X, y))}
    first = nested_cv(**options, out=tmp_path)
    norm.rvs()  # moves NumPy's global generator, which `norm` holds
    assert_frame_equal(nested_cv(**options, out=tmp_path), first)


def test_build_manifest_describes_settings_as_json():
    protocol = {"loss": np.sqrt, "sizes": (1, np.int64(2)), "model": LogisticRegression(C=3)}
    manifest = json.loads(json.dumps(build_manifest(protocol, ["joblib"])))
    model = manifest["protocol"].pop("model")
    assert (model["class"], model["C"]) == ("LogisticRegression", 3)
    assert manifest["protocol"] == {"loss": "sqrt", "sizes": [1, 2]}
    assert manifest["versions"]["joblib"] == joblib.__version__


def test_a_fix_to_a_candidate_that_had_lost_stops_a_resume(tmp_path, monkeypatch):
    class SignClassifier(ClassifierMixin, BaseEstimator):
        is_fixed = False

        def __init__(self, column=0):
            self.column = column

        def fit(self, X, y):
            self.classes_ = np.unique(y)
            return self

        def predict(self, X):
            sign = -1 if self.column == 1 and not self.is_fixed else 1
            return (sign * X[:, self.column] > 0).astype(int)

    settings = {"models": {"sign": (SignClassifier(), {"column": [0, 1]})}, "out": tmp_path}
    labels = (X[:, 1] > 0).astype(int)
    assert set(nested_cv(X, labels, **settings)["params"]) == {'{"column": 0}'}
    monkeypatch.setattr(SignClassifier, "is_fixed", True)
    with pytest.raises(ValueError, match="other scores"):
        nested_cv(X, labels, **settings)
