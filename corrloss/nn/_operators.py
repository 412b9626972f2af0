"""A batch's F as an operator on tensors: dense, block-diagonal or factored."""

from abc import abstractmethod
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from corrloss._linalg.arrays import Index
from corrloss._linalg.operators import Operator


class TensorSimilarity(Operator):
    """A symmetric F (b, b) with a unit diagonal. `F @ V` takes V of shape (b, m)."""

    has_fast_product = True

    def __init__(self, values: Tensor, row_count: int) -> None:
        self.values = values
        self.shape = (row_count, row_count)

    @abstractmethod
    def multiply_rows(self, V: Tensor) -> Tensor:
        """VF, for V of shape (..., b). For a few vectors, this layout is the faster one."""

    @abstractmethod
    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        """This operator on `device`, in the floating-point `dtype`."""

    def __matmul__(self, V: Tensor) -> Tensor:
        return self.multiply_rows(V.T).T

    def get_block(self, rows: Index, columns: Index) -> Tensor:
        indices = torch.arange(self.shape[0], device=self.values.device)
        unit_vectors = (indices[rows, None] == indices).to(self.values.dtype)
        return self.multiply_rows(unit_vectors)[:, columns]

    def get_diagonal(self) -> Tensor:
        return self.values.new_ones(self.shape[0])

    def to_dense(self) -> Tensor:
        raise ValueError(
            "A callable loss needs a dense F, and this one is blocked or factored. "
            "Use dense_similarity, or a built-in loss."
        )


class DenseSimilarity(TensorSimilarity):
    def __init__(self, F: Tensor) -> None:
        super().__init__(F, F.shape[0])

    def multiply_rows(self, V: Tensor) -> Tensor:
        return V @ self.values

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        return type(self)(self.values.to(device, dtype))

    def to_dense(self) -> Tensor:
        return self.values


class BlockSimilarity(TensorSimilarity):
    """The diagonal `blocks` (count, size, size) of F, with its rows permuted by `order`.

    In `order` (count · size,), the indices from `row_count` on are padding.
    """

    def __init__(self, blocks: Tensor, order: Tensor, row_count: int) -> None:
        super().__init__(blocks, row_count)
        self.order = order

    def multiply_rows(self, V: Tensor) -> Tensor:
        row_count = self.shape[0]
        padded = pad(V.reshape(-1, row_count), (0, len(self.order) - row_count))
        grouped = padded.index_select(1, self.order).unflatten(1, self.values.shape[:2])
        product = (grouped.transpose(0, 1) @ self.values).transpose(0, 1).flatten(1)
        unpermuted = product.index_copy(1, self.order, product)
        return unpermuted[:, :row_count].reshape(V.shape)

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        return type(self)(self.values.to(device, dtype), self.order.to(device), self.shape[0])


class FactoredSimilarity(TensorSimilarity):
    """ΦΦᵀ + diag(`remainder`), where `factors` (rank, b) is Φᵀ."""

    def __init__(self, factors: Tensor, remainder: Tensor) -> None:
        super().__init__(factors, factors.shape[1])
        self.remainder = remainder

    def multiply_rows(self, V: Tensor) -> Tensor:
        return torch.addcmul(V @ self.values.T @ self.values, self.remainder, V)

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        return type(self)(self.values.to(device, dtype), self.remainder.to(device, dtype))
