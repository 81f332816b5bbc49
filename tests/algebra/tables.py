"""Groups with known answers, as tables (m, n) of permutations."""

from itertools import product

import numpy as np

from symfactor.worlds import components, random_world


def table_of(component):
    return np.array(list(component.moves.values()))


def regular(table):
    return table_of(components.regular(components.permutations({str(k): row for k, row in enumerate(table)})))


def shifts(sizes, *steps):
    """The torus of these sizes, with an action for each step. The default steps are one along each axis."""
    grid = np.arange(np.prod(sizes)).reshape(sizes)
    steps = steps or np.eye(len(sizes), dtype=int)
    return np.array([np.roll(grid, np.negative(step), range(len(sizes))).ravel() for step in steps])


def symmetric(points):
    return table_of(components.symmetric("s", points))


def alternating(points):
    return table_of(components.alternating("a", points))


def dihedral(corners):
    return table_of(components.dihedral("d", corners))


def linear(prime, *matrices):
    """Matrices modulo a prime, acting on the vectors other than zero."""
    vectors = list(product(range(prime), repeat=len(matrices[0])))[1:]
    return np.array([[vectors.index(tuple(np.dot(matrix, v) % prime)) for v in vectors] for matrix in matrices])


def wreath(block, blocks):
    """Every way to shuffle within each of the blocks, and to rotate the blocks."""
    points = np.arange(block * blocks)
    return np.array([[*np.roll(points[:block], 1), *points[block:]], [1, 0, *points[2:]], np.roll(points, block)])


def both_sides(table):
    """A group's elements, multiplied by each generator from the left, and then by each from the right."""
    elements = components.regular(components.permutations({str(k): row for k, row in enumerate(table)})).features
    elements = elements.astype(int)
    number = {tuple(element): position for position, element in enumerate(elements)}
    left = [[number[tuple(row[element])] for element in elements] for row in table]
    return np.array(left + [[number[tuple(element[row])] for element in elements] for row in table])


def random_table(seed, most_states=150):
    """A random world's table, and the oracle's factors by the positions of their actions."""
    world = random_world(seed, most_states)
    factors = {tuple(map(world.labels.index, factor.actions)): factor for factor in world.truth.factors}
    return world.table.T.copy(), dict(sorted(factors.items()))


def in_random_basis(table, rng, *, orthogonal=True):
    """Matrices (m, n, n) and latents (n, n) that give each state an axis of its own."""
    n = table.shape[1]
    first, second = np.linalg.qr(rng.standard_normal((2, n, n)))[0]
    basis = first if orthogonal else first * rng.uniform(0.7, 1.4, n) @ second
    return basis.T[table].swapaxes(1, 2) @ np.linalg.inv(basis), basis.T


QUATERNIONS = table_of(components.quaternion("q"))
DICYCLIC_3 = np.array([[1, 2, 0, 3, 4, 5, 6], [0, 2, 1, 4, 5, 6, 3]])
SL_2_3 = linear(3, [[1, 1], [0, 1]], [[1, 0], [1, 1]])
SL_2_5 = linear(5, [[1, 1], [0, 1]], [[1, 0], [1, 1]])
