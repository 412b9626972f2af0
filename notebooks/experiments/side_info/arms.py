"""Each model's arms: a method, and the candidates from which the inner folds select."""

from collections.abc import Callable
from functools import cache

from corrloss import CorrelatedSVC, CorrelatedSVR
from corrloss.nn import CorrelatedMLPClassifier
from corrloss.study import Arm
from experiments.rivals import NEIGHBOR_MASSES, Grid
from experiments.side_info import methods
from experiments.side_info.methods import Method
from experiments.side_info.mixed import predict_with_mixed_model

ESTIMATORS = {
    "svr": CorrelatedSVR(loss="standard"),
    "svm": CorrelatedSVC(loss="standard"),
    "mlp": CorrelatedMLPClassifier(loss="standard", calibrate=False, random_state=0),
}
# L4 is omitted: in groups of equal size it only rescales the standard loss.
LOSSES = {
    "svr": ["coupled", "smooth"],
    "svm": ["coupled", "same_class", "signed", "smooth", "same_class_smooth"],
    "mlp": ["coupled", "same_class", "signed", "smooth", "same_class_smooth"],
}
EPOCH_GRID: Grid = {"epochs": [5, 10, 20, 40, 80]}
GAMMA_GRID: Grid = {"gamma": methods.GAMMAS}
# The standard loss has no F to tune, and gets at least as many candidates from other parameters.
STANDARD_GRIDS: dict[str, Grid] = {
    "svr": GAMMA_GRID | {"C": [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000], "epsilon": [0.1, 0.5]},
    "svm": GAMMA_GRID | {"C": [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 300, 1000]},
    "mlp": EPOCH_GRID | {"weight_decay": [0, 0.3, 1, 3]},
}
# The other arms cross these with four values of their own parameters. Coupling increases a loss,
# so the coupled arms have smaller values of C.
COUPLED_SVM_GRID: Grid = GAMMA_GRID | {"C": [0.1, 1, 10]}
RIVAL_SVM_GRID: Grid = GAMMA_GRID | {"C": [0.3, 3, 30]}


@cache  # arms that hold the same object are fitted in one call
def get_method(model: str, function: Callable) -> Method:
    return Method(function, ESTIMATORS[model])


def build_arms(model: str, kind: str) -> dict[str, Arm]:
    """Return the standard loss, the coupled ones, the control, and the rivals for noise `kind`."""
    arms = {}

    def add_arm(name: str, function: Callable, grid: Grid) -> None:
        arms[name] = Arm(model, name, get_method(model, function), grid)

    is_network = model == "mlp"
    coupled_grid = EPOCH_GRID if is_network else COUPLED_SVM_GRID
    rival_grid = EPOCH_GRID if is_network else RIVAL_SVM_GRID
    loss_grids: dict[str, Grid] = {
        loss: coupled_grid | {"loss": [loss], "neighbor_mass": NEIGHBOR_MASSES}
        for loss in LOSSES[model]
    }
    add_arm("standard", methods.predict_with_loss, STANDARD_GRIDS[model])
    for loss, grid in loss_grids.items():
        add_arm(loss, methods.predict_with_loss, grid)
    add_arm("smooth shuffled", methods.predict_with_shuffled_loss, loss_grids["smooth"])

    weight_grid: Grid = {"weight": [0.01, 0.1, 1, 10]}
    if kind in ("drift", "privileged"):
        weight_grid = {"weight": [0.1, 1], "mass": [8, 32]}
    function = methods.predict_with_side_inputs if is_network else methods.predict_with_side_kernel
    add_arm("kernel", function, rival_grid | weight_grid)

    if kind == "privileged":
        distillation_grid: Grid = {"side": ["own", "averaged"], "imitation": [0.7, 1]}
        add_arm("distillation", methods.predict_with_distillation, rival_grid | distillation_grid)
        return arms
    if model == "svr":
        add_arm("centring", methods.predict_with_centring, STANDARD_GRIDS[model])
    if not is_network:  # its result is the same for both classifiers, so it runs only with the SVM
        add_arm("mixed model", predict_with_mixed_model, {})
    return arms
