"""L5 with a weight on its Laplacian, on the confirmation's draws. It was not planned beforehand.

A similarity cannot exceed 1, which caps the coupling of L5 within a group. This arm has as many
candidates as L5 had there, with four weights in place of the four masses.
"""

import pandas as pd

from corrloss import Terms
from corrloss.study import Arm
from experiments.rivals import Grid
from experiments.side_info import confirmation_plan
from experiments.side_info.arms import COUPLED_SVM_GRID, get_method
from experiments.side_info.evaluation import evaluate_arms
from experiments.side_info.methods import predict_with_loss

LAPLACIAN_WEIGHTS = [1, 4, 16, 64]
CASES = confirmation_plan.CASES


def build_laplacian_loss(weight: float) -> Terms:
    """Return the loss whose coupling matrix is I + weight·Lap(F)."""
    return Terms(
        identity=1, same=-weight, opposite=-weight, same_degree=weight, opposite_degree=weight
    )


def run_case(dataset: str, draw: int) -> pd.DataFrame:
    losses = [build_laplacian_loss(weight) for weight in LAPLACIAN_WEIGHTS]
    loss_grid: Grid = {"loss": losses, "neighbor_mass": [32]}
    arm = Arm("svr", "stronger", get_method("svr", predict_with_loss), COUPLED_SVM_GRID | loss_grid)
    return evaluate_arms([arm], confirmation_plan.draw_sample(dataset, draw))
