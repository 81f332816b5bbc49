"""From matrices that nearly represent a group, to the points that they permute and an exact representation."""

import numpy as np
import pytest
from algebra.tables import QUATERNIONS, in_random_basis, regular, shifts, symmetric

from symfactor.algebra.nearest_representation import learnt_orbits, nearest_representation


def turn(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def waves(size, frequency):
    angles = 2 * np.pi * frequency * np.arange(size) / size
    return np.column_stack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize("table", [shifts([7]), regular(symmetric(3)), QUATERNIONS, shifts([3, 4], [1, 0])])
@pytest.mark.parametrize("seed", range(3))
def test_rough_matrices_become_exact_ones_that_permute_the_same_points(table, seed):
    rng = np.random.default_rng(seed)
    matrices, points = in_random_basis(table, rng, orthogonal=False)
    states = np.tile(np.arange(len(points)), 20)
    latents = points[states] + 0.01 * rng.standard_normal((len(states), len(points)))
    orbits = learnt_orbits(matrices + 0.005 * rng.standard_normal(matrices.shape), latents)
    names = orbits.nearest[: len(points)]
    np.testing.assert_array_equal(orbits.nearest, names[states])
    np.testing.assert_array_equal(orbits.table[:, names], names[table])

    exact = nearest_representation(orbits.table, orbits.points)
    np.testing.assert_allclose(exact.points @ exact.matrices.mT, exact.points[orbits.table], atol=1e-9)
    assert np.allclose(exact.matrices @ exact.matrices.mT, np.eye(exact.points.shape[1]))
    assert len(np.unique(exact.points.round(6), axis=0)) == len(points)


def test_a_spare_part_is_dropped_and_a_needed_one_is_kept_however_weak():
    spare = nearest_representation(shifts([6]), np.hstack([waves(6, 1), 0.5 * waves(6, 2)]))
    assert np.trace(spare.matrices[0]) == pytest.approx(2 * np.cos(np.pi / 3)) and spare.points.shape == (6, 2)
    needed = nearest_representation(shifts([6]), np.hstack([waves(6, 2), 0.1 * waves(6, 3)]))
    assert needed.points.shape == (6, 3)


@pytest.mark.parametrize("matrix", [turn(np.pi / 5), 0.5 * turn(2 * np.pi / 5), np.full((2, 2), np.nan), np.eye(2)])
def test_matrices_that_permute_no_points_give_no_orbits(matrix):
    assert learnt_orbits(matrix[None], waves(5, 1)) is None
