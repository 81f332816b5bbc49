"""The paper's distance d_G between actions: small when two differ by a power of an available action."""

import numpy as np

MOST_LATENTS = 512
WORK = 2e9
"""Multiplications to spend. With hundreds of actions, fewer latents and then fewer bridging actions u are used."""


def action_distances(matrices: np.ndarray, latents: np.ndarray, max_power: int = 3) -> np.ndarray:
    """d_G (m, m) from the matrices (m, d, d) and a sample of latents (n, d), in the latents' units.

    d_G(g, g') is the least E‖(A_g − B) h‖ over B = A_u^k A_g' and A_g' A_u^k, with g and g' also exchanged.
    """
    m, d, _ = matrices.shape
    bridges, count = _affordable(m, max_power, len(latents), d)
    sample = latents[np.linspace(0, len(latents) - 1, count).astype(int)].T.astype(np.float64)
    moved = (matrices @ sample).transpose(2, 0, 1)
    squares = np.square(moved).sum(2)
    distances = np.full((m, m), np.inf)
    for bridge in bridges:
        for exponent in range(1, max_power + 1):
            power = np.linalg.matrix_power(matrices[bridge].astype(np.float64), exponent)
            for other in (moved @ power.T, (matrices @ (power @ sample)).transpose(2, 0, 1)):
                gaps = squares[:, :, None] + np.square(other).sum(2)[:, None] - 2 * moved @ other.swapaxes(1, 2)
                distances = np.fmin(distances, np.sqrt(gaps.clip(0)).mean(0))
    return _symmetric(distances)


def table_distances(table: np.ndarray, max_power: int = 3) -> np.ndarray:
    """d_G (m, m) for the latent that gives each state an axis, from a complete table (m, n).

    Two such latents are 0 or √2 apart, so the distance is √2 times the share of states on which two words differ.
    """
    m, n = table.shape
    bridges, count = _affordable(m, max_power, n, 4)
    states = np.random.default_rng(0).permutation(n)[:count]
    moved = table[:, states].astype(np.int32)
    differing = np.full((m, m), count)
    for bridge in bridges:
        power = np.arange(n, dtype=np.int32)
        for _ in range(max_power):
            power = table[bridge, power].astype(np.int32)
            for other in (power[moved], table[:, power[states]].astype(np.int32)):
                differing = np.minimum(differing, (moved[:, None] != other[None]).sum(2))
    return _symmetric(np.sqrt(2) * differing / count)


def _affordable(m: int, max_power: int, latents: int, dim: int) -> tuple[np.ndarray, int]:
    cost = 2 * max_power * m * (m * (dim + 8) + dim * dim)
    count = int(min(latents, np.clip(WORK / (cost * m), 8, MOST_LATENTS)))
    bridges = int(np.clip(WORK / (cost * count), 1, m))
    return np.linspace(0, m - 1, bridges).astype(int), count


def _symmetric(distances: np.ndarray) -> np.ndarray:
    distances = np.minimum(distances, distances.T)
    np.fill_diagonal(distances, 0)
    return distances
