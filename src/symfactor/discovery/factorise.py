"""Step 2, for every kind of embedding."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from symfactor.algebra.lie_blocks import joint_generators
from symfactor.algebra.lie_partition import relative_brackets
from symfactor.algebra.product import Product
from symfactor.discovery.action import GroupAction
from symfactor.discovery.embedding import Embedding, Flows, Latent, MaskedLatent, Pieces, States
from symfactor.discovery.from_latent import from_latent
from symfactor.discovery.from_matrices import from_matrices
from symfactor.discovery.from_pieces import from_pieces
from symfactor.discovery.from_table import from_table
from symfactor.discovery.joints import product_of_joints
from symfactor.discovery.parts.split import with_parts
from symfactor.problem.prepared import Problem
from symfactor.record import Evidence


def factorise(embeddings: Iterable[Embedding], problem: Problem) -> GroupAction:
    """The first group action that one of a strategy's embeddings settles, or else the most telling one."""
    best = None
    for embedding in embeddings:
        problem.context.announce("Step 2, finding the factors")
        action = _read(embedding, problem)
        if action and (best is None or action.merit >= best.merit):
            best = action
        if best and best.is_settled:
            break
    return _with_parts(best, problem) if best else GroupAction(doubts=["Nothing that it tried fitted the transitions."])


def _with_parts(action: GroupAction, problem: Problem) -> GroupAction:
    """Finite factors whose commuting actions move several things get a coordinate for each."""
    if not isinstance(action.group, Product) or isinstance(action.embedding, MaskedLatent):
        return action
    factors = [
        with_parts(factor, points, problem.features, problem.log.data.labels)
        for factor, points in zip(action.group.factors, action.labels.T, strict=False)
    ]
    return replace(action, group=replace(action.group, factors=factors))


def _read(embedding: Embedding, problem: Problem) -> GroupAction | None:
    match embedding:
        case States():
            return from_table(embedding, problem)
        case Latent():
            return from_latent(embedding, problem)
        case MaskedLatent():
            return from_matrices(embedding, problem)
        case Pieces():
            return from_pieces(embedding, problem)
        case Flows():
            return _from_flows(embedding, problem)


def _from_flows(flows: Flows, problem: Problem) -> GroupAction:
    """The columns that share a block form a factor."""
    units = problem.motion.units[:, np.newaxis, np.newaxis]
    evidence = Evidence(
        distances=relative_brackets(flows.blocks),
        entangled=joint_generators(flows.blocks, len(units)) / units,
        entangled_basis="the functions that step 1 found, before networks were trained for them",
    )
    return GroupAction(flows, product_of_joints(flows.blocks, problem), is_settled=True, evidence=lambda: evidence)
