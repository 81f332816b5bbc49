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

    @property
    def units(self) -> Projection:
        return self.compressed.projection

    def rng(self, stage: str) -> np.random.Generator:
        return np.random.default_rng(self.context.seed_for(stage))
