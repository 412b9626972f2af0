import hashlib
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from corrloss.datasets import NAMES, load

# Checksums of the original UCI files' values, as `compute_checksum` computes it.
ORIGINALS = {
    "sonar": "7e03fd60a9751f55",
    "haberman": "ac5dba674f02eca8",
    "heart": "50973ad382f08d7b",
    "iono": "7639f54c2d7b96e3",
    "wdbc": "9718ffad83a5194a",
    "breast": "7b6eefe9deebdc95",
    "german": "69183f25dbf20c48",
    "spambase": "587b36acf3e91e7d",
    "magic": "d4a2c3f37949a355",
    "yacht": "a52f820f70307365",
    "concrete": "9fc4c3dc20438434",
    "airfoil": "f2354b540ecbb729",
    "wine_quality": "4f9bf88d32f81590",
}


def compute_checksum(X, y):
    # In single precision, since CSV parsers can differ in the last bit.
    return hashlib.sha256(np.c_[X, y].astype("<f4").tobytes()).hexdigest()[:16]


def parse_integer(text):
    return int(text.replace(",", ""))


@pytest.mark.parametrize("name", ORIGINALS)
def test_values_are_those_of_the_original(name):
    X, y = load(name, return_X_y=True)
    order = np.lexsort(np.c_[X, y].T) if name == "haberman" else slice(None)
    assert compute_checksum(X[order] + 0.0, y[order]) == ORIGINALS[name]


@pytest.mark.parametrize("name", NAMES)
def test_description_is_true(name):
    bunch = load(name, as_frame=True)
    text = " ".join(bunch.DESCR.split())
    assert "**Credit.**" in text
    shape = re.search(r"([\d,]+) rows, (\d+) features", text).groups()
    assert bunch.data.shape == tuple(map(parse_integer, shape))
    duplicates = re.search(r"(\d+) duplicate", text)
    assert bunch.frame.duplicated().sum() == (int(duplicates[1]) if duplicates else 0)
    assert np.isfinite(bunch.frame.to_numpy()).all()
    if bunch.target.dtype.kind == "i":
        for label, class_name in enumerate(bunch.target_names):
            count = re.search(rf"{class_name} \({label}; ([\d,]+) rows\)", text)[1]
            assert (bunch.target == label).sum() == parse_integer(count)


def test_the_forms_agree():
    bunch, frames = load("heart"), load("heart", as_frame=True)
    X, y = load("heart", return_X_y=True, as_frame=True)
    assert list(X.columns) == bunch.feature_names
    assert bunch.frame is None
    pd.testing.assert_frame_equal(frames.frame, X.assign(disease=y))
    np.testing.assert_array_equal(frames.frame, np.c_[bunch.data, bunch.target])


def test_arrays_are_the_callers_own():
    X, y = load("yacht", return_X_y=True)
    X[:], y[:] = 0, 0
    assert load("yacht").data.any() and load("yacht").target.any()


def test_malignant_is_class_one_in_wdbc():
    np.testing.assert_array_equal(load("wdbc").target, 1 - load_breast_cancer().target)


@pytest.mark.parametrize("name", ["Sonar", "../sonar", None, ["sonar"]])
def test_unknown_name_lists_the_known_ones(name):
    with pytest.raises(ValueError, match=r"not known.*'sonar'"):
        load(name)
