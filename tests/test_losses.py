import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from corrloss import coupling_matrix, similarity_matrix
from corrloss._linalg.operators import DenseOperator
from corrloss.losses import LOSSES, resolve_loss

F3 = np.array([[1, 0.5, 0.2], [0.5, 1, 0.1], [0.2, 0.1, 1]])
EXPECTED_MATRICES = {  # for y = (+, +, −)
    "standard": np.eye(3),
    "coupled": F3,
    "same_class": [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]],
    "signed": [[1, 0.25, -0.1], [0.25, 1, -0.05], [-0.1, -0.05, 1]],
    "density": np.diag([1.7, 1.6, 1.3]),
    "smooth": [[1.7, -0.5, -0.2], [-0.5, 1.6, -0.1], [-0.2, -0.1, 1.3]],
    "same_class_smooth": [[1.5, -0.5, 0], [-0.5, 1.5, 0], [0, 0, 1]],
}
seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)
seeds, losses = st.integers(0, 2**32 - 1), st.sampled_from([*LOSSES])


def make_random_case(seed, n=9):
    rng = np.random.default_rng(seed)
    F = similarity_matrix(rng.normal(size=(n, 2)), gamma_f=rng.uniform(0.1, 2))
    return rng, F, rng.choice([-1, 1], n), rng.exponential(size=n) * (rng.random(n) < 0.7)


def evaluate_loss(A, xi):
    return np.sqrt(xi) @ A @ np.sqrt(xi)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("y", [[1, 1, -1], ["b", "b", "a"], [False, False, True]])
def test_matrices_by_hand(loss, y):
    assert_allclose(coupling_matrix(F3, y, loss), EXPECTED_MATRICES[loss], atol=1e-15)


def test_signed_shares_its_negative_term_among_the_other_classes():
    assert coupling_matrix(F3, [0, 1, 2], "signed")[0, 1] == pytest.approx(-0.5 / 2 / 2)


def test_weights_scale_F_and_replace_the_identity():
    s = np.array([4.0, 1.0, 0.0])
    A = resolve_loss("smooth").build_matrix(DenseOperator(F3), np.ones((3, 1)), s).to_dense()
    assert_allclose(A, [[5, -1, 0], [-1, 2, 0], [0, 0, 0]])


@seeded
@given(seeds, losses)
def test_identity_gives_the_standard_loss(seed, loss):
    _, F, y, _ = make_random_case(seed)
    assert_allclose(coupling_matrix(np.eye(len(F)), y, loss), np.eye(len(F)))


@seeded
@given(seeds, losses)
def test_order_labels_and_scale(seed, loss):
    rng, F, y, xi = make_random_case(seed)
    order, A = rng.permutation(len(y)), coupling_matrix(F, y, loss)
    shuffled = coupling_matrix(F[np.ix_(order, order)], -y[order], loss)
    assert evaluate_loss(shuffled, 3 * xi[order]) == pytest.approx(3 * evaluate_loss(A, xi))


@seeded
@given(seeds, losses.filter(lambda loss: loss != "signed"))
def test_curvature_is_as_claimed(seed, loss):
    rng, F, y, first = make_random_case(seed)
    second, A = rng.exponential(size=len(y)), coupling_matrix(F, y, loss)
    gap = (evaluate_loss(A, first) + evaluate_loss(A, second)) / 2 - evaluate_loss(
        A, (first + second) / 2
    )
    sign = {"coupled": -1, "same_class": -1, "smooth": 1, "same_class_smooth": 1}.get(loss, 0)
    assert np.sign(round(gap, 12)) == sign


def test_a_callable_loss_is_symmetrised_and_cannot_modify_F():
    def keep_upper_triangle(F, y):
        assert list(y) == [1, 1, -1]
        F[np.tril_indices(3, -1)] = 0
        return F

    F = F3.copy()
    assert_allclose(coupling_matrix(F, ["b", "b", "a"], keep_upper_triangle), (F3 + np.eye(3)) / 2)
    assert_allclose(F, F3)


@pytest.mark.parametrize(
    ("F", "y", "loss", "cause"),
    [
        (F3, [1, 1, 0], "L5", "'L5' is not known.*smooth"),
        (F3, None, "signed", "needs class labels"),
        (F3[:2], [1, 0], "coupled", "square"),
        (F3, [1, 0], "coupled", r"y must have shape \(3,\)"),
        (F3, [1, 0, np.nan], "coupled", "y has missing"),
        (F3 * np.nan, [1, 0, 1], "coupled", "F contains NaN"),
        (F3, [1, 0, 1], lambda F, y: -F, "unbounded below"),
        (F3, [1, 0, 1], lambda F, y: F[0], "shape"),
    ],
)
def test_invalid_input_is_refused(F, y, loss, cause):
    with pytest.raises(ValueError, match=cause):
        coupling_matrix(F, y, loss)


@pytest.mark.parametrize(
    "formula",
    [
        lambda f, y: np.maximum(0, 1 - y * f),
        lambda f, y: np.maximum(0, -y * f),
        lambda f, y: np.logaddexp(0, -y * f),
        lambda f, y: (f - y) ** 2,
        lambda y, f: np.maximum(0, 1 - y * f),
    ],
)
def test_a_formula_in_the_outputs_is_not_taken_for_a_matrix(formula):
    with pytest.raises(ValueError, match="use CustomLoss"):
        coupling_matrix(F3, [1, 1, -1], formula)


def test_a_row_normalised_matrix_is_not_taken_for_a_formula():
    A = F3 / F3.sum(axis=1, keepdims=True)
    actual = coupling_matrix(F3, [1, 1, -1], lambda F, y: F / F.sum(1)[:, None])
    assert_allclose(actual, (A + A.T) / 2)


@pytest.mark.parametrize("name", LOSSES)
def test_a_name_and_its_terms_resolve_to_one_loss(name):
    assert len({resolve_loss(name), resolve_loss(LOSSES[name])}) == 1
    assert resolve_loss(LOSSES[name]).is_standard == (name == "standard")
