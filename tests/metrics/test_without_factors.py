"""The metrics that need no true factors, and the comparison of partitions."""

from types import SimpleNamespace

import numpy as np
import pytest

from symfactor import InputError, metrics
from symfactor.core.dynamics.labelled import FiniteDynamics
from symfactor.evaluation import Graph, by_horizon, one_step

STATES = np.arange(4)
SQUARE = np.array([[1.0, 0], [0, 1], [-1, 0], [0, -1]])
RING = Graph(SQUARE, STATES, 0 * STATES, (STATES + 1) % 4)


def turning(gain):
    dynamics = FiniteDynamics(["turn"], gain * np.array([[[0.0, -1], [1, 0]]]))
    return SimpleNamespace(encode=np.asarray, decode=np.asarray, dynamics=dynamics)


def test_the_rand_index_looks_at_membership_not_at_sizes():
    true = [["a", "b"], ["c", "d"]]
    assert metrics.adjusted_rand_index([["d", "c"], ["b", "a"]], true) == 1
    assert metrics.adjusted_rand_index([["a", "c"], ["b", "d"]], true) == pytest.approx(-0.5)
    assert metrics.adjusted_rand_index([["a", "b"]], true) < 1
    with pytest.raises(InputError, match="two parts"):
        metrics.adjusted_rand_index([["a"], ["a"]], true)


def test_one_step_errors():
    assert one_step(turning(1.1), RING) == pytest.approx({"equivariance_error": 0.01, "prediction_error": 0.005})
    assert metrics.prediction_error(np.zeros((1, 2), np.uint8), np.full((1, 2), 51, np.uint8), 255) == pytest.approx(
        0.04
    )
    with pytest.warns(metrics.MetricWarning, match="never vary"):
        assert metrics.equivariance_error(0 * SQUARE, 0 * SQUARE) is None


def test_errors_by_horizon_grow_and_diverge():
    with pytest.warns(metrics.MetricWarning, match="diverged"):
        errors = by_horizon(turning(2), RING, [1, 3, 2_000], walks=4)
    assert errors == {1: pytest.approx(0.5), 3: pytest.approx(24.5), 2_000: None}


def test_a_horizon_beyond_every_walk_is_left_out():
    path = Graph(SQUARE, STATES[:3], 0 * STATES[:3], STATES[1:])
    assert by_horizon(turning(1), path, [1, 3, 4]) == {1: 0, 3: 0}


def test_any_predictor_by_horizon():
    reached = {1: np.ones((2, 1)), 3: np.zeros((2, 1))}
    errors = metrics.prediction_error_by_horizon(
        lambda x, actions: x + actions.sum(axis=1, keepdims=True), np.zeros((2, 1)), np.ones((2, 3)), reached
    )
    assert errors == {1: 0, 3: 9}


def test_injectivity_counts_the_confused_observations():
    pictures = np.eye(4)[[0, 1, 2, 3, 3]]
    assert metrics.injectivity(1e-9 * SQUARE[[0, 1, 2, 3, 3]], pictures) == 1
    assert metrics.injectivity(SQUARE[[0, 0, 2, 3, 3]], pictures) == 0.5
    assert metrics.injectivity(np.zeros((5, 2)), pictures) == 0
