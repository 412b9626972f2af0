"""The mean uᵀAu / b, with derivatives that stay finite where an error is 0.

The chapter "The losses in PyTorch" shows that the weights w = (Au)/u are the gradient in ξ, and
that uᵀAu = Σ wᵢξᵢ.
"""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from corrloss._coupling import compute_error_weights
from corrloss._linalg.arrays import is_eager
from corrloss.nn._inputs import disable_autocast
from corrloss.nn._loss_matrix import LossMatrix


def compute_quadratic_form(A: LossMatrix, errors: Tensor) -> Tensor:
    """uᵀAu / b for errors ξ = u² of shape (b,) or (m, b), averaged over the m outputs."""
    weights = compute_error_weights(errors.detach(), A.multiply_rows, A.get_diagonal)
    if is_eager(errors) and forward_ad.unpack_dual(errors).tangent is None:
        with suppress(RuntimeError):  # raised inside a vmap that does not batch the errors
            return _WeightedMean.apply(errors, weights, A)
    # With w held constant, uᵀAu = Σ wᵢξᵢ + δᵀ(A − diag w)δ, where δ is the change in u. The second
    # term's value and gradient are 0, and it carries all the higher derivatives.
    u = errors.where(errors != 0, 1).sqrt()
    delta = u - u.detach()
    curvature_terms = delta * A.multiply_rows(delta) - weights * (delta * delta)
    return (weights * errors + curvature_terms).mean()


class _WeightedMean(torch.autograd.Function):
    """The same function for reverse mode alone, which computes higher derivatives on demand."""

    @staticmethod
    def forward(ctx: Any, errors: Tensor, weights: Tensor, A: LossMatrix) -> Tensor:
        ctx.save_for_backward(errors, weights)
        ctx.A = A
        return (weights * errors).mean()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        errors, weights = ctx.saved_tensors
        if torch.is_grad_enabled():  # create_graph=True, so w is not a constant
            with disable_autocast(errors.device):
                weights = compute_error_weights(errors, ctx.A.multiply_rows, ctx.A.get_diagonal)
        return weights * (gradient / weights.numel()), None, None
