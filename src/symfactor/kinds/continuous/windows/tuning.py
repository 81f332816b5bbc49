"""Tuning curves: the features that are expected at each latent."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from symfactor.core.statistics import evenly
from symfactor.kinds.continuous.blocks import Block
from symfactor.kinds.continuous.codecs import Tuning
from symfactor.kinds.continuous.windows.readout import Readout
from symfactor.kinds.continuous.windows.walks import Walks

BUMPS_A_JOINT, MOST_BUMPS, RIDGE = 12, 120, 1e-3
FLOOR = 0.003
"""Every feature has at least this much noise, so that no exact but trivial one decides."""


def tuning_of(blocks: list[Block], features: np.ndarray, *, is_curved: bool) -> Tuning:
    """By ridge regression of features (N, p) on the blocks' N latents. It has no encoder yet."""
    latents, sizes = np.hstack([block.latents for block in blocks]), [block.size for block in blocks]
    owners = np.repeat(np.eye(len(blocks)), sizes, 1)
    parts = [
        (own, min(BUMPS_A_JOINT ** len(block.basis), MOST_BUMPS)) for own, block in zip(owners, blocks, strict=True)
    ]
    parts += [(owners.sum(0), MOST_BUMPS)] * (len(blocks) > 1)
    bumps = [_bumps(latents[evenly(len(latents), 2000)], dims, count * is_curved) for dims, count in parts]
    centres, precisions = (np.vstack(part) for part in zip(*bumps, strict=True))
    tuning = Tuning(np.zeros(0), [block.kind for block in blocks], sizes, centres, precisions, np.zeros(0))
    basis = tuning.basis(latents)
    ridge = np.where(np.arange(basis.shape[1]) > latents.shape[1], RIDGE, 1e-9)
    return replace(tuning, curves=np.linalg.solve(basis.T @ basis + len(basis) * np.diag(ridge), basis.T @ features))


def nats_explained(readouts: list[Readout], windows: Walks) -> tuple[float, float]:
    """By how much the blocks' paths raise the log-likelihood of a frame: through straight curves, and through bumps.

    Each half of the windows is scored by the curves of the other.
    """
    if not readouts:
        return 0.0, 0.0
    count, length, _ = windows.features.shape
    some = slice(None, None, count * length // 4000 + 1)
    paths, features = [readout.paths(windows)[:, some] for readout in readouts], windows.features[:, some, :-1]
    is_first, nats = np.arange(count) * 8 // count % 2 == 0, []
    for is_curved in (False, True):
        left = []
        for own, other in (is_first, ~is_first), (~is_first, is_first):
            blocks = [
                replace(one.block, latents=np.concatenate(path[own])) for one, path in zip(readouts, paths, strict=True)
            ]
            tuning = tuning_of(blocks, np.concatenate(features[own]), is_curved=is_curved)
            left.append(np.concatenate(features[other]) - tuning.decode(np.concatenate(np.dstack(paths)[other])))
        nats.append(log_spread(np.concatenate(features - features.mean((0, 1)))) - log_spread(np.concatenate(left)))
    return nats[0], nats[1]


def log_spread(errors: np.ndarray) -> float:
    """Half the log-determinant of the second moment of errors (N, q)."""
    return float(np.linalg.slogdet(errors.T @ errors / len(errors) + FLOOR * np.eye(errors.shape[1]))[1] / 2)


def _bumps(latents: np.ndarray, dims: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Centres and precisions (count, d) that cover the latents (N, d) in the `dims` (d,), by farthest points."""
    points, distances, chosen = latents * dims, np.full(len(latents), np.inf), list[int]()
    for _ in range(count):
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.square(points - points[chosen[-1]]).sum(1))
    centres = points[chosen]
    spacing = np.median(KDTree(centres).query(centres, 2)[0][:, 1]) if count else 1.0
    return centres, np.tile(dims / (spacing**2 + 1e-9), (count, 1))
