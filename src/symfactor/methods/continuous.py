"""The protocol of methods for continuous actions, and the order in which they see the log."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

from torch import Tensor

from symfactor.methods.base import Method
from symfactor.training import Batch, Batches


class ContinuousMethod(Method):
    """A method whose matrix is a function of the displacements, which it takes in radians.

    `curriculum` holds the share of the transitions, the smallest first, that each equal part of training draws from.
    """

    curriculum: ClassVar[tuple[float, ...]] = (0.25, 0.5, 1.0, 1.0, 1.0)

    @abstractmethod
    def matrices_for(self, actions: Tensor) -> Tensor:
        """(E, d, d) for the displacements (E, n)."""

    def step_matrices(self, batch: Batch) -> tuple[Tensor, ...]:
        """(W, d, d) for each step of the batch's W walks."""
        return self.matrices_for(batch.actions).unflatten(0, (-1, batch.length)).unbind(1)


def small_steps_first(graph: Batch, method: ContinuousMethod, walks: int, steps: int) -> Callable[[], Batch]:
    """Batches for so many steps, from ever larger displacements. Among large ones, a rate near 0 is a local minimum."""
    order = graph.actions.norm(dim=1).argsort(stable=True)
    sources = []
    for share in method.curriculum:
        edges = order[: math.ceil(share * len(order))]
        part = Batch(graph.frames, graph.sources[edges], graph.targets[edges], graph.actions[edges])
        sources.append(Batches(part, walks, method.walk_length))
    calls = itertools.count()
    return lambda: sources[min(next(calls) * len(sources) // steps, len(sources) - 1)]()
