"""A batch's F, in its dense, blocked and factored forms, against NumPy's dense matrices."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from corrloss import similarity_matrix
from corrloss.losses import LOSSES
from corrloss.nn import (
    CorrelatedBCEWithLogitsLoss,
    blocked_similarity,
    correlated_loss,
    dense_similarity,
    factored_similarity,
)
from corrloss.similarity import SIMILARITIES

RNG = np.random.default_rng(0)
X = torch.tensor(RNG.normal(size=(45, 2)))
Z = torch.tensor(RNG.normal(size=45))
FORMS = {
    "blocked": lambda X, **options: blocked_similarity(X, block_size=8, **options),
    "factored": lambda X, **options: factored_similarity(X, rank=9, **options),
}
each_form = pytest.mark.parametrize("form", FORMS)


def convert_to_dense(F):
    return F @ torch.eye(F.shape[0], dtype=torch.float64)


@each_form
@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("gamma_f", [0.01, 1.0, [20.0, 0.0]])
def test_symmetric_semidefinite_and_non_negative_with_a_unit_diagonal(form, similarity, gamma_f):
    F = convert_to_dense(FORMS[form](X, similarity=similarity, gamma_f=gamma_f))
    assert_close(F, F.T)
    assert_close(F.diagonal(), torch.ones_like(Z))
    assert F.min() >= 0 and torch.linalg.eigvalsh(F).min() > -1e-9


@each_form
@pytest.mark.parametrize("loss", LOSSES)
def test_the_operator_gives_the_loss_and_gradient_of_its_matrix(form, loss):
    F = FORMS[form](X, gamma_f=1.0)
    errors = (Z**2).requires_grad_()
    options = {"loss": loss, "num_classes": 3, "weight": torch.linspace(0, 2, 45)}
    values = [
        correlated_loss(errors, M, torch.arange(45) % 3, **options)
        for M in (F, convert_to_dense(F))
    ]
    assert_close(*values)
    assert_close(*(torch.autograd.grad(value, errors) for value in values))


def test_blocks_keep_exact_entries_of_near_rows():
    exact = torch.tensor(similarity_matrix(X.numpy(), gamma_f=4.0))
    F = convert_to_dense(FORMS["blocked"](X, gamma_f=4.0))
    assert_close(F[F > 0], exact[F > 0])
    assert (F > 0).sum(1).max() <= 8
    kept_mass = (F.sum() - 45) / (exact.sum() - 45)
    kept_pairs = ((F > 0).sum() - 45) / (45 * 44)
    assert kept_mass > 2 * kept_pairs
    assert_close(convert_to_dense(blocked_similarity(X, gamma_f=4.0, block_size=45)), exact)


def test_factors_follow_their_formula_and_approximate_a_wide_f():
    exact = torch.tensor(similarity_matrix(X.numpy(), gamma_f=0.01))
    landmarks = [0, 11, 22, 33, 44]
    S = exact[:, landmarks]
    F = convert_to_dense(factored_similarity(X, gamma_f=0.01, rank=5))
    assert_close(F, (S / S[landmarks].sum(0) @ S.T).fill_diagonal_(1))
    assert (F - exact).norm() < 0.05 * exact.norm()


@each_form
def test_the_module_takes_embeddings_in_half_precision_under_autocast(form):
    module = CorrelatedBCEWithLogitsLoss(similarity=lambda X: FORMS[form](X, gamma_f=0.1))
    embeddings = X.bfloat16().requires_grad_()
    with torch.autocast("cpu"):
        value = module(Z.float().requires_grad_(), Z > 0, embeddings)
    value.backward()
    assert embeddings.grad is None
    assert value.item() == pytest.approx(module(Z, Z > 0, embeddings.double()).item(), rel=0.02)


@pytest.mark.parametrize("build_similarity", [blocked_similarity, factored_similarity])
@pytest.mark.parametrize(
    "batch_size", [1, 2, 100_000]
)  # the last F would take 40 GB if it were dense
def test_any_batch_size(build_similarity, batch_size):
    F = build_similarity(torch.linspace(0, 1, batch_size)[:, None], gamma_f=1.0)
    assert correlated_loss(torch.ones(batch_size), F, loss="smooth").item() == pytest.approx(
        1, rel=0.02
    )


def test_invalid_combinations_are_refused():
    F = factored_similarity(X, gamma_f=1.0)
    with pytest.raises(ValueError, match="needs a dense F"):
        correlated_loss(Z**2, F, loss=lambda F, y: F)
    with pytest.raises(ValueError, match="F must have shape"):
        correlated_loss(Z[:5] ** 2, F)
    with pytest.raises(ValueError, match="not known"):
        factored_similarity(X, similarity=torch.cov, gamma_f=1.0)
    with pytest.raises(ValueError, match="block_size"):
        blocked_similarity(X, gamma_f=1.0, block_size=0)


def test_autocast_keeps_the_same_neighbours():
    features = X.float() + 1000
    with torch.autocast("cpu"):
        F = FORMS["blocked"](features, gamma_f=1.0)
    expected = FORMS["blocked"](features, gamma_f=1.0)
    assert_close(F @ torch.eye(45), expected @ torch.eye(45))


@each_form
def test_blocks_and_the_diagonal_are_those_of_the_products(form):
    F = FORMS[form](X, gamma_f=1.0)
    rows = np.array([7, 0, 30])
    assert_close(F.get_block(rows, slice(5, 20)), convert_to_dense(F)[rows, 5:20])
    assert_close(F.get_diagonal(), convert_to_dense(F).diagonal())


def test_duplicate_rows_are_each_in_one_block():
    F = FORMS["blocked"](torch.zeros(45, 2, dtype=torch.float64), gamma_f=1.0)
    assert_close(convert_to_dense(F).diagonal(), torch.ones_like(Z))


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("separation", [0, 3, 12, 16, 100, 1e3, 1e5])
def test_float32_keeps_its_precision_however_far_apart_two_clusters_are(similarity, separation):
    features = X.float()
    features[:22, 0] += separation  # near 14, differences replace the matrix product
    features[0] = features[1]
    expected = similarity_matrix(features, similarity=similarity, gamma_f=1.0)
    F = dense_similarity(features, similarity=similarity, gamma_f=1.0)
    assert_close(F, torch.tensor(expected).float(), rtol=0, atol=2e-4)
    assert F.max() == F.diagonal().min() == 1


@pytest.mark.parametrize("build_similarity", [dense_similarity, *FORMS.values()])
@pytest.mark.parametrize("gamma_f", [1 / 900, [1 / 900]])
@pytest.mark.parametrize(
    "convert",
    [
        lambda seconds: 1_700_000_000 + seconds,
        lambda seconds: (1_700_000_000 + seconds).int(),
        lambda seconds: (1_700_000_000 + seconds).numpy().astype(np.uint32),
        lambda seconds: (1_700_000_000.0 + seconds.double()).tolist(),
        lambda seconds: 1_700_000_000 * 10**9 + seconds,
    ],
)
def test_large_integers_keep_their_digits(build_similarity, gamma_f, convert):
    seconds = torch.tensor([0, 30, 60, 90, 300_000_001, 300_000_031])
    expected = build_similarity(seconds.double(), gamma_f=gamma_f) @ torch.eye(6).double()
    F = build_similarity(convert(seconds), gamma_f=gamma_f).to("cpu", torch.float64)
    assert_close(convert_to_dense(F), expected, rtol=0, atol=1e-6)


def test_unix_times_give_the_gaussian_of_their_differences():
    F = dense_similarity(1_700_000_000 + 30 * torch.arange(4), gamma_f=1 / 900)
    assert_close(F[0], torch.tensor([0.0, -1, -4, -9]).exp())
