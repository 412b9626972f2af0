"""The searches that a user's settings ask for, checked before anything is fitted."""

import copy
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.utils import get_tags

from corrloss._base.targets import ClassWeight
from corrloss.losses import coupling_matrix, resolve_loss
from corrloss.similarity import similarity_matrix
from corrloss.study._data.dataset import Dataset
from corrloss.study._data.folds import Fold
from corrloss.study._search.arms import Arm, find_parameters, set_parameters
from corrloss.study._search.fitting import accepts_side_info
from corrloss.study._search.models import SVM_FAMILIES, resolve_losses, resolve_models
from corrloss.study._search.scores import is_score_defined, resolve_scoring
from corrloss.study._search.search import Search


class SearchPlan:
    """The arms, and in `searches` a Search for each model's name. See `nested_cv`'s parameters."""

    def __init__(
        self,
        data: Dataset,
        folds: list[Fold],
        *,
        models: Any,
        losses: Any,
        grid: dict | None,
        scoring: str | Callable | None,
        class_weight: ClassWeight,
        arms: Sequence[Arm] = (),
    ) -> None:
        self.data = data
        self.scoring = resolve_scoring(scoring, data.classes)
        self.loss_set = resolve_losses(losses, has_classes=data.classes is not None)
        if models is None:
            models = [] if arms else SVM_FAMILIES[data.task]
        if data.has_group_labels:
            grid = {"similarity": ["same_group"], **(grid or {})}
        self.models = resolve_models(models, grid, data.task)
        self.user_arms = copy.deepcopy(list(arms))  # class_weight must not change the originals
        self.arms = [arm for model in self.models for arm in model.build_arms(self.loss_set)]
        self.arms += self.user_arms
        if class_weight is not None:
            self._set_class_weight(class_weight)
        self.searches = self._build_searches()
        self._check_arms(row_count=max(len(fold.outer[0]) for fold in folds))
        self._check_side_info()
        self._check_scoring(folds)

    def _set_class_weight(self, class_weight: ClassWeight) -> None:
        labels, classes = self.data.labels, self.data.classes
        if labels is None or classes is None:
            raise ValueError("class_weight needs classes, and this task is regression.")
        if isinstance(class_weight, dict):
            class_by_label = dict(zip(labels.tolist(), classes.tolist(), strict=True))
            weights = class_weight.items()
            class_weight = {class_by_label.get(label, label): weight for label, weight in weights}
        for arm in self.arms:
            set_parameters(arm.estimator, "class_weight", class_weight)
            if not find_parameters(arm.estimator, "class_weight"):
                warnings.warn(f"{arm.model!r} takes no class_weight.", stacklevel=5)

    def _build_searches(self) -> dict[str, Search]:
        search_classes = {model.name: model.search_class for model in self.models}
        searches = {}
        for name in dict.fromkeys(arm.model for arm in self.arms):
            model_arms = [arm for arm in self.arms if arm.model == name]
            searches[name] = search_classes.get(name, Search)(model_arms, self.data, self.scoring)
        return searches

    def _check_arms(self, row_count: int) -> None:
        """Raise what a refit to `row_count` rows, the largest training set, would raise."""
        if not self.arms:
            raise ValueError("models is empty, and so is arms. Pass at least one model or arm.")
        keys = [(arm.model, arm.name) for arm in self.arms]
        if duplicates := sorted({key for key in keys if keys.count(key) > 1}):
            raise ValueError(
                f"Several arms have the same model and name, {duplicates}. Rename them."
            )
        for arm in self.arms:
            self._check_accepts_encoded_features(arm.model, arm.estimator)
            search = self.searches[arm.model]
            refit_candidates = [search.get_refit_params(params) for params in arm.candidates]
            arm.check_candidates(refit_candidates, row_count)
            self._check_loss_functions(arm)

    def _check_loss_functions(self, arm: Arm) -> None:
        """Build the matrix of each callable loss once, on a small F, before any fit."""
        for loss in arm.losses:
            if callable(loss) and resolve_loss(loss).has_matrix:
                F = similarity_matrix(np.arange(12.0)[:, None])
                y = None if self.data.classes is None else np.arange(12) % 2
                coupling_matrix(F, y, loss)

    def _check_accepts_encoded_features(self, name: str, estimator: BaseEstimator) -> None:
        if isinstance(estimator, BaseEstimator) and get_tags(estimator).input_tags.pairwise:
            raise ValueError(f"{name!r} has a precomputed kernel. Use a kernel of features.")
        values = estimator.get_params().values()
        selects_columns = any(isinstance(value, ColumnTransformer) for value in values)
        if selects_columns and self.data.reorders_columns:
            raise ValueError(
                f"{name!r} selects columns, but a study reorders them when some are text or empty. "
                "Pass only the columns that it needs, and leave out the ColumnTransformer."
            )

    def _check_side_info(self) -> None:
        """side_info must reach some arm, and every arm that builds F."""
        if self.data.side_info is None:
            return
        ignoring_arms = [arm for arm in self.arms if not accepts_side_info(arm.estimator)]
        if len(ignoring_arms) == len(self.arms) or any(arm.loss_parameter for arm in ignoring_arms):
            names = sorted({arm.model for arm in ignoring_arms})
            raise ValueError(f"side_info was given, but the `fit` of {names} does not take it.")
        if self.data.groups is None and any(arm.uses_same_group for arm in self.arms):
            raise ValueError(
                "similarity='same_group' implies that side_info names groups of related rows. Pass "
                "groups=side_info to keep each in one fold, or groups=range(len(y)) to split them."
            )

    def _check_scoring(self, folds: list[Fold]) -> None:
        """The score must be defined on each outer test set, and on some inner one of each fold."""

        def is_defined_on(split: tuple) -> bool:
            y_test = self.data.encoded_y[split[1]]
            # The outer split of `tune` has no test rows.
            return not len(y_test) or is_score_defined(self.scoring.name, y_test)

        for fold in folds:
            if not (is_defined_on(fold.outer) and any(map(is_defined_on, fold.inner))):
                raise ValueError(
                    f"scoring={self.scoring.name!r} is undefined on a test fold with only one "
                    "class or value. Use fewer, larger folds, or name a mean over rows, such as "
                    "accuracy or rmse."
                )

    def describe_methods(self) -> dict:
        """The losses, arms and models, as a manifest records them."""
        entries: list[tuple] = [(model.name, model.estimator, model.grid) for model in self.models]
        entries += [(arm.model, arm.estimator, arm.grid) for arm in self.user_arms]
        return {
            "losses": list(self.loss_set.losses.items()),
            "arms": self.loss_set.arm_names + [arm.name for arm in self.user_arms],
            "models": [
                {"name": name, "estimator": estimator, "grid": grid}
                for name, estimator, grid in entries
            ],
        }
