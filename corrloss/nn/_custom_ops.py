"""Two operators registered with PyTorch, so that they compile and run on every device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from corrloss._linalg.distances import compute_batch_distances

# The squared Euclidean, or Manhattan, distances (..., b, c) between the rows of X (..., b, d) and
# Z (..., c, d). They are sums over differences, so no digits cancel. There is no gradient.
_DISTANCES = "corrloss::compute_distances"
torch.library.define(_DISTANCES, "(Tensor X, Tensor Z, bool manhattan) -> Tensor")
compute_distances = torch.ops.corrloss.compute_distances.default


def _compute_distances(X: Tensor, Z: Tensor, manhattan: bool) -> Tensor:
    if manhattan:
        return torch.cdist(X, Z, p=1)
    return torch.cdist(X, Z, compute_mode="donot_use_mm_for_euclid_dist").square_()


torch.library.impl(_DISTANCES, "default", _compute_distances)


@torch.library.impl(_DISTANCES, "cpu")
def _compute_distances_on_cpu(X: Tensor, Z: Tensor, manhattan: bool) -> Tensor:
    """The SVM's compiled kernel, which is three times as fast as `torch.cdist`."""
    return torch.from_numpy(compute_batch_distances(X.numpy(), Z.numpy(), manhattan))


@torch.library.register_fake(_DISTANCES)
def _allocate_distances(X: Tensor, Z: Tensor, manhattan: bool) -> Tensor:
    return X.new_empty((*X.shape[:-1], Z.shape[-2]))


@torch.library.register_vmap(_DISTANCES)
def _vectorize_distances(
    info: Any, in_dims: tuple, X: Tensor, Z: Tensor, manhattan: bool
) -> tuple[Tensor, int]:
    X, Z = (
        rows.expand(info.batch_size, *rows.shape) if dim is None else rows.movedim(dim, 0)
        for rows, dim in zip((X, Z), in_dims[:2], strict=True)
    )
    return compute_distances(X, Z, manhattan), 0


# Normal vectors (count, dimension) from a fixed seed, in float64 on the CPU. A compiled graph
# cannot create a generator of its own.
_DIRECTIONS = "corrloss::draw_directions"
torch.library.define(_DIRECTIONS, "(SymInt count, SymInt dimension) -> Tensor")
draw_directions = torch.ops.corrloss.draw_directions.default


@torch.library.impl(_DIRECTIONS, "default")
def _draw_directions(count: int, dimension: int) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).normal(size=(count, dimension)))


@torch.library.register_fake(_DIRECTIONS)
def _allocate_directions(count: int, dimension: int) -> Tensor:
    return torch.empty(count, dimension, dtype=torch.float64, device="cpu")
