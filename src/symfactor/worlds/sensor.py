"""A random nonlinear sensor, which mixes every factor into every channel."""

from collections.abc import Sequence

import numpy as np

from symfactor.worlds.components import Component
from symfactor.worlds.recording import Render


class Sensor:
    """A seeded network of two tanh layers, from features (N, inputs) of about unit variance to float32 readings."""

    def __init__(self, inputs: int, seed: int = 0) -> None:
        outputs = max(32, 2 * inputs)
        rng = np.random.default_rng([seed, 2])
        self.layers = [
            (gain * rng.standard_normal((before, after)) / np.sqrt(before), 0.3 * rng.standard_normal(after))
            for before, after, gain in ((inputs, 2 * outputs, 1.0), (2 * outputs, outputs, 1.5))
        ]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        # In float64, so that a state's reading rounds to the same float32 in whichever batch it stands.
        values = np.asarray(features, np.float64)
        for weights, biases in self.layers:
            values = np.tanh(values @ weights + biases)
        return values.astype(np.float32)


def sensor_for(components: Sequence[Component], seed: int = 0) -> Render:
    """Readings of the components' points. Each component weighs the same, however many features it has."""
    inputs = sum(component.features.shape[1] for component in components)
    centred = [component.features - component.features.mean(axis=0) for component in components]
    scaled = [part * np.sqrt(inputs / len(centred) / (part.var(axis=0).sum() or 1)) for part in centred]
    sensor = Sensor(inputs, seed)
    return lambda factors: sensor(np.hstack([part[points] for part, points in zip(scaled, factors.T, strict=True)]))
