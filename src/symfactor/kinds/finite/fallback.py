"""The best model of a table that is no group: its own moves, as matrices that need not be invertible."""

from dataclasses import replace

import numpy as np

from symfactor.algebra.permutations import UNKNOWN
from symfactor.algebra.product import group_means
from symfactor.core.candidate import BestEffort
from symfactor.core.claims import Claims
from symfactor.core.dynamics.labelled import FiniteDynamics
from symfactor.core.least_squares import leading_components, least_squares
from symfactor.core.record import Evidence
from symfactor.core.split import NEARLY_COMPLETE
from symfactor.core.states.lookup import MOST_LOOKED_UP, nearest_state
from symfactor.core.training_data import TrainingData
from symfactor.core.transition_table import TransitionTable
from symfactor.discovery.distance import table_distances
from symfactor.kinds.finite.blocks import exact_blocks
from symfactor.kinds.finite.parts.split import with_all_parts
from symfactor.kinds.finite.table import TableReading

MOST_AXES = 600
MOST_ENTRIES = 5 * 10**6


def table_without_a_group(reading: TableReading, data: TrainingData) -> BestEffort:
    """An axis for each state where they are few, and otherwise the leading principal components and a constant."""
    states, labels = reading.states, data.labels
    log, looks = TransitionTable.of(data.train, states.states), group_means(data.features, states.states)
    model = least_squares(data, doubts=reading.doubts, limits=reading.limits, frame_states=states.states)
    # An action that was never seen in a state leaves it alone, which would distort the distances if there were many.
    if len(log.rows) >= NEARLY_COMPLETE * len(labels) * log.size:
        model = replace(model, evidence=lambda: Evidence(distances=table_distances(_outcomes(log))))
    if log.size <= MOST_AXES and len(labels) * log.size**2 <= MOST_ENTRIES:
        latents, matrices, claims = _on_axes(reading, log, looks, data)
        model = replace(model, dynamics=FiniteDynamics(labels, matrices), claims=claims)
    elif states.sorts_frames or (data.is_table and log.size <= MOST_LOOKED_UP):
        latents = leading_components(data.features).encode(looks).astype(np.float64)
    else:
        return model
    claims = replace(model.claims, sorts_frames=states.sorts_frames)
    return replace(model, codec=nearest_state(data, states, looks, latents), claims=claims)


def _on_axes(
    reading: TableReading, log: TransitionTable, looks: np.ndarray, data: TrainingData
) -> tuple[np.ndarray, np.ndarray, Claims]:
    """The states' latents (n, d) and the matrices: exact blocks for the actions that do form a group, then the axes."""
    latents, claims, blocks = np.eye(log.size), Claims(), None
    if reading.product:
        product = with_all_parts(reading.product, reading.product.labels[reading.states.states], data)
        blocks = exact_blocks(product, log.labels, looks)
        moving = sum(len(factor.dims) for factor in blocks.claims.factors)
        latents = np.hstack([blocks.latents(product.labels)[:, :moving], latents])
        idle = [label for label in blocks.claims.identity_actions if log.labels.index(label) not in reading.irregular]
        claims = replace(blocks.claims, identity_actions=idle, static_dims=[], points=[])
    matrices = np.zeros((len(log.labels), latents.shape[1], latents.shape[1]))
    matrices[:, :, -log.size :] = latents[_outcomes(log)].swapaxes(1, 2)
    if blocks:
        sound = np.setdiff1d(np.arange(len(log.labels)), reading.irregular)
        matrices[sound, :moving] = 0
        matrices[sound, :moving, :moving] = blocks.dynamics.matrices[sound, :moving, :moving]
    return latents, matrices, claims


def _outcomes(log: TransitionTable) -> np.ndarray:
    table = log.outcomes()
    return np.where(table == UNKNOWN, np.arange(log.size), table)
