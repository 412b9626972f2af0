"""Criteria that replace PyTorch's two cross-entropies."""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from corrloss._linalg.arrays import has_readable_values
from corrloss._validation import ArrayLike, check_choice
from corrloss.losses import LossLike, resolve_loss
from corrloss.nn._inputs import (
    MAX_FINITE,
    convert_to_tensor,
    is_out_of_range,
    promote_to_float32,
    validate_like,
    validate_outputs,
)
from corrloss.nn._operators import DenseSimilarity, TensorSimilarity
from corrloss.nn.batch_similarity import (
    check_similarity_parameters,
    compute_distance_similarity,
    compute_group_similarity,
)
from corrloss.nn.criterion import compute_mean_loss, validate_similarity
from corrloss.similarity import get_kernel


class _Criterion(nn.Module):
    def __init__(
        self,
        *,
        loss: LossLike = "coupled",
        similarity: str | Callable = "gaussian",
        gamma_f: ArrayLike = None,
        neighbor_mass: float = 2.0,
        reduction: str = "mean",
    ) -> None:
        super().__init__()
        check_choice("reduction", reduction, ("mean", "sum"))  # pairs have no value for a sample
        is_named = similarity != "precomputed" and not callable(similarity)
        if not resolve_loss(loss).is_standard and is_named:
            check_similarity_parameters(str(similarity), gamma_f, neighbor_mass)
        self.loss = loss
        self.similarity = similarity
        self.gamma_f = gamma_f
        self.neighbor_mass = neighbor_mass
        self.reduction = reduction
        self._has_checked_gamma_f = False
        self.register_load_state_dict_pre_hook(_default_to_current_buffers)

    def _register_weight(self, name: str, values: ArrayLike) -> None:
        if values is not None:
            values = convert_to_tensor(values).detach().clone()
            if not values.is_floating_point():
                values = values.float()
            if is_out_of_range(values, 1 / MAX_FINITE, MAX_FINITE):
                raise ValueError(f"{name} must be positive and finite, not {values.tolist()}.")
        self.register_buffer(name, values)

    def _compute_mean(
        self,
        errors: Tensor,
        target: Tensor,
        features: ArrayLike,
        weight: Tensor | None,
        class_count: int,
        is_included: Tensor | None = None,
    ) -> Tensor:
        """The loss over the batch size. Rows outside the mask `is_included` have a weight of 0."""
        loss = resolve_loss(self.loss)
        if loss.is_standard:
            return (errors if weight is None else errors * weight).mean()
        F = self._build_similarity(features, errors, is_included)
        if is_included is not None and loss.is_user_defined:  # its function sees no weights
            pair_mask = (is_included[:, None] & is_included).to(errors.dtype)
            pair_mask.diagonal().fill_(1)
            F = DenseSimilarity(F.to_dense() * pair_mask)
        return compute_mean_loss(loss, errors, F, target, weight, class_count)

    def _build_similarity(
        self, features: ArrayLike, errors: Tensor, is_included: Tensor | None
    ) -> TensorSimilarity:
        if self.similarity == "precomputed":
            return validate_similarity(features, errors)
        if len(features) != errors.shape[0]:
            raise ValueError(f"features has {len(features)} rows, but logits has {len(errors)}.")
        if callable(self.similarity):
            F = self.similarity(convert_to_tensor(features).detach())
            return validate_similarity(F, errors)
        if self.similarity == "same_group":
            F = compute_group_similarity(features, self.neighbor_mass, is_included)
        else:
            F = compute_distance_similarity(features, get_kernel(self.similarity), self.gamma_f)
            if not self._has_checked_gamma_f and has_readable_values(F) and len(F) > 1:
                self._has_checked_gamma_f = True
                _warn_of_identity(F)
        return DenseSimilarity(F.to(errors))


def _default_to_current_buffers(module: nn.Module, state: dict, prefix: str, *_: Any) -> None:
    """A state_dict that lacks `weight` or `pos_weight` leaves the constructor's value in place."""
    for name, buffer in module.named_buffers(recurse=False):
        state.setdefault(prefix + name, buffer)


def _warn_of_identity(F: Tensor) -> None:
    if F.triu(1).max() < 1e-4:
        warnings.warn(
            "gamma_f is so large that this batch's F is the identity, so the loss is the "
            "standard one. corrloss.estimate_gamma_f finds a useful value.",
            stacklevel=2,
        )


