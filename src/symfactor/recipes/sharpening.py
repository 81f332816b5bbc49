"""Training on the action loss alone, for the directions of a latent that are already nearly equivariant.

An A-VAE spends its spare dimensions on details of the sensor, and their errors drown those of the directions that
matter. Without them, and without the decoder, the same steps cut the error by an order of magnitude.
"""

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.data.frames import FrameGraph
from symfactor.discovery.latent import ClosedLatent
from symfactor.networks.codec import apply
from symfactor.networks.mlp import Perceptron
from symfactor.training import Batch, Batches, FitContext, Schedule, train, whole_graph

BATCH = 256
WIDTH = 128
ANCHOR = 0.2


def sharpen(
    closed: ClosedLatent, inputs: np.ndarray, graph: FrameGraph, steps: int, context: FitContext, stage: str
) -> np.ndarray:
    """The closed latent (F, k), corrected by a perceptron on the frames' `inputs` (F, p)."""
    root = inputs.std(0).clip(1e-6) ** 0.5
    scaled = (inputs - inputs.mean(0)) / root / np.sqrt(np.square(root).mean())
    frames = np.hstack([closed.latents, scaled]).astype(np.float32)
    with context.seeded(f"{stage} weights"):
        module = _Correction(closed, torch.from_numpy(frames[:: len(frames) // 1000 + 1]))
    batches = Batches(whole_graph(graph, frames, context.device), BATCH, share_frames=False)
    train(module, batches, Schedule(steps, 2.5 / module.width), context, stage)
    return apply(module.forward, frames, device=context.device)


class _Correction(nn.Module):
    capturable = True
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
