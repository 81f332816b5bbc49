"""A start for step 1 where no set of directions is closed under the actions, as when objects hide one another.

A factor's coordinate is whatever the other actions leave alone. That needs no matrix to fit well: it is an
eigenproblem on how far those actions move each direction.
"""

import numpy as np

from symfactor.data.frames import FrameGraph
from symfactor.discovery.latent import GOOD, Blocking, ClosedLatent, closed_latent

TOLERANCE = 0.3
MOST_MOVED = 0.15
"""The mean square by which the other parts' actions may move a direction of unit variance."""
MOST_DIRECTIONS = 12
MOST_ERROR = 0.25


def exclusive_directions(latents: np.ndarray, graph: FrameGraph) -> ClosedLatent:
    """The directions of the latents (F, d) that one part of the actions moves nearly alone, or that none moves."""
    whole = closed_latent(latents, graph, np.inf)
    parts = Blocking(whole, TOLERANCE).partition(commutation=False)
    if len(parts) < 2:
        return closed_latent(latents, graph, 0)
    steps, actions = whole.latents[graph.targets] - whole.latents[graph.sources], graph.actions
    moves = [own.T.astype(np.float64) @ own / max(1, len(own)) for own in (steps[np.isin(actions, p)] for p in parts)]
    total = np.sum(moves, 0)
    sizes, axes = np.linalg.eigh(total / len(parts))
    directions, moving = [axes[:, sizes < GOOD]], axes[:, sizes >= GOOD]
    for own in moves:
        sizes, axes = np.linalg.eigh(moving.T @ (total - own) @ moving / (len(parts) - 1))
        sizes = sizes[: MOST_DIRECTIONS + 1].clip(GOOD)
        gaps = np.where(sizes[:-1] < MOST_MOVED, sizes[1:] / sizes[:-1], 0)
        directions.append(moving @ axes[:, : gaps.argmax() + 1 if gaps.any() else 0])
    return closed_latent(whole.latents @ np.hstack(directions).astype(whole.latents.dtype), graph, MOST_ERROR)
