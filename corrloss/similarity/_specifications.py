"""The frozen specifications of F that `similarity`, `gamma_f` and `neighbor_mass` resolve to."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from corrloss._cache import ByIdentity
from corrloss._linalg.arrays import Array, has_readable_values
from corrloss._linalg.geometry import Geometry
from corrloss._linalg.operators import DenseOperator, GroupOperator, IdentityOperator, Operator
from corrloss._validation import (
    ArrayLike,
    check_choice,
    check_memory_limit,
    check_positive,
    validate_matrix,
)
from corrloss.similarity._kernels import SIMILARITIES, SimilarityKernel, convert_feature_gammas
from corrloss.similarity._side_info import convert_to_numbers, encode_groups
from corrloss.similarity._width import is_identity, solve_gamma_f

type SimilarityFunction = Callable[[ArrayLike], ArrayLike]
type SimilarityLike = str | SimilarityFunction  # what users may pass as `similarity`
type GammaF = float | str | np.ndarray
SAMPLE_SIZE = 2048  # the maximum row count from which a network's γ_F is estimated


class SimilarityInputs:
    """What F compares: the side information if there is any, and otherwise the rows of X."""

    def __init__(self, feature_geometry: Geometry, side_info: ArrayLike = None) -> None:
        self.feature_geometry = feature_geometry
        self.side_info = side_info
        self.row_count = feature_geometry.row_count

    @cached_property
    def geometry(self) -> Geometry:
        if self.side_info is None:
            return self.feature_geometry
        return Geometry(convert_to_numbers(self.side_info))


class FittedSimilarity(NamedTuple):
    F: Operator
    gamma_f: float | np.ndarray | None = None  # None if the similarity has no γ_F


class Similarity(ABC):
    """How to build F. Instances are hashable, and equal if they build the same F."""

    compares_labels = False  # its input is group labels, and not numbers
    is_semidefinite = True  # F is positive semidefinite for all inputs

    @abstractmethod
    def fit(self, inputs: SimilarityInputs, batch_size: int | None = None) -> FittedSimilarity:
        """F among all rows. With `batch_size`, the neighbour mass counts within a random batch."""

    def check_row_count(self, row_count: int) -> None:  # noqa: B027
        """Raise if F for `row_count` rows is past the memory limit."""


@dataclass(frozen=True)
class _DistanceSimilarity(Similarity):
    kernel: SimilarityKernel
    gamma_f: float | str | tuple[float, ...]
    neighbor_mass: float

    def fit(self, inputs: SimilarityInputs, batch_size: int | None = None) -> FittedSimilarity:
        geometry = inputs.geometry
        if isinstance(self.gamma_f, tuple):
            features = geometry.get_features("A gamma_f with one value per feature")
            scaled = Geometry(self.kernel.scale_features(features, self.gamma_f))
            isotropic = replace(self, gamma_f=1.0).fit(SimilarityInputs(scaled), batch_size)
            return FittedSimilarity(isotropic.F, np.array(self.gamma_f))
        sample = geometry
        if batch_size is not None and geometry.row_count > SAMPLE_SIZE:
            sample = Geometry(geometry.X[sample_rows(geometry.row_count)])
        if self.gamma_f == "auto":
            mass = scale_batch_mass(self.neighbor_mass, sample.row_count, batch_size)
            gamma_f = solve_gamma_f(sample, self.kernel, mass)
        else:
            gamma_f = float(self.gamma_f)
            if is_identity(sample, self.kernel, gamma_f):
                _warn_of_identity(f"gamma_f={gamma_f:g} is too large; lower it, or use 'auto'")
        distances = geometry.get_distances(self.kernel.manhattan, store=False)
        return FittedSimilarity(self.kernel.build_operator(distances, gamma_f), gamma_f)


@dataclass(frozen=True)
class _GroupSimilarity(Similarity):
    """ρ for two rows of one group, where ρ ≤ 1 gives the median row the neighbour mass."""

    neighbor_mass: float
    compares_labels = True

    def fit(self, inputs: SimilarityInputs, batch_size: int | None = None) -> FittedSimilarity:
        if inputs.side_info is None:
            raise ValueError("similarity='same_group' needs each row's group as side_info.")
        group_indices = encode_groups(inputs.side_info)
        neighbor_counts = np.bincount(group_indices)[group_indices] - 1
        if not neighbor_counts.any():
            _warn_of_identity("No two rows of side_info share a group")
        mass = scale_batch_mass(self.neighbor_mass, inputs.row_count, batch_size)
        rho = mass / max(mass, float(np.median(neighbor_counts)))
        F = rho * GroupOperator(group_indices) + (1 - rho) * IdentityOperator(inputs.row_count)
        return FittedSimilarity(F)


@dataclass(frozen=True)
class _FunctionSimilarity(Similarity):
    function: ByIdentity[SimilarityFunction]
    is_semidefinite = False

    def fit(self, inputs: SimilarityInputs, batch_size: int | None = None) -> FittedSimilarity:
        argument = inputs.feature_geometry.X if inputs.side_info is None else inputs.side_info
        F = validate_matrix(self.function.value(argument.copy()), "F")
        check_similarity_matrix(F, inputs.row_count, tolerance=1e-6)
        F = np.clip((F + F.T) / 2, 0, 1)
        np.fill_diagonal(F, 1.0)
        return FittedSimilarity(DenseOperator(F))

    def check_row_count(self, row_count: int) -> None:
        check_dense_size(row_count)


def resolve_similarity(
    similarity: SimilarityLike, gamma_f: GammaF, neighbor_mass: float
) -> Similarity:
    """Validate a user's three parameters, as :func:`similarity_matrix` describes them."""
    if callable(similarity):
        return _FunctionSimilarity(ByIdentity(similarity))
    check_choice("similarity", similarity, [*SIMILARITIES, "same_group"])
    check_positive("neighbor_mass", neighbor_mass)
    resolved_gamma_f: float | str | tuple[float, ...]
    if isinstance(gamma_f, str) or not np.ndim(gamma_f):
        check_positive("gamma_f", gamma_f, "auto")
        resolved_gamma_f = gamma_f if isinstance(gamma_f, str) else float(gamma_f)
    elif np.ndim(gamma_f) == 1:
        resolved_gamma_f = tuple(convert_feature_gammas(gamma_f).tolist())
    else:
        raise ValueError(f"gamma_f must be a number or a vector, not of shape {np.shape(gamma_f)}.")
    if similarity == "same_group":
        return _GroupSimilarity(neighbor_mass)
    return _DistanceSimilarity(SIMILARITIES[similarity], resolved_gamma_f, neighbor_mass)


