"""What version 0.3.0 documented still exists, and what it stored still opens."""

import inspect
import pickle
import shutil
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from released_cases import DIRECTORY, GRID, STUDIES, compute_outputs
from sklearn.base import clone

from corrloss.nn import CorrelatedMLPClassifier
from corrloss.study import GRIDS, nested_cv, read_results

# The fixtures were written with an older scikit-learn.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

NAME_LINES = (DIRECTORY / "names.txt").read_text("utf-8").splitlines()
RELEASED_NAMES = {line.split()[0]: line.split()[1:] for line in NAME_LINES if line[0] != "#"}
MODEL_PATHS = sorted((DIRECTORY / "models").glob("*.pickle"))


@pytest.mark.parametrize("name", RELEASED_NAMES)
def test_a_released_name_exists_with_its_parameters(name):
    released_object, expected = resolve_name(name), RELEASED_NAMES[name]
    if expected:
        parameters = [key for key in inspect.signature(released_object).parameters if key != "self"]
        positional = [key for key in expected if not key.startswith("*")]
        assert parameters[: len(positional)] == positional
        assert {key.removeprefix("*") for key in expected} <= set(parameters)


def load_record(path):
    record = pickle.loads(path.read_bytes())
    rows = record["rows"]
    features = pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows)
    return record["model"], features, record["outputs"]


def test_no_released_model_is_missing():
    assert len(MODEL_PATHS) == 16


@pytest.mark.parametrize("path", MODEL_PATHS, ids=lambda path: path.stem)
def test_a_released_pickle_predicts_as_it_did(path):
    model, features, expected = load_record(path)
    for candidate in (model, pickle.loads(pickle.dumps(model))):
        outputs = compute_outputs(candidate, features)
        assert outputs.keys() == expected.keys()
        for method, values in outputs.items():
            if np.asarray(values).dtype.kind == "f":
                assert_allclose(values, expected[method], rtol=1e-9, atol=1e-12)
            else:
                assert_array_equal(values, expected[method])


@pytest.mark.parametrize("path", MODEL_PATHS, ids=lambda path: path.stem)
def test_a_released_pickle_has_every_current_parameter(path):
    model, _, _ = load_record(path)
    assert clone(model).get_params().keys() == model.get_params().keys()


MLP_GRID = {name: GRID[name] for name in GRIDS["mlp"]}
# The arguments that CHANGELOG.md tells the owner of such a study to change.
UPGRADE_STEPS = {
    "network_own_loss": {"models": {"mlp": (CorrelatedMLPClassifier(calibrate=True), MLP_GRID)}},
}


@pytest.mark.filterwarnings("ignore:.*other versions")
@pytest.mark.parametrize("name", UPGRADE_STEPS)
def test_a_released_study_is_refused_without_its_upgrade_step(name, tmp_path):
    directory = shutil.copytree(DIRECTORY / "studies" / name, tmp_path / name)
    stored = read_results(directory)
    with pytest.raises(ValueError, match=r"other scores than 'mlp' gives now.*CHANGELOG"):
        nested_cv(**STUDIES[name], out=directory, repeats=2)
    assert_frame_equal(read_results(directory), stored)


@pytest.mark.filterwarnings("ignore:.*other versions")
@pytest.mark.parametrize("name", STUDIES)
def test_a_released_study_directory_opens_and_resumes(name, tmp_path):
    directory = shutil.copytree(DIRECTORY / "studies" / name, tmp_path / name)
    stored = read_results(directory)
    resumed = nested_cv(**STUDIES[name] | UPGRADE_STEPS.get(name, {}), out=directory, repeats=2)
    first_repeat = resumed.query("repeat == 0").reset_index(drop=True)
    assert_frame_equal(first_repeat[stored.columns], stored)
    assert set(resumed["repeat"]) == {0, 1}
