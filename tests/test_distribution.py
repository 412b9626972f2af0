"""Install the package into new environments outside the clone, and run the README's example.

These tests download Python versions and libraries, so only `make test-install` runs them.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
DEFAULT_PYTHON = (ROOT / ".python-version").read_text("utf-8").strip()
LATEST_PYTHON = "3.15"
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
NETWORK_EXAMPLE = """
from corrloss.nn import CorrelatedMLPClassifier
assert CorrelatedMLPClassifier(random_state=0).fit(X, y).score(X, y) > 0.8
"""
CONIC_EXAMPLE = """
from corrloss import CorrelatedSVC
assert CorrelatedSVC(loss="smooth", solver="conic").fit(X[:40], y[:40]).objective_ > 0
"""
PICKLE_EXAMPLE = """
import pickle, sys, numpy, pandas
record = pickle.load(open(sys.argv[1], "rb"))
outputs = record["model"].decision_function(pandas.DataFrame(record["rows"]))
numpy.testing.assert_allclose(outputs, record["outputs"]["decision_function"])
"""


def run_command(*command, cwd):
    result = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def source_urls(tmp_path_factory):
    """The URLs of a git repository with the working tree's package, and of its wheel."""
    repository, wheel_directory = map(tmp_path_factory.mktemp, ["repository", "wheels"])
    for name in ["pyproject.toml", "README.md", "LICENSE", ".gitignore"]:
        shutil.copy(ROOT / name, repository)
    shutil.copytree(ROOT / "corrloss", repository / "corrloss")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in [["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Test"]]:
        run_command(*git, *arguments, cwd=repository)
    build = ["build", "--wheel", "--python", DEFAULT_PYTHON, "--out-dir", wheel_directory]
    run_command(find_uv_bin(), *build, cwd=repository)
    (wheel,) = wheel_directory.glob("*.whl")
    return {"git": f"git+{repository.as_uri()}", "wheel": wheel.as_uri()}


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize(
    ("python_version", "extras"), [(DEFAULT_PYTHON, "nn,conic"), (LATEST_PYTHON, "nn")]
)
def test_the_installed_package_runs_the_readme_example(
    source_urls, tmp_path, source, python_version, extras
):
    environment = tmp_path / "environment"
    requirement = f"corrloss[{extras}] @ {source_urls[source]}"
    run_command(find_uv_bin(), "venv", "--python", python_version, environment, cwd=tmp_path)
    run_command(find_uv_bin(), "pip", "install", "--python", environment, requirement, cwd=tmp_path)
    code = "\n".join([*EXAMPLES, NETWORK_EXAMPLE, CONIC_EXAMPLE if "conic" in extras else ""])
    code += "import corrloss; print(corrloss.__file__)"
    python = environment / "bin" / "python"
    output = run_command(python, "-W", "error::DeprecationWarning", "-c", code, cwd=tmp_path)
    assert "verdict" in output
    assert f"{environment}/lib/python{python_version}/" in output
    shutil.rmtree(environment)  # several GB with PyPI's torch


def test_a_released_adaboost_pickle_opens_with_its_own_scikit_learn(source_urls, tmp_path):
    environment = tmp_path / "environment"
    requirements = [f"corrloss @ {source_urls['wheel']}", "scikit-learn==1.9.1"]
    run_command(find_uv_bin(), "venv", "--python", DEFAULT_PYTHON, environment, cwd=tmp_path)
    run_command(find_uv_bin(), "pip", "install", "-p", environment, *requirements, cwd=tmp_path)
    path = ROOT / "tests" / "released" / "scikit_learn_1_9" / "tune_adaboost.pickle"
    run_command(environment / "bin" / "python", "-c", PICKLE_EXAMPLE, path, cwd=tmp_path)
