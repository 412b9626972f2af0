"""Fitting candidates to the training rows of one split, and scoring them on its test rows."""

from numbers import Real
from time import thread_time

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from corrloss.study._data.dataset import EncodedSplit, TrainingData
from corrloss.study._data.preprocessing import (
    clip_single_outlier,
    compute_mean_and_scale,
    wrap_with_target_scaler,
)
from corrloss.study._search.arms import find_parameters, get_nested_estimators
from corrloss.study._search.scores import Outputs, Scoring, is_score_defined
from corrloss.svm.kernels import parse_gamma


def clone_with_seed(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """A clone in which every random_state that was None is `seed`."""
    params = estimator.get_params()
    unset = [name for name in find_parameters(estimator, "random_state") if params[name] is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


def accepts_side_info(estimator: BaseEstimator) -> bool:
    estimators = get_nested_estimators(estimator).values()
    return any(has_fit_parameter(nested, "side_info") for nested in estimators)


def fit_candidate(
    estimator: BaseEstimator, params: dict, train: TrainingData
) -> tuple[BaseEstimator, float]:
    """A fitted clone with these parameters, and the CPU seconds of its fit."""
    # `params` is cloned too, since a value may be an estimator that the fit would modify.
    model = clone(estimator).set_params(**clone(_resolve_gamma(params, train), safe=False))
    fit_arguments = _get_fit_arguments(model, train)
    # A pipeline or a wrapper passes side_info on only with metadata routing.
    needs_routing = bool(fit_arguments) and not has_fit_parameter(model, "side_info")
    if train.classes is None:
        model = wrap_with_target_scaler(model)
    start = thread_time()
    with config_context(enable_metadata_routing=needs_routing):
        model = model.fit(train.X, train.y, **fit_arguments)
    return model, thread_time() - start


def evaluate_candidate(
    estimator: BaseEstimator, params: dict, scoring: Scoring, split: EncodedSplit
) -> dict[str, float]:
    """All the scores of one fit, its objective and its CPU seconds."""
    model, seconds = fit_candidate(estimator, params, split.train)
    outputs = _compute_outputs(model, split)
    scores = {name: scoring.compute_scores(name, split, outputs).item() for name in scoring.metrics}
    if scoring.scorer:
        scores[scoring.name] = np.nan
        if is_score_defined(scoring.name, split.y_test):
            scores[scoring.name] = float(scoring.scorer(model, split.X_test, split.y_test))
    unwrapped_model = model.regressor_ if split.train.classes is None else model
    objective = getattr(unwrapped_model, "objective_", None)
    objective = float(objective) if isinstance(objective, Real) else np.nan
    return scores | {"objective": objective, "seconds": seconds}


def score_candidates(
    estimator: BaseEstimator, candidates: list[dict], scoring: Scoring, split: EncodedSplit
) -> np.ndarray:
    """The score that the search optimises, for each of m candidates, of shape (m,)."""
    if scoring.scorer or not hasattr(estimator, "grid_outputs"):
        results = [evaluate_candidate(estimator, params, scoring, split) for params in candidates]
        return np.array([result[scoring.name] for result in results])
    outputs = _compute_grid_outputs(estimator, candidates, split)
    return scoring.compute_scores(scoring.name, split, outputs)


def _resolve_gamma(params: dict, train: TrainingData) -> dict:
    """`params` with a `gamma` such as "4/d" as a number, which any estimator takes."""
    if "gamma" not in params:
        return params
    return params | {"gamma": parse_gamma(params["gamma"], train.X.shape[1])}


def _get_fit_arguments(estimator: BaseEstimator, train: TrainingData) -> dict:
    if train.side_info is None or not accepts_side_info(estimator):
        return {}
    return {"side_info": train.side_info}


def _compute_grid_outputs(
    estimator: BaseEstimator, candidates: list[dict], split: EncodedSplit
) -> Outputs:
    """The test outputs of all candidates, from one call in which they share their work."""
    train = split.train
    candidates = [_resolve_gamma(params, train) for params in candidates]
    fit_arguments = _get_fit_arguments(estimator, train)
    if train.classes is None:
        mean, scale = compute_mean_and_scale(clip_single_outlier(train.y))
        scaled_y = (train.y - mean) / scale
        values = estimator.grid_outputs(
            train.X, scaled_y, split.X_test, candidates, **fit_arguments
        )
        return Outputs(values * scale + mean, values)
    # (m, n) with two classes, and (m, n, k) with more.
    values = estimator.grid_outputs(train.X, train.y, split.X_test, candidates, **fit_arguments)
    return Outputs(values > 0 if values.ndim == 2 else values.argmax(axis=2), values)


def _compute_outputs(model: BaseEstimator, split: EncodedSplit) -> Outputs:
    """The test outputs of one fitted model."""
    predicted = np.ravel(model.predict(split.X_test))
    classes = split.train.classes
    if classes is None:
        return Outputs(predicted[None], predicted[None])
    predicted = classes.searchsorted(predicted)
    is_binary = len(classes) == 2
    has_probabilities = hasattr(model, "predict_proba")
    # With two classes a decision keeps more digits. With more, only probabilities rank the rows.
    if hasattr(model, "decision_function") and (is_binary or not has_probabilities):
        decision = model.decision_function(split.X_test)
    else:
        one_hot = np.eye(len(classes))[predicted]
        probabilities = model.predict_proba(split.X_test) if has_probabilities else one_hot
        decision = probabilities[:, 1] if is_binary else probabilities
    return Outputs(predicted[None], decision[None])
