"""Any member of the six losses' family, given by its five numbers."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import make_classification

from corrloss import CorrelatedSVC, CorrelatedSVR, Terms, coupling_matrix, similarity_matrix
from corrloss.nn import CorrelatedMLPClassifier, correlated_loss
from corrloss.study import nested_cv, tune

X, y = make_classification(60, 4, flip_y=0.2, random_state=0)
MIXED = Terms(identity=0.3, same=0.4, opposite=-0.6, same_degree=0.5, opposite_degree=0.2)
CONVEX = Terms(identity=1, same=-0.2, opposite=-0.5, same_degree=0.3, opposite_degree=0.5)


def make_matrix_function(terms):
    def build_matrix(F, y):
        F, y = np.asarray(F), np.asarray(y)
        G = F * (y[:, None] == y)
        H = F - G
        degrees = terms.same_degree * G.sum(1) + terms.opposite_degree * H.sum(1)
        return terms.same * G + terms.opposite * H + np.diag(terms.identity + degrees)

    return build_matrix


@pytest.mark.parametrize("terms", [MIXED, CONVEX])
def test_every_model_agrees_with_the_matrix_written_out(terms):
    for model in (
        CorrelatedSVC(tol=1e-6),
        CorrelatedMLPClassifier(epochs=3, calibrate=True, random_state=0),
    ):
        terms_model, callable_model = (
            clone(model).set_params(loss=loss) for loss in (terms, make_matrix_function(terms))
        )
        outputs = [m.fit(X, y).decision_function(X) for m in (clone(terms_model), callable_model)]
        assert_allclose(*outputs, atol=5e-3)
    F, xi = similarity_matrix(X), np.random.default_rng(0).exponential(size=len(y))
    value = correlated_loss(torch.tensor(xi), F, torch.tensor(y), loss=terms)
    assert value.item() == pytest.approx(
        xi**0.5 @ make_matrix_function(terms)(F, y) @ xi**0.5 / len(y)
    )


def test_mm_reaches_the_conic_optimum_of_a_convex_member():
    mm, conic = (CorrelatedSVC(loss=CONVEX, solver=s).fit(X, y) for s in ("mm", "conic"))
    assert mm.objective_ == pytest.approx(conic.objective_, rel=2e-3)


def test_what_is_accepted_is_never_negative():
    rng, accepted = np.random.default_rng(0), 0
    for _ in range(300):
        terms = Terms(*rng.uniform([0, -1, -1, 0, 0], [0.1, 1, 0, 1, 1]))
        F = similarity_matrix(X[:8], gamma_f=rng.choice([1e-6, 0.1, 1]))
        try:
            A = coupling_matrix(F, y[:8], terms)
        except ValueError:
            continue
        u, accepted = rng.random((200, 8)) ** rng.choice([0.01, 4]), accepted + 1
        assert ((u @ A) * u).sum(axis=1).min() > 0
    assert 100 < accepted < 250


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        (Terms(), "could be 0"),
        (Terms(identity=1, same=-0.1), "at least 0"),
        (Terms(identity=1, same=0.2, opposite=-0.5), "at least 0.5"),
        (Terms(identity=-1, same=2), "identity must"),
        (Terms(identity=1, same=np.nan), "same must"),
        (Terms(identity="1"), "identity must"),
    ],
)
def test_an_invalid_member_is_refused(terms, cause):
    with pytest.raises(ValueError, match=cause):
        CorrelatedSVC(loss=terms).fit(X, y)


def test_regression_takes_only_members_that_ignore_classes():
    smooth = CorrelatedSVR(loss=Terms(1, -1, -1, 1, 1)).fit(X, X[:, 0])
    assert smooth.objective_ == CorrelatedSVR(loss="smooth").fit(X, X[:, 0]).objective_
    with pytest.raises(ValueError, match="needs class labels"):
        CorrelatedSVR(loss=MIXED).fit(X, X[:, 0])


def test_a_study_and_tune_take_terms(tmp_path):
    grid = {"C": [1], "gamma": ["1/d"], "similarity": ["gaussian"], "neighbor_mass": [2]}
    losses = ["coupled", {"mine": Terms(same=1, opposite=1)}, MIXED]
    for _ in range(2):  # the second call resumes
        results = nested_cv(X, y, losses=losses, grid=grid, outer_cv=2, out=tmp_path)
    objectives = results.pivot(index="fold", columns="loss", values="objective")
    assert_allclose(objectives["mine"], objectives["coupled"])
    assert repr(MIXED) in objectives
    assert tune(X, y, loss=MIXED, grid=grid)[-1].loss == MIXED


@pytest.mark.parametrize("loss", ["standard", Terms(identity=1), "density", Terms(0, 0, 0, 1, 1)])
def test_equal_losses_have_equal_limits(loss):
    model = CorrelatedSVC(loss=loss, solver="conic")
    assert model.make_variants([{}], row_count=2000)
    with pytest.raises(MemoryError, match="solver='conic'"):
        model.make_variants([{}], row_count=5000)


def test_the_standard_loss_as_terms_needs_no_similarity():
    target = np.r_[1e6, X[1:, 0]]
    named, by_terms = (
        CorrelatedSVR(loss=loss, similarity="same_group").fit(X, target)
        for loss in ("standard", Terms(identity=1))
    )
    assert by_terms.objective_ == named.objective_
    assert by_terms.gamma_f_ is None
