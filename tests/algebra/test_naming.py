"""Names, orders and smallest blocks of known groups, and of groups too large to list."""

import math

import numpy as np
import pytest
from algebra import tables
from algebra.tables import alternating, dihedral, regular, shifts, symmetric, wreath

from symfactor.algebra.naming import identify, is_giant
from symfactor.algebra.permutations import inverse_words, permutation_order
from symfactor.algebra.representation import smallest_gap, smallest_representation

# The table, then the group's name, its order, and the smallest dimension that separates the points.
KNOWN = {
    "C2": (shifts([2]), "C2", 2, 1),
    "C72 by +1 and +10": (shifts([72], [1], [10]), "C72", 72, 2),
    "C6 by +2 and +3": (shifts([6], [2], [3]), "C6", 6, 2),
    "C2xC2": (shifts([2, 2]), "C2xC2", 4, 2),
    "C2xC6": (shifts([2, 6]), "C2xC6", 12, 3),
    "C4xC6": (shifts([4, 6]), "C2xC12", 24, 3),
    "C5xC5 by a, b and ab": (shifts([5, 5], [1, 0], [0, 1], [1, 1]), "C5xC5", 25, 4),
    "S3": (regular(symmetric(3)), "S3", 6, 2),
    "S3 on a triangle": (dihedral(3), "S3", 6, 2),
    "S4": (regular(symmetric(4)), "S4", 24, 3),
    "S4 on positions": (symmetric(4), "S4", 24, 3),
    "S5": (regular(symmetric(5)), "S5", 120, 4),
    "S8 on positions": (symmetric(8), "S8", 40_320, 7),
    "A4": (regular(alternating(4)), "A4", 12, 3),
    "A5": (regular(alternating(5)), "A5", 60, 3),
    "A5 on positions": (alternating(5), "A5", 60, 4),
    "A9 on positions": (alternating(9), "A9", 181_440, 8),
    "D4": (regular(dihedral(4)), "D4", 8, 2),
    "D6": (regular(dihedral(6)), "D6", 12, 2),
    "D12": (dihedral(12), "D12", 24, 2),
    "Q8": (tables.QUATERNIONS, "Q8", 8, 4),
    "Dic3": (regular(tables.DICYCLIC_3), None, 12, 4),
    "SL(2,3)": (regular(tables.SL_2_3), None, 24, 4),
    "SL(2,5)": (regular(tables.SL_2_5), None, 120, 4),
    "A4xC2": (regular(wreath(2, 3)), None, 24, 3),
    # Only the sign and the four-dimensional product of the two planes act on these six points.
    "S3 from both sides": (tables.both_sides(symmetric(3)), None, 36, 4),
}
known = pytest.mark.parametrize(("table", "name", "order", "dimension"), KNOWN.values(), ids=KNOWN)


@known
def test_the_name_and_order_do_not_depend_on_how_points_are_numbered(table, name, order, dimension):
    renamed = np.random.default_rng(0).permutation(table.shape[1])
    assert identify(table) == identify(np.argsort(renamed)[table[::-1, renamed]]) == (name, order)


@known
def test_the_block_is_smallest_and_exact(table, name, order, dimension):
    found = smallest_representation(table)
    assert found.dim == dimension
    assert np.abs(found.matrices @ found.matrices.mT - np.eye(dimension)).max() < 1e-13
    assert np.abs(found.points @ found.matrices.mT - found.points[table]).max() < 1e-9
    assert smallest_gap(found.points) > 0.01


@known
def test_each_inverse_undoes_its_action(table, name, order, dimension):
    for row, word in zip(table, inverse_words(table), strict=True):
        for action in word:
            row = table[action, row]
        assert row.tolist() == list(range(len(row)))


def projective(prime, multiplier):
    """x + 1, multiplier · x and −1/x on the line modulo a prime, whose last point is infinity."""
    line = range(prime)
    flipped = [prime, *(-pow(x, -1, prime) % prime for x in line[1:]), 0]
    return np.array(
        [[*((x + 1) % prime for x in line), prime], [*(x * multiplier % prime for x in line), prime], flipped]
    )


def on_pairs(table):
    pairs = [{a, b} for a in range(table.shape[1]) for b in range(a)]
    return np.array([[pairs.index({row[point] for point in pair}) for pair in pairs] for row in table])


def beside_a_swap(table):
    n = table.shape[1]
    return np.array([*([*row, n, n + 1] for row in table), [*range(n), n + 1, n]])


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (projective(5, 2), ("S5", 120)),
        (regular(symmetric(6)), ("S6", 720)),
        (on_pairs(symmetric(6)), ("S6", 720)),
        (on_pairs(symmetric(8)), ("S8", 40_320)),
        (
            tables.linear(2, np.roll(np.eye(4, dtype=int), 1, 0), np.eye(4, dtype=int) + np.diag([1, 0, 0], 1)),
            ("A8", 20_160),
        ),
        (beside_a_swap(alternating(5)), (None, 120)),
        (beside_a_swap(alternating(6)), (None, 720)),
        (beside_a_swap(dihedral(5)), ("D10", 20)),
        (beside_a_swap(dihedral(6)), (None, 24)),
        (projective(7, 3), (None, 336)),
        (wreath(12, 3), (None, 3 * math.factorial(12) ** 3)),
    ],
    ids=["PGL(2,5)", "S6 on itself", "S6", "S8", "GL(4,2)", "A5xC2", "A6xC2", "D5xC2", "D6xC2", "PGL(2,7)", "wreath"],
)
def test_groups_in_disguise_and_their_look_alikes(table, expected):
    assert identify(table) == expected


@pytest.mark.parametrize(("points", "name", "index"), [(300, "S300", 1), (301, "A301", 2)])
def test_a_shuffle_and_a_turn_give_a_giant(points, name, index):
    shuffle = np.random.default_rng(0).permutation(points)
    assert identify(np.array([shuffle[shuffle], *shifts([points])])) == (name, math.factorial(points) // index)


@pytest.mark.parametrize("table", [dihedral(11), projective(11, 2), projective(13, 2), wreath(7, 2), shifts([13])])
def test_long_prime_cycles_alone_make_no_giant(table):
    assert not is_giant(table)


def test_an_order_too_long_for_json_is_left_out():
    assert identify(np.array([np.random.default_rng(0).permutation(2000), *shifts([2000])])) == ("S2000", None)


def test_a_huge_group_that_is_no_giant_is_left_uncounted():
    assert identify(wreath(100, 3)) == (None, None)


def test_an_inverse_of_billions_of_steps_is_not_spelt_out():
    primes = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29]
    shuffle = np.concatenate([sum(primes[:k]) + np.roll(np.arange(p), 1) for k, p in enumerate(primes)])
    assert permutation_order(shuffle) == math.prod(primes)
    assert identify(shuffle[None]) == (f"C{math.prod(primes)}", math.prod(primes))
    assert inverse_words(shuffle[None]) == [[]]
