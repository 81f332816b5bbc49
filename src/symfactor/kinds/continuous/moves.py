"""Continuous actions as the learners need them: in units of a typical step, between the features of two frames."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.core.codecs.codec import Chain, Codec, apply, encode_frames
from symfactor.core.codecs.simple import Projection
from symfactor.core.displacements import typical_steps
from symfactor.core.statistics import evenly
from symfactor.core.training_data import TrainingData
from symfactor.data.frames import FrameGraph
from symfactor.kinds.continuous.angles import find_angles, find_headings
from symfactor.kinds.continuous.blocks import Block

MOST_CHANNELS, FEW_CHANNELS = 512, 64
"""Longer observations are not examined channel by channel, and only those of a few are searched for angles."""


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

    def missed(self, block: Block) -> np.ndarray:
        """(E, size) by how much the block's latents end beyond where the steps take them."""
        return block.latents[self.targets] - block.moved(block.latents[self.sources], self.steps @ block.rates)

    def error(self, block: Block) -> float:
        """E‖h(x') − ρ(θ) h(x)‖² / E‖h(x') − h(x)‖², the share of its change that a block misses, in its worst piece.

        It is 0 for an equivariant h and 1 or more for a useless one, however large or small the steps are.
        """
        differences = self.missed(block), block.latents[self.targets] - block.latents[self.sources]
        missed, change = (np.square(part).sum(0).reshape(block.pieces, -1).sum(1) for part in differences)
        return float((missed / change).max()) if change.all() else 1.0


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

    @cached_property
    def used(self) -> list[int]:
        """The columns that are not always 0 in the fitted moves."""
        return np.flatnonzero(self.fitted.steps.any(0)).tolist()


def motion_of(data: TrainingData) -> Motion:
    """Between the frames' principal components, or the codes of the user's networks, which take their place."""
    fitted, held, context = data.train, data.validation, data.context
    if data.networks is None:
        front = data.detailed
        codec, features = _with_circles(fitted, front.projection) or (Chain([front.projection]), front.features)
    else:
        from symfactor.kinds.continuous.autoencoding import autoencoded

        codec, features = _on_principal_axes([autoencoded(fitted, data.networks, context)], fitted)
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


def _with_circles(graph: FrameGraph, projection: Projection) -> tuple[Chain, np.ndarray] | None:
    """Where channels hold angles, features with their circles. No network could draw a jump, or dozens of turns."""
    if len(projection.shape) != 1 or projection.shape[0] > FEW_CHANNELS:
        return None
    plain, some = projection.without_axes(), evenly(len(graph.rows), 20_000)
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
    scale = np.full(codes.shape[1], np.sqrt(spreads.sum()) or 1.0)
    projection = Projection(codes.shape[1:], codes.mean(0), scale, np.ascontiguousarray(axes[:, ::-1], np.float32))
    return Chain([*stages, projection]), apply(projection.encode, codes)
