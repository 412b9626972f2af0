"""Mixed models from statsmodels, with a random intercept for each group and a non-linear mean.

The weights of the kernel's features are random effects too, so the likelihood sets their penalty.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from statsmodels.genmod.bayes_mixed_glm import BinomialBayesMixedGLM
from statsmodels.regression.mixed_linear_model import MixedLM, VCSpec

from experiments.side_info.methods import GAMMAS, compute_kernel, compute_kernel_features
from experiments.side_info.samples import SideInfoRows


class MixedFit(NamedTuple):
    log_likelihood: float
    intercept: float
    random_effects: np.ndarray  # one for each column of each block


def fit_linear_model(y: np.ndarray, blocks: list[np.ndarray]) -> MixedFit:
    """Fit by restricted maximum likelihood, with one variance for each block (n, k) of columns."""
    block_names = [str(index) for index in range(len(blocks))]
    column_names = [[[str(index) for index in range(block.shape[1])]] for block in blocks]
    components = VCSpec(block_names, column_names, [[block] for block in blocks])
    ones = np.ones((len(y), 1))
    model = MixedLM(y, ones, groups=ones[:, 0], exog_vc=components)
    result = model.fit(method="powell")  # gradient methods stop early when a variance is near 0
    if np.isnan(result.llf):  # Powell's method fails on a few draws
        result = model.fit(method="nm")
    return MixedFit(result.llf, result.fe_params[0], result.random_effects[1].to_numpy())


def fit_logistic_model(y: np.ndarray, blocks: list[np.ndarray]) -> MixedFit:
    """Fit by variational Bayes, and report its lower bound as the log-likelihood."""
    block_indices = np.repeat(range(len(blocks)), [block.shape[1] for block in blocks])
    ones = np.ones((len(y), 1))
    model = BinomialBayesMixedGLM(1.0 * (y > 0), ones, np.hstack(blocks), block_indices)
    parameter_count = 1 + len(blocks) + len(block_indices)
    # statsmodels' default initial values are random.
    result = model.fit_vb(
        mean=np.zeros(parameter_count), sd=np.full(parameter_count, 0.5), fit_method="L-BFGS-B"
    )
    return MixedFit(-result.optim_retvals.fun, result.fe_mean[0], result.vc_mean)


def predict_with_mixed_model(
    model: Any, rows: SideInfoRows, X_test: np.ndarray, candidates: list[dict]
) -> np.ndarray:
    """Return outputs (1, test rows). There is one candidate, since the likelihood selects γ."""
    fit_model = fit_logistic_model if is_classifier(model) else fit_linear_model
    group_indicators = 1.0 * (rows.groups[:, None] == np.unique(rows.groups))
    results = []
    for gamma in GAMMAS:
        Phi = compute_kernel_features(compute_kernel(rows.X, rows.X, gamma))
        Phi_test = compute_kernel(X_test, rows.X, gamma) @ Phi / (Phi**2).sum(axis=0)
        fit = fit_model(rows.y, [Phi, group_indicators])
        outputs = fit.intercept + Phi_test @ fit.random_effects[: Phi.shape[1]]
        results.append((fit.log_likelihood, outputs))
    _, best_outputs = max(results, key=lambda result: result[0])
    return best_outputs[None]
