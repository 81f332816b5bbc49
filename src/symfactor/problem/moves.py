"""Continuous actions as the strategies need them: in units of a typical step, between the features of two frames."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.data.frames import FrameGraph
from symfactor.networks.codec import Chain, Codec, apply, as_tensor
from symfactor.networks.projection import Compressed, Projection, encode_frames
from symfactor.problem.angles import find_angles, find_headings
from symfactor.training import FitContext, Schedule, train

MOST_CHANNELS, ANGLE_ROWS = 64, 20_000
"""Longer observations are not searched for angles."""


@dataclass(frozen=True)
class Moves:
    """E transitions: frame numbers (E,), displacements (E, n) in typical steps, and rows (E,) of the log."""

    sources: np.ndarray
    targets: np.ndarray
    steps: np.ndarray
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, which: np.ndarray | slice) -> "Moves":
        return Moves(self.sources[which], self.targets[which], self.steps[which], self.rows[which])

    def gain(self, values: np.ndarray, predicted: np.ndarray) -> float:
        """The share of the change in a function's values (F, …) that a prediction (E, …) of the targets explains."""
        missed = np.square(np.abs(values[self.targets] - predicted)).sum()
        change = np.square(np.abs(values[self.targets] - values[self.sources])).sum()
        return float(1 - missed / change) if change > 0 else 0.0


@dataclass(frozen=True)
class Motion:
    """The training transitions, `fitted`, and those for validation, `held`, each shuffled. `moves` holds both.

    Attributes:
        front: from observations to features.
        features: (F, q) for the frames of both, of unit total variance, the widest first.
        units: (n,) the log's units in a typical step of each column.
    """

    front: Codec
    features: np.ndarray
    units: np.ndarray
    moves: Moves
    fitted: Moves
    held: Moves


def motion(fitted: FrameGraph, held: FrameGraph, front: Compressed | Codec, context: FitContext) -> Motion:
    """`front` is the principal components of the fitted frames, or the user's networks, which take their place."""
    if isinstance(front, Compressed):
        codec, features = _with_circles(fitted, front.projection) or (Chain([front.projection]), front.features)
    else:
        codec, features = _autoencoded(fitted, front, context)
    units, offset = typical_steps(fitted.actions), fitted.frame_count
    moves = Moves(
        np.concatenate([fitted.sources, offset + held.sources]),
        np.concatenate([fitted.targets, offset + held.targets]),
        np.concatenate([fitted.actions, held.actions]) / units,
        np.concatenate([fitted.rows, held.rows]),
    )
    order = context.rng("moves").permutation(len(moves))
    parts = moves[order[order < len(fitted.rows)]], moves[order[order >= len(fitted.rows)]]
    return Motion(codec, np.concatenate([features, encode_frames(codec, held)]), units, moves, *parts)


def typical_steps(actions: np.ndarray) -> np.ndarray:
    """(n,) the root mean square of each column of the displacements (E, n), where it is not 0."""
    largest = np.where(actions.any(0), np.abs(actions).max(0), 1.0)
    typical = np.sqrt(np.square(actions / largest).sum(0) / np.count_nonzero(actions, 0).clip(1))
    return largest * np.where(typical > 0, typical, 1.0)


class _Autoencoding(nn.Module):
    def __init__(self, networks: Codec, variance: float) -> None:
        super().__init__()
        self.networks, self.variance = networks, variance

    def losses(self, frames: Tensor, progress: Tensor) -> dict[str, Tensor]:
        missed = self.networks.decode(self.networks.encode(frames)) - frames
        return {"reconstruction": missed.square().sum() / (len(frames) * self.variance)}


def _autoencoded(graph: FrameGraph, networks: Codec, context: FitContext) -> tuple[Chain, np.ndarray]:
    """The user's networks, trained to give the frames back, then their code's principal axes."""

    def some_frames() -> Tensor:
        return as_tensor(graph.frames(torch.randint(graph.frame_count, (64,)).numpy())).to(context.device)

    sample = graph.frames(np.linspace(0, graph.frame_count - 1, 256).astype(int))
    loss = _Autoencoding(networks, float(sample.var(0, dtype=float).sum()) or 1.0)
    train(loss, some_frames, Schedule(3_000), context, "Training your networks")
    return _on_principal_axes([networks.cpu()], graph)


def _with_circles(graph: FrameGraph, projection: Projection) -> tuple[Chain, np.ndarray] | None:
    """Where channels hold angles, features with their circles. No network could draw a jump, or dozens of turns."""
    if len(projection.shape) != 1 or projection.shape[0] > MOST_CHANNELS:
        return None
    plain, some = Projection(projection.shape, None), slice(None, None, len(graph.rows) // ANGLE_ROWS + 1)
    plain.mean, plain.scale = projection.mean, projection.scale
    before, after = (apply(plain.encode, graph.frames(ends[some])) for ends in (graph.sources, graph.targets))
    steps, stages = graph.actions[some] / typical_steps(graph.actions), list[Codec]()
    for find in (find_angles, find_headings):
        if (stage := find(before, after, steps)) is not None:
            stages.append(stage)
            before, after = apply(stage.encode, before), apply(stage.encode, after)
    return _on_principal_axes([plain, *stages], graph) if stages else None


def _on_principal_axes(stages: list[Codec], graph: FrameGraph) -> tuple[Chain, np.ndarray]:
    """The stages and then a turn onto the principal axes of their code, with the graph's features (F, q)."""
    codes = encode_frames(Chain(stages), graph).astype(float)
    spreads, axes = np.linalg.eigh(np.atleast_2d(np.cov(codes.T)))
    projection = Projection(codes.shape[1:], codes.shape[1])
    projection.mean, projection.axes = torch.tensor(codes.mean(0)), torch.tensor(axes[:, ::-1].copy()).float()
    projection.scale.fill_(np.sqrt(spreads.sum()) or 1.0)
    return Chain([*stages, projection]), apply(projection.encode, codes)
