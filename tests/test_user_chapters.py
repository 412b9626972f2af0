"""The chapters that need only the installed package, used as a reader would use them."""

import re
import subprocess
import sys
from pathlib import Path

import jupytext
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from corrloss.datasets import load
from corrloss.study import nested_cv, read_results, summarize, tune

OWN_DATA = Path(__file__).parents[1] / "notebooks" / "own_data.py"
SMALL_GRID = {"C": [1, 10], "gamma": ["1/d"], "similarity": ["gaussian"], "neighbor_mass": [2]}
TARGETS = {
    "two classes": lambda score: np.where(score > 0, "yes", "no"),
    "three classes": lambda score: pd.qcut(score, 3, ["None", "some", "much"]),
    "regression": lambda score: 1000 * score,
}


def make_raw_table(target, row_count=90):
    """Text, gaps and a column of names. The outcome follows the size, and one is unknown."""
    rng = np.random.default_rng(0)
    size, colour = rng.normal(size=row_count), rng.choice(["red", "green", ""], row_count)
    weight = np.where(
        rng.random(row_count) < 0.1, "?", rng.normal(size=row_count).round(2).astype(str)
    )
    table = pd.DataFrame(
        {"name": [f"row {i}" for i in range(row_count)], "size": size, "colour": colour}
    )
    table["weight"], table["outcome"] = weight, target(size)
    table.loc[0, "outcome"] = np.nan
    return table


def get_printed_text(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return " ".join("".join(output.get("text", "") for output in outputs).split())


def find_numbers(pattern, text):
    return [float(number) for number in re.findall(pattern, text)]


def count_figures(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return sum("image/png" in output.get("data", {}) for output in outputs)


@pytest.fixture(autouse=True)
def only_installed_packages(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture(scope="module")
def working_directory(tmp_path_factory):
    """Shared by all the tables, so that each run finds the files of the previous one."""
    directory = tmp_path_factory.mktemp("reader")
    (directory / "out").mkdir()
    (directory / "out" / "notes.txt").write_text("mine")
    return directory


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "separator"), [*zip(TARGETS, ",;\t", strict=True)])
def test_own_data_gives_a_verdict_a_plot_and_a_table(
    kind, separator, working_directory, run_chapter
):
    table = make_raw_table(TARGETS[kind])
    table.to_csv(
        working_directory / "shop.csv", sep=separator, index=False, encoding="utf-8-sig"
    )  # as Excel
    settings = {"path": "shop.csv", "target": "outcome", "folder": "out", "drop": ["name"]}
    notebook = run_chapter(
        "own_data", settings | {"options": {"grid": SMALL_GRID}}, cwd=working_directory
    )
    text = get_printed_text(notebook)
    saved = pd.read_csv(working_directory / "out" / "shop-summary.csv", index_col="loss")

    score, mean = saved.loc["standard", ["score", "mean"]]
    if kind == "regression":
        assert score == "rmse" and mean < 0.5 * table["outcome"].std()
    else:
        assert score == "accuracy" and mean > 0.8
    assert f"89 of 90 rows have a target. It has {table['outcome'].nunique()} distinct" in text
    assert f"The standard loss's {score} is {mean:.4g}." in text
    verdict = saved.loc["selected", "verdict"].capitalize()
    assert re.search(rf"{verdict}: [\w, ]*selected\..* Verdict: \w+", text)
    assert count_figures(notebook) == 1

    expected_files = {
        f"shop-{end}" for end in ["folds.csv", "summary.csv", "summary.tex", "differences.png"]
    }
    assert {file.name for file in (working_directory / "out").iterdir()} == expected_files | {
        "notes.txt"
    }
    assert (working_directory / "out" / "notes.txt").read_text() == "mine"
    folds = read_results(working_directory / "out" / "shop-folds.csv")
    assert folds.query("loss == 'standard'")[score].mean() == pytest.approx(mean)

    standard, smooth = find_numbers(r"([\d.]+) from the true function", text)
    assert smooth < standard, "knowing the batches did not help"


@pytest.mark.slow
def test_the_tour_runs_in_an_empty_directory(tmp_path, run_chapter):
    probe = [sys.executable, "-c", "import booktools"]
    assert b"No module named" in subprocess.run(probe, cwd=tmp_path, capture_output=True).stderr
    notebook = run_chapter("tour", cwd=tmp_path)
    text = get_printed_text(notebook)
    svm, network = find_numbers(r"test accuracy: ([\d.]+)", text)
    assert svm > 0.7 and network > 0.7
    standard, coupled, smooth = find_numbers(r"(\d+) points have an error", text)
    assert coupled < standard < smooth
    assert "density: no difference found" in text
    assert count_figures(notebook) == 1
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_the_dask_example_runs_as_it_is_written(tmp_path, monkeypatch):
    from distributed import LocalCluster

    prose = "\n".join(cell.source for cell in jupytext.read(OWN_DATA).cells)
    (example,) = (b for b in re.findall(r"```python\n(.*?)```", prose, re.DOTALL) if "dask" in b)
    table = make_raw_table(TARGETS["two classes"]).dropna(subset="outcome")
    X, y, settings = table[["size", "colour"]], table["outcome"], {"grid": SMALL_GRID}
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    loopback["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    monkeypatch.chdir(tmp_path)
    with LocalCluster(n_workers=1, processes=False, protocol="tcp", **loopback) as cluster:
        names = {"address": cluster.scheduler_address, "X": X, "y": y, "settings": settings}
        exec(example, names)
        assert cluster.workers[0].state.executed_count >= 5

    scores = ["loss", "fold", "accuracy", "params"]
    assert_frame_equal(names["results"][scores], nested_cv(X, y, **settings)[scores])
    assert_frame_equal(read_results("folds")[scores], names["results"][scores])


def load_through_chapter(path, **parameters):
    """X and y, as the loading cell of the chapter on one's own data gives them."""
    (source,) = (
        cell.source for cell in jupytext.read(OWN_DATA).cells if "read_csv(" in cell.source
    )
    names = {"path": path, "target": "outcome", "drop": [], "group": None}
    names |= {"reading": {}, "options": {}} | parameters
    exec(source, names)
    return names["X"].join(names["y"])


CLEAN_CSV = "size,plan,outcome\n1.5,None,yes\n,Élan,no\n2.25,,no\n3.5,basic,yes\n"


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN_CSV.replace("\n,", f"\n{gap},") for gap in ["#N/A", "n/a", "null"]),
        CLEAN_CSV.replace(",", ", "),
        CLEAN_CSV.replace("size,plan,outcome", "size ,plan ,outcome "),
        CLEAN_CSV.replace("basic,yes", "basic, yes "),
        CLEAN_CSV.replace(",", ";").replace("\n", "\r\n"),
    ],
)
def test_a_variant_of_a_csv_file_gives_the_clean_table(text, tmp_path):
    (tmp_path / "table.csv").write_bytes(text.encode())
    expected = {
        "size": [1.5, np.nan, 2.25, 3.5],
        "plan": ["None", "Élan", np.nan, "basic"],
        "outcome": ["yes", "no", "no", "yes"],
    }
    assert_frame_equal(load_through_chapter(tmp_path / "table.csv"), pd.DataFrame(expected))


