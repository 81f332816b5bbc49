"""The few frames that a trained encoder misreads, put right where the frames themselves bear that out.

A transition that breaks the tables is read again, as the pair of states that obeys them and draws its frames best.
That pair is taken only if it draws both frames as well as the first reading, to within the decoder's own errors. A
wall, or a slip larger than those errors, is drawn best as it was read and stays a broken transition.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from symfactor.algebra.product import Product
from symfactor.data.frames import FrameGraph
from symfactor.networks.codec import Chain, Codec, apply
from symfactor.networks.lookup import Lookup
from symfactor.networks.projection import encode_frames
from symfactor.networks.second_opinion import SecondOpinion
from symfactor.recipes.blocks import Blocks
from symfactor.recipes.task import Task

MOST_TRANSITIONS = 5000
PASSES = 4
"""Putting a frame right can show that its neighbour was misread alike, so the correction spreads."""
SAME_FRAME = 1e-4


@torch.no_grad()
def corrected(
    task: Task, coder: SecondOpinion, product: Product, blocks: Blocks, broken: np.ndarray, slack: float
) -> tuple[Codec, np.ndarray] | None:
    """A codec that knows the misread frames by sight, and the transitions that hold one; None if none was misread.

    `broken` (E,) marks them in the whole log. `slack` is the share of variance that the decoder misses, noise aside.
    """
    if broken.sum() > MOST_TRANSITIONS:
        return None
    graph = _surroundings(task.whole, np.flatnonzero(broken))
    features = torch.from_numpy(encode_frames(task.units, graph))
    read, free, _ = coder.read(features)
    usual = apply(lambda frames: coder.misfit(frames, *coder.read(frames)[:2]), task.compressed.features[:50_000])
    allowed = (coder.misfit(features, read, free) + 2 * slack).clamp_min(float(np.quantile(usual, 0.9999)))

    def misfits(frames: Tensor, labels: Tensor) -> Tensor:
        return coder.misfit(features[frames.ravel()], labels.flatten(0, 1), free[frames.ravel()]).view(2, -1)

    labels = read.clone()
    for _ in range(PASSES):
        wrong = ~product.agrees(labels.numpy(), graph.sources, graph.actions, graph.targets)
        if not wrong.any():
            break
        ends = torch.from_numpy(np.stack([graph.sources[wrong], graph.targets[wrong]]))
        pairs = _best_lawful_pairs(product, graph.actions[wrong], labels[ends], partial(misfits, ends))
        takes = (misfits(ends, pairs) <= allowed[ends]).all(0) & (pairs != labels[ends]).any(2)
        labels[ends[takes]] = pairs[takes]
    if not (changed := (labels != read).any(1)).any():
        return None
    networks = Chain([coder, blocks.codebook()])
    codec = Lookup(task.units, int(changed.sum()), blocks.structure.latent_dim, None, networks)
    codec.keys = features[changed]
    codec.latents = blocks.codebook().encode(coder.codes(labels[changed], free[changed]))
    codec.reach = torch.tensor([SAME_FRAME, -1.0], dtype=torch.float64)
    return codec, task.whole.touching(np.searchsorted(task.whole.places, graph.places[changed.numpy()]))


def _surroundings(graph: FrameGraph, edges: np.ndarray) -> FrameGraph:
    """The transitions, and those that a correction could spread to."""
    for _ in range(PASSES - 1):
        wider = graph.touching(np.concatenate([graph.sources[edges], graph.targets[edges]]))
        edges = wider if len(wider) <= 4 * MOST_TRANSITIONS else edges
    return graph.subgraph(edges)


def _best_lawful_pairs(
    product: Product, actions: np.ndarray, pairs: Tensor, misfits: Callable[[Tensor], Tensor]
) -> Tensor:
    """Labels (2, E, K + 1) for both ends that obey the tables and draw the frames best.

    It starts by trusting the end that draws both better, and then tries every point of one factor at a time.
    """
    moves = [_moves(product, column, actions) for column in range(len(product.sizes))]
    forward = torch.cat([move.gather(1, pairs[0, :, [column]]) for column, move in enumerate(moves)], 1)
    back = torch.cat([move.argsort(1).gather(1, pairs[1, :, [column]]) for column, move in enumerate(moves)], 1)
    best, least = pairs.clone(), torch.full((len(actions),), torch.inf)

    def consider(trial: Tensor) -> None:
        errors = misfits(trial).sum(0)
        better = errors < least
        best[:, better], least[better] = trial[:, better], errors[better]

    consider(torch.stack([pairs[0], forward]))
    consider(torch.stack([back, pairs[1]]))
    for column, move in enumerate(moves):
        trial = best.clone()
        for point, moved in enumerate(move.T):
            trial[0, :, column], trial[1, :, column] = point, moved
            consider(trial)
    return best


def _moves(product: Product, column: int, actions: np.ndarray) -> Tensor:
    """(E, points) where each of the actions (E,) takes each value of one column of the labels."""
    moves = np.tile(np.arange(product.sizes[column]), (len(actions), 1))
    if column < len(product.factors):
        factor = product.factors[column]
        own = np.isin(actions, factor.actions)
        moves[own] = factor.table[np.searchsorted(factor.actions, actions[own])]
    return torch.from_numpy(moves)
