"""`select_best_candidates`, with scores that are known in advance."""

import numpy as np
import pytest
from sklearn.svm import SVC

from corrloss.study import Arm, select_best_candidates


def test_each_arm_gets_its_best_candidate_and_shared_candidates_are_scored_once():
    shared = SVC()
    separate = SVC()
    arms = [
        Arm("svm", "low", shared, {"C": [1, 2]}),
        Arm("svm", "separate", separate, {"C": [2, 9]}),
        Arm("svm", "high", shared, {"C": [2, 3, 5]}),
    ]
    calls = []

    def compute_scores(estimator, candidates):
        values = [params["C"] for params in candidates]
        calls.append((estimator, values))
        return [-abs(C - 3) for C in values]

    selections = select_best_candidates(arms, compute_scores)
    assert selections == [({"C": 2}, -1), ({"C": 2}, -1), ({"C": 3}, 0)]
    assert calls == [(shared, [1, 2, 3, 5]), (separate, [2, 9])]


@pytest.mark.parametrize(
    ("scores", "expected_C"), [([1, 1 + 1e-13], 1), ([1, 1 + 1e-11], 2), ([np.nan, -5], 2)]
)
def test_ties_go_to_the_first_candidate_and_nan_is_not_selected(scores, expected_C):
    arm = Arm("svm", "standard", SVC(), {"C": [1, 2]})
    (selection,) = select_best_candidates([arm], lambda estimator, candidates: scores)
    assert selection.params == {"C": expected_C}


def test_scores_of_the_wrong_shape_raise():
    arm = Arm("svm", "standard", SVC(), {"C": [1, 2]})
    with pytest.raises(ValueError, match=r"shape \(2, 3\) for 2 candidates"):
        select_best_candidates([arm], lambda estimator, candidates: np.ones((2, 3)))
