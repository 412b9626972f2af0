"""The AdaBoost baseline."""

from typing import Self

import numpy as np
from sklearn import config_context
from sklearn.base import ClassifierMixin, clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

from corrloss._base.estimator import define_parameters
from corrloss._base.pickling import VersionedEstimator


@define_parameters
class StagedAdaBoost(ClassifierMixin, VersionedEstimator):
    """scikit-learn's AdaBoost, with class weights, and every n_estimators from one fit."""

    n_estimators: int = 50
    max_depth: int = 1
    class_weight: dict | str | None = None
    random_state: int | None = None

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        tree = DecisionTreeClassifier(max_depth=self.max_depth)
        boost = AdaBoostClassifier(
            tree, n_estimators=self.n_estimators, random_state=self.random_state
        )
        with config_context(assume_finite=True, enable_metadata_routing=False):
            self.boost_ = boost.fit(X, y, compute_sample_weight(self.class_weight, y))
        self.classes_ = boost.classes_
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self.boost_.decision_function(X)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.boost_.predict_proba(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.boost_.predict(X)

    def grid_outputs(
        self, X: np.ndarray, y: np.ndarray, X_test: np.ndarray, candidates: list[dict]
    ) -> np.ndarray:
        """The decision function on X_test for each candidate, of shape (m, n) or (m, n, k)."""
        stage_counts = [params.get("n_estimators", self.n_estimators) for params in candidates]
        stages_by_params: dict[str, list] = {}
        outputs = []
        for params, stage_count in zip(candidates, stage_counts, strict=True):
            longest_params = params | {"n_estimators": max(stage_counts)}
            key = repr(longest_params)
            if key not in stages_by_params:
                boost = clone(self).set_params(**longest_params).fit(X, y).boost_
                stages_by_params[key] = list(boost.staged_decision_function(X_test))
            outputs.append(stages_by_params[key][:stage_count][-1])  # a perfect fit stops early
        return np.array(outputs)
