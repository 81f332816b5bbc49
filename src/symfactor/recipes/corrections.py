"""The few frames that a trained encoder misreads, put right where the frames themselves bear that out.

A transition that breaks the tables is read again, as the pair of states that obeys them and draws its frames best.
That pair is taken only if it draws both frames as well as the first reading, to within the decoder's own errors. A
wall, or a slip larger than those errors, is drawn best as it was read and stays a broken transition.
"""

from collections.abc import Callable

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
SAME_FRAME = 1e-4


@torch.no_grad()
def corrected(
    task: Task, coder: SecondOpinion, product: Product, blocks: Blocks, broken: FrameGraph, slack: float
) -> Codec | None:
    """A codec that knows the misread frames of the `broken` transitions by sight; None if none was misread.

    `slack` is the share of variance that the decoder misses, noise aside.
    """
    if len(broken.rows) > MOST_TRANSITIONS:
        return None
    features = torch.from_numpy(encode_frames(task.units, broken))
    read, free, _ = coder.read(features)
    ends = torch.from_numpy(np.stack([broken.sources, broken.targets]))

    def misfits(pairs: Tensor) -> Tensor:
        return coder.misfit(features[ends.ravel()], pairs.flatten(0, 1), free[ends.ravel()]).view(2, -1)

    pairs = _best_lawful_pairs(product, broken, read[ends], misfits)
    usual = apply(lambda frames: coder.misfit(frames, *coder.read(frames)[:2]), task.compressed.features[:50_000])
    allowed = (misfits(read[ends]) + 2 * slack).clamp_min(float(np.quantile(usual, 0.9999)))
    borne_out = (misfits(pairs) <= allowed).all(0)
    labels = read.clone()
    for frames, better in zip(ends[:, borne_out], pairs[:, borne_out], strict=True):
        differs = (better != read[frames]).any(1)
        labels[frames[differs]] = better[differs]
    if not (changed := (labels != read).any(1)).any():
        return None
    networks = Chain([coder, blocks.codebook()])
    codec = Lookup(task.units, int(changed.sum()), blocks.structure.latent_dim, None, networks)
    codec.keys = features[changed]
    codec.latents = blocks.codebook().encode(coder.codes(labels[changed], free[changed]))
    codec.reach = torch.tensor([SAME_FRAME, -1.0], dtype=torch.float64)
    return codec


def _best_lawful_pairs(
    product: Product, graph: FrameGraph, pairs: Tensor, misfits: Callable[[Tensor], Tensor]
) -> Tensor:
    """Labels (2, E, K + 1) for both ends that obey the tables and draw the frames best, found a factor at a time."""
    actions, pairs = torch.from_numpy(graph.actions), pairs.clone()
    for column in [*range(len(product.sizes))] * 2:
        table = torch.arange(product.sizes[column]).repeat(len(graph.data.labels), 1)
        if column < len(product.factors):
            table[product.factors[column].actions] = torch.from_numpy(product.factors[column].table)
        trial, least = pairs.clone(), torch.full((len(actions),), torch.inf)
        for point in range(product.sizes[column]):
            trial[0, :, column], trial[1, :, column] = point, table[actions, point]
            errors = misfits(trial).sum(0)
            better = errors < least
            pairs[:, better], least[better] = trial[:, better], errors[better]
    return pairs
