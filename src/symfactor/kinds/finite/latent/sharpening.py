"""Training on the action loss alone, for the directions of a latent that are already nearly equivariant.

An A-VAE spends its spare dimensions on details of the sensor, and their errors drown those of the directions that
matter. Without them, and without the decoder, the same steps cut the error by an order of magnitude.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.core.clock import is_late
from symfactor.data.frames import FrameGraph
from symfactor.kinds.finite.latent.blocking import TOLERANCES, Blocking
from symfactor.kinds.finite.latent.closure import FEW_DIRECTIONS, GOOD, ClosedLatent, best_directions, closed_latent
from symfactor.training import Batch, Batches, FitContext, Schedule, train, whole_graph
from symfactor.training.device import device_of, seeded
from symfactor.training.networks.mlp import Perceptron
from symfactor.training.networks.network import infer

BATCH = 256
WIDTH = 128
ANCHOR = 0.2
ROUNDS = (1500, 2000, 4000)
MOST_MOVED, MOST_DIRECTIONS, MOST_ERROR = 0.15, 12, 0.25
"""For a direction of one part's own: the mean square by which other parts move it, how many, and the share missed."""


def sharpened(
    latents: np.ndarray, inputs: np.ndarray, graph: FrameGraph, context: FitContext, name: str, *, raw: bool
) -> Iterator[np.ndarray]:
    """The latents (F, d) after each round, for as long as their errors fall. `raw` ones were never trained."""
    error = np.inf
    for number, steps in enumerate(ROUNDS, 1):
        closed = best_directions(latents, graph)
        if raw and number == 1 and not 0 < closed.dim <= FEW_DIRECTIONS:
            own = own_directions(latents, graph)
            closed = own if own and own.dim and not 0 < closed.dim < 2 * own.dim else closed
        error, last_error = np.trace(closed.errors) / max(1, closed.dim), error
        if not 1e-5 < error < 0.75 * last_error or is_late():
            return
        latents = _sharpen(closed, inputs, graph, steps, context, f"Step 1, sharpening {name}, round {number}")
        yield latents


def own_directions(latents: np.ndarray, graph: FrameGraph) -> ClosedLatent | None:
    """The directions of the latents (F, d) that one part of the actions moves nearly alone, or that none moves.

    This is a start where no directions are closed under the actions, as when objects hide one another. It needs no
    matrix to fit well: it is an eigenproblem on how far the other actions move each direction.
    """
    whole = closed_latent(latents, graph, np.inf)
    parts = Blocking(whole, TOLERANCES[0]).partition(commutation=False)
    if len(parts) < 2:
        return None
    steps, actions = whole.latents[graph.targets] - whole.latents[graph.sources], graph.actions
    moves = [own.T.astype(np.float64) @ own / max(1, len(own)) for own in (steps[np.isin(actions, p)] for p in parts)]
    total = np.sum(moves, 0)
    sizes, axes = np.linalg.eigh(total / len(parts))
    directions, moving = [axes[:, sizes < GOOD]], axes[:, sizes >= GOOD]
    for own in moves:
        sizes, axes = np.linalg.eigh(moving.T @ (total - own) @ moving / (len(parts) - 1))
        sizes = sizes[: MOST_DIRECTIONS + 1].clip(GOOD)
        gaps = np.where(sizes[:-1] < MOST_MOVED, sizes[1:] / sizes[:-1], 0)
        directions.append(moving @ axes[:, : gaps.argmax() + 1 if gaps.any() else 0])
    return closed_latent(whole.latents @ np.hstack(directions).astype(whole.latents.dtype), graph, MOST_ERROR)


def _sharpen(
    closed: ClosedLatent, inputs: np.ndarray, graph: FrameGraph, steps: int, context: FitContext, stage: str
) -> np.ndarray:
    """The closed latent (F, k), corrected by a perceptron on the frames' `inputs` (F, p)."""
    root = inputs.std(0).clip(1e-6) ** 0.5
    scaled = (inputs - inputs.mean(0)) / root / np.sqrt(np.square(root).mean())
    frames = np.hstack([closed.latents, scaled]).astype(np.float32)
    with seeded(context, f"{stage} weights"):
        module = _Correction(closed, torch.from_numpy(frames[:: len(frames) // 1000 + 1]))
    batches = Batches(whole_graph(graph, frames, device_of(context)), BATCH, share_frames=False)
    train(module, batches, Schedule(steps, 2.5 / module.width), context, stage)
    return infer(module.forward, frames, device=device_of(context))


class _Correction(nn.Module):
    matrices: Tensor

    def __init__(self, closed: ClosedLatent, sample: Tensor) -> None:
        super().__init__()
        inputs = sample.shape[1]
        self.dim, self.width = closed.dim, max(WIDTH, min(4 * closed.dim, 2 * WIDTH))
        self.network = Perceptron(inputs, closed.dim, self.width, 2)
        self.network.start_linear(torch.eye(closed.dim, inputs), torch.zeros(closed.dim), sample)
        self.register_buffer("matrices", torch.tensor(closed.matrices, dtype=torch.float32))

    def forward(self, frames: Tensor) -> Tensor:
        return self.network(frames)

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        latents, start = self.network(batch.frames), batch.frames[:, : self.dim]
        lifted = nn.functional.pad(latents, (0, 1), value=1.0)
        moved = torch.bmm(self.matrices[batch.actions], lifted[batch.sources, :, None])[:, :-1, 0]
        missed = moved - latents[batch.targets]
        # Only the correction's linear part is held down: that alone stops a collapse, and asks for no old error back.
        overlap = start.T @ (latents - start) / len(start)
        return {"action": missed.square().sum(1).mean(), "anchor": ANCHOR * overlap.square().sum()}
