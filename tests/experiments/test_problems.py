"""The controlled problems, against closed forms and Monte Carlo estimates."""

import numpy as np
import pytest
from experiments import problems
from experiments.problems import BALANCED, PROBLEMS, compute_bayes_error
from scipy.stats import norm


def test_bayes_error_of_the_balanced_mixture_matches_its_closed_form():
    # The Bayes classifier is wrong when a row crosses exactly one axis.
    crossing_probability = norm.cdf(-1.6)
    expected = 2 * crossing_probability * (1 - crossing_probability)
    assert compute_bayes_error(BALANCED) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("name", ["clean", "imbalance", "balanced error", "rare subgroups"])
def test_excess_risk_matches_a_monte_carlo_estimate(name):
    problem = PROBLEMS[name]
    rng = np.random.default_rng(0)

    def predict_labels(X):
        return (X[:, 0] - 0.8) * X[:, 1] > 0

    X, y = problem.target.draw_rows(200_000, rng)
    bayes_error = compute_bayes_error(problem.target)
    bayes_predictions = problem.target.compute_eta(X) > 0.5
    assert np.mean(bayes_predictions != y) == pytest.approx(bayes_error, abs=3e-3)
    samples = [problem.draw_sample(rng) for _ in range(20)]
    accuracy = np.mean([predict_labels(sample.X_test) == sample.y_test for sample in samples])
    expected = np.mean(predict_labels(X) != y) - bayes_error
    assert problem.compute_excess_risk(accuracy) == pytest.approx(expected, abs=6e-3)


def test_class_noise_flips_each_class_at_its_own_rate():
    rng = np.random.default_rng(0)
    X, y = BALANCED.draw_rows(50_000, rng)
    is_flipped = problems.flip_labels(X, y, problems.get_class_rates, rng) != y
    assert is_flipped[y == 0].mean() == pytest.approx(0.05, abs=0.01)
    assert is_flipped[y == 1].mean() == pytest.approx(0.35, abs=0.01)


def test_noisy_folds_flip_training_labels_only():
    X = np.arange(2000)[:, None]
    y = np.arange(2000) % 2
    samples = problems.make_noisy_folds(X, y, problems.get_uniform_rate, np.random.default_rng(0))
    test_indices = np.concatenate([sample.X_test[:, 0] for sample in samples])
    assert sorted(test_indices) == list(range(2000))
    for sample in samples:
        assert not np.isin(sample.X_test, sample.X).any()
        assert np.array_equal(sample.y_test, sample.X_test[:, 0] % 2)
        assert np.mean(sample.y != sample.X[:, 0] % 2) == pytest.approx(0.2, abs=0.03)
