"""The data sets, formulas, controls and statistical tests of the wide study."""

import numpy as np
import pandas as pd
import pytest
import torch
from experiments.wide import datasets, family, plan, run
from experiments.wide.controls import RootMLP, RootSVC, ShuffledSVC
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from statsmodels.stats.weightstats import DescrStatsW

from corrloss import CorrelatedSVC, coupling_matrix, similarity_matrix
from corrloss.losses import LOSSES

X, y = make_classification(80, 4, flip_y=0.3, random_state=1)


def test_classes_are_merged_into_the_smaller_one_and_duplicates_are_dropped():
    table = pd.DataFrame({"x": [*range(10), 0], "y": [*"aaaabbbccd", "d"]})
    assert datasets.make_binary_dataset(table).y.tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 1, 0]


def test_selection_gives_thirty_datasets_from_distinct_new_sources():
    sources = [datasets.get_source(name) for name in datasets.select_datasets()]
    assert len(set(sources)) == len(sources) >= 30
    assert datasets.MAIN_STUDY_SOURCES.isdisjoint(sources)


def test_outer_splits_partition_the_rows_and_limit_the_training_size():
    data = datasets.BinaryDataset(pd.DataFrame({"x": range(4000)}), np.arange(4000) % 2)
    _, y, splits = datasets.make_outer_splits("any", data, repeat_count=1)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(datasets.MAX_ROWS))
    for train, test in splits:
        assert y[train].sum() == datasets.MAX_TRAIN_ROWS / 2
        assert not np.isin(train, test).any()


def test_every_formula_is_valid_and_is_the_standard_loss_at_identity_f():
    identity = np.eye(len(y))
    for loss, _ in run.ALTERNATIVE_FORMULAS.values():
        coupling_matrix(similarity_matrix(X), y, loss)  # raises if the loss is invalid
        assert_allclose(coupling_matrix(identity, y, loss), identity, atol=1e-9)


def test_built_in_losses_are_non_negative_combinations_of_the_family_terms():
    basis = np.transpose(family.UNIT_TERMS + family.VANISHING_TERMS)
    for terms in LOSSES.values():
        _, residual_norm = nnls(basis, np.array(terms))
        assert residual_norm < 1e-12


def test_shuffled_svm_matches_an_svm_with_permuted_f():
    permutation = np.random.default_rng(0).permutation(len(y))
    permuted_F = similarity_matrix(X)[np.ix_(permutation, permutation)]
    expected = CorrelatedSVC(loss=lambda F, y: permuted_F).fit(X, y).decision_function(X)
    assert_allclose(ShuffledSVC().fit(X, y).decision_function(X), expected, atol=0.02)
    assert_allclose(ShuffledSVC().grid_outputs(X, y, X, [{}])[0], expected, atol=0.02)
    assert abs(CorrelatedSVC().fit(X, y).decision_function(X) - expected).max() > 0.2


def test_root_svm_has_a_lower_root_objective_than_the_standard_svm():
    def compute_objective(svc, model):
        coefficients = svc.dual_coef_[0]
        K = rbf_kernel(X[svc.support_], gamma=0.25)
        slack = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
        return coefficients @ K @ coefficients / 2 + 3 * np.sqrt(slack + 1e-3).sum()

    root = RootSVC(C=3, gamma=0.25).fit(X, y)
    standard = SVC(C=3, gamma=0.25).fit(X, y)
    assert root.objective_ == pytest.approx(compute_objective(root.svc_, root))
    assert root.objective_ < 0.97 * compute_objective(standard, standard)


def test_root_network_errors_are_square_roots_of_cross_entropies():
    logits = torch.tensor([[-2.0, 0.5]])
    target = torch.tensor([1.0, 1.0])
    expected = torch.nn.BCEWithLogitsLoss(reduction="none")(logits[0], target).sqrt()
    assert_allclose(RootMLP().batch_errors([])(logits, target)[0], expected, rtol=1e-6)


def make_synthetic_gains(means, rng, dataset_count=30, noise=0.004):
    index = pd.MultiIndex.from_product([["svm"], range(dataset_count)], names=["model", "dataset"])
    return pd.DataFrame(rng.normal(means, noise, (dataset_count, len(means))), index)


def test_verdicts_on_known_gains():
    gains = make_synthetic_gains([0, 0.02, -0.02], np.random.default_rng(0))
    tests = plan.compute_verdicts(gains)
    assert tests["differs"].tolist() == ["", "better", "worse"]
    assert tests["equivalent"].tolist() == [True, False, False]
    margin = plan.EQUIVALENCE_MARGIN
    expected_p_value = DescrStatsW(gains[0]).ttost_mean(-margin, margin)[0]
    assert tests["p_equivalent"].iloc[0] == pytest.approx(expected_p_value)


def test_best_formula_is_tested_on_the_datasets_that_did_not_select_it():
    gains = pd.DataFrame({"odd": [1, -1, 3, -3], "even": [0, 2, 0, 1]})
    tests = plan.validate_best_formulas(gains)[["formula", "lead", "difference"]]
    assert tests.to_numpy().tolist() == [["odd", 2, -2], ["even", 1.5, 0]]


def test_upper_bounds_have_simultaneous_coverage():
    rng = np.random.default_rng(0)
    all_covered = [
        (plan.compute_upper_bounds(make_synthetic_gains([0] * 20, rng), 200) > 0).all()
        for _ in range(100)
    ]
    assert 0.88 <= np.mean(all_covered) < 1
