"""Measuring a finished model on every transition of the log. All errors are shares of a variance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from symfactor.data.frames import FrameGraph, chunks
from symfactor.dynamics import FiniteDynamics
from symfactor.networks.codec import Codec, as_tensor
from symfactor.networks.projection import Projection, encode_frames
from symfactor.record import Check
from symfactor.structure import Factor
from symfactor.training.context import FitContext

EDGES_AT_ONCE = 100_000
DRAWN_FRAMES, DRAWN_VALUES = 2000, 10**6
EQUIVARIANCE = 1e-3
WORST_ROW = 0.25
"""Half the distance between the closest two states, squared, in units of that distance."""


@dataclass(frozen=True)
class Measured:
    """Squared errors in the latent for each of the graph's E transitions, and in frames of unit total variance.

    Attributes:
        equivariance: ‖A_g h(x) − h(x')‖².
        leak: how far the action moved the dimensions outside its own block.
        reconstruction: the decoder's error, for every frame of a small log and a spread of those of a large one.
        latents: (n, d) those of the graph's first frames.
    """

    graph: FrameGraph
    equivariance: np.ndarray
    leak: np.ndarray
    reconstruction: np.ndarray
    latents: np.ndarray

    def checks(self, gap: float) -> list[Check]:
        """The checks in the latent, where `gap` is the distance between the closest two states."""
        variance = float(self.latents.var(0).sum()) or 1.0
        return [
            Check("equivariance error", float(self.equivariance.mean()) / variance, EQUIVARIANCE),
            Check("worst equivariance error", float(self.equivariance.max()) / max(gap**2, 1e-30), WORST_ROW),
            Check("movement of other blocks", float(self.leak.mean()) / variance, EQUIVARIANCE),
        ]

    def revised(self, edges: np.ndarray, again: "Measured") -> "Measured":
        """With the errors of these transitions taken from a later measurement of them alone."""
        equivariance, leak = self.equivariance.copy(), self.leak.copy()
        equivariance[edges], leak[edges] = again.equivariance, again.leak
        return replace(self, equivariance=equivariance, leak=leak)

    def worst_rows(self, errors: np.ndarray, limit: float) -> tuple[list[int], list[int]]:
        """The rows of the few largest errors (E,) above the limit, and the actions of all above it."""
        above = np.flatnonzero(errors > limit)
        worst = above[np.argsort(-errors[above], kind="stable")[:4]]
        return self.graph.rows[worst].tolist(), np.unique(self.graph.actions[above]).tolist()


def measure(
    codec: Codec,
    dynamics: FiniteDynamics,
    factors: Sequence[Factor],
    graph: FrameGraph,
    units: Projection,
    context: FitContext,
) -> Measured:
    """Read the log once, a part at a time. `units` says how frames are scaled to unit variance."""
    outside = np.ones(dynamics.matrices.shape[:2], bool)
    for factor in factors:
        outside[dynamics.positions(factor.actions)[:, None], factor.dims] = False
    results, first_latents = [], None
    total = len(graph.rows)
    size = total if graph.frame_count <= 2 * EDGES_AT_ONCE else EDGES_AT_ONCE
    for start in range(0, total, size):
        context.progress("Checking every transition", start, total)
        part = graph.subgraph(np.arange(start, min(start + size, total)))
        latents = encode_frames(codec.to(context.device).eval(), part, context.device).astype(np.float64)
        first_latents = latents if first_latents is None else first_latents
        all_actions = part.actions
        for edges in chunks(len(part.rows), latents.shape[1:]):
            sources, actions, targets = part.sources[edges], all_actions[edges], part.targets[edges]
            before, after = latents[sources], latents[targets]
            missed = np.square(dynamics.step(before, actions) - after).sum(1)
            leaked = (np.square(after - before) * outside[actions]).sum(1)
            results.append(np.stack([missed, leaked]))
    assert first_latents is not None
    equivariance, leak = np.hstack(results)
    reconstruction = _reconstruction(codec, graph, units, context.device)
    codec.cpu()
    return Measured(graph, equivariance, leak, reconstruction, first_latents)


@torch.no_grad()
def _reconstruction(codec: Codec, graph: FrameGraph, units: Projection, device: str) -> np.ndarray:
    stride = graph.frame_count // max(DRAWN_FRAMES, DRAWN_VALUES // len(units.scale)) + 1
    errors, scale = [], units.scale.to(device)
    for frames in replace(graph, places=graph.places[::stride]).frame_chunks():
        observed = as_tensor(frames).to(device)
        decoded = codec.decode(codec.encode(observed))
        missed = ((decoded if decoded.is_floating_point() else decoded.float()) - observed).flatten(1)
        errors.append(torch.linalg.vector_norm(missed.div_(scale.to(missed.dtype)), dim=1).square().cpu().numpy())
    return np.concatenate(errors)
