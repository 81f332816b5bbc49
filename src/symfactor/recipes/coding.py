"""Step 3's networks: an encoder that names each factor's point, and a decoder from those points.

This is GMA-VAE with hard masks and exact matrices. Its action loss is zero just when each frame is given its own point
in every block, so that loss becomes a classification.
"""

import numpy as np
import torch
from scipy.sparse import csr_array, hstack
from torch import Tensor, nn

from symfactor.algebra.product import Product, group_means
from symfactor.data.frames import FrameGraph
from symfactor.networks.codec import Chain, Codec, as_tensor
from symfactor.networks.lookup import SecondOpinion
from symfactor.networks.mlp import Mlp
from symfactor.recipes.trunks import Trunk
from symfactor.training import FitContext, Schedule, train

ROUNDS = (1000, 2000, 4000, 8000)
MARGIN = 10.0
"""The first scores put this many nats between the closest two points."""
EXACT, GOOD = 1e-5, 0.005
"""Shares of variance that the decoder misses, at which training is needless, and at which it may stop."""


def train_coder(
    trunk: Trunk, product: Product, labels: np.ndarray, statics: np.ndarray, context: FitContext, stage: str
) -> tuple[Codec, np.ndarray]:
    """A codec from the trunk's inputs to scores (N, Σ sizes + s) and from one-hot rows back, and the labels it gives.

    `labels` (F, K + 1) and `statics` (F, s) are first guesses for the frames. Each round learns from the frames whose
    transitions agree with the tables, then labels all of them anew. No label is ever changed to make a row agree.
    """
    graph, sizes = trunk.inputs.graph, product.sizes
    latents = trunk.latents(context.device)
    with context.seeded(f"{stage} weights"):
        head = Mlp(latents.shape[1], sum(sizes) + statics.shape[1], *((256, 2) if trunk.is_plain else (128, 1)))
    head.half_whiten(torch.from_numpy(latents))
    trusted = _trusted(product, labels, graph)
    chosen = trusted[:: len(trusted) // 50_000 + 1]
    is_exact = _solve_short_cuts(head, latents[chosen], labels[chosen], statics[chosen], sizes)
    coder = _Coder(Chain([trunk.codec, head]), sizes, trunk.inputs.variance)
    codec = SecondOpinion(coder.codec, sizes)
    doubtful, missed = np.inf, np.inf
    for number, steps in enumerate([] if is_exact and trunk.is_plain else ROUNDS, 1):
        batches = _Labelled(trunk, _places(labels, sizes), statics, trusted, context.device)
        schedule = Schedule(steps if trunk.is_plain else steps // 2, 8e-3 if trunk.is_plain else 1.5e-3)
        now_missed = train(coder, batches, schedule, context, f"{stage}, round {number}").losses["reconstruction"]
        labels = trunk.map(lambda frames: _labels(codec.encode(frames), sizes), context.device)
        trusted = _trusted(product, labels, graph)
        now_doubtful = len(labels) - len(trusted)
        more_agree = 0 < now_doubtful < 0.7 * doubtful
        draws_better = GOOD < now_missed < 0.8 * missed
        if not (more_agree or draws_better) or not len(trusted):
            break
        doubtful, missed = now_doubtful, now_missed
    return codec.cpu().eval(), labels


def _labels(scores: Tensor, sizes: list[int]) -> Tensor:
    return torch.stack([part.argmax(1) for part in scores[:, : sum(sizes)].split(sizes, 1)], 1)


def _trusted(product: Product, labels: np.ndarray, graph: FrameGraph) -> np.ndarray:
    """The frames all of whose transitions agree with the tables."""
    wrong = ~product.agrees(labels, graph.sources, graph.actions, graph.targets)
    return np.setdiff1d(np.arange(len(labels)), np.concatenate([graph.sources[wrong], graph.targets[wrong]]))


class _Coder(nn.Module):
    capturable = True

    def __init__(self, codec: Codec, sizes: list[int], variance: float) -> None:
        super().__init__()
        self.codec, self.sizes, self.variance = codec, sizes, variance

    def losses(self, batch: tuple[Tensor, Tensor, Tensor], progress: Tensor) -> dict[str, Tensor]:
        frames, places, statics = batch
        *scores, free = self.codec.encode(frames).split([*self.sizes, statics.shape[1]], 1)
        chances = torch.cat([score.log_softmax(1) for score in scores], 1)
        chosen = torch.zeros_like(chances).scatter_(1, places, 1.0)
        decoded = self.codec.decode(torch.cat([chosen, statics], 1))
        missed = nn.functional.mse_loss(decoded, frames.to(decoded.dtype), reduction="sum").float()
        return {
            "points": -0.1 * (chances * chosen).sum() / len(frames),
            "statics": (free - statics).square().sum() / len(frames),
            "reconstruction": missed / (len(frames) * self.variance),
        }


class _Labelled:
    """Random frames, with the places of their points among the scores, and their statics."""

    def __init__(self, trunk: Trunk, places: np.ndarray, statics: np.ndarray, trusted: np.ndarray, device: str) -> None:
        frames = trunk.inputs.frames
        self.graph: FrameGraph = trunk.inputs.graph
        self.frames = None if frames is None else as_tensor(frames).to(device)
        self.capturable = frames is not None
        self.size = 256 if frames is not None and frames.ndim == 2 else 64
        self.trusted, self.statics = torch.tensor(trusted, device=device), torch.tensor(statics, device=device).float()
        self.places = torch.tensor(places, device=device)

    def __call__(self) -> tuple[Tensor, Tensor, Tensor]:
        rows = self.trusted[torch.randint(len(self.trusted), (self.size,), device=self.trusted.device)]
        if self.frames is None:
            frames = as_tensor(self.graph.frames(rows.cpu().numpy())).to(rows.device)
        else:
            frames = self.frames.index_select(0, rows)
        return frames, self.places[rows], self.statics[rows]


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
    slopes = np.hstack(weights)
    head.encoder.start_linear(torch.tensor(slopes.T), torch.tensor(np.concatenate(offsets) - mean @ slopes))

    codes = _one_hot(labels, sizes, statics)
    gram = (codes.T @ codes).toarray()
    back = np.linalg.solve(gram + 1e-3 * np.eye(len(gram)), codes.T @ inputs)
    head.decoder.start_linear(torch.tensor(back.T), torch.tensor(mean))
    missed = np.square((codes @ back - inputs) * head.output_gain.numpy()).sum(1).mean()
    return right and missed < EXACT * latents.var(0).sum()


def _one_hot(labels: np.ndarray, sizes: list[int], statics: np.ndarray) -> csr_array:
    rows = np.repeat(np.arange(len(labels)), len(sizes))
    ones = csr_array((np.ones(labels.size), (rows, _places(labels, sizes).ravel())), (len(labels), sum(sizes)))
    return hstack([ones, csr_array(statics)], format="csr")


def _places(labels: np.ndarray, sizes: list[int]) -> np.ndarray:
    return labels + np.cumsum([0, *sizes[:-1]])
