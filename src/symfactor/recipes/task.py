"""One fit, as the steps of a recipe receive it."""

from dataclasses import dataclass, replace

import numpy as np

from symfactor.algebra.decomposition import Partition
from symfactor.data.frames import FrameGraph
from symfactor.networks.codec import Codec
from symfactor.networks.projection import Compressed, Projection, compress
from symfactor.recipes.sampling import learning_subgraph
from symfactor.training.context import FitContext

COMPONENTS = 160
MOST_LOST = 0.005
"""The share of variance, noise aside, that principal components may lose and still draw the frames."""


@dataclass(frozen=True)
class Task:
    """Models learn from `graph`, whose frames `compressed` holds, and are checked on the `whole` log.

    The two graphs differ only for a very large log. `groups` and `networks` are the user's, if they gave any.
    """

    whole: FrameGraph
    graph: FrameGraph
    compressed: Compressed
    groups: Partition | None
    networks: Codec | None
    context: FitContext

    @staticmethod
    def prepare(whole: FrameGraph, groups: Partition | None, networks: Codec | None, context: FitContext) -> "Task":
        context.announce("Compressing the frames")
        graph = learning_subgraph(whole, np.random.default_rng(context.seed_for("subgraph")))
        return Task(
            whole, graph, compress(graph, context.seed_for("projection"), COMPONENTS), groups, networks, context
        )

    def only(self, edges: np.ndarray) -> "Task":
        """The task of learning from these of the graph's transitions."""
        graph = self.graph.subgraph(edges)
        features = self.compressed.features[np.searchsorted(self.graph.places, graph.places)]
        return replace(self, graph=graph, compressed=replace(self.compressed, features=features))

    def in_detail(self) -> "Task":
        """The task with more components, if the first ones are too few to draw the frames."""
        if self.compressed.lost <= MOST_LOST:
            return self
        self.context.announce("Compressing the frames, in more detail")
        return replace(self, compressed=compress(self.graph, self.context.seed_for("projection")))

    @property
    def units(self) -> Projection:
        return self.compressed.projection

    def rng(self, stage: str) -> np.random.Generator:
        return np.random.default_rng(self.context.seed_for(stage))