class CorrelatedBCEWithLogitsLoss(_Criterion):
    """:func:`correlated_loss` on binary cross-entropies; with F = I, `nn.BCEWithLogitsLoss`.

    Parameters
    ----------
    loss : str, Terms or callable, default "coupled"
        As in :func:`correlated_loss`.
    similarity : str or callable, default "gaussian"
        A name from :func:`dense_similarity`, a function from a batch's features to its F (dense
        or an operator), or "precomputed", for which the third argument of `forward` is F.
    gamma_f : float or array-like of shape (d,)
        For a similarity of distances. Use ``corrloss.estimate_gamma_f(X_train, batch_size=b)``.
    neighbor_mass : float, default 2
        For "same_group", as in :func:`corrloss.similarity_matrix`, and counted within each batch.
    reduction : "mean" or "sum", default "mean"
    pos_weight : float or array-like of shape (m,), optional
        The sample weight of the positive class, for all m labels or for each. It is a buffer.
    """

    pos_weight: Tensor | None

    def __init__(self, *, pos_weight: ArrayLike = None, **settings: Any) -> None:
        super().__init__(**settings)
        self._register_weight("pos_weight", pos_weight)

    def forward(self, logits: Tensor, target: Tensor, features: ArrayLike) -> Tensor:
        """The loss of a batch.

        Parameters
        ----------
        logits, target : tensors of shape (b,), or (b, m) for m labels
            Targets lie in [0, 1], and must be 0 or 1 for a loss that uses the classes. Each label's
            errors are coupled separately, through the same F.
        features : tensor of shape (b, ...)
            Inputs, embeddings or side information, which get no gradient; for "same_group",
            integer labels; or the batch's F.
        """
        logits = validate_outputs("logits", logits)
        target = validate_like("target", target, logits, broadcast=False)
        if is_out_of_range(target, 0, 1):
            raise ValueError("target must lie in [0, 1].")
        pos_weight = self._validate_pos_weight(logits)
        errors = binary_cross_entropy_with_logits(
            logits, target, pos_weight=pos_weight, reduction="none"
        )
        weight = None
        if pos_weight is not None:  # the errors already include it, and it belongs in A
            weight = 1 - target.detach() + pos_weight * target.detach()
            errors = errors / weight
        mean = self._compute_mean(errors, target, features, weight, 2)
        return mean if self.reduction == "mean" else mean * errors.numel()

    def _validate_pos_weight(self, logits: Tensor) -> Tensor | None:
        if self.pos_weight is None:
            return None
        label_count = 1 if logits.ndim == 1 else logits.shape[1]
        if self.pos_weight.numel() not in (1, label_count):
            raise ValueError(
                f"pos_weight must have one value, or one for each of the {label_count} columns of "
                f"logits, not shape {tuple(self.pos_weight.shape)}."
            )
        return self.pos_weight.to(logits).flatten()


class CorrelatedCrossEntropyLoss(_Criterion):
    """:func:`correlated_loss` on cross-entropies of k classes; with F = I, `nn.CrossEntropyLoss`.

    The other settings are those of :class:`CorrelatedBCEWithLogitsLoss`.

    Parameters
    ----------
    weight : array-like of shape (k,), optional
        A positive sample weight for each class. It is a buffer.
    ignore_index : int, default −100
        A row with this target has no error, and is coupled to no other row.
    label_smoothing : float in [0, 1], default 0
        It changes each row's error. A loss that compares classes still uses `target`.
    """

    weight: Tensor | None
    ignore_index: int
    label_smoothing: float

    def __init__(
        self,
        *,
        weight: ArrayLike = None,
        ignore_index: int = -100,
        label_smoothing: float = 0.0,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        if not (isinstance(label_smoothing, Real) and 0 <= float(label_smoothing) <= 1):
            raise ValueError(f"label_smoothing must be in [0, 1], not {label_smoothing!r}.")
        self._register_weight("weight", weight)
        self.ignore_index = ignore_index
        self.label_smoothing = label_smoothing

    def forward(self, logits: Tensor, target: Tensor, features: ArrayLike) -> Tensor:
        """The loss of a batch with logits (b, k) and class indices (b,)."""
        if logits.ndim != 2 or logits.shape[0] < 1 or logits.shape[1] < 2:
            raise ValueError(
                f"logits must have shape (b, k), with b ≥ 1 and k ≥ 2, not {tuple(logits.shape)}."
            )
        logits = promote_to_float32(logits)
        row_count, class_count = logits.shape
        target = self._validate_target(target, logits)
        class_weight = self._validate_class_weight(logits)
        errors = cross_entropy(
            logits,
            target,
            class_weight,
            ignore_index=self.ignore_index,
            reduction="none",
            label_smoothing=self.label_smoothing,
        )
        weight = None
        is_included = None
        is_ignored = target == self.ignore_index
        if not has_readable_values(is_ignored) or is_ignored.any():
            is_included = ~is_ignored
            target = target.masked_fill(is_ignored, 0)
            weight = is_included.to(errors.dtype)
        if class_weight is not None:  # the errors already include it, and it belongs in A
            row_weight = class_weight[target]
            errors = errors / row_weight
            weight = row_weight if weight is None else weight * row_weight
        mean = self._compute_mean(errors, target, features, weight, class_count, is_included)
        if self.reduction == "sum":
            return mean * row_count
        return mean if weight is None else mean / weight.mean()

    def _validate_target(self, target: ArrayLike, logits: Tensor) -> Tensor:
        """The class indices (b,), in int64."""
        row_count, class_count = logits.shape
        target = convert_to_tensor(target, device=logits.device)
        if target.shape not in ((row_count,), (row_count, 1)):
            raise ValueError(f"target must have shape ({row_count},), not {tuple(target.shape)}.")
        indices = target.flatten().long()
        has_fractions = target.is_floating_point() and is_out_of_range(target.frac(), 0, 0)
        included_indices = indices.masked_fill(indices == self.ignore_index, 0)
        if has_fractions or is_out_of_range(included_indices, 0, class_count - 1):
            raise ValueError(
                f"target must hold class indices from 0 to {class_count - 1}, "
                f"or ignore_index={self.ignore_index}."
            )
        return indices

    def _validate_class_weight(self, logits: Tensor) -> Tensor | None:
        if self.weight is None:
            return None
        if self.weight.shape != logits.shape[1:]:
            raise ValueError(
                f"weight must have one value for each of the {logits.shape[1]} classes, "
                f"not shape {tuple(self.weight.shape)}."
            )
        return self.weight.to(logits)
