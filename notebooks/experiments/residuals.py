"""Correlated losses on regression errors."""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.model_selection import ShuffleSplit
from tqdm import tqdm

from corrloss.losses import loss_names
from corrloss.study import Arm, nested_cv
from experiments import storage
from experiments.networks import Regressor
from experiments.problems import make_holdout_split

TRAIN_COUNT = 320
TEST_COUNT = 2000
DRAW_COUNT = 10
NOISE_SAMPLERS = {
    "Gaussian": lambda rng: rng.normal(size=TRAIN_COUNT),
    "heavy tails": lambda rng: rng.standard_t(2, size=TRAIN_COUNT),
}
ARMS = [("squared", loss) for loss in loss_names(classes=False)] + [("absolute", "standard")]
NETWORK_PARAMS: dict = {"epochs": 100, "batch_size": 128}
GRID = {"learning_rate": [0.01, 0.03]}


def run_draw(noise: str, seed: int) -> pd.DataFrame:
    """Tune and train on noisy targets, and test on noise-free ones."""
    X, y = make_friedman1(TRAIN_COUNT + TEST_COUNT, n_features=5, random_state=seed)
    y[:TRAIN_COUNT] += NOISE_SAMPLERS[noise](np.random.default_rng(seed))
    arms = [
        Arm(errors, loss, Regressor(errors=errors, loss=loss, **NETWORK_PARAMS), GRID)
        for errors, loss in ARMS
    ]
    table = nested_cv(
        X,
        y,
        arms=arms,
        outer_cv=make_holdout_split(TRAIN_COUNT, TEST_COUNT),
        inner_cv=ShuffleSplit(1, test_size=0.2),
        scoring="mae",
        dataset=noise,
        random_state=seed,
        progress=False,
    )
    return table.assign(repeat=seed)


def run_experiment(name: str) -> storage.ExperimentResult:
    draws = list(product(NOISE_SAMPLERS, range(DRAW_COUNT)))
    table = pd.concat([run_draw(*draw) for draw in tqdm(draws, unit="draw")], ignore_index=True)
    settings = {
        "n_train": TRAIN_COUNT,
        "n_test": TEST_COUNT,
        "draws": DRAW_COUNT,
        "noises": list(NOISE_SAMPLERS),
        "defaults": Regressor(errors="squared", **NETWORK_PARAMS),
        "grid": GRID,
        "arms": ARMS,
    }
    return table, settings
