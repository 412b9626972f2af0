"""From a study's search to a model that can be deployed."""

import sys
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.metaestimators import available_if

from corrloss._base.targets import ClassWeight
from corrloss._validation import ArrayLike
from corrloss.study._data import columns, preprocessing
from corrloss.study._data.dataset import Dataset, TrainingData
from corrloss.study._data.folds import FoldPlanner
from corrloss.study._search import adaboost
from corrloss.study._search.arms import set_parameters
from corrloss.study._search.fitting import clone_with_seed, fit_candidate
from corrloss.study._search.models import collect_named_values, is_single_value
from corrloss.study._search.plan import SearchPlan
from corrloss.study._search.workers import reissue_warnings, run_jobs

# Pickles of format 1 import the classes of a tuned pipeline from these modules.
sys.modules["corrloss.study._adaboost"] = adaboost
sys.modules["corrloss.study._columns"] = columns
sys.modules["corrloss.study._preprocessing"] = preprocessing


def _wrap_with_array_input(method_name: str) -> Callable:
    """Pipeline's method, but a model fitted to an array gets an array, even after `set_output`."""

    @wraps(getattr(Pipeline, method_name))
    def call_method(self: Pipeline, *args: Any, **kwargs: Any) -> Any:
        steps = list(self.steps)
        if not hasattr(self[-1], "feature_names_in_"):
            converter = FunctionTransformer(np.asarray).set_output(transform="default")
            steps.insert(-1, ("to_array", converter))
        return getattr(Pipeline(steps), method_name)(*args, **kwargs)

    return available_if(lambda self: hasattr(self[-1], method_name))(call_method)


class TunedPipeline(Pipeline):
    predict = _wrap_with_array_input("predict")
    predict_proba = _wrap_with_array_input("predict_proba")
    predict_log_proba = _wrap_with_array_input("predict_log_proba")
    decision_function = _wrap_with_array_input("decision_function")
    score = _wrap_with_array_input("score")

    def get_feature_names_out(self, input_features: ArrayLike = None) -> np.ndarray:
        """The names of the encoded columns that the model sees."""
        return self[0].get_feature_names_out(input_features)


def tune(
    X: ArrayLike,
    y: ArrayLike,
    *,
    model: Any = None,
    loss: Any = "selected",
    grid: dict | None = None,
    inner_cv: Any = 3,
    groups: ArrayLike = None,
    group_copies: bool = True,
    side_info: ArrayLike = None,
    scoring: str | Callable | None = None,
    class_weight: ClassWeight = None,
    task: str = "auto",
    keep: Sequence = (),
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Pipeline:
    """Run the inner search of :func:`nested_cv` on all the rows, and fit the best candidate.

    Parameters
    ----------
    X, y, n_jobs, progress
        As in :func:`nested_cv`.
    model : str or (estimator, grid), optional
        One of that function's `models`, with the same default.
    loss : str, callable, CustomLoss, or a list or dict of them
        "selected" chooses among the built-in losses, and a list among its own and the standard one.
    grid, inner_cv, groups, group_copies, side_info, scoring, class_weight, task, keep, random_state
        As in :func:`nested_cv`.

    Returns
    -------
    pipeline : sklearn.pipeline.Pipeline
        The study's preprocessing and the fitted model. It takes tables like X, and predicts in the
        labels or units of y. It has `best_params_`, and `best_score_` on the inner folds, which
        is optimistic: :func:`nested_cv` says how well it will do. Its `get_feature_names_out`
        names the encoded columns. If it was tuned with `side_info`, a refit needs that too.
    """
    data = Dataset(X, y, groups, side_info, task, keep, group_copies)
    rows = np.arange(len(data.y))
    fold = FoldPlanner(data, inner_cv, random_state).plan_fold((rows, rows[:0]))
    losses = collect_named_values(loss, "losses")
    if not is_single_value(loss) and list(losses) != ["standard"]:
        losses.pop("selected", None)
        losses["selected"] = "selected"  # the last arm is the one that is deployed
    plan = SearchPlan(
        data,
        [fold],
        models={"model": model} if isinstance(model, tuple) else model,
        losses=losses,
        grid=grid,
        scoring=scoring,
        class_weight=class_weight,
    )
    if len(plan.searches) > 1:
        raise ValueError(f"model has {list(plan.searches)}, and tune fits one. Use nested_cv.")
    (search,) = plan.searches.values()
    warning_counts: list[dict] = []

    def map_on_workers(function: Callable, items: list) -> list:
        results = sorted(run_jobs([partial(function, item) for item in items], n_jobs, progress))
        warning_counts.extend(entry for result in results for entry in result.warning_counts)
        return [result.value for result in results]

    arm = search.arms[-1]
    selection = search.select_candidates(fold, map_on_workers)[-1]
    params = search.get_refit_params(selection.params)

    # The search may have used class indices. The deployed model has the user's own labels.
    targets = data.y if data.labels is None else data.labels[data.encoded_y]
    estimator = clone_with_seed(arm.estimator, fold.seed)
    if class_weight is not None:
        set_parameters(estimator, "class_weight", class_weight)
    if side_info is not None:
        set_parameters(estimator, "requires_side_info", True)
    preprocessor = preprocessing.Preprocessor(keep).fit(X)
    features = preprocessor.encoder_.transform(data.numbers, data.text)
    train = TrainingData(features, targets, data.side_info, data.labels)
    ((fitted_model, _),) = map_on_workers(partial(fit_candidate, estimator, params), [train])
    reissue_warnings(arm.model, warning_counts)

    pipeline = TunedPipeline([("prepare", preprocessor), ("model", fitted_model)])
    pipeline.best_params_ = params
    pipeline.best_score_ = selection.inner_score
    return pipeline
