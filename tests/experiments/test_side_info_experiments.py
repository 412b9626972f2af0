"""The shared noise, the rivals, the tuning and the gains of the chapter on side information."""

import numpy as np
import pandas as pd
import pytest
from experiments.side_info import confirmation_plan, map_plan, methods, real_plan
from experiments.side_info.arms import ESTIMATORS, build_arms
from experiments.side_info.datasets import GROUPED_LOADERS, GroupedDataset
from experiments.side_info.evaluation import compute_gain, evaluate_arms
from experiments.side_info.mixed import fit_linear_model, predict_with_mixed_model
from experiments.side_info.samples import (
    NOISE_KINDS,
    SideInfoRows,
    SideInfoSample,
    add_shared_noise,
    draw_synthetic_sample,
)
from experiments.side_info.stronger_plan import build_laplacian_loss
from scipy import stats
from scipy.linalg import block_diag
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from corrloss import coupling_matrix
from corrloss.study import Arm

SVR_MODEL = ESTIMATORS["svr"]


@pytest.fixture(autouse=True, scope="module")
def limit_threads():
    """BLAS threads make statsmodels' small products many times slower on a loaded machine."""
    with threadpool_limits(1):
        yield


def draw_small_sample(kind="offsets", size=1):
    train, X_test, y_test = draw_synthetic_sample(kind, size, 6, np.random.default_rng(0))
    return SideInfoSample(train.select_rows(np.arange(0, 240, 3)), X_test[:200], y_test[:200])


@pytest.mark.parametrize("kind", NOISE_KINDS)
def test_shared_noise_has_the_stated_size_and_correlates_with_the_side_information(kind):
    rng = np.random.default_rng(0)
    X = np.zeros((60, 1))
    draws = [add_shared_noise(X, np.zeros(60), kind, 0.5, 20, rng) for _ in range(150)]
    assert np.std([rows.y for rows in draws]) == pytest.approx(0.5, rel=0.06)
    covariances = [
        rows.y @ (rows.compute_side_kernel(2) - np.eye(60)) @ rows.y / 120 for rows in draws
    ]
    assert np.mean(covariances) > 0.2 * 0.5**2  # independent noise would give 0


@pytest.mark.parametrize("model", ESTIMATORS)
@pytest.mark.parametrize("kind", NOISE_KINDS)
def test_no_arm_has_more_candidates_than_the_standard_loss(model, kind):
    counts = {name: len(arm.candidates) for name, arm in build_arms(model, kind).items()}
    assert max(counts.values()) == counts["standard"]


def test_side_kernel_matches_libsvm_with_an_indicator_for_each_group():
    rows, X_test, _ = draw_small_sample()
    X = np.vstack([rows.X, X_test])
    eigenvalues, eigenvectors = np.linalg.eigh(methods.compute_kernel(X, X, 0.4))
    Phi, Phi_test = np.split(eigenvectors * np.sqrt(eigenvalues.clip(0)), [len(rows.y)])
    indicators = np.sqrt(0.5) * np.eye(6)[rows.groups]
    reference = SVR(kernel="linear", C=3, tol=1e-6).fit(np.hstack([Phi, indicators]), rows.y)
    expected = reference.predict(np.pad(Phi_test, [(0, 0), (0, 6)]))
    candidates = [{"gamma": 0.4, "weight": 0.5, "C": 3}]
    (outputs,) = methods.predict_with_side_kernel(SVR_MODEL, rows, X_test, candidates)
    assert outputs == pytest.approx(expected, abs=0.02)


def test_centring_removes_group_offsets_except_their_mean():
    clean_rows, X_test, y_test = draw_small_sample(size=0)
    noisy_rows = draw_small_sample(size=5).train
    candidates = [{"gamma": 0.4, "C": 10}]
    (clean_outputs,) = methods.predict_with_centring(SVR_MODEL, clean_rows, X_test, candidates)
    (noisy_outputs,) = methods.predict_with_centring(SVR_MODEL, noisy_rows, X_test, candidates)
    mean_offset = (noisy_rows.y - clean_rows.y).mean()
    assert noisy_outputs - clean_outputs == pytest.approx(mean_offset, abs=0.02)
    assert np.sqrt(np.mean((clean_outputs - y_test) ** 2)) < 0.5


def test_mixed_model_matches_the_anova_solution_for_balanced_groups():
    rng = np.random.default_rng(0)
    indicators = block_diag(*8 * [np.ones((5, 1))])
    y = indicators @ rng.normal(size=8) + 0.5 * rng.normal(size=40)
    fit = fit_linear_model(y, [indicators])
    group_means = y.reshape(8, 5).mean(axis=1)
    shrinkage = 1 - 1 / stats.f_oneway(*y.reshape(8, 5)).statistic
    assert fit.intercept == pytest.approx(y.mean())
    assert fit.random_effects == pytest.approx(shrinkage * (group_means - y.mean()), abs=1e-3)


@pytest.mark.parametrize("model", ["svr", "svm"])
def test_mixed_model_learns_a_non_linear_boundary(model):
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = np.sign(X[:, 0] * X[:, 1])
    groups = np.arange(100) // 10
    rows = SideInfoRows(X[:100], y[:100], groups, groups)
    (outputs,) = predict_with_mixed_model(ESTIMATORS[model], rows, X[100:], [{}])
    assert np.mean(np.sign(outputs) == y[100:]) > 0.8


def test_averaged_teacher_removes_the_effect_of_the_privileged_features():
    rows = draw_small_sample("privileged").train
    clean_y = draw_small_sample("privileged", size=0).train.y
    outputs = methods.compute_teacher_outputs(rows)
    noise_size = np.std(rows.y - clean_y)
    assert np.std(outputs["own"] - rows.y) < 0.5 * noise_size
    assert np.std(outputs["averaged"] - clean_y) < 0.5 * noise_size


