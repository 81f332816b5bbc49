"""Large plain tables, and each short cut for them against the definition that it replaces."""

import math
from itertools import combinations

import numpy as np
import pytest
from algebra.tables import dihedral, random_table, regular, shifts, symmetric
from scipy.spatial.distance import pdist

from symfactor.algebra import decomposition, representation
from symfactor.algebra.abelian import abelian_invariants, as_torus
from symfactor.algebra.completion import complete
from symfactor.algebra.decomposition import commuting_clusters, couplings, finest_partition
from symfactor.algebra.naming import identify
from symfactor.algebra.orbits import close_orbit
from symfactor.algebra.permutations import UNKNOWN, components, inverse_words, is_regular
from symfactor.algebra.planning import plan_actions
from symfactor.algebra.product import factorise, share_points
from symfactor.algebra.representation import MOST_POINTS, size_limit, smallest_gap, smallest_representation
from symfactor.structure import Factor, Structure


def dial(n, *steps):
    return (np.arange(n) + np.array(steps or [1])[:, None]) % n


def polygon(n):
    return np.array([dial(n)[0], -np.arange(n) % n])


def union(*tables):
    offsets = np.cumsum([0, *(table.shape[1] for table in tables)])
    return np.hstack([table + offset for table, offset in zip(tables, offsets, strict=False)])


def flags(n):
    """D<n> on its own 2n elements."""
    return np.array([union(dial(n), dial(n, -1))[0], dial(2 * n, n)[0]])


def shuffled(table, rng):
    renamed = rng.permutation(table.shape[1])
    return np.argsort(renamed)[table[:, renamed]]


def exact_block(table, looks=None):
    found = smallest_representation(table, looks)
    assert np.abs(found.matrices @ found.matrices.mT - np.eye(found.dim)).max() < 1e-13
    assert np.abs(found.points @ found.matrices.mT - found.points[table]).max() < 1e-8
    assert np.square(found.points).sum(1).mean() == pytest.approx(1)
    return found


@pytest.mark.parametrize(
    ("table", "name", "dimension"),
    [
        (dial(20_000, 1, -1), "C20000", 2),
        (dial(600, *range(1, 600)), "C600", 2),
        (shifts([90, 60], [1, 0], [0, 1], [1, 1]), "C30xC180", 4),
        (shifts([2, 2, 1500], [1, 0, 1], [0, 1, 0], [0, 0, 1]), "C2xC2xC1500", 4),
        (union(dial(6000), dial(1)), "C6000", 2),
        (polygon(6001), "D6001", 2),
        (flags(3000), "D3000", 2),
        (np.array([-np.arange(6000) % 6000, (1 - np.arange(6000)) % 6000]), "D6000", 2),
    ],
)
def test_a_large_factor_gets_its_name_and_smallest_block(table, name, dimension):
    table = shuffled(table, np.random.default_rng(0))
    found = exact_block(table)
    assert (identify(table)[0], found.dim) == (name, dimension)
    assert table.shape[1] <= size_limit(table)
    assert smallest_gap(found.points) > 1e-4


def test_dials_of_many_sizes_need_a_circle_for_each_prime_power_that_no_other_covers():
    table = union(*(dial(n, 1, -1) for n in range(1, 41)))
    found = exact_block(table)
    assert identify(table)[1] == math.lcm(*range(1, 41))
    # A switch, and the 18 other prime powers up to 40.
    assert found.dim == 1 + 2 * 18
    assert all(smallest_gap(points) > 1e-3 for points in np.split(found.points, np.cumsum(range(1, 40)))[1:])


def test_the_limit_is_high_only_for_closed_forms():
    assert size_limit(dial(7)) == size_limit(dihedral(5)) >= 100_000
    assert size_limit(symmetric(4)) == size_limit(union(dihedral(5), dihedral(7))) == MOST_POINTS


def test_a_dial_takes_the_shortest_steps_and_then_follows_its_looks():
    assert smallest_representation(dial(20_000, 7)).matrices[0, 0, 0] == pytest.approx(
        np.cos(np.pi / 10_000), abs=1e-12
    )
    looks = np.cos(2 * np.pi * 3 * np.arange(11) / 11)[:, None]
    assert smallest_representation(dial(11, *range(1, 11)), looks).matrices[0, 0, 0] == pytest.approx(looks[1, 0])


@pytest.mark.parametrize("seed", range(15))
def test_random_shifts_get_sympys_group_and_the_searchs_dimension(seed, monkeypatch):
    from sympy.combinatorics import Permutation, PermutationGroup

    rng = np.random.default_rng(seed)
    sizes = rng.choice([2, 3, 4, 6], 3)
    table = shuffled(shifts(sizes, *np.eye(3, dtype=int), *rng.integers(sizes, size=(2, 3)))[::-1], rng)
    beside = union(table, dial(12, *rng.integers(12, size=5)))
    invariants = abelian_invariants(beside)
    group = PermutationGroup(*map(Permutation, beside.tolist()))
    assert (math.prod(invariants), len(invariants)) == (
        group.order(),
        max(sum(power % prime == 0 for power in group.abelian_invariants()) for prime in (2, 3)),
    )
    found = exact_block(table)
    monkeypatch.setattr(representation, "is_abelian", lambda table: False)
    assert found.dim == exact_block(table).dim and smallest_gap(found.points) > 0.1


