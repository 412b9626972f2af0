"""The rivals against their formulas, and the holdout study against scikit-learn's search."""

import numpy as np
import pytest
import torch
from experiments import rivals
from experiments.problems import Scenario, get_uniform_rate
from experiments.rivals import RivalMLP
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from corrloss.study import run_studies

SAMPLE = Scenario(flip_rate=get_uniform_rate, train_count=90).draw_sample(np.random.default_rng(0))


def test_errors_match_their_formulas():
    networks = [RivalMLP(), RivalMLP(smoothing=0.4), RivalMLP(q=0.7)]
    logits = torch.linspace(-4, 4, 6)
    target = torch.tensor([0.0, 1, 1, 0, 1, 0])
    errors = RivalMLP().batch_errors(networks)(logits.repeat(3, 1), target)
    bce = torch.nn.BCEWithLogitsLoss(reduction="none")
    p = torch.where(target == 1, logits.sigmoid(), 1 - logits.sigmoid())
    expected = [bce(logits, target), bce(logits, 0.6 * target + 0.2), (1 - p**0.7) / 0.7]
    torch.testing.assert_close(errors, torch.stack(expected))


def test_shuffled_f_has_the_same_spectrum_and_uncorrelated_entries():
    class RecordingMLP(RivalMLP):
        def similarity_blocks(self, data):
            get_block = super().similarity_blocks(data)
            matrices[self.shuffle] = get_block(np.arange(90))
            return get_block

    matrices = {}
    for shuffle in (False, True):
        RecordingMLP(loss="coupled", epochs=1, shuffle=shuffle).fit(SAMPLE.X, SAMPLE.y)
    F = matrices[False]
    shuffled_F = matrices[True]
    assert np.allclose(np.linalg.eigvalsh(F), np.linalg.eigvalsh(shuffled_F), atol=1e-4)
    upper_triangle = np.triu_indices(90, 1)
    assert abs(np.corrcoef(F[upper_triangle], shuffled_F[upper_triangle])[0, 1]) < 0.1


def test_rivals_in_one_stack_match_separate_fits():
    signed = {"loss": "signed", "neighbor_mass": 8}
    candidates = [{}, {"q": 1}, {"smoothing": 0.6}, signed, signed | {"shuffle": True}]
    base_params = {"epochs": 4, "random_state": 0}
    X_test = SAMPLE.X_test[:50]
    outputs = RivalMLP(**base_params).grid_outputs(SAMPLE.X, SAMPLE.y, X_test, candidates)
    expected = [
        RivalMLP(**base_params, **params).fit(SAMPLE.X, SAMPLE.y).decision_function(X_test)
        for params in candidates
    ]
    assert np.allclose(outputs, expected, atol=1e-3)
    assert (abs(np.diff(outputs, axis=0)).max(axis=1) > 0.01).all()


def count_candidates(grids):
    return {name: len(ParameterGrid(grid)) for name, grid in grids.items()}


def test_tuned_arms_have_equal_candidate_counts():
    network_counts = count_candidates(rivals.build_network_grids())
    assert network_counts.pop("standard") == 5
    assert network_counts.pop("unstopped") == 1
    assert set(network_counts.values()) == {20}
    assert set(count_candidates(rivals.build_svm_grids()).values()) == {36}


def test_holdout_study_matches_grid_search_on_the_noisy_labels():
    grids = {"low": {"C": [0.01, 1], "gamma": [0.2]}, "high": {"C": [3, 300], "gamma": [0.2]}}
    study = rivals.build_holdout_study(SAMPLE, "svm", grids)
    results = run_studies([study], progress=False).set_index("loss")
    for name, grid in grids.items():
        pipeline = make_pipeline(StandardScaler(), SVC(gamma=0.2))
        search = GridSearchCV(pipeline, {"svc__C": grid["C"]}, cv=study.folds[0].inner)
        search.fit(SAMPLE.X, SAMPLE.y)
        assert results.loc[name, "inner_score"] == pytest.approx(search.best_score_)
        expected = search.score(SAMPLE.X_test, SAMPLE.y_test)
        assert results.loc[name, "accuracy"] == pytest.approx(expected, abs=3e-3)
