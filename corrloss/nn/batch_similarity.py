"""A batch's F: dense, or in two forms whose time and memory are linear in the batch size.

Both stay symmetric, semidefinite and non-negative with a unit diagonal, so every built-in loss
stays valid. Both change the loss, so neither is ever a default. The chapter "The losses in
PyTorch" proves the first statement and measures the second.
"""

import math
from numbers import Real

import numpy as np
import torch
from torch import Tensor

from corrloss._linalg.arrays import has_readable_values
from corrloss._validation import (
    ArrayLike,
    check_choice,
    check_integer,
    check_memory_limit,
    check_positive,
)
from corrloss.nn._custom_ops import compute_distances, draw_directions
from corrloss.nn._inputs import (
    MAX_FINITE,
    convert_to_tensor,
    disable_autocast,
    is_out_of_range,
    promote_to_float32,
)
from corrloss.nn._operators import BlockSimilarity, FactoredSimilarity, TensorSimilarity
from corrloss.similarity import SIMILARITIES, GammaF, SimilarityKernel, get_kernel

# Up to this γ_F‖x‖², a matrix product gives F to about 1,000 times the dtype's precision.
_MAX_PRODUCT_NORM = 256
_CHUNK_SIZE = 2**18  # entries, which fit the processor's cache


def dense_similarity(
    features: Tensor,
    *,
    similarity: str = "gaussian",
    gamma_f: GammaF | None = None,
    neighbor_mass: float = 2.0,
) -> Tensor:
    """The exact F (b, b) of a batch of inputs or embeddings (b, ...), which get no gradient.

    `similarity` is a name from :func:`corrloss.similarity_matrix`, and `gamma_f` is a number, or
    one for each feature. With "same_group", `features` holds integer labels, and `neighbor_mass`
    applies instead of `gamma_f`. It counts within the batch.
    """
    check_similarity_parameters(similarity, gamma_f, neighbor_mass)
    if similarity == "same_group":
        return compute_group_similarity(features, neighbor_mass)
    return compute_distance_similarity(features, get_kernel(similarity), gamma_f)


def blocked_similarity(
    features: Tensor, *, similarity: str = "gaussian", gamma_f: GammaF, block_size: int = 64
) -> TensorSimilarity:
    """F within groups of nearby rows, and 0 between groups. It suits a narrow similarity.

    The batch is halved along fixed random directions until the groups are small enough. Entries
    that are kept are exact; the more dimensions the data fill, the more neighbours are separated.

    `block_size` is the most rows in a group, so from b upwards F is exact. The other arguments are
    those of :func:`dense_similarity`, without "same_group", and the result is an operator for
    :func:`correlated_loss`.
    """
    check_integer("block_size", block_size, 2)
    kernel = get_kernel(similarity)
    check_similarity_parameters(similarity, gamma_f)
    features = _convert_features(features)
    X, gamma = _scale_features(features, kernel, gamma_f)
    order = _group_nearby_rows(X, block_size)
    groups = X.index_select(0, order.flatten() % len(X)).unflatten(0, order.shape)
    distances = _compute_pairwise_distances(groups, kernel, gamma)
    blocks = _apply_kernel(kernel, distances, gamma, features)
    return BlockSimilarity(blocks, order.flatten(), len(X))


def factored_similarity(
    features: Tensor, *, similarity: str = "gaussian", gamma_f: GammaF, rank: int = 32
) -> TensorSimilarity:
    """F ≈ ΦΦᵀ + a diagonal, with Φ ≥ 0 made from a few landmark rows. It suits a wide similarity.

    Φᵢₖ is the similarity of row i to landmark k, over the root of that landmark's total similarity
    to all landmarks. Only rows near one landmark are coupled, so a narrow F comes out nearly I.

    `rank` is the number of landmarks, which are evenly spaced rows of the batch. The rest is as in
    :func:`blocked_similarity`.
    """
    check_integer("rank", rank, 2)
    kernel = get_kernel(similarity)
    check_similarity_parameters(similarity, gamma_f)
    features = _convert_features(features)
    X, gamma = _scale_features(features, kernel, gamma_f)
    _check_finite(X)
    rank = min(rank, len(X))
    landmarks = torch.arange(rank, device=X.device) * (len(X) - 1) // max(rank - 1, 1)
    distances = compute_distances(X[landmarks], X, kernel.manhattan)
    factors = _apply_kernel(kernel, distances, gamma, features)
    factors.div_(factors[:, landmarks].sum(1, keepdim=True).sqrt())
    return FactoredSimilarity(factors, (1 - factors.square().sum(0)).relu())