@pytest.mark.parametrize("seed", range(10))
def test_the_search_by_frequency_finds_the_oracles_dimensions(seed, monkeypatch):
    monkeypatch.setattr(representation, "FEW_POINTS", 0)
    table, truth = random_table(seed)
    for factor, true in zip(factorise(table, finest_partition(table)).factors, truth.values(), strict=True):
        assert exact_block(factor.table).dim == true.dimension


@pytest.mark.parametrize("seed", range(10))
def test_clusters_of_many_actions_are_those_of_every_pair(seed):
    rng, (table, _) = np.random.default_rng(seed), random_table(seed)
    table = np.vstack([table, *(table[a][table[b]] for a, b in rng.integers(len(table), size=(12, 2)))])
    table = rng.permutation(table[(table != np.arange(table.shape[1])).any(1)])
    pairs = [(a, b) for a, b in combinations(range(len(table)), 2) if (table[a][table[b]] != table[b][table[a]]).any()]
    labels = components(len(table), *np.array(pairs, int).reshape(-1, 2).T)
    assert commuting_clusters(table) == [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]


def test_regular_actions_are_told_from_others():
    assert all(map(is_regular, [dial(9000, 2, 3), flags(4000), regular(symmetric(4)), dial(1)]))
    assert not any(map(is_regular, [dial(9000, 2), polygon(9000), symmetric(4)]))


@pytest.mark.parametrize(
    ("table", "copies"), [(dial(2), 3000), (dial(3000), 3), (polygon(3000), 2), (regular(symmetric(4)), 20)]
)
def test_copies_of_an_orbit_share_the_points_that_look_alike(table, copies):
    rng, n = np.random.default_rng(0), table.shape[1]
    renamed = rng.permutation(n * copies)
    looks = (rng.normal(size=(n, 3)) + 5 * rng.normal(size=(copies, 1, 3))).reshape(-1, 3)[renamed]
    whole = np.argsort(renamed)[union(*[table] * copies)[:, renamed]]
    shared = share_points(factorise(whole, [list(range(len(table)))]), looks)
    points = shared.coordinates[:, 0]
    assert shared.sizes == [n, copies] == [len(np.unique(points * n + renamed % n)), copies]
    assert (shared.factors[0].table[:, points] == points[whole]).all()


def test_orbits_that_only_resemble_each_other_keep_their_own_points():
    table = union(*[dial(7, 1, 2), dial(7, 1, 3), dial(1, 0, 0)] * 50)
    assert share_points(factorise(table, [[0, 1]]), np.zeros((table.shape[1], 1))).sizes == [15, 150]


@pytest.mark.parametrize(
    ("table", "share"),
    [(dial(1001, *range(1, 301)), 0.04), (shifts([40, 30], *np.ndindex(8, 8)), 0.2)],
)
def test_a_sparse_table_of_many_shifts_is_completed(table, share):
    rng = np.random.default_rng(0)
    table = shuffled(table, rng)
    assert (complete(np.where(rng.random(table.shape) < share, table, UNKNOWN), rng) == table).all()


def test_only_shifts_that_close_are_a_torus():
    line, unseen = dial(100), dial(100, 1, 2)
    line[0, -1] = unseen[1] = UNKNOWN
    assert as_torus(line) is as_torus(unseen) is as_torus(flags(50)) is as_torus(dial(100, 2)) is None


def test_a_table_of_nearly_all_gaps_is_left_whole(monkeypatch):
    monkeypatch.setattr(decomposition, "GUESSING_WORK", 10)
    rng, table = np.random.default_rng(0), dial(400, *range(1, 200))
    table = np.where(rng.random(table.shape) < 0.01, table, UNKNOWN)
    assert finest_partition(table) == [np.flatnonzero((table != UNKNOWN).any(1)).tolist()]


def test_couplings_take_whole_families():
    assert couplings(dial(15, *range(1, 15))) == [([0, 1, 3, 6, 7, 10, 12, 13], [[2, 5, 8, 11], [4, 9]])]


def test_the_inverse_of_a_large_dial_is_not_spelt_out():
    assert inverse_words(dial(20_000)) == [[]]
    assert [sorted(word) for word in inverse_words(dial(20_000, 1, -3))] == [[0, 0, 1], [0, 0, 0]]


def test_a_plan_crosses_a_large_dial():
    found = smallest_representation(dial(20_000, 1, -1))
    structure = Structure("verified", [], 2, [Factor(["up", "down"], [0, 1], "C20000", 20_000, 20_000)])
    assert plan_actions(structure, ["up", "down"], found.matrices, *found.points[[0, 12_000]]) == ["down"] * 8000


def test_doubling_closes_an_orbit_of_actions_that_do_not_commute():
    found = smallest_representation(regular(symmetric(5)))
    points, table = close_orbit(found.matrices, found.points[0], 120)
    np.testing.assert_allclose(points[table], points @ found.matrices.mT, atol=1e-9)
    assert len(points) == 120 and close_orbit(found.matrices, found.points[0], 119) is None


@pytest.mark.parametrize("shape", [(2, 40), (600, 40), (600, 3)])
def test_the_smallest_gap_is_that_of_every_pair(shape):
    points = np.random.default_rng(0).normal(size=shape)
    assert smallest_gap(points) == pytest.approx(pdist(points).min())


def test_a_start_that_is_not_finite_has_no_orbit():
    assert close_orbit(np.eye(2)[None], np.array([np.nan, 0]), 100) is None
