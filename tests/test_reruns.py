"""The theory chapters at a reader's settings: every check holds, and stale prose is only noted."""

from pathlib import Path

import nbformat
import pytest

pytestmark = pytest.mark.slow

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
NOTE = "The text does not apply"
FEW_REPEATS = {"choice_repeats": 4, "nested_repeats": 3}
SMALL_REGRESSION = {"batches": 6, "batch_size": 5, "draws": 1}

# A chapter, its other settings, and a claim of its text that they make false, if we know of one.
RERUNS = [
    ("generalisation", {"seed": 20, "width": 0.1, "delta": 0.2, "gamma": 3, **FEW_REPEATS}, None),
    ("similarity", {"dataset": "haberman", "mass": 30, "class_masses": [1]}, "both classes"),
    ("losses", {"seed": 1, "n": 16, "mass": 4, "C": 10}, None),
    ("svm_dual", {"C": 4, "mass": 2}, None),
    ("svm_dual", {"C": 10, "mass": 3}, None),
    ("svm_dual", {"C": 0.5, "mass": 2}, None),
    (
        "svr_dual",
        {"seed": 1, "n": 16, "C": 100, "epsilon": 0, "mass": 1},
        "ignores the lone target",
    ),
    (
        "why",
        {"seed": 1, "problems": 4, "C": 10, "network_mass": 2, "shared": 0, **SMALL_REGRESSION},
        "under shared noise both models gain",
    ),
]


def get_output_lines(notebook):
    """The lines that the cells printed, or displayed as Markdown."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    texts = (out.get("text") or out.get("data", {}).get("text/markdown", "") for out in outputs)
    return [line for text in texts for line in text.splitlines()]


def get_check_lines(notebook):
    return [line for line in get_output_lines(notebook) if line.startswith(("✓", "–"))]


@pytest.mark.parametrize(
    ("name", "settings", "stale_claim"), RERUNS, ids=[row[0] for row in RERUNS]
)
def test_a_chapter_runs_at_other_settings(run_chapter, name, settings, stale_claim):
    notebook = run_chapter(name, settings)
    lines = get_output_lines(notebook)
    checks = get_check_lines(notebook)
    stored_checks = get_check_lines(nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4))
    assert len(checks) >= len(stored_checks) - 1 > 0  # one check may not apply at some settings
    assert set(checks) - set(stored_checks)  # the settings reached the computation
    if stale_claim:
        assert any(NOTE in line and stale_claim in line for line in lines)


def test_a_setting_that_a_chapter_lacks_is_not_silently_ignored(run_chapter):
    with pytest.raises(AssertionError, match="no such settings"):
        run_chapter("svr_dual", {"sead": 1})
