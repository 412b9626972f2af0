"""Candidates for the paper's formulas: members of the six losses' family, and four others."""

import numpy as np

from corrloss import Terms

# Every valid member is a non-negative combination of these terms. At F = I the coupling matrix
# of each unit term is I, and that of each vanishing term is 0.
UNIT_TERMS = [Terms(identity=1), Terms(same=1), Terms(same=1, opposite=-1), Terms(same_degree=1)]
VANISHING_TERMS = [
    Terms(opposite=1),
    Terms(opposite_degree=1),
    Terms(same=-1, same_degree=1),
    Terms(opposite=-1, opposite_degree=1),
]


def draw_member(rng: np.random.Generator) -> Terms:
    """Draw a member that is the standard loss at F = I. Its weights are often sparse, like ours."""
    unit_weights = rng.dirichlet([0.5] * len(UNIT_TERMS))
    magnitudes = rng.uniform(0, 2, len(VANISHING_TERMS))
    is_included = rng.random(len(VANISHING_TERMS)) < 0.5
    coefficients = unit_weights @ UNIT_TERMS + (magnitudes * is_included) @ VANISHING_TERMS
    return Terms(*coefficients.round(13).tolist())


def build_inverse_density_matrix(F: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Give each neighbourhood a total weight of about 1."""
    return np.diag(1 / F.sum(axis=1))


def build_purity_matrix(F: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Weight a row by the fraction of its neighbours that have its label."""
    return np.diag((F * (y[:, None] == y)).sum(axis=1) / F.sum(axis=1))


def build_normalised_matrix(F: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Normalise F by its row sums, so that dense regions get no extra weight."""
    root_degrees = np.sqrt(F.sum(axis=1))
    return F / np.outer(root_degrees, root_degrees)


def build_whitening_matrix(F: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Invert the covariance (I + F)/2, as generalised least squares does."""
    return 2 * np.linalg.inv(np.eye(len(F)) + F)


# The keys begin the stored table's column names.
NON_MEMBERS = {
    "inverse_density": build_inverse_density_matrix,
    "purity": build_purity_matrix,
    "normalised": build_normalised_matrix,
    "whitened": build_whitening_matrix,
}