def test_side_inputs_encode_the_groups_in_training_and_are_constant_in_testing():
    class RecordingModel:
        def grid_outputs(self, X, y, X_test, candidates):
            self.train_inputs = X[:, 4:]
            self.test_inputs = X_test[:, 4:]
            return np.zeros((len(candidates), len(X_test)))

    rows, X_test, _ = draw_small_sample()
    model = RecordingModel()
    methods.predict_with_side_inputs(model, rows, X_test, [{"weight": 2}])
    expected_gram = 2 * (rows.groups[:, None] == rows.groups)
    assert model.train_inputs @ model.train_inputs.T == pytest.approx(expected_gram)
    assert np.ptp(model.test_inputs, axis=0).max() == 0


def evaluate_constants(values, groups, y):
    """Tune a constant prediction over `values`, and test it on targets of 3."""

    def predict_constant(model, rows, X_test, candidates):
        assert set(rows.X[:, 0]).isdisjoint(X_test[:, 0]), "a group is in training and test rows"
        return np.array([np.full(len(X_test), params["value"]) for params in candidates])

    rows = SideInfoRows(groups[:, None], y, groups, groups)
    sample = SideInfoSample(rows, np.full((4, 1), 9), np.full(4, 3.0))
    arm = Arm("svr", "constant", methods.Method(predict_constant, SVR_MODEL), {"value": values})
    return evaluate_arms([arm], sample).loc[0, ["error", "chosen"]].tolist()


def test_tuning_holds_out_entire_groups_and_ignores_the_test_targets():
    assert evaluate_constants([3, 1, 0], np.arange(30) % 6, np.ones(30)) == [2, "value=1"]


def test_tuning_weights_rows_equally_in_folds_of_unequal_size():
    # The mean target is 1 over the rows, and 4 over the folds.
    groups = np.repeat([0, 1, 2], [10, 1, 1])
    assert evaluate_constants([4, 1, 0], groups, 6.0 * (groups > 0)) == [2, "value=1"]


def make_error_table(ratios, **columns):
    """Return a table in which the errors of "smooth" are `ratios` times the standard loss's."""
    standard = pd.DataFrame({"draw": range(len(ratios)), "arm": "standard", "error": 0.3})
    smooth = standard.assign(arm="smooth", error=0.3 * np.array(ratios))
    return pd.concat([standard, smooth], ignore_index=True).assign(**columns)


def test_gain_is_a_geometric_mean_with_a_t_interval():
    half_width = stats.t.ppf(0.975, 1) * np.log(2)
    expected = [0.5, 1 - 0.5 * np.exp(half_width), 1 - 0.5 * np.exp(-half_width)]
    assert compute_gain(make_error_table([1, 0.25]), "smooth").tolist() == pytest.approx(expected)


def test_lead_is_the_coupled_loss_with_the_highest_lower_bound():
    setting = {"model": "svr", "size": 1, "groups": 15}
    high_variance = make_error_table([0.2, 0.9, 1.1], kind="drift", **setting)
    low_variance = make_error_table([0.8, 0.81, 0.82], kind="offsets", **setting)
    rival = low_variance.query("arm == 'smooth'").assign(arm="kernel", error=[0.1, 0.101, 0.102])
    table = pd.concat([high_variance, low_variance, rival], ignore_index=True)
    lead = map_plan.select_lead(map_plan.compute_gains(table))
    assert lead == ("svr", "offsets", 1, 15, "smooth")


def test_group_split_tests_on_a_third_of_the_groups_and_trains_on_the_others():
    groups = pd.Series(np.arange(90) % 9)
    data = GroupedDataset(groups.to_frame(), groups, groups)
    train, X_test, _ = real_plan.split_by_group(data, np.random.default_rng(0))
    train_groups = set(train.X[:, 0])
    test_groups = set(X_test[:, 0])
    assert (len(train_groups), len(test_groups)) == (6, 3)
    assert train_groups.isdisjoint(test_groups)


def test_grouped_datasets_have_the_expected_row_feature_and_group_counts():
    datasets = [load_dataset() for load_dataset in GROUPED_LOADERS.values()]
    assert [(*data.X.shape, data.groups.nunique()) for data in datasets] == [
        (220, 2, 11),
        (209, 6, 30),
        (1994, 99, 46),
        (730, 7, 24),
        (392, 4, 13),
        (414, 5, 12),
        (990, 10, 15),
    ]


@pytest.mark.filterwarnings("ignore")
def test_mixed_model_is_finite_on_a_draw_where_powell_fails():
    rows = confirmation_plan.draw_sample("winequality_white", 1).train
    Phi = methods.compute_kernel_features(methods.compute_kernel(rows.X, rows.X, 0.1))
    fit = fit_linear_model(rows.y, [Phi, np.eye(60)[rows.groups]])
    assert np.isfinite(fit.random_effects).all()


@pytest.mark.parametrize(
    ("ratio", "expected"), [(0.8, "met"), (0.9, "undecided"), (0.95, "ruled out")]
)
def test_verdict_compares_the_entire_interval_with_the_target_gain(ratio, expected):
    table = make_error_table(ratio * np.array([0.99, 1, 1.01, 1]))
    tests = confirmation_plan.compute_intervals(table, "smooth")
    assert confirmation_plan.get_verdict(tests.loc["standard"]) == expected


def test_laplacian_loss_scales_the_laplacian_by_its_weight():
    F = np.array([[1, 0.5], [0.5, 1]])
    assert coupling_matrix(F, None, build_laplacian_loss(4)).tolist() == [[3, -2], [-2, 3]]
