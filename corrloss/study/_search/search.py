"""The search: score the candidates on inner splits, select each arm's best, and refit it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from time import thread_time
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from corrloss._cache import make_key
from corrloss.losses import LossLike, resolve_loss
from corrloss.study._data.dataset import Dataset, EncodedSplit
from corrloss.study._data.folds import Fold
from corrloss.study._search.arms import Arm
from corrloss.study._search.fitting import clone_with_seed, evaluate_candidate, score_candidates
from corrloss.study._search.scores import LOWER_IS_BETTER, Scoring
from corrloss.study._search.workers import load_compiled_code
from corrloss.study._storage.description import describe_value


class Selection(NamedTuple):
    """An arm's best candidate, and its mean score over the inner splits."""

    params: dict
    inner_score: float


def _make_candidate_key(arm: Arm, params: dict) -> tuple:
    """Equal for the same candidate in two arms, such as a loss's own arm and "selected"."""
    return id(arm.estimator), *params, make_key(*params.values())


def select_best_candidates(
    arms: Sequence[Arm], compute_scores: Callable[[BaseEstimator, list[dict]], ArrayLike]
) -> list[Selection]:
    """Run a study's search with scores of your own, with no preprocessing and no planned folds.

    Parameters
    ----------
    arms : list of Arm
        Arms that hold the same estimator are scored together, and a candidate that they share
        only once.
    compute_scores : callable
        ``compute_scores(estimator, candidates)`` takes a list of dicts of parameters, and returns
        their scores, of shape (candidates,). Higher is better, and NaN ranks last.

    Returns
    -------
    selections : list of (params, inner_score)
        Each arm's best candidate and its score. Of scores equal to within rounding, the first wins.
    """
    scores: dict[tuple, float] = {}
    for estimator in {id(arm.estimator): arm.estimator for arm in arms}.values():
        candidates = {
            _make_candidate_key(arm, params): params
            for arm in arms
            if arm.estimator is estimator
            for params in arm.candidates
        }
        values = np.asarray(compute_scores(estimator, list(candidates.values())), float)
        if values.shape != (len(candidates),):
            raise ValueError(
                f"compute_scores returned shape {values.shape} for {len(candidates)} candidates. "
                "Return one score for each candidate."
            )
        scores |= zip(candidates, values.tolist(), strict=True)
    selections = []
    for arm in arms:
        arm_scores = [scores[_make_candidate_key(arm, params)] for params in arm.candidates]
        best_index = _find_best_index(np.array(arm_scores))
        selections.append(Selection(arm.candidates[best_index], arm_scores[best_index]))
    return selections


def _find_best_index(scores: np.ndarray) -> int:
    """The index of the first highest score. Scores that differ by rounding error are tied."""
    max_score = np.nanmax(scores)
    return int(np.argmax(scores >= max_score - 1e-12 * abs(max_score)))


