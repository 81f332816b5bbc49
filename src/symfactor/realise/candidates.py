"""Step 3, for every kind of group action."""

import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from symfactor.algebra.lie_partition import LieProduct
from symfactor.algebra.product import Product, group_means, share_points
from symfactor.algebra.puzzles.puzzle import Puzzle
from symfactor.candidate import Candidate, Claims
from symfactor.discovery.action import GroupAction
from symfactor.discovery.embedding import Flows, Latent, MaskedLatent, Pieces, States
from symfactor.dynamics import FiniteDynamics
from symfactor.networks.codec import Chain
from symfactor.problem.backbones import backbone_for, on_components
from symfactor.problem.prepared import Problem
from symfactor.realise.best_effort import best_effort
from symfactor.realise.blocks import describe, exact_blocks, identity_actions
from symfactor.realise.classifier import classifiers
from symfactor.realise.lie import lie_candidate
from symfactor.realise.nearest_state import MOST_STATES, nearest_in_view, nearest_state, sorts_frames
from symfactor.realise.new_combinations import profile_reader
from symfactor.realise.pieces import piece_candidate
from symfactor.realise.unvisited import unvisited
from symfactor.structure import Factor

MOST_CLASSES = 6000
"""A network cannot learn to name more points than this, over all factors."""


def realise(action: GroupAction, problem: Problem, stage: str) -> Iterator[Candidate]:
    """Models of the action, each trained further than the last. The judge's assessment says when to stop asking.

    `stage` names their training, and must be unique in a fit.
    """
    problem.context.announce("Step 3, building the model")
    match action.embedding, action.group:
        case MaskedLatent() as latent, _:
            yield _as_trained(action, latent, problem)
        case Flows() as flows, LieProduct() as group:
            yield lie_candidate(action, group, flows.steps, problem, stage)
        case States() as states, Product() as product if action.otherwise:
            yield _with_departures(action, product, states, problem)
            if not action.is_partial:
                yield best_effort(action.otherwise, problem)
        case States() as states, Product() as product if not action.irregular:
            yield from _on_states(action, product, states, problem, stage)
        case Latent() as latent, Product() as product:
            yield from _on_latent(action, product, latent, problem, stage)
        case Pieces() as pieces, Puzzle() as puzzle:
            yield piece_candidate(action, puzzle, pieces, problem)
        case _:
            yield best_effort(action, problem)


def _on_states(
    action: GroupAction, product: Product, states: States, problem: Problem, stage: str
) -> Iterator[Candidate]:
    """Exact blocks and a look-up. Networks serve only the states that the log never showed, or if they were given."""
    looks = group_means(problem.features, states.states)
    blocks = exact_blocks(product, problem.log.data.labels, looks)
    latents, can_classify = blocks.latents(product.labels), sum(product.sizes) <= MOST_CLASSES
    looks_up = not can_classify or (problem.networks is None and len(looks) <= MOST_STATES)
    if states.view:
        if problem.networks is None and product.has_every_state():
            yield Candidate(nearest_in_view(problem, states, latents), blocks.dynamics, blocks.claims, action)
            if states.view.network:
                # A new network would only learn the same labels again.
                return
        looks_up = False
    elif looks_up and (product.has_every_state() or not can_classify):
        codec = nearest_state(problem, states, looks, latents)
        yield Candidate(codec, blocks.dynamics, blocks.claims, action, sorts_frames(states))
        return
    backbone = (
        backbone_for(problem, problem.compressed) if problem.networks else on_components(problem, problem.compressed)
    )
    profiles = profile_reader(problem, states.states, action.labels, product.sizes) if looks_up else None
    reader = profiles and Chain([profiles, blocks.codebook()])
    for classifier, _ in classifiers(
        backbone, product, action.labels, None, problem.context, stage, is_partial=action.is_partial
    ):
        networks = Chain([copy.deepcopy(classifier), blocks.codebook()])
        if looks_up:
            codec = nearest_state(problem, states, looks, latents, networks, reader)
            yield Candidate(codec, blocks.dynamics, blocks.claims, action, sorts_frames(states))
        else:
            yield Candidate(Chain([backbone.inputs.front, networks]), blocks.dynamics, blocks.claims, action)


def _with_departures(action: GroupAction, product: Product, states: States, problem: Problem) -> Candidate:
    """Exact blocks and a look-up, of the logged states and of those whose looks follow from them."""
    assert action.departures is not None
    labels, looks = problem.log.data.labels, group_means(problem.features, states.states)
    blocks = exact_blocks(product, labels, looks)
    more_labels, more_looks = (product.labels[:0], looks[:0]) if states.view else unvisited(product, looks)
    latents = blocks.latents(np.vstack([product.labels, more_labels]))
    idle = identity_actions(labels, [*product.parts, action.departures.other_actions])
    claims = replace(blocks.claims, identity_actions=idle, departures=action.departures, states=latents)
    if states.view:
        return Candidate(nearest_in_view(problem, states, latents), blocks.dynamics, claims, action)
    codec = nearest_state(problem, states, np.vstack([looks, more_looks]), latents)
    return Candidate(codec, blocks.dynamics, claims, action, sorts_frames(states))


def _on_latent(
    action: GroupAction, product: Product, latent: Latent, problem: Problem, stage: str
) -> Iterator[Candidate]:
    """Exact blocks, and networks that land on them."""
    free_dims = 0 if action.statics is None else action.statics.shape[1]
    blocks = exact_blocks(product, problem.log.data.labels, problem.features, free_dims)
    dynamics = replace(blocks.dynamics, static_tolerance=blocks.claims.gap / 2 if free_dims else 0.0)
    # A decoder straight from the points learns faster than one through step 1's latent.
    is_plain = latent.backbone.reads_features and (problem.networks or not latent.is_partial)
    backbone = backbone_for(problem, problem.detailed) if is_plain else latent.backbone
    for classifier, labels in classifiers(
        backbone, product, product.labels, action.statics, problem.context, stage, is_partial=action.is_partial
    ):
        codec = Chain([backbone.inputs.front, copy.deepcopy(classifier), blocks.codebook()])
        relabelled = replace(action, group=replace(product, coordinates=labels[:, :-1], orbits=labels[:, -1]))
        yield Candidate(codec, dynamics, blocks.claims, relabelled)


def _as_trained(action: GroupAction, latent: MaskedLatent, problem: Problem) -> Candidate:
    """The networks and matrices as they are, under the names that their own tables give."""
    labels = problem.log.data.labels
    factors = [Factor([labels[a] for a in part], dims) for part, dims in zip(latent.parts, latent.dims, strict=True)]
    if isinstance(action.group, Product):
        tables = share_points(action.group, problem.features).factors
        factors = [describe(table, labels, dims) for table, dims in zip(tables, latent.dims, strict=True)]
    points = list(zip(latent.dims, action.points, strict=False))
    claims = Claims(factors, identity_actions(labels, latent.parts), points=points)
    return Candidate(latent.codec, FiniteDynamics(labels, latent.matrices.astype(np.float64)), claims, action)
