"""The criteria under torch.compile, torch.func and forward mode, and on the meta device."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.func import grad, hessian, jvp, vmap
from torch.testing import assert_close

from corrloss import Terms, coupling_matrix
from corrloss.nn import (
    CorrelatedBCEWithLogitsLoss,
    CorrelatedCrossEntropyLoss,
    blocked_similarity,
    correlated_loss,
    dense_similarity,
    factored_similarity,
)
from corrloss.nn._custom_ops import _compute_distances, compute_distances, draw_directions

RNG = np.random.default_rng(0)
LOGITS = torch.tensor(RNG.normal(size=(13, 3)))
X = torch.tensor(RNG.normal(size=(13, 3)))
Y = torch.arange(13) % 3


def apply_binary(**settings):
    criterion = CorrelatedBCEWithLogitsLoss(**settings)
    return lambda logits, y, X: criterion(logits[:, 0], y > 0, X)


def apply_multilabel(**settings):
    criterion = CorrelatedBCEWithLogitsLoss(pos_weight=[1, 2, 3], gamma_f=0.2, **settings)
    return lambda logits, y, X: criterion(logits, X > 0, X)


def apply_ignoring(**settings):
    criterion = CorrelatedCrossEntropyLoss(ignore_index=2, **settings)
    return lambda logits, y, X: criterion(logits, y, X.long())


def apply_to_residuals(build_similarity, loss="smooth"):
    return lambda logits, y, X: correlated_loss(logits**2, build_similarity(X), y > 0, loss=loss)


CRITERIA = {
    "binary": apply_binary(gamma_f=0.2),
    "terms": apply_binary(loss=Terms(1, 0.5), similarity="inverse_quadratic", gamma_f=0.2),
    "anisotropic": apply_binary(loss="signed", similarity="laplacian", gamma_f=np.ones(3) / 4),
    "callable": apply_multilabel(loss=lambda F, y: F * (1 + y[:, None] * y)),
    "multilabel": apply_multilabel(loss="same_class_smooth"),
    "classes": CorrelatedCrossEntropyLoss(gamma_f=0.2, weight=[1, 2, 5], label_smoothing=0.1),
    "groups": apply_ignoring(loss="signed", similarity="same_group"),
    "zero errors": lambda logits, y, X: correlated_loss(
        logits[:, 0].relu() ** 2, dense_similarity(X, gamma_f=torch.tensor([0.1, 0.2, 0.3]))
    ),
    "blocked": apply_to_residuals(partial(blocked_similarity, gamma_f=1.0, block_size=4)),
    "factored": apply_to_residuals(partial(factored_similarity, gamma_f=1.0, rank=5), "signed"),
}
each_criterion = pytest.mark.parametrize("criterion", CRITERIA.values(), ids=CRITERIA)


def compute_value_and_gradient(criterion, logits=LOGITS, y=Y, X=X):
    logits = logits.clone().requires_grad_()
    value = criterion(logits, y, X)
    return value.detach(), torch.autograd.grad(value, logits)[0]


@each_criterion
def test_a_full_graph_compiles_and_equals_eager_mode(criterion):
    torch.compiler.reset()
    compiled = torch.compile(criterion, fullgraph=True, backend="aot_eager")
    assert_close(compute_value_and_gradient(compiled), compute_value_and_gradient(criterion))


def test_a_graph_with_dynamic_shapes_takes_any_batch_size():
    torch.compiler.reset()
    compiled = torch.compile(CRITERIA["classes"], fullgraph=True, dynamic=True, backend="eager")
    for size in 13, 10:
        batch = LOGITS[:size], Y[:size], X[:size]
        expected = compute_value_and_gradient(CRITERIA["classes"], *batch)
        assert_close(compute_value_and_gradient(compiled, *batch), expected)


@each_criterion
def test_the_meta_device_needs_no_values(criterion):
    batch = [tensor.to("meta") for tensor in (LOGITS, Y, X)]
    value, gradient = compute_value_and_gradient(criterion, *batch)
    assert value.is_meta
    assert value.shape == ()
    assert gradient.shape == LOGITS.shape


@each_criterion
def test_forward_mode_and_torch_func_equal_reverse_mode(criterion):
    _, expected = compute_value_and_gradient(criterion)
    assert_close(grad(criterion)(LOGITS, Y, X), expected)
    _, derivative = jvp(lambda logits: criterion(logits, Y, X), (LOGITS,), (X,))
    assert_close(derivative, (expected * X).sum())
    with forward_ad.dual_level():
        value = criterion(forward_ad.make_dual(LOGITS, X), Y, X)
        assert_close(forward_ad.unpack_dual(value).tangent, (expected * X).sum())


@each_criterion
@pytest.mark.parametrize("in_dims", [(0, None, None), (None, None, 0), (0, 0, 0)])
def test_vmap_equals_a_loop(criterion, in_dims):
    first = [LOGITS, Y, X]
    second = first.copy()
    batched = first.copy()
    for index, dim in enumerate(in_dims):
        if dim is not None:
            second[index] = first[index].flip(0)
            batched[index] = torch.stack([first[index], second[index]])
    expected = torch.stack([criterion(*first), criterion(*second)])
    assert_close(vmap(criterion, in_dims)(*batched), expected)


def test_vmap_over_no_argument_of_the_criterion():
    factors = torch.tensor([1.0, 2.0], dtype=torch.float64)
    values = vmap(lambda factor: factor * CRITERIA["binary"](LOGITS, Y, X))(factors)
    assert_close(values, factors * CRITERIA["binary"](LOGITS, Y, X))


@pytest.mark.parametrize("loss", ["coupled", "signed", "smooth"])
def test_hessians_equal_that_of_the_dense_formula(loss):
    errors = LOGITS[:, 0] ** 2
    F = dense_similarity(X, gamma_f=0.2)
    A = coupling_matrix(F, Y > 0, loss)
    expected = hessian(lambda errors: errors.sqrt() @ A @ errors.sqrt() / 13)(errors)
    compute_loss = partial(correlated_loss, F=F, target=Y > 0, loss=loss)
    assert_close(hessian(compute_loss)(errors), expected)
    assert_close(torch.autograd.functional.hessian(compute_loss, errors), expected)


def test_torch_func_has_finite_gradients_at_subnormal_errors():
    errors = torch.tensor([1e-44, 1e-38, 0, 100])
    F = torch.eye(4) / 2 + 0.5
    (expected,) = torch.autograd.grad(correlated_loss(errors.requires_grad_(), F), errors)
    assert expected.isfinite().all()
    assert_close(grad(correlated_loss)(errors, F), expected)


@pytest.mark.parametrize("manhattan", [False, True])
def test_the_custom_operators_pass_pytorchs_checks(manhattan):
    checks = ["test_schema", "test_faketensor"]
    torch.library.opcheck(compute_distances, (X[None], X[None, :5], manhattan), test_utils=checks)
    torch.library.opcheck(draw_directions, (2, 3), test_utils=checks)
    expected = _compute_distances(X, X[:5], manhattan)  # what other devices run
    assert_close(compute_distances(X, X[:5], manhattan), expected)
