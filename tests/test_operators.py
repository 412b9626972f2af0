"""Every operator against the dense matrix that it represents."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.svm import SVC

from corrloss._linalg.caching import CompressedOperator, RowCacheOperator
from corrloss._linalg.distances import build_distances
from corrloss._linalg.geometry import KernelGeometry
from corrloss._linalg.operators import (
    DenseOperator,
    GroupOperator,
    IdentityOperator,
    multiply_symmetric,
)
from corrloss._linalg.tiled import TiledOperator
from corrloss.losses import resolve_loss
from corrloss.svm.kernels import PolynomialKernel, RBFKernel
from corrloss.svm.problem import Problem
from corrloss.svm.sign_split import SignSplit, split_by_sign
from corrloss.svm.solvers import solve_standard_problem

ROW_COUNT = 400  # more than one tile
rng = np.random.default_rng(0)
X, wide_X = rng.normal(size=(ROW_COUNT, 3)), rng.normal(size=(ROW_COUNT, 70))
groups = rng.integers(20, size=ROW_COUNT)
signs = np.where(X[:, 0] + rng.normal(size=ROW_COUNT) > 0, 1.0, -1.0)
members = 1.0 * (signs[:, None] == [-1, 1])

K = RBFKernel("rbf", 0.5, 3, 0.0).build_operator(X, X)
dense_K, identity = rbf_kernel(X, gamma=0.5), np.eye(ROW_COUNT)
same_group = 1.0 * (groups[:, None] == groups)
signed_A = resolve_loss("signed").build_matrix(K, members)
dense_signed_A = (identity + dense_K * np.outer(signs, signs)) / 2
CASES = {
    "dense": (DenseOperator(dense_K), dense_K),
    "squared distances": (build_distances(X, X), cdist(X, X, "sqeuclidean")),
    "Manhattan distances": (build_distances(X, X, True), cdist(X, X, "cityblock")),
    "wide distances": (build_distances(wide_X, wide_X), cdist(wide_X, wide_X, "sqeuclidean")),
    "induced distances": (KernelGeometry(dense_K).get_distances(store=False), 2 - 2 * dense_K),
    "rbf": (K, dense_K),
    "polynomial": (
        PolynomialKernel("poly", 0.5, 2, 1.0).build_operator(X, X),
        polynomial_kernel(X, gamma=0.5, degree=2),
    ),
    "groups": (GroupOperator(groups), same_group),
    "identity": (IdentityOperator(ROW_COUNT), identity),
    "sum": (K + np.float64(0.3) * GroupOperator(groups), dense_K + 0.3 * same_group),
    "partial row cache": (RowCacheOperator(K, megabytes=0.3), dense_K),
    "tiled": (TiledOperator(K), dense_K),
    "compressed": (CompressedOperator(K, megabytes=10, error=1e-9), dense_K),
    "coupling": (signed_A, dense_signed_A),
    "split coupling": (split_by_sign(signed_A), dense_signed_A),
    "split array": (split_by_sign(DenseOperator(dense_signed_A.copy())), dense_signed_A),
}


@pytest.mark.parametrize(("operator", "expected"), CASES.values(), ids=CASES)
def test_an_operator_equals_its_dense_matrix(operator, expected):
    rows, columns = np.array([5, 0, 399, 5]), np.array([7, 5, 200])
    V = np.random.default_rng(1).normal(size=(ROW_COUNT, 2))
    assert operator.shape == expected.shape
    for _ in range(3):  # a cache fills during the second product
        assert_allclose(operator @ V, expected @ V, atol=1e-9)
    assert_allclose(multiply_symmetric(operator, V), expected @ V, atol=1e-9)
    assert_allclose(operator.get_block(rows, columns), expected[rows][:, columns], atol=1e-12)
    assert_allclose(operator.get_block(slice(3, 9), columns), expected[3:9, columns], atol=1e-12)
    assert_allclose(operator.get_diagonal(), expected.diagonal(), atol=1e-12)
    assert_allclose(operator.to_dense(), expected, atol=1e-12)


def test_operators_of_different_shapes_cannot_be_added():
    with pytest.raises(ValueError, match=r"\(400, 400\) and \(3, 3\)"):
        K + IdentityOperator(3)


def test_the_solver_takes_a_sum_as_its_kernel():
    A = SignSplit(np.ones(ROW_COUNT))
    summed_K = K + 0.3 * GroupOperator(groups)
    problem = Problem(summed_K, signs[None], np.ones((1, ROW_COUNT)), 1.0, A, block_bytes=2**24)
    dual = solve_standard_problem(problem, tol=1e-6).dual
    dense_sum = dense_K + 0.3 * same_group
    expected = SVC(kernel="precomputed", tol=1e-7).fit(dense_sum, signs)
    assert_allclose(dual.scores + dual.intercept, expected.decision_function(dense_sum), atol=1e-4)


@pytest.mark.parametrize("rows", [X + 1e6, wide_X / 5, np.repeat(X[:100], 4, axis=0)])
def test_single_precision_stays_within_its_stated_error(rows):
    exact = RBFKernel("rbf", 0.5, 3, 0.0).build_operator(rows, rows)
    approximation = exact.approximate(max_error=1e-5)
    error = abs(approximation.to_dense() - exact.to_dense()).max()
    assert 0 < error <= approximation.entry_error <= 1e-5
    assert exact.approximate(max_error=0.99 * approximation.entry_error) is exact


def test_a_distant_row_rules_out_single_precision():
    rows = np.r_[X, [[1e4, 0, 0]]]
    exact = RBFKernel("rbf", 0.5, 3, 0.0).build_operator(rows, rows)
    assert exact.approximate(max_error=1e-3) is exact
