"""Networks for a finite product: an encoder that names each factor's point, and a decoder from those points.

This is GMA-VAE with hard masks and exact matrices. Its action loss is zero just when each frame is given its own point
in every block, so that loss becomes a classification.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_array, hstack
from torch import Tensor, nn

from symfactor.algebra.product import Product, group_means
from symfactor.data.frames import FrameGraph
from symfactor.networks.classifier import Classifier
from symfactor.networks.codec import Chain, as_tensor
from symfactor.networks.mlp import Mlp
from symfactor.problem.backbones import Backbone
from symfactor.training import FitContext, Schedule, train

ROUNDS = (1000, 2000, 3000, 4000, 6000)
BACKBONE_WIDTH = 128
MOST_SOLVED = 50_000
MARGIN = 10.0
"""The first scores put this many nats between the closest two points."""
HOPELESS = 20.0
WELL_DRAWN = 0.003
REVISIONS, HARD_FRAMES = 6, 64
DECODER = "codec.inner.stages.1.decoder"
VOTING_STEPS = 12
EXACT = 1e-5
"""The share of variance that a linear decoder may miss, for training to be needless."""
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
    labels = _voted(product, labels, graph) if is_partial else labels
    pool = trusted = _trusted(product, labels, graph)
    chosen = trusted[:: len(trusted) // MOST_SOLVED + 1]
    with context.seeded(f"{stage} weights"):
        if not on_components and not any(True for _ in backbone.codec.parameters()):
            backbone = replace(backbone, codec=backbone.inputs.networks(BACKBONE_WIDTH))
        latents = backbone.latents(context.device)
        # A decoder draws no more components than its last layer is wide.
        hidden = (max(256, latents.shape[1]), 2) if on_components else (128, 1)
        outputs, guesses = sum(sizes) + statics.shape[1], (labels[chosen], statics[chosen], sizes)
        head = Mlp(latents.shape[1], outputs, *hidden).half_whiten(torch.from_numpy(latents))
        is_exact = _solve_short_cuts(head, latents[chosen], *guesses)
        if is_sensor := on_components and len(graph.data.observation_shape) == 1 and not (is_exact or is_partial):
            head = _saturating(head, latents[chosen], *guesses)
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
            labels = _voted(product, labels, graph)
        if not len(trusted := _trusted(product, labels, graph)):
            return
        pool = trusted[np.argsort(margins[trusted], kind="stable")[: int(HARD_SHARE * len(trusted)) + 1]]


def _trusted(product: Product, labels: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """The frames all of whose transitions agree with the tables."""
    wrong = ~product.agrees(labels, graph.sources, graph.actions, graph.targets)
    return np.setdiff1d(np.arange(len(labels)), np.concatenate([graph.sources[wrong], graph.targets[wrong]]))


def _voted(product: Product, labels: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """(F, K + 1) each frame's point as most frames within a few steps have it, carried there by the tables."""
    labels, (before, after) = labels.copy(), np.full((2, len(labels)), -1)
    before[graph.targets] = after[graph.sources] = np.arange(len(graph.rows))
    for factor, points in zip(product.factors, labels.T, strict=False):
        forwards = np.tile(np.arange(factor.points), (len(graph.data.labels), 1))
        forwards[factor.actions] = factor.table
        votes = [points.copy()]
        for edges, ends, table in ((before, graph.sources, forwards), (after, graph.targets, forwards.argsort(1))):
            carried = votes[0]
            for _ in range(VOTING_STEPS):
                is_known = (edges >= 0) & (carried[ends[edges]] >= 0)
                votes.append(carried := np.where(is_known, table[graph.actions[edges], carried[ends[edges]]], -1))
        support = np.array([((np.array(votes) == vote) & (vote >= 0)).sum(0) for vote in votes])
        points[:] = np.array(votes)[support.argmax(0), np.arange(len(points))]
    return labels


class _Loss(nn.Module):
    capturable = True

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
        self.capturable = frames is not None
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


