"""From a user's `models`, `losses` and `grid` to arms."""

import inspect
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone

from corrloss.losses import LossLike, Terms, loss_names, resolve_loss
from corrloss.similarity import resolve_similarity
from corrloss.study._search.arms import Arm, find_loss_parameter
from corrloss.study._search.search import Search, SwarmSearch
from corrloss.study.grids import FAMILIES, GRIDS

SIMILARITY_PARAMETERS = tuple(inspect.signature(resolve_similarity).parameters)
SVM_FAMILIES = {"classification": "svm", "regression": "svr"}
# These model names mean the SVM family of the task, with this search.
_SVM_SEARCHES = {"svm": Search, "svm-pso": SwarmSearch}


class LossSet(NamedTuple):
    losses: dict[str, LossLike]  # to search, with "standard" first
    arm_names: list[str]  # to report: names of `losses`, and "selected"


class Model(NamedTuple):
    """One resolved entry of `models`."""

    name: str
    estimator: BaseEstimator
    grid: list[dict]
    search_class: type[Search]

    def build_arms(self, loss_set: LossSet) -> list[Arm]:
        """An arm for each name. That of "selected" has the candidates of all the losses."""
        loss_parameter = find_loss_parameter(self.estimator)
        if loss_parameter is None or any(loss_parameter in subgrid for subgrid in self.grid):
            return [Arm(self.name, "standard", self.estimator, self.grid)]
        grids = {
            name: self._build_loss_grid(loss_parameter, loss)
            for name, loss in loss_set.losses.items()
        }
        grids["selected"] = [subgrid for grid in grids.values() for subgrid in grid]
        return [Arm(self.name, name, self.estimator, grids[name]) for name in loss_set.arm_names]

    def _build_loss_grid(self, loss_parameter: str, loss: LossLike) -> list[dict]:
        """The model's grid for one loss. The standard loss drops the parameters of F."""
        unused_names = []
        if resolve_loss(loss).is_standard:
            prefix = loss_parameter.removesuffix("loss")
            unused_names = [prefix + name for name in SIMILARITY_PARAMETERS]
        overrides = {loss_parameter: [loss]} | self.search_class.get_loss_overrides(loss)
        return [
            {name: subgrid[name] for name in subgrid if name not in unused_names} | overrides
            for subgrid in self.grid
        ]


def is_single_value(value: Any) -> bool:
    """Whether `value` is one model or loss, and not a collection of them. Terms is a tuple."""
    return isinstance(value, str | Terms) or not np.iterable(value)


def collect_named_values(values: Any, argument_name: str) -> dict[str, Any]:
    """A name, a dict, or a list of names, functions and dicts, as one dict."""
    if is_single_value(values) or isinstance(values, Mapping):
        values = [values]
    named_values: dict[str, Any] = {}
    for item in values:
        default_name = repr(item) if isinstance(item, Terms) else getattr(item, "__name__", item)
        entries = item if isinstance(item, Mapping) else {default_name: item}
        for name, value in entries.items():
            if not isinstance(name, str) or not name or name in named_values:
                raise ValueError(
                    f"Each of {argument_name} needs a name of its own, and {name!r} is not one. "
                    "Give a dict from names to values."
                )
            named_values[name] = value
    return named_values


def resolve_losses(losses: Any, has_classes: bool) -> LossSet:
    """Validate a user's `losses`. If it lists only "selected", all built-in losses are searched."""
    built_in: dict[str, LossLike] = {name: name for name in loss_names(classes=has_classes)}
    given = collect_named_values([*built_in, "selected"] if losses is None else losses, "losses")
    searched = {"standard": "standard"} | given
    arm_names = list(searched)
    selected = searched.pop("selected", "selected")  # another value is a user's loss of that name
    resolved = {name: resolve_loss(loss, classes=has_classes) for name, loss in searched.items()}
    if selected != "selected" or not resolved["standard"].is_standard:
        raise ValueError("The names 'standard' and 'selected' are reserved. Rename your loss.")
    return LossSet(built_in if arm_names == ["standard", "selected"] else searched, arm_names)


def resolve_models(models: Any, grid: Any, task: str) -> list[Model]:
    """`grid` has overrides: by parameter for all built-in models, or by model."""
    grid = grid or {}
    if not isinstance(grid, Mapping):
        raise ValueError("grid must be a dict, such as {'C': [1, 10]} or {'svm': {'C': [1, 10]}}.")
    if "loss" in grid:
        raise ValueError("Choose losses with losses=, not in grid.")
    named_models = collect_named_values(models, "models")
    known_keys = set().union(named_models, FAMILIES, _SVM_SEARCHES, *GRIDS.values())
    resolved = []
    for name, value in named_models.items():
        if isinstance(value, str) and value in _list_built_in_models(task):
            model = _resolve_built_in_model(name, value, grid, task)
            known_keys |= model.grid[0].keys()
        else:
            model = _resolve_user_model(name, value, grid, task)
        resolved.append(model)
    if unknown_keys := sorted(grid.keys() - known_keys):
        raise ValueError(
            f"grid has {unknown_keys}: neither a model nor a built-in model's parameter. "
            f"Use keys from {sorted(known_keys)}."
        )
    return resolved


def _list_built_in_models(task: str) -> list[str]:
    family_names = [name for name, family in FAMILIES.items() if family.task == task]
    return list(dict.fromkeys([*family_names, *_SVM_SEARCHES]))


def _resolve_built_in_model(name: str, value: str, overrides: Mapping, task: str) -> Model:
    family_name = SVM_FAMILIES[task] if value in _SVM_SEARCHES else value
    estimator = resolve_name(FAMILIES[family_name].estimator)()
    parameter_names = estimator.get_params().keys()
    grid = GRIDS[family_name] | {key: overrides[key] for key in overrides if key in parameter_names}
    aliases = ["svm"] if family_name == SVM_FAMILIES[task] else []
    for key in [*aliases, family_name, name]:  # the most specific comes last
        grid |= overrides.get(key, {})
    return Model(name, estimator, [grid], _SVM_SEARCHES.get(value, Search))


def _resolve_user_model(name: str, value: Any, overrides: Mapping, task: str) -> Model:
    if not (isinstance(value, tuple | list) and len(value) == 2 and hasattr(value[0], "fit")):
        raise ValueError(
            f"models has {value!r}. For {task}, use {_list_built_in_models(task)}, or give a name "
            "and a pair (estimator, grid) in a dict."
        )
    estimator, grid = value
    subgrids = [grid or {}] if not grid or isinstance(grid, Mapping) else grid
    merged_grid = [dict(subgrid) | overrides.get(name, {}) for subgrid in subgrids]
    return Model(name, clone(estimator), merged_grid, Search)
