"""Networks for a finite product: an encoder that names each factor's point, and a decoder from those points.

This is GMA-VAE with hard masks and exact matrices. Its action loss is zero just when each frame is given its own point
in every block, so that loss becomes a classification.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.algebra.product import Product
from symfactor.networks.classifier import Classifier
from symfactor.networks.codec import Chain, as_tensor
from symfactor.networks.mlp import Mlp
from symfactor.problem.backbones import Backbone
from symfactor.realise.heads import solve_short_cuts, with_saturating_decoder
from symfactor.realise.labels import trusted_frames, voted
from symfactor.training import FitContext, Schedule, train

ROUNDS = (1000, 2000, 3000, 4000, 6000)
BACKBONE_WIDTH = 128
MOST_SOLVED = 50_000
HOPELESS = 20.0
WELL_DRAWN = 0.003
REVISIONS, HARD_FRAMES = 6, 64
DECODER = "codec.inner.stages.1.decoder"

HARD_SHARE = 0.15
"""This share of the frames, those with the narrowest margins, fills a part of each batch."""


def classifiers(
    backbone: Backbone,
    product: Product,
    labels: np.ndarray,
    statics: np.ndarray | None,
    context: FitContext,
    stage: str,
    *,
    is_partial: bool = False,
) -> Iterator[tuple[Classifier, np.ndarray]]:
    """One codec, trained on and on, and the labels that it gives, after each round.

    `labels` (F, K + 1) and `statics` (F, s) are first guesses for the frames. Each round learns from the frames whose
    transitions agree with the tables, then labels all of them anew. If the model `is_partial`, its decoder cannot
    correct a label. A frame's neighbours along its walk may then outvote it, so that the hardest frames are learnt too.
    """
    graph, sizes, on_components = backbone.inputs.graph, product.sizes, backbone.reads_features
    statics = np.zeros((len(labels), 0), np.float32) if statics is None else statics
    labels = voted(product, labels, graph) if is_partial else labels
    pool = trusted = trusted_frames(product, labels, graph)
    chosen = trusted[:: len(trusted) // MOST_SOLVED + 1]
    with context.seeded(f"{stage} weights"):
        if not on_components and not any(True for _ in backbone.codec.parameters()):
            backbone = replace(backbone, codec=backbone.inputs.networks(BACKBONE_WIDTH))
        latents = backbone.latents(context.device)
        # A decoder draws no more components than its last layer is wide.
        hidden = (max(256, latents.shape[1]), 2) if on_components else (128, 1)
        outputs, guesses = sum(sizes) + statics.shape[1], (labels[chosen], statics[chosen], sizes)
        head = Mlp(latents.shape[1], outputs, *hidden).half_whiten(torch.from_numpy(latents))
        is_exact = solve_short_cuts(head, latents[chosen], *guesses)
        if is_sensor := on_components and len(graph.data.observation_shape) == 1 and not (is_exact or is_partial):
            head = with_saturating_decoder(head, latents[chosen], *guesses)
    codec = Classifier(Chain([backbone.codec, head]), sizes, REVISIONS * is_sensor)
    counts = (224, HARD_FRAMES) if is_sensor else (128, 128) if on_components else (32, 32)
    if is_exact and on_components:
        yield codec.eval(), labels
    for number, steps in enumerate(ROUNDS, 1):
        batches = _Labelled(backbone, labels, statics, trusted, pool, counts, context.device)
        schedule, name = Schedule(steps, 5e-3 if on_components else 3e-3), f"{stage}, {backbone.name}, round {number}"
        if is_sensor:
            schedule = replace(schedule, rates={DECODER: 1e-2}, betas={DECODER: (0.9, 0.99)})
        train(_Loss(codec, backbone.inputs.variance), batches, schedule, context, name)
        if is_sensor:
            with torch.no_grad(), context.seeded(f"{name} errors"):
                codec.well_drawn.copy_((3 * codec.misfit(*batches()).median()).clamp_max(WELL_DRAWN))
        read = backbone.map(lambda frames: torch.column_stack(codec.read(frames)[::2]), context.device)
        labels, margins = read[:, :-1].astype(np.int64), read[:, -1]
        yield codec.cpu().eval(), labels
        if is_partial:
            labels = voted(product, labels, graph)
        if not len(trusted := trusted_frames(product, labels, graph)):
            return
        pool = trusted[np.argsort(margins[trusted], kind="stable")[: int(HARD_SHARE * len(trusted)) + 1]]


class _Loss(nn.Module):
    def __init__(self, codec: Classifier, variance: float) -> None:
        super().__init__()
        self.codec, self.variance = codec, variance

    def losses(self, batch: tuple[Tensor, Tensor, Tensor], progress: Tensor) -> dict[str, Tensor]:
        frames, labels, statics = batch
        scores, free = self.codec.scores(frames)
        # The hardest frames, which come last, often have a wrong label. A sensor's decoder would learn those.
        drawn = slice(len(frames) - HARD_FRAMES if self.codec.revisions else None)
        return {
            "points": 0.1 * _cross_entropy(scores, labels) / len(frames),
            "statics": (free - statics).square().sum() / len(frames),
            "reconstruction": self.codec.misfit(frames[drawn], labels[drawn], statics[drawn]).mean() / self.variance,
        }


def _cross_entropy(scores: Tensor, labels: Tensor) -> Tensor:
    """Summed over scores (N, K, points). Hopeless points get no gradient: a denormal one is slow on some CPUs."""
    scores = scores - scores.detach().amax(2, keepdim=True)
    return scores.clamp_min(-HOPELESS).exp().sum(2).log().sum() - scores.gather(2, labels[:, :, None]).sum()


class _Labelled:
    """Random frames with their labels and statics: so many from the `trusted`, and from the `pool` among them."""

    def __init__(
        self,
        backbone: Backbone,
        labels: np.ndarray,
        statics: np.ndarray,
        trusted: np.ndarray,
        pool: np.ndarray,
        counts: tuple[int, int],
        device: str,
    ) -> None:
        frames, self.graph = backbone.inputs.frames, backbone.inputs.graph
        self.frames = None if frames is None else as_tensor(frames).to(device)
        self.counts = counts
        self.choices = [torch.tensor(rows, device=device) for rows in (trusted, pool)]
        self.labels, self.statics = torch.tensor(labels, device=device), torch.tensor(statics, device=device).float()

    def __call__(self) -> tuple[Tensor, Tensor, Tensor]:
        rows = torch.cat(
            [
                among[torch.randint(len(among), (count,), device=among.device)]
                for among, count in zip(self.choices, self.counts, strict=True)
            ]
        )
        if self.frames is None:
            frames = as_tensor(self.graph.frames(rows.cpu().numpy())).to(rows.device)
        else:
            frames = self.frames.index_select(0, rows)
        return frames, self.labels[rows], self.statics[rows]
