"""The API page names what the package exports, and all that the book's own code imports."""

import ast
import re
from importlib import import_module
from inspect import ismodule
from pathlib import Path
from pkgutil import resolve_name

import pytest

import corrloss

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "book" / "api.md").read_text("utf-8")
# What has a directive of its own, or stands in the prose as `corrloss.name`.
DOCUMENTED = set(re.findall(r"(?:auto\w+:: |`)(corrloss(?:\.\w+)+)", PAGE))


def find_imports(source):
    """The dotted names that this code takes from corrloss."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.Attribute) and re.fullmatch(r"[\w.]+", ast.unparse(node)):
            names.add(ast.unparse(node))
    return {name for name in names if name.startswith("corrloss.")}


def find_undocumented(names):
    """A module may be used to reach a documented name, and so may that name's attributes."""
    return {
        name
        for name in names
        if not any(
            f"{name}.".startswith(f"{known}.") or known.startswith(f"{name}.")
            for known in DOCUMENTED
            if not ismodule(resolve_name(known))
        )
    }


@pytest.mark.parametrize("package", ["corrloss", "corrloss.nn", "corrloss.study"])
def test_every_export_is_on_the_page(package):
    source = Path(import_module(package).__file__).read_text("utf-8")
    # corrloss.nn also imports the check that PyTorch is installed.
    names = find_imports(source) - {"corrloss._validation.import_optional"}
    exported = {f"{package}.{name.rpartition('.')[2]}" for name in names}
    assert exported and not exported - DOCUMENTED


def test_the_chapters_and_experiments_use_only_names_on_the_page():
    sources = {path: path.read_text("utf-8") for path in (ROOT / "notebooks").rglob("*.py")}
    used = {
        path.relative_to(ROOT): find_undocumented(find_imports(code))
        for path, code in sources.items()
    }
    assert used and not {path: names for path, names in used.items() if names}


@pytest.mark.parametrize(
    "code",
    [
        "from corrloss.nn.stack import batches",
        "from corrloss.study import _folds",
        "import corrloss.svm.solvers.mm",
        "import corrloss; corrloss.losses.Coupling",
    ],
)
def test_a_private_name_would_be_noticed(code):
    assert find_undocumented(find_imports(code))


@pytest.mark.parametrize(
    ("file", "pattern"),
    [
        ("CITATION.cff", r"^version: (\S+)"),
        ("book/citing.md", r"package, version ([\d.]+)"),
        ("CHANGELOG.md", r"^## (\S+)"),
    ],
)
def test_the_version_is_the_same_everywhere(file, pattern):
    stated = re.search(pattern, (ROOT / file).read_text("utf-8"), re.MULTILINE)
    assert stated[1] == corrloss.__version__
