"""Settings and data as plain JSON that is the same in every process, and the comparison of two."""

import hashlib
import json
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np


def describe_value(value: Any) -> Any:
    """`value` in lists, dicts, numbers and text. A function is only its name."""
    if isinstance(value, str | int | float | None):
        return value
    if hasattr(value, "__name__"):
        return value.__name__
    if isinstance(value, Mapping):
        return {str(key): describe_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [describe_value(item) for item in value]
    if isinstance(value, partial):
        return describe_value([value.func, value.args, value.keywords])
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return array.tolist() if array.dtype.kind in "biuf" else describe_value(array.tolist())
    params = value.get_params(deep=False) if hasattr(value, "get_params") else {}
    return {"class": type(value).__name__} | describe_value(params)


def compute_checksum(value: Any) -> str:
    """The SHA-256 of what `describe_value` sees in `value`."""
    text = json.dumps(describe_value(value), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _remove_code_checksums(text: str) -> str:
    """Format 1 allows a checksum after a function's name, as in "focal#0123456789ab"."""
    return re.sub(r"#[0-9a-f]{12}\b", "", text)


def has_conflict(old: Any, new: Any) -> bool:
    """Whether two descriptions conflict. A release may change a class's parameters."""
    if isinstance(old, dict) and isinstance(new, dict):
        if old.keys() != new.keys() and not new.keys() & {"class", "estimator"}:
            return True
        if old.get("calibrate") is True and new.get("calibrate") == "auto":
            old = old | {"calibrate": "auto"}  # the old default; a replay sees if it matters
        return any(has_conflict(old[key], new[key]) for key in old.keys() & new.keys())
    if isinstance(new, dict) and [*new] == ["class"]:  # an opaque object, which a replay judges
        return False
    if isinstance(old, list) and isinstance(new, list):
        return len(old) != len(new) or any(map(has_conflict, old, new, strict=False))
    return _remove_code_checksums(json.dumps(old)) != _remove_code_checksums(json.dumps(new))
