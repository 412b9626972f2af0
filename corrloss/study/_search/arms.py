"""An arm is one method that a study tunes and scores: one row of results for each outer fold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sklearn.base import BaseEstimator
from sklearn.model_selection import ParameterGrid

from corrloss._base.estimator import CorrelatedEstimator
from corrloss._cache import make_key
from corrloss.losses import LOSSES

type Grid = Mapping[str, Sequence] | Sequence[Mapping[str, Sequence]]


@dataclass(eq=False)
class Arm:
    """One method in a study, for the argument `arms` of :func:`nested_cv`.

    Parameters
    ----------
    model, name : str
        For the results' columns `model` and `loss`. By default :func:`summarize` compares an arm
        with the one named "standard" in its model.
    estimator : scikit-learn estimator
        The arms of a model that hold the same object share the work of their searches.
    grid : dict or list of dicts
        The candidates, as for ``GridSearchCV``.
    """

    model: str
    name: str
    estimator: BaseEstimator
    grid: Grid

    @cached_property
    def candidates(self) -> list[dict]:
        """Each combination of the grid's values, as a dict of parameters."""
        return list(ParameterGrid(self.grid))

    @cached_property
    def loss_parameter(self) -> str | None:
        """The name of the estimator's loss parameter, such as "loss" or "step__loss", or None."""
        return find_loss_parameter(self.estimator)

    @cached_property
    def losses(self) -> list:
        """The distinct losses that the candidates set."""
        losses = (params.get(self.loss_parameter) for params in self.candidates)
        return list({make_key(loss): loss for loss in losses}.values())

    @property
    def uses_torch(self) -> bool:
        """Whether it holds a CorrelatedMLPClassifier. An isinstance test would import torch."""
        estimators = get_nested_estimators(self.estimator).values()
        return any(hasattr(estimator, "batch_errors") for estimator in estimators)

    @property
    def uses_same_group(self) -> bool:
        """Whether some candidate builds F with similarity="same_group"."""
        defaults = self.estimator.get_params()
        return any(
            params.get(name, defaults[name]) == "same_group"
            for name in find_parameters(self.estimator, "similarity")
            for params in self.candidates
        )

    def filter_candidates(self, predicate: Callable[[dict], bool]) -> Arm:
        """A copy with the candidates that satisfy `predicate`; with all of them, if none does."""
        candidates = list(filter(predicate, self.candidates)) or self.candidates
        grid = [{name: [value] for name, value in params.items()} for params in candidates]
        return replace(self, grid=grid)

    def check_candidates(self, candidates: list[dict], row_count: int) -> None:
        """Raise what a fit of the estimator to `row_count` rows would raise for any candidate."""
        unknown_names = set().union(*candidates) - self.estimator.get_params().keys()
        if unknown_names:
            raise ValueError(
                f"The grid of {self.model!r} has {sorted(unknown_names)}, which its estimator "
                "does not take. Remove them from the grid."
            )
        for prefix, estimator in get_nested_estimators(self.estimator).items():
            if isinstance(estimator, CorrelatedEstimator):
                own_candidates = [_select_prefixed(params, prefix) for params in candidates]
                estimator.make_variants(own_candidates, row_count)


def _select_prefixed(params: dict, prefix: str) -> dict:
    return {name.removeprefix(prefix): params[name] for name in params if name.startswith(prefix)}


def get_nested_estimators(estimator: BaseEstimator) -> dict[str, BaseEstimator]:
    """The estimator and those nested in it, by the prefix of their parameters, such as "step__"."""
    params = estimator.get_params().items()
    nested = {f"{name}__": value for name, value in params if isinstance(value, BaseEstimator)}
    return {"": estimator} | nested


def find_parameters(estimator: BaseEstimator, name: str) -> list[str]:
    """The full names of the parameters called `name`, at any depth."""
    return [key for key in estimator.get_params() if key.rpartition("__")[2] == name]


def set_parameters(estimator: BaseEstimator, name: str, value: object) -> None:
    """Set every parameter called `name`, at any depth."""
    estimator.set_params(**dict.fromkeys(find_parameters(estimator, name), value))


def find_loss_parameter(estimator: BaseEstimator) -> str | None:
    """The parameter that takes this package's losses. scikit-learn's `loss` parameters do not."""
    for prefix, nested in get_nested_estimators(estimator).items():
        loss = nested.get_params(deep=False).get("loss")
        if isinstance(nested, CorrelatedEstimator) or (isinstance(loss, str) and loss in LOSSES):
            return f"{prefix}loss"
    return None
