"""The format version of pickled models. Format 1, of version 0.3.0, did not record its number."""

from sklearn.base import BaseEstimator

PICKLE_FORMAT = 2
_FORMAT_KEY = "_corrloss_format"


class VersionedEstimator(BaseEstimator):
    """An estimator whose pickles record their format, and are migrated when they are loaded."""

    def __getstate__(self) -> dict:
        return super().__getstate__() | {_FORMAT_KEY: PICKLE_FORMAT}

    def __setstate__(self, state: dict) -> None:
        state = state.copy()
        stored_format = state.pop(_FORMAT_KEY, 1)
        if stored_format > PICKLE_FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was pickled in format {stored_format}, and this "
                f"version reads formats up to {PICKLE_FORMAT}. Upgrade corrloss."
            )
        super().__setstate__(state)
        if stored_format < PICKLE_FORMAT:
            self._migrate_state(stored_format)

    def _migrate_state(self, stored_format: int) -> None:
        """Convert the attributes that were just loaded from an older format."""
