"""The training frames, sorted into states."""

from dataclasses import dataclass

import numpy as np

from symfactor.core.codecs.codec import Codec
from symfactor.core.training_data import TrainingData

LEAST_NOISY_FRAMES = 50


@dataclass(frozen=True, eq=False)
class View:
    """The `features` (F, k) of what the actions control, and the `encoder` that takes an observation to them."""

    encoder: Codec
    features: np.ndarray
    is_trained: bool = False


@dataclass(frozen=True, eq=False)
class States:
    """Each frame's state (F,).

    Attributes:
        noisy: whether frames of one state differ by more than rounding.
        is_clear: whether any state lies well apart from all others, so that no frame was put with the wrong one.
        noise_spans_a_step: whether frames of one state differ as much as an action changes a frame.
        view: set if the states are those of the controlled part alone.
    """

    states: np.ndarray
    noisy: bool = False
    is_clear: bool = True
    noise_spans_a_step: bool = False
    view: View | None = None

    @property
    def sorts_frames(self) -> bool:
        """Whether the states gather different frames, and do so clearly."""
        return self.is_clear and int(self.states.max()) + 1 < len(self.states)

    @property
    def is_short(self) -> bool:
        return len(self.states) < LEAST_NOISY_FRAMES

    def may_merge_neighbours(self, data: TrainingData) -> bool:
        """Whether neighbouring states may have passed for noisy frames of one, so that the table convicts nothing."""
        return self.noisy and not data.noise_free and (self.is_short or self.noise_spans_a_step)
