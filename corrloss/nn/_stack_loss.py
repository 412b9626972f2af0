"""The gradient of each network's loss in its logits, for all networks of a stack at once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, softplus

from corrloss._coupling import Coupling, compute_error_weights
from corrloss._linalg.arrays import Array, get_namespace, has_readable_values
from corrloss._linalg.operators import DenseOperator
from corrloss.losses import Loss, Terms
from corrloss.nn.stack import Stack
from corrloss.nn.training_set import BlockFunction

type ErrorFunction = Callable[[Tensor, Tensor], Tensor]  # from logits and targets to ξ (m, b)


def compute_cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """ξ (m, b), in a form that keeps the relative precision of a tiny error in every class."""
    if logits.ndim == 2:
        return softplus(logits * (1 - 2 * target))
    is_target = one_hot(target, logits.shape[2]).bool()
    other_logits = logits.masked_fill(is_target, -torch.inf)
    return softplus(other_logits.logsumexp(2) - (logits * is_target).sum(2))


class Objective(NamedTuple):
    """What one network minimises."""

    loss: Loss
    get_block: BlockFunction | None  # of F; None for the standard loss
    weight: np.ndarray | None  # (n,)


class _Batch(NamedTuple):
    """The inputs of one step, in the stack's array type, except for `row_indices`."""

    row_indices: np.ndarray  # (b,)
    target: Array  # (b,): 0 or 1 as floats, or class indices with k > 2 classes
    members: Array  # (b, k)
    blocks: dict[BlockFunction | None, Array]  # each F's block, (b, b)


class StackLoss:
    """The objectives of a stack's m networks, on the class indices y (n,).

    For a loss uᵀAu / b, ∂loss/∂logits is ∂ξ/∂logits times the weights (Au)/u, over b.
    """

    def __init__(
        self,
        stack: Stack,
        objectives: Sequence[Objective],
        compute_errors: ErrorFunction,
        y: np.ndarray,
    ) -> None:
        self._stack = stack
        self._compute_errors = compute_errors
        self._target = y if y.max() > 1 else y.astype(np.float32)
        self._members = np.eye(y.max() + 1)[y]
        self._output_objectives: dict[int, Objective] = {}  # by network index
        self._groups: list[tuple[Array, _MatrixFunctionNetwork | _TermsGroup]] = []
        self._block_functions: set[BlockFunction] = set()
        indices_by_key = defaultdict(list)
        for index, objective in enumerate(objectives):
            loss, get_block, weight = objective
            if loss.has_matrix and loss.is_user_defined:
                network = _MatrixFunctionNetwork(stack, objective, self._members)
                self._groups.append((stack.to_array(np.array([index])), network))
                continue
            if get_block is not None:
                self._block_functions.add(get_block)
            if loss.has_matrix:
                # Coupling branches on its Terms, so they can be arrays only on the CPU.
                terms_key = None if stack.uses_numpy else loss.terms
                weight_key = None if weight is None else weight.tobytes()
                indices_by_key[terms_key, weight_key].append(index)
            else:
                self._output_objectives[index] = objective
        for indices in indices_by_key.values():
            group = _TermsGroup(stack, [objectives[index] for index in indices])
            self._groups.append((stack.to_array(np.array(indices)), group))

    def compute_logit_gradient(self, row_indices: np.ndarray, logits: Tensor) -> Tensor:
        """∂loss/∂logits on one batch, with the shape of `logits`: (m, b) or (m, b, k)."""
        to_array = self._stack.to_array
        batch = _Batch(
            row_indices,
            to_array(self._target[row_indices]),
            to_array(self._members[row_indices]),
            {get_block: to_array(get_block(row_indices)) for get_block in self._block_functions},
        )
        if self._groups:
            gradient = self._differentiate_quadratic_forms(batch, logits)
        else:
            gradient = torch.empty_like(logits)
        for index, objective in self._output_objectives.items():
            gradient[index] = _differentiate_output_loss(objective, batch, logits[index])
        return gradient

    def _differentiate_quadratic_forms(self, batch: _Batch, logits: Tensor) -> Tensor:
        if self._compute_errors is compute_cross_entropy and logits.ndim == 2:
            signs = 1 - 2 * batch.target  # in closed form, since autograd makes a step 10% slower
            negative_margins = _view_as_tensor(self._stack.to_array(logits) * signs)
            weights = self._compute_weights(batch, softplus(negative_margins)) * signs
            return negative_margins.sigmoid().mul_(_view_as_tensor(weights))
        errors = self._compute_errors(logits.requires_grad_(), _view_as_tensor(batch.target))
        if errors.shape != logits.shape[:2]:
            raise ValueError(
                "batch_errors must give one error for each network and row, of shape "
                f"{tuple(logits.shape[:2])}, not {tuple(errors.shape)}."
            )
        if has_readable_values(errors) and errors.min() < 0:
            raise ValueError(f"batch_errors must be non-negative, not {errors.min().item():.3g}.")
        weights = self._compute_weights(batch, errors.detach())
        return torch.autograd.grad(errors, logits, _view_as_tensor(weights))[0]

    def _compute_weights(self, batch: _Batch, errors: Tensor) -> Array:
        """∂loss/∂ξ (m, b), and 0 for the networks whose loss has no matrix."""
        xp = get_namespace(batch.members)
        xi = xp.asarray(self._stack.to_array(errors), dtype=batch.members.dtype)
        weights = xp.zeros(xi.shape, dtype=xp.float32, device=xi.device)
        for indices, group in self._groups:
            weights[indices] = group.compute_weights(batch, xi[indices]) / len(batch.row_indices)
        return weights