@dataclass
class Search:
    """The arms of one model. One job of a study runs them all on one outer fold."""

    arms: list[Arm]
    data: Dataset
    scoring: Scoring
    max_repeats: ClassVar[float] = np.inf  # a study skips the later repeats for this model

    def run_fold(self, fold: Fold) -> list[dict]:
        """A row of results for each arm: its best candidate, refitted and scored on the fold."""
        for arm in self.arms:
            load_compiled_code(arm.estimator.__class__)
        start = thread_time()
        selections = self.select_candidates(fold)
        search_seconds = thread_time() - start
        split = self.data.encode_split(fold.outer)
        fold_columns = {
            "repeat": fold.repeat,
            "fold": fold.number,
            **self.data.describe_split(fold.outer),
            "majority": self.scoring.compute_majority_score(split),
        }
        test_scores: dict[tuple, dict] = {}
        rows = []
        for arm, (params, inner_score) in zip(self.arms, selections, strict=True):
            key = _make_candidate_key(arm, params)
            if key not in test_scores:
                test_scores[key] = self._refit_and_score(arm, params, split, fold.seed)
            row = {
                "model": arm.model,
                "loss": arm.name,
                **fold_columns,
                **test_scores[key],
                "search_seconds": search_seconds,
                "params": self._format_params(arm, params),
                "scoring": self.scoring.name,
                "inner_score": inner_score,
            }
            rows.append(row)
        return rows

    def select_candidates(self, fold: Fold, map_function: Callable = map) -> list[Selection]:
        """Each arm's best candidate on the fold's inner splits."""
        splits = [self.data.encode_split(split) for split in fold.inner]
        return self._tune_arms(self.arms, splits, fold.seed, map_function)

    def _tune_arms(
        self, arms: list[Arm], splits: list[EncodedSplit], seed: int, map_function: Callable
    ) -> list[Selection]:
        """Each arm's candidate with the best mean score over `splits`.

        `map_function(job, splits)` runs the job on each split, and may do so in parallel.
        """
        # select_best_candidates maximises, so an error is negated, and restored in the result.
        sign = -1 if self.scoring.name in LOWER_IS_BETTER else 1

        def compute_mean_scores(estimator: BaseEstimator, candidates: list[dict]) -> np.ndarray:
            seeded_estimator = clone_with_seed(estimator, seed)
            job = partial(score_candidates, seeded_estimator, candidates, self.scoring)
            scores = np.array(list(map_function(job, splits)))  # (splits, candidates)
            scores = scores[~np.isnan(scores).all(axis=1)]  # such as AUC on a split with one class
            if not len(scores):
                raise ValueError(
                    f"scoring={self.scoring.name!r} is undefined on every inner fold. "
                    "Use a smaller inner_cv."
                )
            return sign * scores.mean(axis=0)

        selections = select_best_candidates(arms, compute_mean_scores)
        return [Selection(params, sign * score) for params, score in selections]

    @staticmethod
    def get_loss_overrides(loss: LossLike) -> dict[str, list]:
        """The entries that this kind of search adds to the grid of `loss`."""
        return {}

    def get_refit_params(self, params: dict) -> dict:
        """The parameters with which a selected candidate is refitted."""
        return params

    def _refit_and_score(self, arm: Arm, params: dict, split: EncodedSplit, seed: int) -> dict:
        estimator = clone_with_seed(arm.estimator, seed)
        return evaluate_candidate(estimator, self.get_refit_params(params), self.scoring, split)

    def _format_params(self, arm: Arm, params: dict) -> str:
        """One of the arm's candidates, as JSON. Its loss is named if the arm chooses one."""
        reported_params = {
            name: value for name, value in params.items() if name != arm.loss_parameter
        }
        if len(arm.losses) > 1 or arm.name == "selected":
            loss = params.get(arm.loss_parameter)
            loss_names = (other.name for other in self.arms if other.losses == [loss])
            reported_params["loss"] = next(loss_names, loss)
        return json.dumps(describe_value(reported_params))


class SwarmSearch(Search):
    """The particle swarm is too slow to search with, or to repeat.

    So every arm keeps the standard SVM's parameters, MM selects those of F, and the swarm makes
    the refit. MM's own refit goes into the columns that begin with "mm_". A CustomLoss uses the
    swarm in the search too.
    """

    max_repeats = 1

    def select_candidates(self, fold: Fold, map_function: Callable = map) -> list[Selection]:
        splits = [self.data.encode_split(split) for split in fold.inner]
        standard_arm, *other_arms = self.arms
        options = (splits, fold.seed, map_function)
        (standard,) = self._tune_arms([standard_arm], *options)
        fixed_items = [item for item in standard.params.items() if item[0] != "loss"]

        def has_standard_params(params: dict) -> bool:
            return all(item in params.items() for item in fixed_items)

        restricted_arms = [arm.filter_candidates(has_standard_params) for arm in other_arms]
        return [standard, *self._tune_arms(restricted_arms, *options)]

    @staticmethod
    def get_loss_overrides(loss: LossLike) -> dict[str, list]:
        return {} if resolve_loss(loss).has_matrix else {"solver": ["pso"]}

    def get_refit_params(self, params: dict) -> dict:
        return params if resolve_loss(params["loss"]).is_standard else params | {"solver": "pso"}

    def _refit_and_score(self, arm: Arm, params: dict, split: EncodedSplit, seed: int) -> dict:
        scores = super()._refit_and_score(arm, params, split, seed)
        if self.get_refit_params(params) == params:
            return scores
        estimator = clone_with_seed(arm.estimator, seed)
        mm_scores = evaluate_candidate(estimator, params, self.scoring, split)
        return scores | {f"mm_{name}": value for name, value in mm_scores.items()}
