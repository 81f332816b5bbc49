"""Two usual ways to the controlled states, for comparison. Both are told how many there are, and find no group."""

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn

from symfactor.core.codecs.codec import apply
from symfactor.core.compression import compress
from symfactor.core.preparation import COMPONENTS
from symfactor.data.frames import frame_graph
from symfactor.data.transitions import Transitions
from symfactor.training import Batch, FitContext, Schedule, train
from symfactor.training.device import device_of, seeded
from symfactor.training.inputs import HIDDEN_WIDTH, Inputs
from symfactor.training.networks.mlp import Perceptron
from symfactor.training.networks.network import Network, infer

HORIZON, LATENT_DIM, WALKS, STEPS = 5, 16, 48, 3000
RATE = 5e-3
LATENT_NOISE, SHRINKING = 0.1, 1e-3
"""Together they are the bottleneck: only what names the action is worth its size above the noise."""


def k_means_states(
    data: Transitions, frames: np.ndarray, states: int, context: FitContext, *, inverse_model: bool
) -> np.ndarray:
    """The clusters (N,) of new frames (N, …), among the log's principal components or an inverse model's latents."""
    graph = frame_graph(data)
    compressed = compress(graph, context.seed, COMPONENTS)
    logged, new = compressed.features, apply(compressed.projection.encode, frames)
    if inverse_model:
        inputs = Inputs.of_features(graph, compressed)
        with seeded(context, "inverse weights"):
            model = _MultiStepInverse(inputs.networks(LATENT_DIM), len(data.labels))
        train(model, inputs.batches(WALKS, HORIZON, device_of(context)), Schedule(STEPS, RATE), context, "inverse")
        logged, new = (infer(model.cpu().encoder.encode, features) for features in (logged, new))
    return KMeans(states, n_init=4, random_state=context.seed).fit(logged).predict(new)


class _MultiStepInverse(nn.Module):
    """After AC-State (Lamb et al., arXiv:2207.08229): names the first action from k and frames t and t + k."""

    def __init__(self, encoder: Network, actions: int) -> None:
        super().__init__()
        self.encoder, self.head = encoder, Perceptron(2 * LATENT_DIM + HORIZON, actions, HIDDEN_WIDTH, 2)

    def losses(self, batch: Batch, progress: Tensor) -> dict[str, Tensor]:
        latents, (sources, actions, _, _) = self.encoder.encode(batch.frames), next(batch.steps())
        noisy = latents + LATENT_NOISE * torch.randn_like(latents)
        is_unbroken = torch.ones_like(sources, dtype=torch.bool)
        loss = latents.new_zeros(())
        for gap, (_, _, targets, follows) in zip(torch.eye(HORIZON).to(latents), batch.steps(), strict=True):
            is_unbroken = is_unbroken & (follows | (gap[0] > 0))
            scores = self.head(torch.column_stack([noisy[sources], noisy[targets], gap.expand(len(sources), -1)]))
            loss = loss + (nn.functional.cross_entropy(scores, actions, reduction="none") * is_unbroken).mean()
        return {"action": loss / HORIZON, "size": SHRINKING * latents.square().sum(1).mean()}
