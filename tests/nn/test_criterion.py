"""The criteria against dense NumPy matrices, pairs listed by hand, and PyTorch's own BCE."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from corrloss import coupling_matrix, similarity_matrix
from corrloss.losses import LOSSES, loss_names
from corrloss.nn import CorrelatedBCEWithLogitsLoss, correlated_loss
from corrloss.similarity import SIMILARITIES

each_loss = pytest.mark.parametrize("loss", LOSSES)
FLOAT_DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def make_batch(batch_size=9, seed=0):
    """Logits, targets, features and F, in float64."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(batch_size, 3))
    logits = 2 * rng.normal(size=batch_size)
    target = np.arange(batch_size) % 2.0
    F = similarity_matrix(X, gamma_f=0.3)
    return [torch.tensor(array) for array in (logits, target, X, F)]


def compute_value_and_gradient(function, x):
    x = x.clone().requires_grad_()
    value = function(x)
    return value.detach(), torch.autograd.grad(value, x)[0]


def make_precomputed(loss, **settings):
    return CorrelatedBCEWithLogitsLoss(loss=loss, similarity="precomputed", **settings)


@pytest.mark.parametrize(
    ("loss", "total"),
    [
        ("standard", 14),
        ("coupled", 14 + 2 * (0.5 * 2 + 0.25 * 6)),
        ("same_class", 14 + 2 * 0.5 * 2),
        ("signed", 14 + 0.5 * 2 - 0.25 * 6),
        ("density", 1.5 * 1 + 1.75 * 4 + 1.25 * 9),
        ("smooth", 14 + 0.5 + 0.25),
        ("same_class_smooth", 14 + 0.5),
    ],
)
@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_pairs_listed_by_hand(loss, total, dtype):
    F = torch.tensor([[1, 0.5, 0], [0.5, 1, 0.25], [0, 0.25, 1]], dtype=dtype)
    for target in [1, 1, 0], [1, 1, -1], [False, False, True]:
        errors = torch.tensor([1, 4, 9], dtype=dtype)
        value = correlated_loss(errors, F, torch.tensor(target), loss=loss)
        assert value.item() == pytest.approx(total / 3)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    loss=st.sampled_from(list(LOSSES)),
    similarity=st.sampled_from(list(SIMILARITIES)),
    logits=st.lists(st.floats(-8, 8), min_size=2, max_size=12),
    seed=st.integers(0, 2**16),
    anisotropic=st.booleans(),
)
def test_module_agrees_with_numpy(loss, similarity, logits, seed, anisotropic):
    rng = np.random.default_rng(seed)
    z = np.array(logits)
    X = rng.uniform(size=(len(z), 3))
    y = rng.choice([-1, 1], len(z))
    options = {"similarity": similarity, "gamma_f": rng.uniform(0.1, 1, 3 if anisotropic else None)}
    A = coupling_matrix(similarity_matrix(X, **options), y, loss)
    u = np.sqrt(np.logaddexp(0, -y * z))
    module = CorrelatedBCEWithLogitsLoss(loss=loss, **options)
    value, gradient = compute_value_and_gradient(
        lambda z: module(z, torch.tensor(y > 0), torch.tensor(X)), torch.tensor(z)
    )
    assert value.item() == pytest.approx(u @ A @ u / len(z))
    assert gradient.numpy() == pytest.approx(A @ u / u * -y / (1 + np.exp(y * z)) / len(z))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    loss=st.sampled_from(list(LOSSES)),
    errors=st.lists(st.just(0.0) | st.floats(1e-6, 1e3), min_size=4, max_size=12),
    factor=st.floats(1e-3, 1e3),
    seed=st.integers(0, 2**16),
)
def test_homogeneous_and_invariant_to_row_order_and_label_names(loss, errors, factor, seed):
    xi = torch.tensor(errors, dtype=torch.float64)
    _, y, _, F = make_batch(len(xi), seed)
    rows = np.random.default_rng(seed).permutation(len(xi))
    u = np.sqrt(errors)
    expected = factor * u @ coupling_matrix(F.numpy(), y.numpy(), loss) @ u / len(u)
    value = correlated_loss(factor * xi[rows], F[rows][:, rows], 1 - y[rows], loss=loss)
    assert value.item() == pytest.approx(expected)


