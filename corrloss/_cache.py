"""A cache through which the candidates of a grid share their intermediate results."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import wraps
from typing import Any

MAX_CACHED_BYTES = 2**28


@dataclass(frozen=True, eq=False)
class ByIdentity[T]:
    """Wraps a value for use in a key, where it equals only the same object."""

    value: T

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByIdentity) and other.value is self.value


def make_key(*values: object) -> tuple:
    """A dictionary key for parameter values. Lists, arrays, dicts and callables go by identity."""
    return tuple(
        value if isinstance(value, Hashable) and not callable(value) else ByIdentity(value)
        for value in values
    )


def cache_by_arguments[Method: Callable](method: Method) -> Method:
    """Cache a method's results on its instance, keyed on all its positional arguments.

    The arguments are frozen specifications, and the method sees no other parameter, so a result
    is never stale. Each result counts as a float64 matrix (n, n), for n = `self.row_count`. The
    method's cache is cleared when its results exceed MAX_CACHED_BYTES.
    """
    attribute = f"_{method.__name__}_cache"

    @wraps(method)
    def cached_method(self: Any, *arguments: Hashable) -> object:
        cache = vars(self).setdefault(attribute, {})
        result = cache.get(arguments)
        if result is None:
            if 8 * self.row_count**2 * len(cache) > MAX_CACHED_BYTES:
                cache.clear()
            result = cache[arguments] = method(self, *arguments)
        return result

    return cached_method  # type: ignore[return-value]
