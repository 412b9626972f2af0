"""A batch's matrix A, for errors of shape (b,), or (m, b) with one A for each of m outputs."""

import torch
from torch import Tensor

from corrloss._linalg.arrays import has_readable_values
from corrloss.losses import Loss, Terms
from corrloss.nn._operators import TensorSimilarity

type LossMatrix = _TermsMatrix | _DenseMatrices


def build_loss_matrix(
    loss: Loss,
    F: TensorSimilarity,
    target: Tensor | None,
    weight: Tensor | None,
    class_count: int,
    errors: Tensor,
) -> LossMatrix:
    """A, for class indices and sample weights that have the shape of `errors`."""
    members = None
    if target is not None and (loss.is_user_defined or loss.terms.needs_classes):
        members = _encode_one_hot(target, class_count).to(errors.dtype)
    if loss.is_user_defined:
        members = torch.ones_like(errors).unsqueeze(-2) if members is None else members
        return _DenseMatrices(_call_for_each_output(loss, F, members, weight))
    terms = loss.terms.divide_among_classes(class_count) if class_count > 2 else loss.terms
    return _TermsMatrix(terms, F, members, weight, errors)


def _encode_one_hot(target: Tensor, class_count: int) -> Tensor:
    """Boolean one-hot classes (..., k, b), for class indices (..., b)."""
    classes = torch.arange(class_count, device=target.device)
    is_member = target.unsqueeze(-2) == classes.unsqueeze(1)
    if has_readable_values(is_member) and is_member.count_nonzero().item() < target.numel():
        raise ValueError(
            f"This loss compares classes, so target must hold integers from 0 to {class_count - 1} "
            f"(num_classes={class_count}), and no soft labels."
        )
    return is_member


def _call_for_each_output(
    loss: Loss, F: TensorSimilarity, members: Tensor, weight: Tensor | None
) -> Tensor:
    """The dense matrices (..., b, b) of a user's function, which takes one y at a time."""
    if members.ndim == 2:
        return loss.build_matrix(F, members.T, weight).to_dense()
    matrices = [
        _call_for_each_output(loss, F, members[index], None if weight is None else weight[index])
        for index in range(len(members))
    ]
    return torch.stack(matrices)


class _DenseMatrices:
    def __init__(self, matrices: Tensor) -> None:
        self.matrices = matrices

    def multiply_rows(self, V: Tensor) -> Tensor:
        return (V.unsqueeze(-2) @ self.matrices).squeeze(-2)

    def get_diagonal(self) -> Tensor:
        return self.matrices.diagonal(dim1=-2, dim2=-1)


class _TermsMatrix:
    """The matrix of `Coupling`, with the samples along the last axis.

    A small batch's time is spent on dispatching operations, and this layout needs half as many.
    """

    def __init__(
        self,
        terms: Terms,
        F: TensorSimilarity,
        members: Tensor | None,
        weight: Tensor | None,
        errors: Tensor,
    ) -> None:
        self.terms = terms
        self.F = F
        self.members = members
        self.weight = 1.0 if weight is None else weight
        self.root_weight = None if weight is None else weight.sqrt()
        # The part of A's diagonal that does not come from F's own.
        self.extra_diagonal = terms.identity * self.weight
        if terms.same_degree or terms.opposite_degree:
            ones = torch.ones_like(errors)
            row_sums = self._multiply_pairs(terms.same_degree, terms.opposite_degree, ones)
            self.extra_diagonal = self.extra_diagonal + row_sums

    def multiply_rows(self, V: Tensor) -> Tensor:
        if not (self.terms.same or self.terms.opposite):
            return self.extra_diagonal * V
        pair_terms = self._multiply_pairs(self.terms.same, self.terms.opposite, V)
        if isinstance(self.extra_diagonal, Tensor):
            return pair_terms.addcmul(self.extra_diagonal, V)
        return pair_terms.add(V, alpha=self.extra_diagonal)

    def get_diagonal(self) -> Tensor | float:
        return self.extra_diagonal + self.terms.same * self.weight

    def _multiply_pairs(self, same: float, opposite: float, V: Tensor) -> Tensor:
        """V(same·G + opposite·H)."""
        if self.root_weight is not None:
            V = self.root_weight * V
        if self.members is None:
            product = self.F.multiply_rows(V)
            product = product if same == 1 else same * product
        else:
            by_class = self.F.multiply_rows(self.members * V.unsqueeze(-2))
            factors = self.members if same - opposite == 1 else (same - opposite) * self.members
            product = ((factors + opposite if opposite else factors) * by_class).sum(-2)
        return product if self.root_weight is None else self.root_weight * product
