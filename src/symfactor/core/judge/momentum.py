"""Forces are no displacements: what a force sets moving goes on by itself, which no group action does."""

import numpy as np

from symfactor.core.displacements import typical_steps
from symfactor.core.record import EXAMPLES, Contradiction
from symfactor.core.statistics import explained_variance
from symfactor.core.training_data import TrainingData
from symfactor.core.walks import walk_numbers, walked_edges

MOMENTUM = "The world has momentum"
LEAST_ROWS, MOST_ROWS, MOST_COLUMNS, MOST_PUSHES, COMPONENTS = 200, 4000, 64, 8, 10
SMOOTHER, MOST_DISPLACED, LEAST_PUSHED = 3.0, 0.5, 0.05
"""A coasting channel's changes are so many times steadier than the actions, which foretell at most this share of them,
and at least that share of how they differ afterwards."""


def momentum(data: TrainingData) -> Contradiction | None:
    """Does some channel coast whatever the action, at a speed that earlier actions have set?

    A thing that moves by itself coasts too, but no action changes its speed.
    """
    log = data.train
    if data.is_table or log.from_grid or not (log.continuous or 1 < len(log.labels) <= 4 * MOST_PUSHES):
        return None
    edges = walked_edges(log)[:MOST_ROWS]
    walks = walk_numbers(log, edges)
    # Four steps in a row, each (S,).
    runs = [edges[np.flatnonzero(walks[3:] == walks[:-3]) + step] for step in range(4)]
    if len(runs[0]) < LEAST_ROWS:
        return None
    is_vector = len(log.shape) == 1 and log.shape[0] <= MOST_COLUMNS
    values = log.frames if is_vector else lambda frames: data.features[frames, :COMPONENTS]
    changes = np.stack([values(log.targets[run]).astype(float) - values(log.sources[run]) for run in runs])
    changes /= np.abs(changes).max((0, 1)).clip(1e-300)
    pushes = np.stack([log.actions[run] for run in runs])
    pushes = pushes / typical_steps(log.actions) if log.continuous else np.eye(len(log.labels))[pushes]
    pushes = pushes[..., pushes.any((0, 1))]
    steadiest = _roughness(pushes).min(initial=np.inf)
    if not len(coasting := np.flatnonzero(SMOOTHER * _roughness(changes) < steadiest)) or not pushes.size:
        return None
    state = np.pad(data.features[log.sources[runs[1]], :COMPONENTS], ((0, 0), (0, 1)), constant_values=1).astype(float)

    def products(causes: np.ndarray) -> np.ndarray:
        return (causes[:, :, None] * state[:, None]).reshape(len(state), -1)

    pushes = pushes[..., :MOST_PUSHES] - pushes[..., :MOST_PUSHES].mean((0, 1))
    others = products(np.hstack([state, changes[0][:, coasting[:COMPONENTS]], pushes[3] - pushes[0]]))
    lasting, speeding = (_beyond(others, part) for part in (products(pushes[1] + pushes[2]), changes[3] - changes[0]))
    first = products(pushes[1])
    for channel in coasting.tolist():
        change, gained = changes[1][:, [channel]], speeding[:, [channel]]
        # A displacement is all there at once, where the effect of a force grows with every step.
        at_once, later = (
            explained_variance(first, _beyond(others, part))[0] for part in (change, changes[1:, :, [channel]].sum(0))
        )
        is_displaced = (
            explained_variance(first, change)[0] > MOST_DISPLACED * change.var() or later <= SMOOTHER * at_once
        )
        if not is_displaced and explained_variance(lasting, gained)[0] > LEAST_PUSHED * gained.var() > 1e-12:
            rows = log.rows[runs[1][np.argsort(-np.abs(change[:, 0]))[:EXAMPLES]]].tolist()
            name = f"column {(log.column_names or range(log.shape[0]))[channel]!r} of " * is_vector
            return Contradiction(
                f"{MOMENTUM}: {name}the observation goes on changing as it did, whatever the action, as in row "
                f"{rows[0]}. The actions are forces, which change its speed, and no displacements; or the sensor "
                "smooths what it reads. More rows will not help.",
                rows,
            )
    return None


def _roughness(values: np.ndarray) -> np.ndarray:
    """(k,) the mean square difference between successive values (4, S, k), over their own. It is 2 for noise."""
    sizes = np.square(values).mean((0, 1))
    return np.divide(np.square(np.diff(values, axis=0)).mean((0, 1)), sizes, out=sizes + np.inf, where=sizes > 0)


def _beyond(causes: np.ndarray, effects: np.ndarray) -> np.ndarray:
    return effects - causes @ np.linalg.lstsq(causes, effects, rcond=1e-8)[0]