def check_similarity_parameters(
    similarity: str, gamma_f: GammaF | None, neighbor_mass: float = 2.0
) -> None:
    check_choice("similarity", similarity, [*SIMILARITIES, "same_group"])
    if similarity != "same_group" and (gamma_f is None or isinstance(gamma_f, str)):
        raise ValueError(
            f"gamma_f must be a number, not {gamma_f!r}, since one batch cannot choose it. "
            "Use corrloss.estimate_gamma_f(X_train, batch_size=b)."
        )
    if torch.compiler.is_compiling():  # a float may be symbolic
        return
    check_positive("neighbor_mass", neighbor_mass)
    if isinstance(gamma_f, Real):
        check_positive("gamma_f", gamma_f)


def compute_distance_similarity(
    features: ArrayLike, kernel: SimilarityKernel, gamma_f: ArrayLike
) -> Tensor:
    """`dense_similarity` for validated parameters."""
    features = _convert_features(features)
    _check_dense_size(features)
    X, gamma = _scale_features(features, kernel, gamma_f)
    distances = _compute_pairwise_distances(X, kernel, gamma)
    return _apply_kernel(kernel, distances, gamma, features)


def compute_group_similarity(
    labels: ArrayLike, neighbor_mass: float, is_included: Tensor | None = None
) -> Tensor:
    """F (b, b) for integer labels (b, ...). Only the rows in the mask `is_included` (b,) set ρ."""
    labels = _convert_features(labels)
    if labels.is_floating_point():
        raise ValueError(
            f"similarity='same_group' needs each row's integer label as features, not dtype "
            f"{labels.dtype}. If these are labels, convert them with .long()."
        )
    _check_dense_size(labels)
    first_column, *other_columns = labels.unbind(1)
    is_same = first_column[:, None] == first_column
    for column in other_columns:
        is_same = is_same & (column[:, None] == column)
    F = is_same.float()
    if is_included is None:
        group_sizes = F.sum(1)
    else:
        is_included = is_included.to(F.device)
        group_sizes = (F * is_included).sum(1).where(is_included, torch.nan)
    # nanmedian takes the lower of two middle values, and this is the mean of both.
    median_size = (group_sizes.nanmedian() - (-group_sizes).nanmedian()) / 2
    rho = neighbor_mass / (median_size.nan_to_num() - 1).clamp(min=neighbor_mass)
    F = rho * F
    F.diagonal().fill_(1)
    return F


def _convert_features(features: ArrayLike) -> Tensor:
    """Features of shape (b, ...) as a matrix without gradients, in their own dtype."""
    if isinstance(features, list | tuple):
        features = np.array(features)  # torch would round Python's floats to float32
    features = convert_to_tensor(features).detach()
    if features.ndim == 0 or features.numel() == 0:
        raise ValueError(f"features has no rows or no columns: shape {tuple(features.shape)}.")
    return features if features.ndim == 2 else features.reshape(features.shape[0], -1)


def _scale_features(
    features: Tensor, kernel: SimilarityKernel, gamma_f: ArrayLike
) -> tuple[Tensor, float]:
    """X (b, d) in float32 or float64, and a scalar γ_F that gives it the F of `features`."""
    if features.is_floating_point() or features.element_size() <= 2:
        X = promote_to_float32(features)
    else:  # large integers, such as Unix times, have more digits than a float32
        integers = features.long()
        X = (integers - integers[0]).to(torch.float32 if features.is_mps else torch.float64)
    if isinstance(gamma_f, Real):
        return X, float(gamma_f)
    gammas = convert_to_tensor(gamma_f, dtype=X.dtype, device=X.device).detach()
    if gammas.shape not in ((), X.shape[1:]) or is_out_of_range(gammas, 0, MAX_FINITE):
        raise ValueError(
            f"gamma_f must be one positive number, or {X.shape[1]} finite, non-negative ones "
            f"(one for each feature), not {gamma_f!r}."
        )
    return X * gammas ** (1 / kernel.power), 1.0


