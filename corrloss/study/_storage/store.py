"""A directory of finished folds. Every release must go on reading format 1:

manifest.json
    {"format": 1, "kind": "corrloss study", "protocol": {...}, "versions": {...}}
repeat-R.fold-K.MODEL.json, one for each finished fold of each model
    {"protocol": checksum of the manifest's, "rows": [{column: value}], "warnings": [...]}

All is UTF-8 JSON, with null for a missing number. MODEL is a checksum, so any name is safe.
Readers ignore keys that they do not know, so adding a key or a column needs no new format.
"""

import json
import os
import shutil
import uuid
import warnings
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from corrloss.study._storage.description import compute_checksum, has_conflict

FORMAT = 1
KIND = "corrloss study"
_IGNORED_FILE_PREFIXES = (".", "Thumbs.db", "desktop.ini")  # a directory of only these is empty


class RecordKey(NamedTuple):
    """Identifies a record: the results of one model on one fold."""

    repeat: int
    fold: int
    model: str


def get_record_key(record: dict) -> RecordKey:
    row = record["rows"][0]
    return RecordKey(row["repeat"], row["fold"], row["model"])


def build_results_table(records: list[dict], model_names: list[str]) -> pd.DataFrame:
    """The rows of `records`, in an order that does not depend on which finished first."""

    def get_sort_key(record: dict) -> tuple:
        key = get_record_key(record)
        return model_names.index(key.model), key

    return pd.DataFrame(
        [
            {name: np.nan if value is None else value for name, value in row.items()}
            for record in sorted(records, key=get_sort_key)
            for row in record["rows"]
        ]
    )


def write_atomically(path: Path, text: str) -> None:
    """After a kill or a power cut, `path` is complete or unchanged. A symlink stays one."""
    target = path.resolve()
    temporary_path = target.with_name(f".corrloss-unfinished-{uuid.uuid4().hex}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary_path.open("x", encoding="utf-8", newline="") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _read_json(path: Path) -> dict:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error


class ResultStore:
    def __init__(self, directory: str | os.PathLike) -> None:
        self.directory = Path(directory).expanduser()
        self.manifest_path = self.directory / "manifest.json"

    def read_manifest(self) -> dict:
        manifest = _read_json(self.manifest_path) if self.manifest_path.is_file() else None
        if not isinstance(manifest, dict) or manifest.get("kind") != KIND:
            raise ValueError(
                f"{self.directory} holds no corrloss study. A new study needs an empty directory."
            )
        if manifest["format"] > FORMAT:
            raise ValueError(f"{self.directory} has format {manifest['format']}. Upgrade corrloss.")
        return manifest

    def validate_manifest(self, manifest: dict) -> None:
        """Write `manifest` to an empty directory, or check that it matches the stored one."""
        file_names = (path.name for path in self.directory.glob("*"))
        is_empty = all(name.startswith(_IGNORED_FILE_PREFIXES) for name in file_names)
        if is_empty and not self.directory.is_file():
            write_atomically(self.manifest_path, json.dumps(manifest, indent=1) + "\n")
        stored = self.read_manifest()
        self._protocol_checksum = compute_checksum(stored["protocol"])  # for `write_record`
        changed_keys = [
            key
            for key, value in manifest["protocol"].items()
            if has_conflict(stored["protocol"].get(key), value)
        ]
        if changed_keys:
            self.raise_mismatch(f"other data or settings ({', '.join(changed_keys)})")
        if stored["versions"] != manifest["versions"]:
            message = f"{self.directory} was created with other versions: {stored['versions']}."
            warnings.warn(message, stacklevel=6)

    def raise_mismatch(self, description: str) -> NoReturn:
        raise ValueError(
            f"{self.directory} holds a study with {description}. Pass out= a new directory. "
            "read_results opens the old one."
        )

    def read_records(self) -> list[dict]:
        protocol_checksum = compute_checksum(self.read_manifest()["protocol"])
        records = []
        for path in sorted(self.directory.glob("repeat-*.json")):
            record = _read_json(path)
            if record.get("protocol") != protocol_checksum:
                raise ValueError(f"{path} belongs to another study. Move it out of this directory.")
            records.append(record)
        return records

    def write_record(self, record: dict) -> None:
        """Store a finished fold, after `validate_manifest`."""
        rows = [
            {name: None if pd.isna(value) else value for name, value in row.items()}
            for row in record["rows"]
        ]
        text = json.dumps(record | {"rows": rows, "protocol": self._protocol_checksum})
        repeat, fold, model = get_record_key(record)
        file_name = f"repeat-{repeat}.fold-{fold}.{compute_checksum(model)[:12]}.json"
        write_atomically(self.directory / file_name, text + "\n")