def _view_as_tensor(values: Array) -> Tensor:
    return torch.from_numpy(values) if isinstance(values, np.ndarray) else values


def _differentiate_output_loss(objective: Objective, batch: _Batch, logits: Tensor) -> Tensor:
    """∂loss/∂logits for one network whose loss is a function of its outputs, by autograd."""
    loss = objective.loss
    outputs = logits.detach().requires_grad_()
    # The user's function gets copies, which it may change in place.
    y = _view_as_tensor(2 * batch.target - 1 if logits.ndim == 1 else 1 * batch.target)
    F = _view_as_tensor(1 * batch.blocks[objective.get_block]).to(logits.dtype)
    total = loss.evaluate(outputs, y, F)
    if not getattr(total, "requires_grad", False):
        raise ValueError(f"{loss} has no gradient. Compute it from the outputs, with torch.")
    (gradient,) = torch.autograd.grad(total, outputs)
    if has_readable_values(gradient) and not gradient.isfinite().all():
        raise ValueError(f"{loss} has a NaN or infinite gradient, as a square root has at 0.")
    return gradient / len(batch.row_indices)


class _MatrixFunctionNetwork:
    """One network whose A comes from a user's function of NumPy arrays."""

    def __init__(self, stack: Stack, objective: Objective, members: np.ndarray) -> None:
        self._stack = stack
        self._objective = objective
        self._members = members

    def compute_weights(self, batch: _Batch, errors: Array) -> Array:
        """The weights (Au)/u for the errors (1, b)."""
        loss, get_block, weight = self._objective
        assert get_block is not None
        rows = batch.row_indices
        F = DenseOperator(get_block(rows))
        A = loss.build_matrix(F, self._members[rows], None if weight is None else weight[rows])
        matrix = self._stack.to_array(A.to_dense())
        return compute_error_weights(errors, lambda u: (matrix @ u.T).T, matrix.diagonal)


class _TermsGroup:
    """Networks whose losses are Terms, and whose sample weights are equal.

    Their errors go into one array, indexed by (F, row, loss), so that one batched product serves.
    """

    def __init__(self, stack: Stack, objectives: Sequence[Objective]) -> None:
        self._stack = stack
        self._weight = objectives[0].weight
        functions = (objective.get_block for objective in objectives)
        self._block_functions = list(dict.fromkeys(filter(None, functions)))
        # Networks with the same F and the same Terms need a column each.
        occurrences: Counter[tuple[int, Terms]] = Counter()
        columns: dict[tuple[Terms, int], int] = {}
        positions = []
        for loss, get_block, _ in objectives:
            block_index = self._block_functions.index(get_block) if get_block else 0
            occurrences[block_index, loss.terms] += 1
            column_key = (loss.terms, occurrences[block_index, loss.terms])
            positions.append((block_index, columns.setdefault(column_key, len(columns))))
        self._block_indices, self._column_indices = stack.to_array(np.transpose(positions))
        self._column_count = len(columns)
        column_terms = [terms for terms, _ in columns]
        is_one_loss = len(set(column_terms)) == 1
        self._terms = column_terms[0] if is_one_loss else Terms(*np.transpose(column_terms))

    def compute_weights(self, batch: _Batch, errors: Array) -> Array:
        """The weights (Au)/u for the errors (m, b)."""
        xp = get_namespace(errors)
        weight = self._weight
        if weight is not None:
            weight = self._stack.to_array(weight[batch.row_indices])
        if not self._block_functions:
            return xp.ones_like(errors) if weight is None else weight
        F = xp.stack([batch.blocks[get_block] for get_block in self._block_functions])
        A = Coupling(DenseOperator(F), batch.members, self._terms, weight)
        shape = (*F.shape[:2], self._column_count)
        arranged = xp.ones(shape, dtype=errors.dtype, device=errors.device)
        arranged[self._block_indices, :, self._column_indices] = errors
        weights = compute_error_weights(arranged, A.__matmul__, A.get_column_diagonals)
        return weights[self._block_indices, :, self._column_indices]
