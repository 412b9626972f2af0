"""The package as a stranger gets it: a wheel, outside the checkout, without the extras."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest
from uv import find_uv_bin

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]

WITHOUT_EXTRAS = """
import sys

class Missing:
    def find_spec(self, name, path=None, target=None):
        if name in ("torch", "cvxpy"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Missing())
"""

HEART = """
from sklearn.preprocessing import scale
from corrloss import CorrelatedSVC
from corrloss.datasets import NAMES, load
from corrloss.study import nested_cv

X, y = load("heart", return_X_y=True)
X, y = scale(X[:90]), y[:90]
"""


def run_uv(*arguments):
    command = [find_uv_bin(), *map(str, arguments), "--python", sys.executable, "--offline", "-q"]
    subprocess.run(command, check=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A read-only folder with the wheel installed in it."""
    source, wheels, site = map(tmp_path_factory.mktemp, ["source", "wheels", "site"])
    for name in ["pyproject.toml", "README.md", "LICENSE"]:
        shutil.copy(ROOT / name, source)
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "corrloss", source / "corrloss", ignore=caches)
    run_uv("build", source, "--wheel", "--no-build-isolation", "--out-dir", wheels)
    run_uv("pip", "install", *wheels.glob("*.whl"), "--no-deps", "--target", site)
    folders = [site, *(path for path in site.rglob("*") if path.is_dir())]
    for folder in folders:
        # Permissions do not bind root, but a file in the way of the cache folder does.
        (folder / "__pycache__").touch()
        folder.chmod(0o555)
    yield site
    for folder in folders:
        folder.chmod(0o755)


def run(site, code):
    """Run `code` against the installed copy, with no home folder to cache in either."""
    nowhere = str(site / "__pycache__")
    env = os.environ | {"PYTHONPATH": str(site), "HOME": nowhere, "XDG_CACHE_HOME": nowhere}
    code += f"\nimport corrloss; assert corrloss.__file__.startswith({str(site)!r})"
    return subprocess.run(
        [sys.executable, "-c", code], cwd=site.parent, env=env, capture_output=True, text=True
    )


def test_the_licence_covers_the_data_in_the_wheel_and_ships_their_terms(site):
    (wheel,) = distributions(path=[str(site)])
    files = wheel.metadata.get_all("License-File")
    terms = "\n".join(wheel.read_text(f"licenses/{name}") for name in files)
    assert "Redistribution and use in source and binary forms" in terms
    entries = dict(re.findall(r"^## (\w+)$([^#]*)", terms, re.MULTILINE))
    licences = {"CC BY 4.0": "CC-BY-4.0", "no stated licence": "LicenseRef-KEEL-no-stated-licence"}
    needed = {"BSD-3-Clause"}
    for path in (site / "corrloss" / "datasets" / "data").glob("*.csv*"):
        entry = " ".join(entries.get(path.name.partition(".")[0], "").split())
        stated = {licences[words] for words in licences if words in entry}
        assert stated, f"the wheel has no terms for {path.name}"
        needed |= stated
    assert set(wheel.metadata["License-Expression"].split(" AND ")) == needed


def test_data_svm_and_study_work_without_the_extras(site):
    code = """
assert all(load(name).DESCR.startswith(name) for name in NAMES)
assert CorrelatedSVC().fit(X, y).score(X, y) > 0.85
results = nested_cv(X, y, models=["svm"], losses=["standard", "coupled"], outer_cv=2, inner_cv=2)
assert len(results) == 4 and results["accuracy"].mean() > 0.65
"""
    result = run(site, WITHOUT_EXTRAS + HEART + code)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("code", "extra"),
    [
        ("import corrloss.nn", "nn"),
        ("nested_cv(X, y, models=['mlp'], losses=['standard'])", "nn"),
        ("CorrelatedSVC(loss='smooth', solver='conic').fit(X, y)", "conic"),
    ],
)
def test_the_rest_names_its_extra(site, code, extra):
    error = run(site, WITHOUT_EXTRAS + HEART + code).stderr.splitlines()[-1]
    assert error.startswith("ImportError") and f"corrloss[{extra}]" in error


def test_import_loads_neither_torch_nor_cvxpy(site):
    result = run(site, HEART + "import sys; assert not {'torch', 'cvxpy'} & set(sys.modules)")
    assert result.returncode == 0, result.stderr
