"""The oracle against answers known from group theory."""

import numpy as np
import pytest

from symfactor import Factor, InputError, Structure, worlds
from symfactor.worlds import components as c
from symfactor.worlds.oracle import coordinates, decompose, distances, representation


def described(truth):
    return sorted((factor.group, factor.order, factor.dimension) for factor in truth.factors)


def torus(order, **shifts):
    x, y = np.divmod(np.arange(order**2), order)
    return c.permutations({name: (x + a) % order * order + (y + b) % order for name, (a, b) in shifts.items()})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("s3-swaps", [("C5", 5, 2), ("S3", 6, 2)]),
        ("s4-swaps", [("C3", 3, 2), ("S4", 24, 3)]),
        ("s4-positions", [("C5", 5, 2), ("S4", 24, 3)]),
        ("s8-positions", [("C3", 3, 2), ("S8", 40320, 7)]),
        ("a4-cycles", [("A4", 12, 3), ("C5", 5, 2)]),
        ("dihedral", [("C4", 4, 2), ("D5", 10, 2)]),
        ("quaternion", [("C3", 3, 2), ("Q8", 8, 4)]),
        ("c72-shifts", [("C3", 3, 2), ("C72", 72, 2)]),
        ("one-way", [("C4", 4, 2), ("C7", 7, 2)]),
        ("two-labels", [("C4", 4, 2), ("C5", 5, 2)]),
        ("torus-2x3", [("C2", 2, 1), ("C3", 3, 2), ("C5", 5, 2)]),
        ("six-cycle", [("C5", 5, 2), ("C6", 6, 2)]),
        ("s5-dial", [("C7", 7, 2), ("S5", 120, 4)]),
    ],
)
def test_named_groups(name, expected):
    assert described(worlds.make(name).truth) == expected


@pytest.mark.parametrize(
    ("component", "expected"),
    [
        (c.cyclic("a", 6, (2, 3)), [("C2", 2, 1), ("C3", 3, 2)]),
        (c.cyclic("a", 12), [("C12", 12, 2)]),
        (torus(5, a=(1, 1), b=(1, -1)), [("C5", 5, 2), ("C5", 5, 2)]),
        (torus(5, a=(1, 0), b=(0, 1), ab=(1, 1)), [("C5xC5", 25, 4)]),
        (torus(6, a=(1, 0), b=(0, 3), ab=(1, 3)), [("C2xC6", 12, 3)]),
        (c.dihedral("a", 3), [("S3", 6, 2)]),
        (c.regular(c.dihedral("a", 6)), [("D6", 12, 2)]),
    ],
)
def test_the_answer_depends_on_the_actions(component, expected):
    assert described(worlds.sensor_world([component]).truth) == expected


def test_left_and_right_multiplication_commute_but_are_one_factor():
    elements = [tuple(row) for row in c.arrangements(3)]
    swaps = [np.array(swap) for swap in ([1, 0, 2], [0, 2, 1])]
    left = [[elements.index(tuple(swap[list(g)])) for g in elements] for swap in swaps]
    right = [[elements.index(tuple(np.array(g)[swap])) for g in elements] for swap in swaps]
    truth = decompose(np.array(left + right).T, list("abcd"))
    assert truth.groups == [list("abcd")]
    assert truth.factors[0].order == 36


def test_several_orbits_and_a_no_op():
    first, second, still = [1, 0, 2, 3], [0, 1, 3, 2], [0, 1, 2, 3]
    truth = decompose(np.array([first, second, still]).T, ["a", "b", "wait"])
    assert (truth.groups, truth.identity_actions, truth.orbits) == ([["a"], ["b"]], ["wait"], 2)


def test_a_wall_is_refused():
    with pytest.raises(InputError, match="two states to one"):
        decompose(np.array([[1], [1]]), ["a"])


def test_coordinates_and_distances():
    world = worlds.sensor_world([c.cyclic("a", 5, (1,)), c.cyclic("b", 3)])
    assert np.array_equal(coordinates(world.table, world.labels, ["a+1"]), world.factors[:, 0])
    assert np.array_equal(distances(world.table, np.array([0]))[0], world.factors[:, 0] + (world.factors[:, 1] > 0))


def test_a_dial_is_represented_by_its_smallest_turn():
    (turn,) = representation(c.cyclic("a", 7, (1,)).moves["a+1"][:, None])
    assert np.allclose(turn @ turn.T, np.eye(2))
    assert np.trace(turn) == pytest.approx(2 * np.cos(2 * np.pi / 7))


def test_differences_name_each_kind_of_mistake():
    truth = worlds.sensor_world([c.cyclic("a", 3, (1,)), c.cyclic("b", 2)]).truth
    b = Factor(["b+1"], [2], "C2", 2)

    def differences(*factors):
        return " ".join(truth.differences(Structure("verified", [], 3, list(factors))))

    assert differences(b, Factor(["a+1"], [0, 1], "C3", 3)) == ""
    assert "partition" in differences(Factor(["a+1", "b+1"], [0, 1], "C6", 6))
    assert "group" in differences(b, Factor(["a+1"], [0, 1], "S3", 3))
    assert "order" in differences(b, Factor(["a+1"], [0, 1], "C3", 6))
    assert "block size" in differences(b, Factor(["a+1"], [0, 1, 3], "C3", 3))
