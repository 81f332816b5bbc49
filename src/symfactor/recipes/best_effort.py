"""The best model for a log that gave no group: least-squares matrices, which need not be invertible."""

from dataclasses import replace

import numpy as np
import torch

from symfactor.algebra.permutations import UNKNOWN
from symfactor.data.frames import FrameGraph
from symfactor.discovery.distance import table_distances
from symfactor.discovery.latent import fit_matrices
from symfactor.discovery.survey import Survey
from symfactor.discovery.table import StateLog
from symfactor.discovery.tabular import NEARLY_COMPLETE, discover
from symfactor.dynamics import FiniteDynamics
from symfactor.networks.codec import Chain, Codec
from symfactor.networks.linear import Linear
from symfactor.networks.projection import Compressed
from symfactor.recipes.blocks import exact_blocks
from symfactor.recipes.lookup import lookup_codec
from symfactor.recipes.outcome import Outcome
from symfactor.recipes.verdict import contradicted
from symfactor.record import Evidence
from symfactor.structure import Structure

MOST_AXES = 600
MOST_ENTRIES = 5 * 10**6
LINEAR_DIMS = 64


def best_effort(graph: FrameGraph, compressed: Compressed, found: Survey, rng: np.random.Generator) -> Outcome:
    """An axis for each state where they are few, after exact blocks for the actions that do form a group."""
    log, labels = found.log, graph.data.labels
    sound = sorted(set(range(len(labels))) - {clash.action for clash in found.clashes})
    rest = discover(log.only(sound), found.looks, None, rng) if found.clashes and sound else None
    blocks = None
    if rest and rest.product and not rest.doubts:
        blocks = exact_blocks(rest.product, [labels[action] for action in sound], found.looks)
    if log.size > MOST_AXES or len(labels) * log.size**2 > MOST_ENTRIES:
        dims = min(LINEAR_DIMS, compressed.features.shape[1])
        outcome = least_squares_outcome(graph, compressed.projection, compressed.features, dims)
    else:
        structure, latents = Structure("inconclusive", [], log.size, []), np.eye(log.size)
        if blocks and rest and rest.product:
            moving = blocks.structure.latent_dim - len(blocks.structure.static_dims)
            latents = np.hstack([blocks.latents(rest.product.labels)[:, :moving], latents])
            structure = replace(blocks.structure, latent_dim=latents.shape[1], static_dims=[])
        matrices = np.zeros((len(labels), latents.shape[1], latents.shape[1]))
        matrices[:, :, -log.size :] = latents[_outcomes(log)].swapaxes(1, 2)
        if blocks:
            matrices[sound, : -log.size] = 0
            matrices[sound, : -log.size, : -log.size] = blocks.dynamics.matrices[:, :moving, :moving]
        codec = lookup_codec(graph, compressed, found, latents)
        outcome = Outcome(structure, codec, FiniteDynamics(labels, matrices), Evidence("a table of states"))
    # Entries that the log lacks stand still, which would distort the distances if there were many.
    if len(log.rows) >= NEARLY_COMPLETE * len(labels) * log.size:
        outcome = replace(outcome, evidence=replace(outcome.evidence, distances=table_distances(_outcomes(log))))
    outcome = replace(outcome, states=found.states)
    if not found.clashes:
        return outcome
    return contradicted(outcome, log, found.clashes, blocks.structure if blocks else None)


def _outcomes(log: StateLog) -> np.ndarray:
    """(m, n) the log's table, in which an action that was never seen in a state leaves it alone."""
    table = log.table()
    return np.where(table == UNKNOWN, np.arange(log.size), table)


def least_squares_outcome(graph: FrameGraph, codec: Codec, latents: np.ndarray, dims: int) -> Outcome:
    """A model on the first `dims` of the latents (F, d) that the codec gives, and a constant."""
    size = float(latents[:, :dims].std()) or 1.0
    chosen = np.hstack([latents[:, :dims] / size, np.ones((len(latents), 1))])
    linear = Linear(latents.shape[1], dims + 1)
    linear.forward_map[:dims, :dims] = torch.eye(dims) / size
    linear.forward_map[-1, -1] = 1
    linear.backward_map[:dims, :dims] = torch.eye(dims) * size
    dynamics = FiniteDynamics(graph.data.labels, fit_matrices(chosen, graph))
    structure = Structure("inconclusive", [], dims + 1, [])
    return Outcome(structure, Chain([codec, linear]), dynamics, Evidence("least-squares matrices"))