def _check_finite(X: Tensor) -> None:
    if has_readable_values(X) and not math.isfinite(X.sum()):
        raise ValueError("features contains NaN or infinity.")


def _check_dense_size(features: Tensor) -> None:
    entry_bytes = 8 if features.dtype == torch.float64 else 4
    remedy = "Use a smaller batch, blocked_similarity or factored_similarity."
    check_memory_limit(entry_bytes * features.shape[0] ** 2, "This batch's dense F", remedy)


def _compute_pairwise_distances(X: Tensor, kernel: SimilarityKernel, gamma_f: float) -> Tensor:
    """The kernel's distances among the rows of X (b, d), or within each group of X (g, b, d).

    ‖x‖² − 2x·z + ‖z‖² is faster than differences, and is used if few digits can cancel.
    """
    if kernel.power == 2 and has_readable_values(X):
        squared_norms = (X * X).sum(-1, keepdim=True)
        if gamma_f * squared_norms.max().item() <= _MAX_PRODUCT_NORM:  # so X is finite
            distances = squared_norms + squared_norms.mT
            add_product = distances.addmm_ if X.ndim == 2 else distances.baddbmm_
            add_product(X, X.mT, alpha=-2)  # in place, so autocast does not apply
            distances.diagonal(dim1=-2, dim2=-1).zero_()
            return distances.relu_()
    _check_finite(X)
    return compute_distances(X, X, kernel.manhattan)


def _apply_kernel(
    kernel: SimilarityKernel, distances: Tensor, gamma_f: float, features: Tensor
) -> Tensor:
    """F from Manhattan or squared Euclidean distances; in float64 only if `features` is."""
    if has_readable_values(distances) and distances.numel() > _CHUNK_SIZE:
        F = distances  # in place, since large temporaries cost more than the arithmetic
        for chunk in F.view(-1).split(_CHUNK_SIZE):
            chunk.copy_(kernel.profile(kernel.apply_power(chunk), gamma_f))
    else:
        F = kernel.profile(kernel.apply_power(distances), gamma_f)
    return F if features.is_floating_point() else F.float()


def _group_nearby_rows(X: Tensor, max_group_size: int) -> Tensor:
    """Row indices (group count, group size), by median splits. Those from len(X) on are padding."""
    row_count, feature_count = X.shape
    level_count = 0
    while max_group_size * 2**level_count < row_count:
        level_count += 1
    group_size = -(-row_count // 2**level_count)
    groups = torch.arange(group_size * 2**level_count, device=X.device)[None]
    directions = draw_directions(level_count, feature_count).to(X.dtype).to(X.device)
    with disable_autocast(X.device):  # half precision would merge distinct projections
        projections = directions @ X.T
    padded = torch.cat([projections, projections[:, : groups.shape[1] - row_count]], 1)
    for projection in padded:
        groups = _split_at_median(groups, projection.expand(len(groups), -1).gather(1, groups))
    return groups


def _split_at_median(groups: Tensor, keys: Tensor) -> Tensor:
    """Each row of `groups` (g, 2s) as two rows (2g, s), by its `keys`, in linear time."""
    half_size = groups.shape[1] // 2
    lower_positions = keys.topk(half_size, largest=False, sorted=False).indices
    is_upper = torch.ones_like(groups).scatter(1, lower_positions, 0)
    destinations = is_upper * is_upper.cumsum(1)  # from 1 for the upper half, and 0 for the lower
    upper_half = groups.scatter(1, destinations, groups)[:, 1 : half_size + 1]
    return torch.cat([groups.gather(1, lower_positions), upper_half], 1).reshape(-1, half_size)
