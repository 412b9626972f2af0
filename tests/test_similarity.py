import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from corrloss import estimate_gamma_f, similarity_matrix
from corrloss._linalg.caching import CompressedOperator, RowCacheOperator
from corrloss._linalg.geometry import Geometry
from corrloss.similarity import SimilarityInputs, resolve_similarity

X = np.random.default_rng(0).normal(size=(61, 5))
FORMULAS = {
    "gaussian": lambda X, g: np.exp(-g * cdist(X, X, "sqeuclidean")),
    "laplacian": lambda X, g: np.exp(-g * cdist(X, X, "cityblock")),
    "exponential": lambda X, g: np.exp(-g * cdist(X, X)),
    "inverse_quadratic": lambda X, g: 1 / (1 + g * cdist(X, X, "sqeuclidean")),
    "inverse_multiquadric": lambda X, g: (1 + g * cdist(X, X, "sqeuclidean")) ** -0.5,
}


def compute_median_mass(F, X):
    return np.median((F * (cdist(X, X) > 0)).sum(axis=1))


@pytest.mark.parametrize("name", FORMULAS)
def test_formulas(name):
    assert_allclose(similarity_matrix(X, similarity=name, gamma_f=0.7), FORMULAS[name](X, 0.7))


def test_one_gamma_for_each_feature():
    gamma, differences = np.array([0.5, 0, 2, 0.1, 1]), np.abs(X[:, None] - X)
    assert_allclose(similarity_matrix(X, gamma_f=gamma), np.exp(-(differences**2) @ gamma))
    assert_allclose(
        similarity_matrix(X, similarity="laplacian", gamma_f=gamma), np.exp(-differences @ gamma)
    )


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("mass", [0.01, 2, 30])
@pytest.mark.parametrize("copies", [0, 21])
def test_auto_reaches_the_mass_without_counting_duplicates(name, mass, copies):
    rows = np.vstack([X, X[:copies]])
    gamma = estimate_gamma_f(rows, similarity=name, neighbor_mass=mass)
    assert compute_median_mass(FORMULAS[name](rows, gamma), rows) == pytest.approx(mass, rel=1e-6)


def test_mass_within_a_batch():
    F = FORMULAS["gaussian"](X, estimate_gamma_f(X, batch_size=11))
    assert compute_median_mass(F, X) == pytest.approx(2 * 60 / 10)


def test_unreachable_mass_is_clamped():
    assert compute_median_mass(similarity_matrix(X, neighbor_mass=1e9), X) == pytest.approx(
        60, rel=2e-3
    )
    assert_allclose(similarity_matrix(np.ones((4, 2))), 1)


@pytest.mark.parametrize("transformed", [X + 1e9, X * 1e6, X * 1e-6, sparse.csr_array(X)])
def test_auto_ignores_units_and_offsets(transformed):
    assert_allclose(similarity_matrix(transformed), similarity_matrix(X), atol=1e-5)


def test_warns_when_F_is_the_identity():
    with pytest.warns(UserWarning, match="standard one"):
        similarity_matrix(np.vstack([X, X[:5]]), gamma_f=1e4)


@pytest.mark.parametrize(
    ("name", "expected_type"),
    [("gaussian", sparse.csr_array), ("inverse_quadratic", RowCacheOperator)],
)
def test_F_that_does_not_fit_stays_within_its_error(name, expected_type):
    rng = np.random.default_rng(1)
    rows, V = rng.normal(size=(1500, 2)), rng.random((1500, 2))
    exact_F, gamma = resolve_similarity(name, "auto", 2.0).fit(SimilarityInputs(Geometry(rows)))
    F = CompressedOperator(exact_F, megabytes=4, error=1e-4)
    assert isinstance(F.compressed, expected_type)
    for _ in range(2):  # the second product uses cached rows
        assert_allclose(F @ V, FORMULAS[name](rows, gamma) @ V, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"similarity": "rbf"}, "not known.*gaussian"),
        ({"gamma_f": -1}, "gamma_f"),
        ({"gamma_f": "scale"}, "gamma_f"),
        ({"gamma_f": [1, 2]}, "one for each feature"),
        ({"neighbor_mass": 0}, "neighbor_mass"),
        ({"similarity": lambda X: np.eye(3)}, "shape"),
        ({"similarity": lambda X: np.tri(len(X))}, "symmetric"),
        ({"similarity": lambda X: 0.5 * np.eye(len(X))}, "unit diagonal"),
        ({"similarity": np.corrcoef}, r"\[0, 1\]"),
    ],
)
def test_invalid_parameters_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        similarity_matrix(X, **options)


def test_too_many_rows_are_refused():
    with pytest.raises(MemoryError, match=r"74\.5 GiB.*fewer rows"):
        similarity_matrix(np.zeros((100_000, 1)))


def test_copies_that_differ_by_rounding_are_still_copies():
    copies = np.repeat(X, 4, axis=0)[np.random.default_rng(1).permutation(4 * len(X))]
    rounded = copies * (1 + 1e-16 * np.random.default_rng(2).integers(-3, 4, copies.shape))
    assert (rounded != copies).any()
    assert estimate_gamma_f(rounded) == pytest.approx(estimate_gamma_f(copies), rel=1e-2)


def test_wide_rows_keep_their_distances_beside_an_offset_an_outlier_and_duplicates():
    rows = np.random.default_rng(2).normal(size=(60, 300))
    rows[1], rows[2], rows[3, 0] = rows[0], rows[0] + 1e-3, 1e12
    rows[40:] += 1e4
    F = similarity_matrix(rows + 1e6, gamma_f=0.002)
    assert F[0, 1] == 1 and F[0, 2] < 1
    assert_allclose(F, np.exp(-0.002 * cdist(rows, rows, "sqeuclidean")), atol=1e-9)


@pytest.mark.parametrize("name", ["gaussian", "laplacian", "inverse_quadratic"])
@pytest.mark.parametrize("mass", [0.5, 8])
def test_many_rows_get_their_mass_within_5_per_cent_in_any_order(name, mass):
    rows = np.random.default_rng(3).standard_t(3, size=(1500, 6))
    gamma = estimate_gamma_f(rows, similarity=name, neighbor_mass=mass)
    assert np.median(FORMULAS[name](rows, gamma).sum(axis=1) - 1) == pytest.approx(mass, rel=0.05)
    reversed_gamma = estimate_gamma_f(rows[::-1], similarity=name, neighbor_mass=mass)
    assert reversed_gamma == pytest.approx(gamma, rel=5e-3)
