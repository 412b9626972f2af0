"""The similarity matrix F and the choice of γ_F, as in the chapter "The similarity matrix"."""

import numpy as np

from corrloss._linalg.geometry import Geometry
from corrloss._validation import (
    ArrayLike,
    check_integer,
    check_positive,
    validate_matrix,
    validate_per_row,
)
from corrloss.similarity._kernels import SIMILARITIES, SimilarityKernel, get_kernel
from corrloss.similarity._side_info import encode_groups, holds_labels
from corrloss.similarity._specifications import (
    FittedSimilarity,
    GammaF,
    Similarity,
    SimilarityInputs,
    SimilarityLike,
    check_dense_size,
    check_similarity_matrix,
    check_similarity_shape,
    resolve_similarity,
    sample_rows,
    scale_batch_mass,
)
from corrloss.similarity._width import solve_gamma_f


def similarity_matrix(
    X: ArrayLike,
    *,
    similarity: SimilarityLike = "gaussian",
    gamma_f: GammaF = "auto",
    neighbor_mass: float = 2.0,
) -> np.ndarray:
    """The dense matrix F of similarities between the rows of X.

    Parameters
    ----------
    X : array-like of shape (n, d)
        Usually standardised first.
    similarity : str or callable
        "gaussian", "laplacian", "exponential", "inverse_quadratic", "inverse_multiquadric",
        or your own ``X -> F``, which ignores the next two arguments. With "same_group", X holds
        labels of any kind, and two rows of one group have the similarity
        ρ = min(1, `neighbor_mass` / (the median row's group size − 1)).
    gamma_f : "auto", float or array-like of shape (d,)
        The factor on the distance. With one value per feature, the Gaussian is
        exp(−Σ γₖ(xₖ − x′ₖ)²). "auto" uses :func:`estimate_gamma_f`.
    neighbor_mass : float
        The sum of the median row's similarities to its neighbours, with ``gamma_f="auto"``.

    Returns
    -------
    F : ndarray of shape (n, n)
        Symmetric, with a unit diagonal and entries in [0, 1].
    """
    specification = resolve_similarity(similarity, gamma_f, neighbor_mass)
    if specification.compares_labels:
        labels = validate_per_row("X", X, X)
        inputs = SimilarityInputs(Geometry(np.empty((len(labels), 0))), labels)
    else:
        inputs = SimilarityInputs(Geometry(validate_matrix(X)))
    check_dense_size(inputs.row_count)
    return specification.fit(inputs).F.to_dense()


def estimate_gamma_f(
    X: ArrayLike,
    *,
    similarity: str = "gaussian",
    neighbor_mass: float = 2.0,
    batch_size: int | None = None,
) -> float:
    """The ``gamma_f`` at which the median row's similarities to its neighbours sum to a given mass.

    A row's duplicates do not count. A mass that the data cannot reach is clamped. Above 1,024 rows,
    the mass may be off by a few per cent.

    Parameters
    ----------
    X : array-like of shape (n, d)
    similarity : str
        As in :func:`similarity_matrix`.
    neighbor_mass : float
        Roughly, how many neighbours each error is coupled to.
    batch_size : int, optional
        Count the mass within a random batch of this size, as a network sees it.
    """
    check_positive("neighbor_mass", neighbor_mass)
    if batch_size is not None:
        check_integer("batch_size", batch_size, 2)
    X = validate_matrix(X)
    mass = scale_batch_mass(neighbor_mass, len(X), batch_size)
    return solve_gamma_f(Geometry(X), get_kernel(similarity), mass)
