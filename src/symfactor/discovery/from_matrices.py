"""Step 2 on a latent that has blocks already: each block's matrices give a factor's points and its table."""

import numpy as np

from symfactor.algebra.orbits import close_orbit, orbit_tolerance
from symfactor.algebra.product import FactorTable, Product, group_means
from symfactor.discovery.action import GroupAction
from symfactor.discovery.embedding import MaskedLatent
from symfactor.neighbours import nearest
from symfactor.networks.projection import encode_frames
from symfactor.problem.prepared import Problem
from symfactor.record import Evidence
from symfactor.structure import quoted

MOST_POINTS = 1000
STRAY_SHARE = 0.01
"""So many frames may lie off every orbit without starting one of their own. The judge meets them again."""


def from_matrices(latent: MaskedLatent, problem: Problem) -> GroupAction:
    def evidence() -> Evidence:
        return Evidence(distances=latent.distances, entangled=latent.entangled, entangled_basis="the A-VAE's latent")

    latents = encode_frames(latent.codec, problem.train).astype(np.float64)
    factors, coordinates, points = [], np.zeros((len(latents), len(latent.parts)), np.int64), []
    for number, (part, dims) in enumerate(zip(latent.parts, latent.dims, strict=True)):
        if (orbits := _orbits(latent.matrices[np.ix_(part, dims, dims)], latents[:, dims])) is None:
            actions = quoted(problem.log.data.labels[action] for action in part)
            doubt = f"The matrices of {actions} permute no set of points, so they name no group. Train for longer."
            return GroupAction(latent, doubts=[doubt], evidence=evidence)
        centres, table = orbits
        coordinates[:, number] = column = nearest(latents[:, dims], centres)[0]
        # The matrices' errors add up along an orbit, and those of the frames do not.
        seen = np.unique(column)
        centres[seen] = group_means(latents[:, dims], column)[seen]
        factors.append(FactorTable(list(part), table))
        points.append(centres)
    product = Product(factors, coordinates, np.zeros(len(latents), np.int64))
    return GroupAction(latent, product, points=points, is_settled=True, evidence=evidence)


def _orbits(matrices: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The points (n, k) of the orbits through the frames (F, k), and their table (m, n), if it permutes them."""
    points, tables, outside = np.empty((0, block.shape[1])), [], block
    while len(outside) > STRAY_SHARE * len(block):
        tolerance, room = orbit_tolerance(matrices, outside[0]), min(MOST_POINTS, len(block)) - len(points)
        orbit = close_orbit(matrices, outside[0], room, tolerance) if room else None
        if orbit is None or (np.sort(orbit[1], axis=1) != np.arange(len(orbit[0]))).any():
            return None
        tables.append(len(points) + orbit[1])
        points, outside = np.vstack([points, orbit[0]]), outside[nearest(outside, orbit[0])[1] > tolerance]
    return points, np.hstack(tables)