def check_similarity_shape(shape: tuple[int, ...], row_count: int) -> None:
    if shape != (row_count, row_count):
        raise ValueError(
            f"F must have shape {(row_count, row_count)}, not {tuple(shape)}. "
            "For a subset of the rows, use F[rows][:, rows]."
        )


def check_similarity_matrix(F: Array, row_count: int, tolerance: float) -> None:
    """Raise unless a user's array or tensor F is a similarity matrix for `row_count` rows."""
    check_similarity_shape(F.shape, row_count)
    if not has_readable_values(F):
        return
    minimum, maximum = (F.min(), F.max()) if isinstance(F, np.ndarray) else F.aminmax()
    _check_deviation("have entries in [0, 1]", max(-minimum.item(), maximum.item() - 1), tolerance)
    _check_deviation("have a unit diagonal", 1 - F.diagonal().min().item(), tolerance)
    # Two products detect asymmetry at a fraction of the cost of a transpose. Each sums many
    # rounding errors, so their tolerance is larger.
    probe = F[0] + F[-1] + 1
    _check_deviation("be symmetric", abs(F @ probe / (probe @ F) - 1).max().item(), 10 * tolerance)


def _check_deviation(requirement: str, deviation: float, tolerance: float) -> None:
    if not deviation <= tolerance:
        raise ValueError(f"F must {requirement}, but it deviates by {deviation:.3g}.")


def check_dense_size(row_count: int) -> None:
    remedy = "Use fewer rows, or give an estimator a named similarity, which needs no dense F."
    check_memory_limit(8 * row_count**2, f"A dense F for {row_count:,} rows", remedy)


def sample_rows(row_count: int) -> np.ndarray:
    """The sorted indices of a fixed random sample of at most SAMPLE_SIZE rows."""
    return np.sort(np.random.default_rng(0).permutation(row_count)[:SAMPLE_SIZE])


def scale_batch_mass(mass: float, row_count: int, batch_size: int | None) -> float:
    """The neighbour mass among `row_count` rows that leaves `mass` within a random batch."""
    return mass if batch_size is None else mass * max(1.0, (row_count - 1) / (batch_size - 1))


def _warn_of_identity(cause: str) -> None:
    warnings.warn(f"{cause}. F is the identity, so the loss is the standard one.", stacklevel=4)
