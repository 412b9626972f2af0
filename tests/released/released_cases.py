"""The models and studies that are stored in this directory, and the data behind them.

Version 0.3.0 (commit 426e6b4) wrote the files, by running this script with Python 3.11 and the
libraries that it pinned. They stand for users' files, so never regenerate them.

scikit-learn 1.10 cannot load the trees that 1.9 pickled. So the AdaBoost model is stored twice:
in `scikit_learn_1_9`, and in `models` as version 0.3.0 writes it with scikit-learn 1.10.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from corrloss import CorrelatedSVC, CorrelatedSVR, CustomLoss, Terms
from corrloss.nn import CorrelatedMLPClassifier
from corrloss.study import nested_cv, tune

DIRECTORY = Path(__file__).parent
ROW_COUNT = 48

rng = np.random.default_rng(0)
X = rng.normal(size=(ROW_COUNT, 3))
target = X[:, 0] + X[:, 1] ** 2 + 0.3 * rng.normal(size=ROW_COUNT)
two_classes = np.where(target > np.median(target), "yes", "no")
three_classes = np.digitize(target, np.quantile(target, [1 / 3, 2 / 3]))
groups = np.array([f"batch {index % 12}" for index in range(ROW_COUNT)])
numeric_table = pd.DataFrame(X, columns=["a", "b", "c"])
table = numeric_table.assign(
    c=np.where(rng.random(ROW_COUNT) < 0.1, np.nan, X[:, 2]),
    colour=rng.choice(np.array(["red", "Green", "blue", None]), ROW_COUNT),
    empty=np.nan,
)
# 40 levels, of which version 0.3.0 pools the rarest.
categorical_table = numeric_table.assign(
    site=pd.Categorical([f"site {index % 40}" for index in range(ROW_COUNT)])
)
GRID = {
    "C": [1, 10],
    "gamma": ["1/d"],
    "similarity": ["gaussian"],
    "neighbor_mass": [2],
    "hidden_layer_sizes": [(4,)],
    "epochs": [3],
    "n_estimators": [3],
}


def compute_squared_hinge(outputs, y, F):
    return ((1 - y * outputs).clip(min=0) ** 2).sum()


def square_similarities(F, y):
    return F**2


def fit_estimator(estimator, features, y, **fit_parameters):
    return estimator.fit(features, y, **fit_parameters), features


def tune_model(features, y, **settings):
    return tune(features, y, grid=GRID, progress=False, **settings), features


def fit_models():
    """Each fitted model, with the rows for which its outputs are stored."""
    network = {"hidden_layer_sizes": (4, 3), "epochs": 3, "random_state": 0}
    swarm = {"loss": CustomLoss(compute_squared_hinge), "solver": "pso", "random_state": 0}
    return {
        "svc": fit_estimator(CorrelatedSVC(), numeric_table, two_classes),
        "svc_linear": fit_estimator(CorrelatedSVC(kernel="linear"), X, three_classes),
        "svc_poly": fit_estimator(CorrelatedSVC(kernel="poly", coef0=1), X, three_classes),
        "svc_precomputed": fit_estimator(CorrelatedSVC(kernel="precomputed"), X @ X.T, two_classes),
        "svc_terms": fit_estimator(CorrelatedSVC(loss=Terms(1, 0.5)), X, two_classes),
        "svc_callable": fit_estimator(CorrelatedSVC(loss=square_similarities), X, two_classes),
        "svc_custom": fit_estimator(CorrelatedSVC(**swarm), X, two_classes),
        "svr": fit_estimator(
            CorrelatedSVR(loss="smooth", similarity="same_group"), X, target, side_info=groups
        ),
        "mlp": fit_estimator(CorrelatedMLPClassifier(**network), numeric_table, two_classes),
        "mlp_three": fit_estimator(CorrelatedMLPClassifier(**network), X, three_classes),
        "tune_svm": tune_model(table, two_classes),
        "tune_array": tune_model(X, three_classes, loss="smooth"),
        "tune_categorical": tune_model(categorical_table, two_classes, loss="smooth"),
        "tune_svr": tune_model(table, target),
        "tune_mlp": tune_model(table, three_classes, model="mlp", loss="coupled"),
        "tune_adaboost": tune_model(table, two_classes, model="adaboost"),
    }


def compute_outputs(model, features):
    methods = ["predict", "decision_function", "predict_proba"]
    return {
        method: getattr(model, method)(features).tolist()
        for method in methods
        if hasattr(model, method)
    }


COMMON_SETTINGS = {"grid": GRID, "outer_cv": 2, "inner_cv": 2, "progress": False}
STUDIES = {
    "classification": {
        "X": table,
        "y": two_classes,
        "groups": groups,
        "models": ["svm", "svm-pso", "adaboost"],
        "losses": ["smooth", Terms(1, 0.5), square_similarities, "selected"],
        **COMMON_SETTINGS,
    },
    "network": {
        "X": table,
        "y": two_classes,
        "models": ["mlp"],
        "losses": ["smooth", Terms(1, 0.5), "selected"],
        **COMMON_SETTINGS,
    },
    "network_own_loss": {
        "X": X,
        "y": two_classes,
        "models": ["mlp"],
        "losses": [square_similarities],
        **COMMON_SETTINGS,
    },
    "regression": {
        "X": X,
        "y": target,
        "groups": groups,
        "side_info": X[:, 2],
        "losses": ["smooth"],
        **COMMON_SETTINGS,
    },
}

if __name__ == "__main__":
    import released_cases as cases  # so that the pickles name this module, and not __main__

    (DIRECTORY / "models").mkdir()
    for name, (model, features) in cases.fit_models().items():
        rows = features.to_dict("list") if isinstance(features, pd.DataFrame) else features.tolist()
        record = {"model": model, "rows": rows, "outputs": compute_outputs(model, features)}
        (DIRECTORY / "models" / f"{name}.pickle").write_bytes(pickle.dumps(record))
    for name, settings in cases.STUDIES.items():
        nested_cv(**settings, out=DIRECTORY / "studies" / name)
