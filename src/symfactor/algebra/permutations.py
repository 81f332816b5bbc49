"""Actions as a table (m, n): `table[g, s]` is the state that action g makes of state s, or UNKNOWN."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

UNKNOWN = -1
LONGEST_WORD = 10_000


def sparse_graph(size: int, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None) -> csr_array:
    """A directed graph for `scipy.sparse.csgraph`. Before SciPy 1.17.1, parts of that take only 32-bit indices."""
    ends = sources.astype(np.int32), targets.astype(np.int32)
    return csr_array((np.ones(len(sources)) if weights is None else weights, ends), shape=(size, size))


def components(size: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(size,) the connected component of each node, given the two ends of every edge."""
    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(size, size))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def members_of(labels: np.ndarray) -> list[np.ndarray]:
    """For each number from 0, the places that have it among the labels (n,), in rising order."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def orbit_labels(table: np.ndarray) -> np.ndarray:
    """(n,) the orbit of each state under the actions of the table."""
    labels = np.arange(table.shape[1])
    # A few actions at a time, as the first few of many leave the rest little to join.
    for rows in np.split(table, range(8, len(table), 8)):
        actions, states = np.nonzero((labels[rows] != labels) & (rows != UNKNOWN))
        if len(states):
            labels = components(labels.max() + 1, labels[states], labels[rows[actions, states]])[labels]
    return labels


def orbit_firsts(table: np.ndarray) -> np.ndarray:
    """(n,) the first state of each state's orbit."""
    labels = orbit_labels(table)
    return np.unique(labels, return_index=True)[1][labels]


def orbit_tables(table: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each orbit of a complete table: its states (size,), and its own table (m, size)."""
    for members in members_of(orbit_labels(table)):
        yield members, np.searchsorted(members, table[:, members])


def spanning_actions(table: np.ndarray) -> list[int]:
    """Actions of a complete table that have the orbits of them all: at most log2(n), if it is regular."""
    labels, needed = np.arange(table.shape[1]), []
    for action, row in enumerate(table):
        if (labels[row] != labels).any():
            labels = components(labels.max() + 1, labels, labels[row])[labels]
            needed.append(action)
    return needed


def is_identity(table: np.ndarray) -> np.ndarray:
    """(m,) whether each action fixes every state on which it is known."""
    return ((table == np.arange(table.shape[1])) | (table == UNKNOWN)).all(1)


def inverse_table(table: np.ndarray) -> np.ndarray:
    """(m, n) the table of the inverse actions."""
    inverse = np.full_like(table, UNKNOWN)
    actions, states = np.nonzero(table != UNKNOWN)
    inverse[actions, table[actions, states]] = states
    return inverse


def padded(table: np.ndarray) -> np.ndarray:
    """(m, n + 1) with a last column where UNKNOWN points, so that a lost trace stays lost."""
    return np.pad(table, ((0, 0), (0, 1)), constant_values=UNKNOWN)


def commutation(
    table: np.ndarray, action: int, others: np.ndarray, states: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """On how many `states` (default all) the action is seen to commute with each of the others, and seen not to."""
    own = table[action]
    states = np.flatnonzero(own != UNKNOWN) if states is None else states
    rest = table[np.ix_(others, states)]
    one_way, other_way = table[np.ix_(others, own[states])], own[rest]
    known = (rest != UNKNOWN) & (one_way != UNKNOWN) & (other_way != UNKNOWN)
    agree = one_way == other_way
    return (known & agree).sum(1), (known & ~agree).sum(1)


def cycle_labels(permutation: np.ndarray) -> np.ndarray:
    """(n,) the least point of each point's cycle."""
    # Each point looks twice as far each round.
    least = np.arange(len(permutation))
    for _ in range(len(permutation).bit_length()):
        least, permutation = np.minimum(least, least[permutation]), permutation[permutation]
    return least


def cycle_lengths(permutation: np.ndarray) -> np.ndarray:
    sizes = np.bincount(cycle_labels(permutation))
    return sizes[sizes > 0]


def permutation_order(permutation: np.ndarray) -> int:
    return math.lcm(*np.unique(cycle_lengths(permutation)).tolist())


def spanning_tree(table: np.ndarray, root: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Breadth-first search: the states reached, in order, and each one's (n,) parent and the action from it."""
    n, (letters, sources) = table.shape[1], np.nonzero(table != UNKNOWN)
    targets = table[letters, sources]
    depths = dijkstra(sparse_graph(n, sources, targets), indices=root, unweighted=True)
    onward = np.flatnonzero(np.isfinite(depths[sources]) & (depths[targets] == depths[sources] + 1))[::-1]
    parents, actions = np.full((2, n), UNKNOWN)
    parents[root], parents[targets[onward]], actions[targets[onward]] = root, sources[onward], letters[onward]
    return np.argsort(depths, kind="stable")[: np.isfinite(depths).sum()], parents, actions


def path_to(state: int, parents: np.ndarray, actions: np.ndarray) -> list[int]:
    """The actions that lead from a spanning tree's root to a state that it reached."""
    path = []
    while parents[state] != state:
        path.append(int(actions[state]))
        state = parents[state]
    return path[::-1]


def embeddings(first: np.ndarray, second: np.ndarray, root: int, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Maps f (n, c) from one orbit `first` (m, n) to `second`, one for each of the `images` (c,) of its root.

    Also (c,) whether each has f(g·s) = g·f(s). No other map with that image of the root can.
    """
    order, parents, actions = spanning_tree(first, root)
    maps = np.empty((first.shape[1], len(images)), np.int32)
    maps[root] = images
    for state in order[1:].tolist():
        maps[state] = second[actions[state]][maps[parents[state]]]
    fits = [(maps[before] == after[maps]).all(0) for before, after in zip(first, second, strict=True)]
    return maps, np.all(fits, 0)


def is_regular(table: np.ndarray) -> bool:
    """Whether a complete table is one orbit on which only the identity fixes a state."""
    # Symmetries of the table that take state 0 along each spanning action combine to take it anywhere.
    neighbours = table[spanning_actions(table), 0]
    return not orbit_labels(table).any() and bool(embeddings(table, table, 0, neighbours)[1].all())


def inverse_words(table: np.ndarray) -> list[list[int]]:
    """For each action of a complete table, actions that undo it: the fewest, where the action is regular.

    A shuffle's order can run to billions, and a large dial's to its size, so a word beyond LONGEST_WORD is left empty.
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
            word = path_to(inverses[action, 0], *tree)
            words.append(word if len(word) <= LONGEST_WORD else [])
        else:
            repeats = permutation_order(table[action]) - 1
            words.append([action] * repeats if repeats <= LONGEST_WORD else [])
    return words


def random_elements(table: np.ndarray) -> Iterator[np.ndarray]:
    """Nearly uniform elements of the group, by product replacement."""
    rng = np.random.default_rng(0)
    pool, product = list(table[np.arange(max(10, len(table))) % len(table)]), table[0]
    warm_up = 12 * len(pool)
    while True:
        for first, offset in rng.integers([len(pool), len(pool) - 1], size=(100, 2)).tolist():
            pool[first] = pool[first][pool[(first + 1 + offset) % len(pool)]]
            product, warm_up = product[pool[first]], warm_up - 1
            if warm_up < 0:
                yield product
