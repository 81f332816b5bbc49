"""The paper's distance d_G and its clustering, on matrices whose distances are known."""

import numpy as np
import pytest
from algebra.tables import in_random_basis, shifts

from symfactor.discovery.clustering import cluster_actions, derived_thresholds, identity_actions
from symfactor.discovery.distance import action_distances, table_distances

TORUS = shifts([5, 7], [1, 0], [-1, 0], [0, 1], [0, -1])
APART = np.sqrt(2) * np.kron(1 - np.eye(2), np.ones((2, 2)))


def test_the_distance_is_zero_within_a_factor_and_a_whole_step_between_two():
    assert action_distances(*in_random_basis(TORUS, np.random.default_rng(0))) == pytest.approx(APART, abs=1e-6)
    assert table_distances(TORUS) == pytest.approx(APART)


def test_noisy_matrices_cluster_and_a_no_op_joins_no_part():
    rng = np.random.default_rng(0)
    matrices, latents = in_random_basis(np.vstack([TORUS, np.arange(35)]), rng)
    matrices += 1e-3 * rng.standard_normal(matrices.shape)
    assert identity_actions(matrices, latents) == [4]
    assert cluster_actions(action_distances(matrices, latents), identity=[4]) == [[0, 1], [2, 3]]


@pytest.mark.parametrize("unit", [1, 30])
def test_the_derived_thresholds_follow_the_latents_unit(unit):
    rng = np.random.default_rng(0)
    matrices, latents = in_random_basis(np.vstack([TORUS, np.arange(35)]), rng)
    matrices, latents = matrices + 2e-3 * rng.standard_normal(matrices.shape), unit * latents
    idle, threshold = derived_thresholds(matrices, latents, noise=0.1)
    assert threshold == pytest.approx(2 / 3 * np.sqrt(2) * unit, rel=0.01)
    identity = identity_actions(matrices, latents, idle)
    assert identity == [4]
    assert cluster_actions(action_distances(matrices, latents), threshold, identity) == [[0, 1], [2, 3]]


@pytest.mark.parametrize(("max_power", "parts"), [(3, [[0], [1]]), (9, [[0, 1]])])
def test_the_shifts_1_and_10_are_joined_only_by_a_ninth_power(max_power, parts):
    matrices, latents = in_random_basis(shifts([72], [1], [10]), np.random.default_rng(0))
    assert cluster_actions(action_distances(matrices, latents, max_power)) == parts


def test_linkage_is_complete():
    assert cluster_actions(np.array([[0, 0.05, 0.13], [0.05, 0, 0.08], [0.13, 0.08, 0]])) == [[0, 1], [2]]
    assert cluster_actions(np.zeros((1, 1))) == [[0]]
