"""All that a learner receives. It holds no test row."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from symfactor.algebra.decomposition import Partition
from symfactor.core.compression import MOST_COMPONENTS, Compressed, compress
from symfactor.core.context import FitContext
from symfactor.core.states.noise import violations_beyond_noise
from symfactor.core.transition_table import BijectionViolation
from symfactor.data.frames import FrameGraph
from symfactor.data.images import is_image
from symfactor.structure import Label

Shared = TypeVar("Shared")

MOST_LOST = 0.005
"""The share of variance, noise aside, that principal components may lose and still draw the frames."""


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Learners fit to `train`, and may tune on `validation`.

    Attributes:
        compressed: the principal components of the training frames.
        noise_free: whether frames, and outcomes, repeat exactly.
        is_table: whether they repeat so often that only transitions that close a cycle are held out.
        is_thinned: whether the log has more frames than any learner reads.
        groups, networks: the user's, if they gave any. The networks are a torch module.
        earlier: the first rows of a log whose frames repeat, unbroken. What is learnt from them is judged by the last.
    """

    train: FrameGraph
    validation: FrameGraph
    compressed: Compressed
    noise_free: bool
    is_table: bool
    is_thinned: bool
    groups: Partition | None
    networks: Any
    context: FitContext
    earlier: FrameGraph | None = None
    _made: dict[Any, Any] = field(default_factory=dict, repr=False)

    @property
    def labels(self) -> list[Label]:
        return self.train.labels

    @property
    def continuous(self) -> bool:
        return self.train.continuous

    @property
    def features(self) -> np.ndarray:
        """(F, p) for the training frames."""
        return self.compressed.features

    @cached_property
    def detailed(self) -> Compressed:
        """With more components, if the first ones are too few to draw the frames."""
        if self.compressed.lost <= MOST_LOST:
            return self.compressed
        self.context.announce("Compressing the frames, in more detail")
        most = 2 * MOST_COMPONENTS if self.continuous else MOST_COMPONENTS
        return compress(self.train, self.context.seed_for("projection"), most)

    @cached_property
    def violations(self) -> list[BijectionViolation]:
        """Where the training frames themselves contradict a group action, by more than noise."""
        return violations_beyond_noise(self.train, self.compressed.projection, self.noise_free)

    def only(self, edges: np.ndarray) -> "TrainingData":
        """With just these of the training transitions."""
        train = self.train.subgraph(edges)
        features = self.features[np.searchsorted(self.train.places, train.places)]
        return replace(self, train=train, compressed=replace(self.compressed, features=features), _made={})

    def shared(self, make: Callable[["TrainingData"], Shared]) -> Shared:
        """What `make` gives for this data, made once for all the learners that ask."""
        if make not in self._made:
            self._made[make] = make(self)
        return self._made[make]


def reads_components(data: TrainingData, compressed: Compressed) -> bool:
    """Whether networks read these principal components, and not the observations themselves."""
    loses_pictures = is_image(data.train.shape) and compressed.lost > MOST_LOST
    return data.networks is None and not loses_pictures
