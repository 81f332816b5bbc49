"""The stages of a continuous fit that train."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.algebra.lie_blocks import Block, Free, Still
from symfactor.data.frames import FrameGraph
from symfactor.discovery.lie.checks import Fitted
from symfactor.discovery.lie.rates import refit
from symfactor.discovery.lie.space import Moves, half_whitened
from symfactor.methods.lie_blocks import DecoderLoss, EncoderLoss, row_numbers
from symfactor.methods.lie_free import FreeLoss
from symfactor.networks.codec import Chain, Codec, apply, as_tensor
from symfactor.networks.lie import LieCodec
from symfactor.networks.projection import MOST_COMPONENTS, Projection, compress, encode_frames
from symfactor.training import FitContext, Schedule, train

BATCH = 192
LEAST_SHARE = 0.02
"""A column moves a block if its typical step does this share of what the strongest column's does."""

WORTH_MORE_COMPONENTS = 0.003
LEAST_CENTRES, MOST_CENTRES = 1_000, 2_500
MOST_DECODED_FRAMES = 16_000


@dataclass(frozen=True)
class Problem:
    """A log, ready to be fitted.

    Attributes:
        front: from observations to features. `lost` is the share of their variance, other than noise, that it drops.
        features: (F, q), of unit total variance, the widest first.
        units: (n,) the log's units in a typical step of each column.
        moves: every transition, in the order of the log. `fitted` and `held` divide them.
    """

    front: Codec
    features: np.ndarray
    lost: float
    units: np.ndarray
    moves: Moves
    fitted: Moves
    held: Moves
    context: FitContext


def prepare(graph: FrameGraph, context: FitContext, networks: Codec | None) -> Problem:
    """Compress the frames, by the user's networks if there are any, and hold some transitions out."""
    front: Codec
    if networks is None:
        compressed = compress(graph, context.seed_for("compress"))
        if compressed.lost > WORTH_MORE_COMPONENTS:
            compressed = compress(graph, context.seed_for("compress"), 2 * MOST_COMPONENTS)
        front, features, lost = compressed.projection, compressed.features, compressed.lost
    else:
        front, features, lost = _autoencoded(graph, networks, context)
    actions = graph.actions
    largest = np.where(actions.any(0), np.abs(actions).max(0), 1.0)
    typical = np.sqrt(np.square(actions / largest).sum(0) / np.count_nonzero(actions, 0).clip(1))
    units = largest * np.where(typical > 0, typical, 1.0)
    moves = Moves(graph.sources, graph.targets, actions / units, graph.rows)
    fitted, held = moves.split(np.random.default_rng(context.seed_for("hold out")))
    return Problem(front, features, lost, units, moves, fitted, held, context)


def train_blocks(problem: Problem, blocks: list[Block], steps: int, stage: str) -> tuple[LieCodec, Fitted]:
    """Networks for the blocks, and the blocks with those networks' latents and the rates that suit them."""
    context, fitted, features = problem.context, problem.fitted, torch.from_numpy(problem.features)
    frames = np.random.default_rng(0).permutation(np.union1d(fitted.sources, fitted.targets))[:MOST_DECODED_FRAMES]
    kinds, sizes = [block.kind for block in blocks], [block.size for block in blocks]
    # The more components the frames need, the finer their detail.
    centres = min(1 + len(frames) // 2, int(np.clip(5 * features.shape[1], LEAST_CENTRES, MOST_CENTRES)))
    with context.seeded(f"{stage}: networks"):
        codec = LieCodec(features.shape[1], kinds, sizes, centres)
    codec.half_whiten(features)

    loss = EncoderLoss(codec, features[:, : codec.inputs], blocks, fitted.sources, fitted.targets, fitted.steps)
    _train(loss, len(fitted), Schedule(steps, 5e-3), context, f"{stage}: encoder")
    latents = apply(codec.encode, problem.features)
    parts = np.split(latents.astype(float), np.cumsum(sizes)[:-1], 1)
    blocks = [
        b.with_rates(rates).with_latents(part) for b, rates, part in zip(blocks, loss.rates(), parts, strict=True)
    ]
    blocks = [
        block if isinstance(block, Free | Still) else refit(block, fitted[:8000], LEAST_SHARE) for block in blocks
    ]

    coded = torch.from_numpy(latents)
    decoding = DecoderLoss(codec, coded[frames], features[frames])
    _train(decoding, len(frames), Schedule(steps * 2 // 3, 1e-2), context, f"{stage}: decoder")
    held = problem.held.targets[:3000]
    codec.solve_details(coded[frames], features[frames], coded[held], features[held])
    widest = (len(codec.reading),)
    return codec, Fitted(
        blocks, problem.features, lambda x: apply(codec.encode, x), lambda z: apply(codec.decode, z, widest)
    )


def with_free_block(problem: Problem, known: list[Block], size: int, steps: int) -> list[Block] | None:
    """The known blocks with `size` new numbers, if those complete the state and the actions move them linearly."""
    context, fitted, held, stage = problem.context, problem.fitted, problem.held, f"generators for {size} more"
    with context.seeded(f"{stage}: networks"):
        ends = np.stack([fitted.sources, fitted.targets])
        loss = FreeLoss(size, half_whitened(problem.features[:, :64]), known, ends, fitted.steps)
    _train(loss, len(fitted), Schedule(steps, 5e-3, rates={"entries": 2e-2}), context, stage)
    free, *others = loss.blocks()
    gain = held.gain(free.latents[:, :size], free.predicted(held.sources, held.steps)[:, :size])
    return [free, *others] if gain > 0.9 and loss.unexplained(held.targets) < 0.1 else None


def _train(loss: nn.Module, rows: int, schedule: Schedule, context: FitContext, stage: str) -> None:
    train(loss, row_numbers(rows, BATCH, context.device), schedule, context, stage)
    loss.cpu()


class _Autoencoding(nn.Module):
    def __init__(self, networks: Codec, variance: float) -> None:
        super().__init__()
        self.networks, self.variance = networks, variance

    def losses(self, frames: Tensor, progress: Tensor) -> dict[str, Tensor]:
        missed = self.networks.decode(self.networks.encode(frames)) - frames
        return {"reconstruction": missed.square().sum() / (len(frames) * self.variance)}


def _autoencoded(graph: FrameGraph, networks: Codec, context: FitContext) -> tuple[Codec, np.ndarray, float]:
    """The user's networks, trained to give the frames back, then their code's principal axes."""

    def some_frames() -> Tensor:
        return as_tensor(graph.frames(torch.randint(graph.frame_count, (64,)).numpy())).to(context.device)

    sample = graph.frames(np.linspace(0, graph.frame_count - 1, 256).astype(int))
    loss = _Autoencoding(networks, float(sample.var(0, dtype=float).sum()) or 1.0)
    train(loss, some_frames, Schedule(3_000), context, "your networks")
    with torch.no_grad():
        lost = float(loss.cpu().losses(as_tensor(sample), torch.ones(()))["reconstruction"])
    codes = encode_frames(networks, graph).astype(float)
    spreads, axes = np.linalg.eigh(np.atleast_2d(np.cov(codes.T)))
    projection = Projection(codes.shape[1:], codes.shape[1])
    projection.mean, projection.axes = torch.tensor(codes.mean(0)), torch.tensor(axes[:, ::-1].copy()).float()
    projection.scale.fill_(np.sqrt(spreads.sum()) or 1.0)
    return Chain([networks, projection]), apply(projection.encode, codes), lost
