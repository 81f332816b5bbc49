"""Actions as a table (m, n): `table[g, s]` is the state that action g makes of state s, or UNKNOWN."""

import math

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

UNKNOWN = -1
LONGEST_WORD = 10_000


def components(size: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(size,) the connected component of each node, given the two ends of every edge."""
    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(size, size))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def orbit_labels(table: np.ndarray) -> np.ndarray:
    """(n,) the orbit of each state under the actions of the table."""
    actions, states = np.nonzero(table != UNKNOWN)
    return components(table.shape[1], states, table[actions, states])


def is_identity(table: np.ndarray) -> np.ndarray:
    """(m,) whether each action fixes every state on which it is known."""
    return ((table == np.arange(table.shape[1])) | (table == UNKNOWN)).all(1)


def inverse_table(table: np.ndarray) -> np.ndarray:
    """(m, n) the table of the inverse actions."""
    inverse = np.full_like(table, UNKNOWN)
    actions, states = np.nonzero(table != UNKNOWN)
    inverse[actions, table[actions, states]] = states
    return inverse


def commutation(table: np.ndarray, action: int, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On how many states the action is seen to commute with each of the others, and on how many seen not to."""
    own, rest = table[action], table[others]
    one_way, other_way = rest[:, own], own[rest]
    known = (own != UNKNOWN) & (rest != UNKNOWN) & (one_way != UNKNOWN) & (other_way != UNKNOWN)
    agree = one_way == other_way
    return (known & agree).sum(1), (known & ~agree).sum(1)


def cycle_lengths(permutation: np.ndarray) -> np.ndarray:
    # Each point learns the least of its cycle, looking twice as far each round.
    least = np.arange(len(permutation))
    for _ in range(len(permutation).bit_length()):
        least, permutation = np.minimum(least, least[permutation]), permutation[permutation]
    sizes = np.bincount(least)
    return sizes[sizes > 0]


def permutation_order(permutation: np.ndarray) -> int:
    return math.lcm(*np.unique(cycle_lengths(permutation)).tolist())


def spanning_tree(table: np.ndarray, root: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Breadth-first search: the states reached, in order, and each state's (n,) parent and the action from it."""
    parents, actions = np.full((2, table.shape[1]), UNKNOWN)
    parents[root] = root
    layers = [np.array([root])]
    while len(frontier := layers[-1]):
        reached, first = np.unique(table[:, frontier], return_index=True)
        new = (reached != UNKNOWN) & (parents[reached] == UNKNOWN)
        actions[reached[new]], position = np.divmod(first[new], len(frontier))
        parents[reached[new]] = frontier[position]
        layers.append(reached[new])
    return np.concatenate(layers), parents, actions


def path_to(state: int, parents: np.ndarray, actions: np.ndarray) -> list[int]:
    """The actions that lead from a spanning tree's root to a state that it reached."""
    path = []
    while parents[state] != state:
        path.append(int(actions[state]))
        state = parents[state]
    return path[::-1]


def isomorphisms(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(count, n) every relabelling f with f(g·s) = g·f(s) between two complete tables of one orbit each."""
    n = first.shape[1]
    if first.shape != second.shape:
        return np.empty((0, n), np.int64)
    order, parents, actions = spanning_tree(first, 0)
    images = np.empty((n, n), np.int32)
    images[0] = np.arange(n)
    for state in order[1:]:
        images[state] = second[actions[state], images[parents[state]]]
    for before, after in zip(first, second, strict=True):
        images = images[:, (images[before] == after[images]).all(0)]
    return images.T.astype(np.int64)


def is_regular(table: np.ndarray) -> bool:
    """Whether a complete table is one orbit on which only the identity fixes a state."""
    return not orbit_labels(table).any() and len(isomorphisms(table, table)) == table.shape[1]


def inverse_words(table: np.ndarray) -> list[list[int]]:
    """For each action of a complete table, actions that undo it: the fewest, where the action is regular.

    A shuffle's order can run to billions, so a word beyond LONGEST_WORD is left empty.
    """
    rows = {row.tobytes(): action for action, row in reversed(list(enumerate(table)))}
    inverses = inverse_table(table)
    partners = [rows.get(row.tobytes()) for row in inverses]
    tree = spanning_tree(table, 0)[1:] if None in partners and is_regular(table) else None
    words = []
    for action, partner in enumerate(partners):
        if partner is not None:
            words.append([partner])
        elif tree:
            words.append(path_to(inverses[action, 0], *tree))
        else:
            repeats = permutation_order(table[action]) - 1
            words.append([action] * repeats if repeats <= LONGEST_WORD else [])
    return words
