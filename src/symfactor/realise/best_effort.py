"""The best model for a log that gave no group: least-squares matrices, which need not be invertible."""

from dataclasses import replace

import numpy as np
import torch

from symfactor.algebra.permutations import UNKNOWN
from symfactor.algebra.product import Product, group_means
from symfactor.candidate import Candidate, Claims
from symfactor.discovery.action import GroupAction
from symfactor.discovery.closure import fit_matrices
from symfactor.discovery.distance import table_distances
from symfactor.discovery.embedding import States
from symfactor.dynamics import Dynamics, FiniteDynamics, LieDynamics
from symfactor.networks.codec import Chain, apply
from symfactor.networks.linear import Linear
from symfactor.problem.moves import typical_steps
from symfactor.problem.prepared import Problem
from symfactor.problem.split import NEARLY_COMPLETE
from symfactor.problem.transition_table import TransitionTable
from symfactor.realise.blocks import exact_blocks
from symfactor.realise.nearest_state import MOST_STATES, nearest_state, sorts_frames
from symfactor.record import Evidence

MOST_AXES = 600
MOST_ENTRIES = 5 * 10**6
LINEAR_DIMS = 64


def best_effort(action: GroupAction, problem: Problem) -> Candidate:
    """An axis for each state where they are few, and otherwise the leading principal components and a constant."""
    states, labels = action.embedding, problem.log.data.labels
    if not isinstance(states, States):
        return _on_components(action, problem)
    log, looks = TransitionTable.of(problem.train, states.states), group_means(problem.features, states.states)
    # An action that was never seen in a state leaves it alone, which would distort the distances if there were many.
    if len(log.rows) >= NEARLY_COMPLETE * len(labels) * log.size:
        action = replace(action, evidence=lambda: Evidence(distances=table_distances(_outcomes(log))))
    if log.size <= MOST_AXES and len(labels) * log.size**2 <= MOST_ENTRIES:
        latents, matrices, claims = _on_axes(action, log, looks)
        codec = nearest_state(problem, states, looks, latents)
        return Candidate(codec, FiniteDynamics(labels, matrices), claims, action, sorts_frames(states))
    linear = _on_components(action, problem)
    if not (sorts_frames(states) or (problem.is_table and log.size <= MOST_STATES)):
        return linear
    latents = apply(_leading_components(problem.features).encode, looks).astype(np.float64)
    return replace(linear, codec=nearest_state(problem, states, looks, latents), sorts_frames=sorts_frames(states))


def _on_axes(action: GroupAction, log: TransitionTable, looks: np.ndarray) -> tuple[np.ndarray, np.ndarray, Claims]:
    """The states' latents (n, d) and the matrices: exact blocks for the actions that do form a group, then the axes."""
    latents, claims, blocks = np.eye(log.size), Claims(), None
    if isinstance(action.group, Product):
        blocks = exact_blocks(action.group, log.labels, looks)
        moving = sum(len(factor.dims) for factor in blocks.claims.factors)
        latents = np.hstack([blocks.latents(action.group.labels)[:, :moving], latents])
        idle = [label for label in blocks.claims.identity_actions if log.labels.index(label) not in action.irregular]
        claims = replace(blocks.claims, identity_actions=idle, static_dims=[], points=[])
    matrices = np.zeros((len(log.labels), latents.shape[1], latents.shape[1]))
    matrices[:, :, -log.size :] = latents[_outcomes(log)].swapaxes(1, 2)
    if blocks:
        sound = np.setdiff1d(np.arange(len(log.labels)), action.irregular)
        matrices[sound, :moving] = 0
        matrices[sound, :moving, :moving] = blocks.dynamics.matrices[sound, :moving, :moving]
    return latents, matrices, claims


def _outcomes(log: TransitionTable) -> np.ndarray:
    table = log.outcomes()
    return np.where(table == UNKNOWN, np.arange(log.size), table)


def _on_components(action: GroupAction, problem: Problem) -> Candidate:
    graph, linear = problem.train, _leading_components(problem.features)
    latents = apply(linear.encode, problem.features).astype(np.float64)
    dynamics: Dynamics = (
        LieDynamics(graph.data.labels, _fit_generators(latents, problem))
        if graph.data.continuous
        else FiniteDynamics(graph.data.labels, fit_matrices(latents, graph))
    )
    return Candidate(Chain([problem.compressed.projection, linear]), dynamics, Claims(), action)


def _leading_components(features: np.ndarray) -> Linear:
    """Features (F, p) to their first few at unit size, and a constant."""
    dims = min(LINEAR_DIMS, features.shape[1])
    size, linear = float(features[:, :dims].std()) or 1.0, Linear(features.shape[1], dims + 1)
    linear.forward_map[:dims, :dims] = torch.eye(dims) / size
    linear.forward_map[-1, -1] = 1
    linear.backward_map[:dims, :dims] = torch.eye(dims) * size
    return linear


def _fit_generators(latents: np.ndarray, problem: Problem) -> np.ndarray:
    """(n, d, d) for a few thousand transitions, from z' − z ≈ Σ θ_i L_i (z + z') / 2."""
    graph, some = problem.train, slice(None, None, len(problem.train.rows) // 2000 + 1)
    units, before, after = typical_steps(graph.actions), latents[graph.sources[some]], latents[graph.targets[some]]
    causes = ((graph.actions[some] / units)[:, :, None] * (before + after)[:, None] / 2).reshape(len(before), -1)
    weights = np.linalg.solve(causes.T @ causes + np.eye(causes.shape[1]), causes.T @ (after - before))
    return weights.reshape(len(units), latents.shape[1], -1).swapaxes(1, 2) / units[:, None, None]
