"""Reading and writing the tables in notebooks/results, each of which has a JSON manifest."""

import json
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from corrloss.study import build_manifest, read_results, write_table

RESULTS_DIRECTORY = Path(__file__).parents[1] / "results"

# A table, and the settings that determine it.
type ExperimentResult = tuple[pd.DataFrame, Mapping[str, object]]


def write_result(name: str, table: pd.DataFrame, settings: Mapping[str, object]) -> None:
    """Write `table` to NAME.csv, and `settings` and the library versions to NAME.json."""
    manifest = {"rows": len(table), **build_manifest(settings, extra_libraries=["torch"])}
    text = json.dumps(manifest, indent=1)
    write_table(table, RESULTS_DIRECTORY / f"{name}.csv")
    (RESULTS_DIRECTORY / f"{name}.json").write_text(text + "\n", "utf-8")


def read_result(name: str) -> pd.DataFrame:
    """Read the stored table NAME.csv."""
    return read_results(RESULTS_DIRECTORY / f"{name}.csv")