@pytest.mark.parametrize("text", ["", "\n\n", "size,outcome\n"])
def test_a_file_without_rows_names_its_remedy(text, tmp_path):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(ValueError, match=r"(is empty|has no rows).*`path`"):
        load_through_chapter(tmp_path / "table.csv")


def test_a_row_of_units_names_its_remedy(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(CLEAN_CSV.replace("outcome\n", "outcome\ncm,,\n"), encoding="utf-8")
    table = load_through_chapter(path)
    with pytest.raises(ValueError, match=r"skiprows=\[1\] for a row of units"):
        nested_cv(table[["size"]], table["outcome"])
    assert load_through_chapter(path, reading={"skiprows": [1]})["size"].dtype == float


def test_another_encoding_names_its_remedy_and_drop_takes_one_name(tmp_path):
    path = tmp_path / "table.csv"
    path.write_bytes(CLEAN_CSV.encode("cp1252"))
    with pytest.raises(ValueError, match="Set `reading`"):
        load_through_chapter(path)
    table = load_through_chapter(path, reading={"encoding": "cp1252"}, drop="plan")
    assert table.columns.tolist() == ["size", "outcome"]


@pytest.mark.parametrize(
    ("losses", "expected"),
    [(["coupled", "selected"], {"standard", "coupled"}), (["coupled"], {"standard"})],
)
def test_own_data_deploys_a_method_that_it_scored(losses, expected):
    (source,) = (cell.source for cell in jupytext.read(OWN_DATA).cells if "= tune(" in cell.source)
    X, y = load("heart", return_X_y=True)
    # With so small a C, the losses that grow with the neighbour mass would win.
    options = {"losses": losses, "grid": SMALL_GRID | {"C": [0.01], "neighbor_mass": [8]}}
    assert tune(X, y, grid=options["grid"]).best_params_["loss"] not in expected
    summary = summarize(nested_cv(X, y, **options))
    names = {"X": X, "y": y, "options": options, "settings": options}
    names |= {"standard": summary.iloc[0], "compared": summary[1:].set_index("loss")}
    exec(source, names)
    assert names["model"].best_params_["loss"] in expected
