"""How this package compiles with numba."""

from collections.abc import Callable
from typing import Any

import numba

# Reordering lets loops vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "nsz"},
    "error_model": "numpy",
    "nogil": True,
}


def jit(function: Callable) -> Callable:
    """Compile `function` on first use, and keep the machine code on disk where possible.

    It should fill arrays, not return them: Ctrl-C while numba returns one is a SystemError.
    """
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the installation nor the home directory is writable
        return numba.njit(**_OPTIONS)(function)
