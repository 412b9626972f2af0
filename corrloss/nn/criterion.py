"""The correlated loss of any errors, in PyTorch. See the chapter "The losses in PyTorch"."""

import torch
from torch import Tensor

from corrloss._linalg.arrays import has_readable_values
from corrloss._validation import ArrayLike, check_integer
from corrloss.losses import Loss, LossLike, resolve_loss
from corrloss.nn._inputs import (
    MAX_FINITE,
    convert_to_tensor,
    disable_autocast,
    is_out_of_range,
    validate_like,
    validate_outputs,
)
from corrloss.nn._loss_matrix import build_loss_matrix
from corrloss.nn._operators import DenseSimilarity, TensorSimilarity
from corrloss.nn._quadratic_form import compute_quadratic_form
from corrloss.similarity import check_similarity_matrix, check_similarity_shape


def correlated_loss(
    errors: Tensor,
    F: ArrayLike | TensorSimilarity,
    target: Tensor | None = None,
    *,
    loss: LossLike = "coupled",
    weight: Tensor | None = None,
    num_classes: int = 2,
) -> Tensor:
    """The loss uᵀAu / b, where u holds the square roots of any per-sample errors.

    It works under `torch.compile` and `torch.func`, and on any device. Shapes are always checked,
    but values only in eager mode on the CPU, so that no device is synchronised.

    Parameters
    ----------
    errors : tensor of shape (b,) or (b, m)
        Non-negative: cross-entropies, or squared or absolute residuals, for example. With m
        outputs, each column has its own loss with the same F, and the result is their mean.
    F : tensor or array of shape (b, b), or an operator
        The similarities among the batch's rows, such as ``F_all[rows][:, rows]``, or the result of
        :func:`blocked_similarity` or :func:`factored_similarity`. It carries no gradient.
    target : tensor of shape (b,) or like `errors`, optional
        The classes, from 0 to `num_classes` − 1, or ±1. Leave it out in regression.
    loss : str, Terms or callable
        A built-in loss, or your own ``(F, y) -> A``, which needs a dense F and at most two classes.
    weight : tensor of shape (b,) or like `errors`, optional
        Non-negative sample weights s, which turn F into √(sᵢsⱼ)·Fᵢⱼ and I into diag(s).
    num_classes : int
        With k classes, "signed" counts a pair of different classes as −1/(k − 1).

    Returns
    -------
    loss : scalar tensor
        In float32 if `errors` has half precision, which a sum over pairs could overflow.

    Examples
    --------
    >>> correlated_loss(torch.tensor([1.0, 4.0]), torch.tensor([[1, 0.5], [0.5, 1]]))
    tensor(3.5000)
    """
    resolved_loss = resolve_loss(loss, classes=target is not None)
    check_integer("num_classes", num_classes, 2)
    errors = validate_outputs("errors", errors)
    if has_readable_values(errors) and errors.detach().min().item() < 0:  # NaN passes, as in torch
        raise ValueError("errors must be non-negative. Square residuals, or take absolute values.")
    if target is not None:
        target = validate_like("target", target, errors, broadcast=True)
        if num_classes == 2:
            target = torch.where(target.min() == -1, (target + 1) / 2, target)
    if weight is not None:
        weight = validate_like("weight", weight, errors, broadcast=True).detach()
        if is_out_of_range(weight, 0, MAX_FINITE):
            raise ValueError("weight must be finite and non-negative.")
    F = validate_similarity(F, errors)
    return compute_mean_loss(resolved_loss, errors, F, target, weight, num_classes)


def validate_similarity(F: ArrayLike, errors: Tensor) -> TensorSimilarity:
    """A user's F as an operator with the device and dtype of `errors`."""
    if issubclass(type(F), TensorSimilarity):  # torch.compile cannot trace isinstance here
        check_similarity_shape(F.shape, errors.shape[0])
        return F.to(errors.device, errors.dtype)
    matrix = convert_to_tensor(F, dtype=errors.dtype, device=errors.device).detach()
    check_similarity_matrix(matrix, errors.shape[0], tolerance=1e-3)
    return DenseSimilarity(matrix)


def compute_mean_loss(
    loss: Loss,
    errors: Tensor,
    F: TensorSimilarity,
    target: Tensor | None,
    weight: Tensor | None,
    class_count: int,
) -> Tensor:
    """`correlated_loss` on validated arguments: `target` and `weight` are shaped like `errors`."""
    if errors.ndim == 2:  # the outputs become a leading dimension
        errors = errors.T
        target = None if target is None else target.T
        weight = None if weight is None else weight.T
    with disable_autocast(errors.device):
        A = build_loss_matrix(loss, F, target, weight, class_count, errors)
        return compute_quadratic_form(A, errors)
