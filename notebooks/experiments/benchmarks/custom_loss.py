"""The two solvers of a CustomLoss, timed side by side and compared with cvxpy's optimum."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from corrloss import CorrelatedSVC, CustomLoss
from experiments.benchmarks.cases import Case
from experiments.benchmarks.timing import make_row, time_implementations


class MarginLoss(NamedTuple):
    """A convex loss as a function of the margins y·f(x), for NumPy and for cvxpy."""

    evaluate: Callable[[np.ndarray], float]
    build_expression: Callable[[cp.Expression], cp.Expression]

    def compute_from_outputs(self, outputs: np.ndarray, y: np.ndarray, F: np.ndarray) -> float:
        return self.evaluate(y * outputs)


LOSSES = {
    "squared hinge": MarginLoss(
        lambda margins: ((1 - margins).clip(min=0) ** 2).sum(),
        lambda margins: cp.sum_squares(cp.pos(1 - margins)),
    ),
    "logistic": MarginLoss(
        lambda margins: np.logaddexp(0, -margins).sum(),
        lambda margins: cp.sum(cp.logistic(-margins)),
    ),
    "20 largest hinges": MarginLoss(
        lambda margins: np.sort((1 - margins).clip(min=0))[-20:].sum(),
        lambda margins: cp.sum_largest(cp.pos(1 - margins), 20),
    ),
}
CASES = [Case("heart"), Case("german")]
C_VALUES = [0.1, 1, 10, 100]


def solve_with_cvxpy(X: np.ndarray, y: np.ndarray, loss: MarginLoss, C: float) -> float:
    features = np.linalg.cholesky(rbf_kernel(X) + 1e-10 * np.eye(len(X)))
    w = cp.Variable(len(X))
    margins = cp.Variable(len(X))
    constraints = [margins == cp.multiply(2 * y - 1, features @ w + cp.Variable())]
    objective = cp.sum_squares(w) / 2 + C * loss.build_expression(margins)
    return cp.Problem(cp.Minimize(objective), constraints).solve(solver=cp.CLARABEL)


def compare_custom_loss_solvers(small: bool) -> pd.DataFrame:
    settings = list(product(CASES, LOSSES, C_VALUES))
    rows = []
    for case, name, C in settings[:1] if small else settings:
        X, y = case.load_data()
        loss = CustomLoss(LOSSES[name].compute_from_outputs)
        build_model = partial(CorrelatedSVC, loss=loss, C=C, gamma="auto")
        models = {"ours": build_model(), "peer": build_model(solver="pso", random_state=0)}
        jobs = {key: partial(model.fit, X, y) for key, model in models.items()}
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            seconds = time_implementations(jobs, round_count=1)
        row = make_row(case.label, len(y), seconds["ours"], "PSO", seconds["peer"], loss=name, C=C)
        row |= {f"{key}_objective": model.objective_ for key, model in models.items()}
        row["optimum"] = solve_with_cvxpy(X, y, LOSSES[name], C)
        rows.append(row)
    return pd.DataFrame(rows)