@each_loss
def test_first_and_second_derivatives(loss):
    z, y, _, F = make_batch(5)
    inputs = [z.requires_grad_()]
    assert torch.autograd.gradcheck(lambda z: make_precomputed(loss)(z, y, F), inputs)
    assert torch.autograd.gradgradcheck(lambda z: make_precomputed(loss)(z, y, F), inputs)


@each_loss
@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_identity_gives_exactly_bce_even_at_extreme_logits(loss, reduction):
    z = torch.tensor([100, -100, 100, -100, 17, -17, 0.3, 0])
    y = torch.tensor([1.0, 0, 0, 1, 1, 0, 1, 0])
    actual = compute_value_and_gradient(
        lambda z: make_precomputed(loss, reduction=reduction)(z, y, torch.eye(8)), z
    )
    expected = compute_value_and_gradient(
        lambda z: nn.BCEWithLogitsLoss(reduction=reduction)(z, y), z
    )
    assert_close(actual, expected, rtol=0, atol=0)


@each_loss
def test_pos_weight_is_a_sample_weight_and_matches_bce_at_identity(loss):
    z, y, _, F = make_batch()
    module = make_precomputed(loss, pos_weight=torch.tensor([3.0]))
    weight = 1 + 2 * y
    errors = nn.BCEWithLogitsLoss(reduction="none")(z, y)
    assert_close(module(z, y, F), correlated_loss(errors, F, y, loss=loss, weight=weight))
    y = y if LOSSES[loss].needs_classes else 0.1 + 0.7 * y
    bce = nn.BCEWithLogitsLoss(pos_weight=torch.tensor(3.0))
    assert_close(
        compute_value_and_gradient(lambda z: module(z, y, torch.eye(9)), z),
        compute_value_and_gradient(lambda z: bce(z, y), z),
    )


@each_loss
@pytest.mark.parametrize("dtype", FLOAT_DTYPES)
def test_zero_errors_and_extreme_logits_stay_finite_and_small(loss, dtype):
    z = torch.tensor([100, -100, 100, -100, 17, -17, 88, -15], dtype=dtype)
    y = torch.tensor([1, 0, 0, 1, 1, 0, 1, 0])
    *_, F = make_batch(8)
    value, gradient = compute_value_and_gradient(lambda z: make_precomputed(loss)(z, y, F), z)
    assert value.isfinite() and gradient.dtype == dtype
    assert gradient[[0, 1, 4, 5, 6, 7]].abs().max() < 1e-2 < gradient[2:4].abs().min()
    errors = torch.tensor([0, 0, 1, 2, 0, 3, 0, 100], dtype=dtype)
    _, gradient = compute_value_and_gradient(lambda e: correlated_loss(e, F, y, loss=loss), errors)
    diagonal = coupling_matrix(F, y, loss).diagonal().to(dtype)
    assert_close(8 * gradient[errors == 0], diagonal[errors == 0])


@pytest.mark.parametrize("loss", ["smooth", lambda F, y: F])
def test_autocast_does_not_lower_the_precision_of_the_loss(loss):
    z, y, X, _ = make_batch()
    module = CorrelatedBCEWithLogitsLoss(loss=loss, gamma_f=0.3)
    z = z.bfloat16()
    with torch.autocast("cpu"):
        under_autocast = compute_value_and_gradient(lambda z: module(z, y, X.float()), z)
    assert_close(under_autocast, compute_value_and_gradient(lambda z: module(z, y, X.float()), z))


