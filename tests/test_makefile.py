"""The Makefile's installation steps, with a stub in place of uv."""

import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
UV_STUB = """#!/bin/sh
echo "$@" >> calls.log
if [ "$1" = venv ]; then mkdir -p .venv; fi
if [ -e "fail-$1" ]; then echo "connection refused" >&2; exit 2; fi
"""


@pytest.fixture
def run_make(tmp_path):
    for name in ["Makefile", "pyproject.toml", "constraints.txt", ".python-version"]:
        shutil.copy(ROOT / name, tmp_path)
    stub = tmp_path / "uv"
    stub.write_text(UV_STUB)
    stub.chmod(0o755)

    def run(*arguments):
        command = ["make", *arguments, f"UV={stub}", "ENVIRONMENT=.venv"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("step", "message"),
    [("venv", "Could not create .venv with Python"), ("pip", "Could not install corrloss[site]")],
)
def test_a_failed_installation_names_its_cause_and_can_be_retried(
    run_make, tmp_path, step, message
):
    (tmp_path / f"fail-{step}").touch()
    failed = run_make(".venv/installed-site")
    assert failed.returncode != 0
    assert "connection refused" in failed.stderr
    assert message in failed.stderr
    (tmp_path / f"fail-{step}").unlink()
    assert run_make(".venv/installed-site").returncode == 0
    assert (tmp_path / "calls.log").read_text().splitlines()[-1].endswith("--editable .[site]")


def test_rendering_the_book_installs_no_pytorch(run_make):
    recipe = run_make("--dry-run", "book").stdout
    assert '".[site]"' in recipe
    assert "torch" not in recipe
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["site"]
    assert not [name for name in requirements if name.startswith(("torch", "corrloss"))]


def test_the_constraints_hold_no_addresses():
    assert "://" not in (ROOT / "constraints.txt").read_text("utf-8")
