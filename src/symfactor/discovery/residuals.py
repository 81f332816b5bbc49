"""Injectivity without a table: what the decoder leaves of a frame must be small, or else be noise."""

from collections.abc import Sequence

import numpy as np
import torch

from symfactor.data.frames import FrameGraph, distinct
from symfactor.discovery.noise import hides_structure, is_noise_free
from symfactor.discovery.states import ROUNDING
from symfactor.networks.codec import Codec, as_tensor
from symfactor.networks.projection import Projection
from symfactor.structure import quoted

SAMPLE_VALUES = 3 * 10**7
ROWS_AN_ACTION = 500


class Residuals:
    """What a codec misses of both frames of a sample of each action's transitions, as shares of unit variance."""

    def __init__(self, codec: Codec, graph: FrameGraph, units: Projection) -> None:
        self.labels, actions = graph.data.labels, graph.actions
        rows = int(np.clip(SAMPLE_VALUES // (len(self.labels) * len(units.mean)), 20, ROWS_AN_ACTION))
        self.before, self.after, self.steps = list[np.ndarray](), list[np.ndarray](), list[float]()
        for action in range(len(self.labels)):
            edges = np.flatnonzero(actions == action)
            edges = edges[np.linspace(0, len(edges) - 1, min(rows, len(edges))).astype(int)]
            first, second = (as_tensor(graph.frames(ends[edges])) for ends in (graph.sources, graph.targets))
            with torch.no_grad():
                for kept, frames in ((self.before, first), (self.after, second)):
                    kept.append(
                        (units.standardise(frames) - units.standardise(codec.decode(codec.encode(frames)))).numpy()
                    )
            self.steps.append(float((units.standardise(second) - units.standardise(first)).square().sum(1).mean()))

    def structured_share(self) -> float:
        """The share of variance in the residuals that carries over a transition, as it is or turned by the action."""
        carried = np.mean([np.einsum("ij,ij->", a, b) / len(a) for a, b in zip(self.before, self.after, strict=True)])
        turned = []
        for before, after in zip(self.before, self.after, strict=True):
            products = ((before @ before.T) * (after @ after.T))[np.triu_indices(len(before), 1)]
            # Two standard errors are taken off, as the mean of noise alone would pass for a signal under the root.
            turned.append((products.sum() - 2 * np.linalg.norm(products)) / max(1, len(products)))
        return max(abs(float(carried)), float(np.sqrt(max(0, np.mean(turned)))))

    def doubts_about(self, idle: Sequence[int]) -> list[str]:
        """An action that moves no block may change a frame by fresh noise only, and by as much as noise does."""
        others = [action for action in range(len(self.labels)) if action not in idle]
        noise = [np.square(self.after[a] - self.before[a]).sum(1).mean() for a in others]
        size = [np.square(self.before[a]).sum(1).mean() for a in others]
        is_noise = bool(others) and min(noise) > min(size)
        moving = [
            self.labels[action]
            for action in idle
            if self.steps[action] > ROUNDING**2 and not (is_noise and 0.6 < self.steps[action] / min(noise) < 1.25)
        ]
        return [f"{quoted(moving)} change the observation in a way that the model has not learnt."] if moving else []


def merges_states(features: np.ndarray, labels: np.ndarray, graph: FrameGraph) -> bool:
    """Whether frames (F, p) that were given the same labels (F, K) differ by more than noise."""
    first, states, _ = distinct(labels @ np.random.default_rng(0).integers(2**63, size=labels.shape[1]))
    if is_noise_free(graph):
        # A misread frame may land on another's state now and then. A missed factor does that nearly every time.
        merged = (np.linalg.norm(features - features[first[states]], axis=1) > ROUNDING).sum()
        returns = (np.bincount(graph.targets) - 1).clip(0).sum()
        return bool(merged > 0.02 * returns)
    return hides_structure(features, states, graph)
