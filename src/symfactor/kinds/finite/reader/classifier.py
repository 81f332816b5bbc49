"""Networks for a finite product: an encoder that names each factor's point, and a decoder from those points.

This is GMA-VAE with hard masks and exact matrices. Its action loss is zero just when each frame is given its own point
in every block, so that loss becomes a classification.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.kinds.finite.reader.heads import start_as_linear, with_saturating_decoder
from symfactor.kinds.finite.reader.labels import trusted_frames, voted
from symfactor.kinds.finite.reader.linear import ReadingTask
from symfactor.training import FitContext, Schedule, train
from symfactor.training.backbones import Backbone
from symfactor.training.device import device_of, seeded
from symfactor.training.networks.classifier import Classifier
from symfactor.training.networks.mlp import Mlp
from symfactor.training.networks.network import Learned, Stack, as_tensor

ROUNDS = (1200, 2000, 3000, 4000, 6000)
BACKBONE_WIDTH = 128
HOPELESS = 20.0
WELL_DRAWN = 0.003
REVISIONS, SEARCHES, HARD_FRAMES = 6, 2, 64
DECODER = "codec.inner.stages.1.decoder"

HARD_SHARE = 0.15
"""This share of the frames, those with the narrowest margins, fills a part of each batch."""


def classifiers(
    backbone: Backbone, task: ReadingTask, context: FitContext, stage: str
) -> Iterator[tuple[Learned, np.ndarray]]:
    """One classifier, trained on and on, and the labels (F, K + 1) that it gives, after each round.

    Each round learns from the frames whose transitions agree with the tables, then labels all of them anew. If the
    decoder cannot correct a label, a frame's neighbours along its walk may outvote it, so the hardest are learnt too.
    """
    graph, product, on_components = backbone.inputs.graph, task.product, backbone.reads_features
    labels, statics, sizes, chosen = task.labels, task.statics, product.sizes, task.sample(graph)
    pool = trusted = trusted_frames(product, labels, graph)
    with seeded(context, f"{stage} weights"):
        if not on_components and not any(True for _ in backbone.network.parameters()):
            backbone = replace(backbone, network=backbone.inputs.networks(BACKBONE_WIDTH))
        latents = backbone.latents(context)
        # A decoder draws no more components than its last layer is wide.
        hidden = (max(256, latents.shape[1]), 2) if on_components else (128, 1)
        head = Mlp(latents.shape[1], sum(sizes) + statics.shape[1], *hidden).half_whiten(torch.from_numpy(latents))
        start_as_linear(head, task, latents[chosen], chosen)
        if is_sensor := on_components and len(graph.shape) == 1 and not task.ignores_rest:
            head = with_saturating_decoder(head, task, latents[chosen], chosen)
        codec = Classifier(Stack([backbone.network, head]), sizes, REVISIONS * is_sensor, SEARCHES * is_sensor)
    usual, hard = (224, HARD_FRAMES) if is_sensor else (128, 128) if on_components else (32, 32)
    for number, steps in enumerate(ROUNDS, 1):
        batches = _labelled_batches(backbone, labels, statics, [(trusted, usual), (pool, hard)], device_of(context))
        schedule, name = Schedule(steps, 5e-3 if on_components else 3e-3), f"{stage}, round {number}"
        if is_sensor:
            schedule = replace(schedule, rates={DECODER: 1e-2}, betas={DECODER: (0.9, 0.99)})
        train(_Loss(codec, backbone.inputs.variance), batches, schedule, context, name)
        if is_sensor:
            with torch.no_grad(), seeded(context, f"{name} errors"):
                errors = codec.misfit(*batches())
                codec.well_drawn.copy_((3 * errors.median()).clamp_max(WELL_DRAWN))
                codec.badly_drawn.copy_(torch.maximum(2 * errors.median(), errors.quantile(0.97)))
        read = backbone.map(lambda frames: torch.column_stack(codec.read(frames)[::2]), context)
        labels, margins = read[:, :-1].astype(np.int64), read[:, -1]
        yield Learned.of(codec, device_of(context)), labels
        if task.ignores_rest:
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


def _labelled_batches(
    backbone: Backbone, labels: np.ndarray, statics: np.ndarray, counts: list[tuple[np.ndarray, int]], device: str
) -> Callable[[], tuple[Tensor, Tensor, Tensor]]:
    """Random frames with their labels and statics. `counts` holds sets of frames, and how many to draw from each."""
    inputs = backbone.inputs
    held = None if inputs.frames is None else as_tensor(inputs.frames).to(device)
    choices = [(torch.tensor(among, device=device), count) for among, count in counts]
    all_labels, all_statics = torch.tensor(labels, device=device), torch.tensor(statics, device=device).float()

    def draw() -> tuple[Tensor, Tensor, Tensor]:
        rows = torch.cat([among[torch.randint(len(among), (count,), device=device)] for among, count in choices])
        if held is None:
            return as_tensor(inputs.graph.frames(rows.cpu().numpy())).to(device), all_labels[rows], all_statics[rows]
        return held.index_select(0, rows), all_labels[rows], all_statics[rows]

    return draw
