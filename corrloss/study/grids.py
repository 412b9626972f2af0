"""The built-in model families, and the grids that the inner folds choose from by default.

In a tie the earlier value wins. Features and regression targets are standardised. In "4/d", d is
the number of features. "svm-pso" uses the grid of "svm", or in regression that of "svr".
"""

from typing import NamedTuple


class ModelFamily(NamedTuple):
    task: str
    estimator: str  # "module:class", which is imported only when a study uses it
    grid: dict[str, list]


FAMILIES = {
    "svm": ModelFamily(
        "classification",
        "corrloss:CorrelatedSVC",
        {
            "C": [0.01, 0.1, 1, 10, 100],
            "gamma": ["0.0625/d", "0.25/d", "1/d", "4/d"],
            # On some data only the heavy tail of "inverse_quadratic" reaches the sparser class.
            "similarity": ["gaussian", "laplacian", "inverse_quadratic"],
            "neighbor_mass": [0.5, 2, 8],
        },
    ),
    "svr": ModelFamily(
        "regression",
        "corrloss:CorrelatedSVR",
        {
            "C": [0.1, 1, 10, 100],
            "gamma": ["0.25/d", "1/d", "4/d"],
            "epsilon": [0.1],
            "similarity": ["gaussian"],
            "neighbor_mass": [0.5, 2, 8],
        },
    ),
    "mlp": ModelFamily(
        "classification",
        "corrloss.nn:CorrelatedMLPClassifier",
        {
            "hidden_layer_sizes": [(32,), (32, 32), (32, 32, 32), (32, 32, 32, 32)],
            "epochs": [1, 3, 5, 10, 20, 40, 80],
            "similarity": ["gaussian", "laplacian"],
            "neighbor_mass": [0.5, 2, 8],  # within a batch
        },
    ),
    "adaboost": ModelFamily(
        "classification",
        "corrloss.study._search.adaboost:StagedAdaBoost",
        {"n_estimators": [2, 5, 10, 25, 50, 100, 200, 400]},
    ),
}

# A study reads its grids from here, so an edit to GRIDS takes effect.
GRIDS = {name: family.grid for name, family in FAMILIES.items()}
