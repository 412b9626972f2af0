"""The record of what produced a table of results."""

from collections.abc import Iterable, Mapping
from importlib.metadata import version
from platform import python_version
from typing import Any

from corrloss.study._storage.description import describe_value

_LIBRARIES = ["corrloss", "numba", "numpy", "pandas", "scikit-learn", "scipy"]


def build_manifest(protocol: Mapping[str, Any], extra_libraries: Iterable[str] = ()) -> dict:
    """An experiment's settings and the versions behind its numbers, ready for ``json.dumps``.

    Parameters
    ----------
    protocol : dict
        The settings. A function is recorded by its name, an estimator by its class and parameters,
        and a tuple or an array as a list.
    extra_libraries : sequence of str
        Distributions whose versions are recorded too, such as "torch".

    Returns
    -------
    manifest : dict
        With the keys "protocol" and "versions".
    """
    versions = {name: version(name) for name in [*_LIBRARIES, *extra_libraries]}
    return {
        "protocol": describe_value(protocol),
        "versions": {"python": python_version()} | versions,
    }