@each_loss
def test_weights_scale_pairs_and_a_zero_drops_the_row(loss):
    z, y, _, F = make_batch()
    errors = z**2
    s = torch.linspace(0, 2, 9, dtype=torch.float64)
    scaled = F * (s[:, None] * s).sqrt()
    A = coupling_matrix(scaled, y, loss) + LOSSES[loss].identity * torch.diag(s - 1)
    value = correlated_loss(errors, F, y, loss=loss, weight=s)
    assert_close(9 * value, z.abs() @ A @ z.abs())
    without_row = correlated_loss(errors[1:], F[1:, 1:], y[1:], loss=loss, weight=s[1:])
    assert_close(9 * value, 8 * without_row)


def test_several_classes_even_if_the_batch_lacks_some():
    z, _, _, F = make_batch()
    y = torch.arange(9) % 2 * 3
    u = z.abs()
    same = (y[:, None] == y).double()
    matrices = {"signed": (torch.eye(9) + F * (same - (1 - same) / 4)) / 2, "same_class": F * same}
    for loss, A in matrices.items():
        assert_close(correlated_loss(u**2, F, y, loss=loss, num_classes=5), u @ A @ u / 9)


@pytest.mark.parametrize("loss", loss_names(classes=False))
def test_regression_needs_no_target(loss):
    z, _, _, F = make_batch()
    expected = z.abs() @ coupling_matrix(F, None, loss) @ z.abs() / 9
    assert_close(correlated_loss(z[:, None] ** 2, F.numpy(), loss=loss), expected)


def test_callables_get_tensors_without_gradients():
    z, y, X, F = make_batch()

    def build_signed_matrix(F, y):
        assert not F.requires_grad and set(y.tolist()) == {-1, 1}
        return (torch.eye(len(F)) + F * y[:, None] * y) / 2

    def compute_gaussian(X):
        return torch.exp(-0.3 * torch.cdist(X, X) ** 2)

    module = CorrelatedBCEWithLogitsLoss(loss=build_signed_matrix, similarity=compute_gaussian)
    assert_close(
        compute_value_and_gradient(lambda z: module(z, y, X.requires_grad_()), z),
        compute_value_and_gradient(lambda z: make_precomputed("signed")(z, y, F), z),
    )


def test_columns_images_offsets_and_single_rows():
    z, y, X, F = make_batch()
    module = CorrelatedBCEWithLogitsLoss(gamma_f=0.3)
    expected = make_precomputed("coupled")(z, y, F)
    assert_close(module(z[:, None], y, X), expected)
    assert_close(module(z, y[:, None], X[:, None, :, None] + 1e6), expected)
    assert_close(module(z[:1], y[:1], X[:1]), nn.BCEWithLogitsLoss()(z[:1], y[:1]))
    module(z.requires_grad_(), y, X.requires_grad_()).backward()
    assert X.grad is None


def test_a_shuffled_loader_keeps_f_with_its_rows():
    z, y, X, F = make_batch(20)
    data = torch.utils.data.TensorDataset(z, y, X, torch.arange(20))
    loader = torch.utils.data.DataLoader(data, 8, shuffle=True, generator=torch.Generator())
    module = CorrelatedBCEWithLogitsLoss(loss="smooth", gamma_f=0.3)
    for z, y, x, rows in loader:
        assert_close(module(z, y, x), make_precomputed("smooth")(z, y, F[rows][:, rows]))


def test_a_gamma_f_that_gives_the_identity_warns():
    z, y, X, _ = make_batch()
    with pytest.warns(UserWarning, match="standard one"):
        CorrelatedBCEWithLogitsLoss(gamma_f=1e6)(z, y, X)


def test_a_batch_too_large_for_a_dense_f_is_refused():
    z = torch.zeros(100_000)
    with pytest.raises(MemoryError, match="blocked_similarity"):
        CorrelatedBCEWithLogitsLoss(gamma_f=1.0)(z, z, z)


