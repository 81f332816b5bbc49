"""Reading pictures of states that the log never showed, where each factor was seen with other values of the rest.

Principal components cannot: a red disc in a corner shares no pixel with a green one there. The strongest responses of
random filters, by row, by column or anywhere, do. Each factor takes those that best read the states left out in turn.
"""

import numpy as np
import torch

from symfactor.core.training_data import TrainingData
from symfactor.training.device import seeded
from symfactor.training.networks.network import Learned, as_tensor, infer
from symfactor.training.networks.profiles import Profiles

MOST_FRAMES, FRAMES_A_STATE = 1000, 4
CHANNELS = (32, 96)
RIDGE = 3e-3


def profile_reader(data: TrainingData, states: np.ndarray, labels: np.ndarray, sizes: list[int]) -> Learned | None:
    """Pictures to scores (N, Σ sizes), from frames with `states` (F,) and `labels` (F, K + 1).

    None where the principal components read new combinations as well.
    """
    shape, rng = data.train.shape, data.context.rng("combinations")
    order = rng.permutation(len(states))
    order = order[np.argsort(rng.permutation(states.max() + 1)[states[order]], kind="stable")]
    earlier = np.append(np.full(FRAMES_A_STATE, -1), states[order])[: len(order)]
    chosen = np.sort(order[states[order] != earlier][:MOST_FRAMES])
    states, targets = states[chosen], [np.eye(size)[own] for size, own in zip(sizes, labels[chosen].T, strict=True)]
    if not (by_components := sum(_Ridge(data.features[chosen], states).misses(own)[0] for own in targets)):
        return None
    frames = data.train.frames(chosen)
    with seeded(data.context, "combinations"):
        reader = Profiles(shape, sum(sizes), CHANNELS).standardised(as_tensor(frames[:: len(frames) // 128 + 1]))
    profiles = infer(reader.profiles, frames, (16, *shape)).astype(float)
    ridges = [(own, _Ridge(profiles[:, :, own].reshape(len(frames), -1), states)) for own in reader.parts]
    weights, offsets, misses = [], [], 0
    for target in targets:
        own, ridge = min(ridges, key=lambda pair: pair[1].misses(target))
        slopes, offset = ridge.solve(target)
        weights.append(np.zeros((target.shape[1], *profiles.shape[1:])))
        weights[-1][:, :, own] = slopes.T.reshape(target.shape[1], profiles.shape[1], -1)
        offsets.append(offset)
        misses += ridge.misses(target)[0]
    weight, bias = np.concatenate(weights).reshape(sum(sizes), -1), np.concatenate(offsets)
    reader.head.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return Learned(reader) if misses < by_components else None


class _Ridge:
    """Regression on features (N, p) of frames with these `states` (N,)."""

    def __init__(self, features: np.ndarray, states: np.ndarray) -> None:
        self.mean = features.mean(0, dtype=np.float64)
        self.scale = np.square(features - self.mean).sum(1).mean() ** 0.5 or 1.0
        self.features = (features - self.mean) / self.scale
        self.inverse = np.linalg.inv(self.features @ self.features.T + 1 + RIDGE * np.eye(len(features)))
        self.leaving_out = np.linalg.inv(self.inverse * (states[:, None] == states)) @ self.inverse

    def misses(self, targets: np.ndarray) -> tuple[int, float]:
        """For one-hot targets (N, n), each read without its own state: how many are wrong, and the squared error."""
        errors = self.leaving_out @ targets
        return int(((targets - errors).argmax(1) != targets.argmax(1)).sum()), float(np.square(errors).sum())

    def solve(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slopes (p, n) and the offsets (n,)."""
        duals = self.inverse @ targets
        slopes = self.features.T @ duals / self.scale
        return slopes, duals.sum(0) - self.mean @ slopes