@torch.no_grad()
def _saturating(head: Mlp, latents: np.ndarray, labels: np.ndarray, statics: np.ndarray, sizes: list[int]) -> Mlp:
    """The head with a new decoder for a sensor. Begun as the best linear one, it would stay close to that."""
    fresh = Mlp(**head.arguments | {"saturates": True})
    fresh.encoder, fresh.input_gain, fresh.output_gain = head.encoder, head.input_gain, head.output_gain
    codes = torch.tensor(_one_hot(labels, sizes, statics)[:: len(labels) // 2000 + 1].toarray()).float()
    fresh.code_mean, fresh.code_gain = codes.mean(0), 1 / codes.std(0, correction=0).clamp_min(0.1)
    last = fresh.decoder.layers[-1].get_parameter("weight")
    random, mean = last.clone(), torch.tensor(latents.mean(0)) * head.input_gain
    fresh.decoder.start_linear(
        torch.zeros(len(mean), codes.shape[1]), mean, (codes - fresh.code_mean) * fresh.code_gain
    )
    last.copy_(random)
    return fresh


@torch.no_grad()
def _solve_short_cuts(
    head: Mlp, latents: np.ndarray, labels: np.ndarray, statics: np.ndarray, sizes: list[int]
) -> bool:
    """Start the head as the best linear one: discriminant analysis one way, least squares the other.

    Returns whether that is exact already.
    """
    inputs = (latents * head.input_gain.numpy()).astype(np.float64)
    mean = inputs.mean(0)
    inputs -= mean
    total = inputs.T @ inputs / len(inputs)
    ridge = (1e-4 * np.trace(total) / len(total) + 1e-12) * np.eye(len(total))
    weights, offsets, right = [], [], True
    for size, column in zip(sizes, labels.T, strict=True):
        centres, shares = group_means(inputs, column, size), np.bincount(column, minlength=size) / len(column)
        slopes = np.linalg.solve(total - (centres.T * shares) @ centres + ridge, centres.T)
        heights = np.einsum("kp,pk->k", centres, slopes) / 2
        margins = (heights[:, None] + heights - centres @ slopes)[~np.eye(size, dtype=bool)]
        gain = MARGIN / max(margins.min(initial=np.inf), MARGIN)
        weights.append(gain * slopes)
        offsets.append(-gain * heights)
        right = right and bool(((inputs @ slopes - heights).argmax(1) == column).all())
    weights.append(np.linalg.solve(total + ridge, inputs.T @ statics / len(inputs)))
    offsets.append(statics.mean(0))
    slopes, spread = np.hstack(weights), slice(None, None, len(inputs) // 1000 + 1)
    sample = torch.tensor(inputs[spread] + mean).float()
    head.encoder.start_linear(torch.tensor(slopes.T), torch.tensor(np.concatenate(offsets) - mean @ slopes), sample)

    codes = _one_hot(labels, sizes, statics)
    gram = (codes.T @ codes).toarray()
    back = np.linalg.solve(gram + 1e-3 * np.eye(len(gram)), codes.T @ inputs)
    # Points that look alike start alike, which one-hot rows alone would not say.
    first = head.decoder.layers[0].get_parameter("weight")
    first.copy_(torch.randn(len(first), back.shape[1]) @ torch.tensor(back.T).float())
    head.decoder.start_linear(torch.tensor(back.T), torch.tensor(mean), torch.tensor(codes[spread].toarray()).float())
    missed = np.square((codes @ back - inputs) * head.output_gain.numpy()).sum(1).mean()
    return right and missed < EXACT * latents.var(0).sum()


def _one_hot(labels: np.ndarray, sizes: list[int], statics: np.ndarray) -> csr_array:
    rows = np.repeat(np.arange(len(labels)), len(sizes))
    ones = csr_array(
        (np.ones(labels.size), (rows, (labels + np.cumsum([0, *sizes[:-1]])).ravel())), (len(labels), sum(sizes))
    )
    return hstack([ones, csr_array(statics)], format="csr")
