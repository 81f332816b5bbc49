"""Partitions of known and of random groups, from tables, sparse tables and matrices. The oracle is the yardstick."""

import numpy as np
import pytest
from algebra.tables import both_sides, in_random_basis, random_table, regular, shifts, symmetric

from symfactor.algebra.completion import complete
from symfactor.algebra.decomposition import couplings, finest_partition
from symfactor.algebra.naming import identify
from symfactor.algebra.orbits import close_orbit
from symfactor.algebra.permutations import UNKNOWN, embeddings
from symfactor.algebra.product import factorise
from symfactor.algebra.representation import smallest_representation
from symfactor.worlds.oracle import decompose


@pytest.mark.parametrize(
    ("table", "parts"),
    [
        (shifts([2, 3]), [[0], [1]]),
        (shifts([6], [1], [-1]), [[0, 1]]),
        (shifts([6], [2], [3]), [[0], [1]]),
        (shifts([12], [2], [3]), [[0, 1]]),
        (shifts([72], [1], [10]), [[0, 1]]),
        (shifts([5, 4], [1, 0], [0, 0], [0, 1], [1, 0]), [[0, 3], [2]]),
        # Any two of these three are independent.
        (shifts([2, 2, 3], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]), [[0, 1, 3], [2]]),
        # The two sides commute and meet in the identity alone, but six states are no product of theirs.
        (both_sides(symmetric(3)), [[0, 1, 2, 3]]),
        (shifts([3], [0]), []),
    ],
)
def test_known_partitions(table, parts):
    assert finest_partition(table) == parts


def test_each_of_three_tied_actions_is_a_coupling():
    found = couplings(shifts([5, 5], [1, 0], [0, 1], [1, 1]))
    assert sorted(found) == [([0], [[1], [2]]), ([1], [[0], [2]]), ([2], [[0], [1]])]


def test_an_action_leaves_together_with_its_inverse():
    assert ([2, 3], [[0], [1]]) in couplings(shifts([5, 5], [1, 0], [0, 1], [1, 1], [-1, -1]))


def test_a_group_that_never_splits_has_no_coupling():
    assert couplings(shifts([7], [1], [2], [3])) == couplings(regular(symmetric(3))) == []


@pytest.mark.parametrize("seed", range(30))
def test_random_groups_get_the_oracles_parts_names_and_dimensions(seed):
    table, truth = random_table(seed)
    product = factorise(table, finest_partition(table))
    assert product.parts == [list(part) for part in truth]
    assert product.separates_states() and product.has_every_state()
    for factor, true in zip(product.factors, truth.values(), strict=True):
        assert identify(factor.table) == (true.group, true.order)
        assert smallest_representation(factor.table).dim == true.dimension


def test_random_steps_on_a_torus_get_the_oracles_parts_in_any_order():
    rng = np.random.default_rng(0)
    for _ in range(60):
        sizes = rng.choice([2, 3, 4, 6], 3)
        table = shifts(sizes, *(rng.integers(sizes, size=(5, 3)) * (rng.random((5, 3)) < 0.45)))
        assert finest_partition(table) == decompose(table.T, range(5)).groups


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("orthogonal", "noise"), [(True, 0), (False, 0), (True, 2e-3), (False, 2e-3)])
def test_matrices_in_a_random_basis_give_the_table_back(seed, orthogonal, noise):
    (table, truth), rng = random_table(seed, 80), np.random.default_rng(seed)
    matrices, latents = in_random_basis(table, rng, orthogonal=orthogonal)
    matrices += noise * rng.standard_normal(matrices.shape) / np.sqrt(len(latents))
    _, found = close_orbit(matrices, latents[0], limit=200)
    assert found.shape == table.shape and embeddings(found, table, 0, np.arange(len(latents)))[1].any()
    assert finest_partition(found) == [list(part) for part in truth]


@pytest.mark.parametrize("matrix", [[[np.cos(1), -np.sin(1)], [np.sin(1), np.cos(1)]], [[1e200, 0], [0, 1]]])
@pytest.mark.filterwarnings("ignore:overflow")
def test_an_orbit_that_never_closes_is_given_up(matrix):
    assert close_orbit(np.array([matrix]), np.ones(2), limit=100) is None


@pytest.mark.parametrize("seed", range(12))
def test_a_table_with_a_fifth_missing_is_completed(seed):
    table, rng = random_table(seed)[0], np.random.default_rng(seed)
    assert (complete(np.where(rng.random(table.shape) < 0.2, UNKNOWN, table), rng) == table).all()


def test_completion_invents_nothing_for_an_action_that_was_never_seen():
    table = shifts([5, 6], [1, 0], [0, 1], [1, 1])
    table[2] = UNKNOWN
    assert (complete(table, np.random.default_rng(0)) == table).all()