Z, Y, X, F = make_batch()
INVALID_CALLS = {
    "not known": lambda: CorrelatedBCEWithLogitsLoss(loss="L5", gamma_f=1.0),
    "estimate_gamma_f": lambda: CorrelatedBCEWithLogitsLoss(gamma_f="auto"),
    "gamma_f must be a positive": lambda: CorrelatedBCEWithLogitsLoss(gamma_f=-1.0),
    "reduction": lambda: make_precomputed("coupled", reduction="none"),
    "pos_weight": lambda: make_precomputed("coupled", pos_weight=0),
    "target must lie": lambda: make_precomputed("coupled")(Z, 2 * Y - 1, F),
    "soft labels": lambda: make_precomputed("signed")(Z, 0.9 * Y, F),
    "logits must have shape": lambda: make_precomputed("coupled")(X[None], Y, F),
    "target must have shape": lambda: make_precomputed("coupled")(Z, Y[:1], F),
    "features has 4 rows": lambda: CorrelatedBCEWithLogitsLoss(gamma_f=1.0)(Z, Y, X[:4]),
    "F must have shape": lambda: correlated_loss(Z[:4] ** 2, F[:4]),
    "unit diagonal": lambda: correlated_loss(Z**2, 1 - F),
    "entries in": lambda: correlated_loss(Z**2, F * torch.nan),
    "symmetric": lambda: correlated_loss(Z**2, F.triu()),
    "errors must be non-negative": lambda: correlated_loss(Z, F),
    "at least one sample": lambda: correlated_loss(Z[:0], F[:0, :0]),
    "needs class labels": lambda: correlated_loss(Z**2, F, loss="signed"),
    "num_classes=2": lambda: correlated_loss(Z**2, F, 2 * Y, loss="signed"),
    "weight must be finite": lambda: correlated_loss(Z**2, F, weight=Z),
    "unbounded below": lambda: correlated_loss(Z**2, F, loss=lambda F, y: -F),
    "two classes": lambda: correlated_loss(Z**2, F, Y, loss=lambda F, y: F, num_classes=3),
}


@pytest.mark.parametrize("cause", INVALID_CALLS)
def test_invalid_input_names_its_cause(cause):
    with pytest.raises(ValueError, match=cause):
        INVALID_CALLS[cause]()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_features_must_be_finite(dtype, value):
    features = torch.tensor([[0.0], [1.0], [value]], dtype=dtype)
    with pytest.raises(ValueError, match="features contains NaN"):
        CorrelatedBCEWithLogitsLoss(gamma_f=0.5)(torch.zeros(3), torch.ones(3), features)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1]])
def test_read_only_arrays_raise_no_warning(view):
    def make_read_only(tensor):
        array = tensor.numpy()[view]
        array.flags.writeable = False
        return array

    torch.set_warn_always(True)  # by default, torch warns once in a process
    try:
        ones = make_read_only(torch.ones(3))
        module = CorrelatedBCEWithLogitsLoss(gamma_f=ones, pos_weight=ones[:1])
        value = module(torch.zeros(9), make_read_only(Y), make_read_only(X))
        coupled_value = correlated_loss(torch.ones(3), make_read_only(torch.ones(3, 3)), ones)
    finally:
        torch.set_warn_always(False)
    assert_close(value, CorrelatedBCEWithLogitsLoss(gamma_f=1.0)(torch.zeros(9), Y, X))
    assert coupled_value == 3


def test_pandas_objects_count_as_arrays():
    index = [7, 5]
    F = [[1, 0.5], [0.5, 1]]
    weight = pd.Series([1.0, 4.0], index)
    value = correlated_loss(torch.ones(2), pd.DataFrame(F, index, index), weight=weight)
    assert value == (1 + 4 + 2 * 0.5 * 2) / 2
    criterion = CorrelatedBCEWithLogitsLoss(gamma_f=np.log(2))
    value = criterion(torch.zeros(2), pd.Series([0, 1], index), pd.DataFrame({"x": [0, 1]}, index))
    assert value == pytest.approx(1.5 * np.log(2))
    A = coupling_matrix(torch.tensor(F), pd.Series(["a", "b"], index), "signed")
    assert A.tolist() == [[1, -0.25], [-0.25, 1]]
