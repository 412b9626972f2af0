"""A study: a list of arms, and the folds that they all run on."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from corrloss._base.targets import ClassWeight
from corrloss._validation import ArrayLike, check_integer
from corrloss.study._data.dataset import Dataset
from corrloss.study._data.folds import Fold, FoldPlanner
from corrloss.study._search.arms import Arm
from corrloss.study._search.plan import SearchPlan
from corrloss.study._storage.description import compute_checksum
from corrloss.study._storage.manifest import build_manifest
from corrloss.study._storage.store import FORMAT, KIND, RecordKey


class Study:
    """A nested cross-validation that is checked and planned, for :func:`run_studies` to run.

    The parameters are those of :func:`nested_cv`, except `n_jobs` and `progress`.

    Attributes
    ----------
    dataset : str
        The name of the data. `data` holds the validated arrays.
    arms : list of Arm
    folds : list
        Each has `repeat`, `number`, `outer` and `inner`. A split is a pair of arrays, the
        training and test rows of X.
    manifest : dict
        What an output directory records: the settings, checksums and libraries' versions.
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        models: Any = None,
        losses: Any = None,
        grid: dict | None = None,
        arms: Sequence[Arm] = (),
        outer_cv: Any = 5,
        inner_cv: Any = 3,
        repeats: int = 1,
        groups: ArrayLike = None,
        group_copies: bool = True,
        side_info: ArrayLike = None,
        scoring: str | Callable | None = None,
        class_weight: ClassWeight = None,
        task: str = "auto",
        keep: Sequence = (),
        dataset: str = "data",
        out: str | os.PathLike | None = None,
        random_state: int = 0,
    ) -> None:
        self.dataset = str(dataset)
        self.out = out
        self.random_state = random_state
        self.data = Dataset(X, y, groups, side_info, task, keep, group_copies)
        check_integer("repeats", repeats, 1)
        planner = FoldPlanner(self.data, inner_cv, random_state)
        self.folds: list[Fold] = []
        for repeat in range(repeats):
            self.folds += planner.plan_repeat(outer_cv, repeat)
        self.plan = SearchPlan(
            self.data,
            self.folds,
            models=models,
            losses=losses,
            grid=grid,
            scoring=scoring,
            class_weight=class_weight,
            arms=arms,
        )
        self.arms = self.plan.arms

    def build_jobs(self) -> dict[RecordKey, Callable[[], list[dict]]]:
        """For each model and fold, a function that returns its rows of results."""
        return {
            RecordKey(fold.repeat, fold.number, model): partial(search.run_fold, fold)
            for model, search in self.plan.searches.items()
            for fold in self.folds
            if fold.repeat < search.max_repeats
        }

    @cached_property
    def manifest(self) -> dict:
        scoring = self.plan.scoring
        first_repeat = [fold for fold in self.folds if fold.repeat == 0]
        protocol = {
            "dataset": self.dataset,
            "task": self.data.task,
            "scoring": scoring.scorer if scoring.name == "score" else scoring.name,
            "random_state": self.random_state,
            **self.plan.describe_methods(),
            "data_checksum": compute_checksum(self.data.get_checksum_arrays()),
            "first_repeat_checksum": compute_checksum(first_repeat),
        }
        uses_torch = any(arm.uses_torch for arm in self.arms)
        manifest = build_manifest(protocol, ["torch"] if uses_torch else [])
        return {"format": FORMAT, "kind": KIND} | manifest
