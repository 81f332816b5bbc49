"""Two usual ways to the controlled states, for comparison. Both are told how many there are, and find no group."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.core.codecs.codec import Chain, apply
from symfactor.core.compression import compress
from symfactor.core.preparation import COMPONENTS
from symfactor.data.frames import frame_graph
from symfactor.data.transitions import Transitions
from symfactor.training import Batch, FitContext, Schedule, train
from symfactor.training.device import device_of, seeded
from symfactor.training.inputs import Inputs
from symfactor.training.networks.mlp import Perceptron
from symfactor.training.networks.network import Learned, Network, infer

HORIZON, LATENT_DIM, WALKS, STEPS = 5, 16, 48, 3000
HIDDEN, RATE = 128, 5e-3
LATENT_NOISE, SHRINKING = 0.1, 1e-3
"""Together they are the bottleneck: only what names the action is worth its size above the noise."""

Clusterer = Callable[[np.ndarray], np.ndarray]
"""Observations (N, …) to clusters (N,)."""


def pca_k_means(data: Transitions, states: int, context: FitContext) -> Clusterer:
    compressed = compress(frame_graph(data), context.seed, COMPONENTS)
    return _k_means(compressed.projection.encode, compressed.features, states, context)


def multi_step_inverse(data: Transitions, states: int, context: FitContext) -> Clusterer:
    """After AC-State (Lamb et al., arXiv:2207.08229), on principal components, with k-means for its codebook."""
    graph = frame_graph(data)
    compressed = compress(graph, context.seed, COMPONENTS)
    inputs = Inputs.of_features(graph, compressed, HIDDEN)
    with seeded(context, "inverse weights"):
        encoder = inputs.networks(LATENT_DIM)
        model = _MultiStepInverse(encoder, len(data.labels))
    batches = inputs.batches(WALKS, HORIZON, device_of(context))
    train(model, batches, Schedule(STEPS, RATE), context, "inverse")
    codec = Chain([compressed.projection, Learned.of(encoder)])
    return _k_means(codec.encode, infer(encoder.cpu().encode, compressed.features), states, context)


class _MultiStepInverse(nn.Module):
    """Names the first action from the latents of frames t and t + k, and k. A penalty keeps the latent small."""

    def __init__(self, encoder: Network, actions: int) -> None:
        super().__init__()
        self.encoder, self.head = encoder, Perceptron(2 * LATENT_DIM + HORIZON, actions, HIDDEN, 2)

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


def _k_means(
    encode: Callable[[np.ndarray], np.ndarray], points: np.ndarray, states: int, context: FitContext
) -> Clusterer:
    from sklearn.cluster import KMeans

    means = KMeans(states, n_init=4, random_state=context.seed).fit(points)
    return lambda observations: means.predict(apply(encode, observations))
