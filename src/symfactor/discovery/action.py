"""The one description of what step 2 found."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from symfactor.algebra.lie_partition import LieProduct
from symfactor.algebra.product import Product
from symfactor.algebra.puzzles.puzzle import Puzzle
from symfactor.discovery.embedding import Embedding, Latent, States
from symfactor.record import Evidence


@dataclass(frozen=True, eq=False)
class Departures:
    """What step 2 knows of a group that holds only with exceptions. The judge finds and counts those.

    Attributes:
        other_actions: those that change the state and belong to no factor.
        is_guessed: (n,) whether the log leaves a state's place in doubt.
        forecasts: (3, H) pairs of a state and an action that were withheld, and the state predicted for each.
    """

    other_actions: list[int]
    is_guessed: np.ndarray
    forecasts: np.ndarray


@dataclass(frozen=True, eq=False)
class GroupAction:
    """A group as a product of factors, and where the F training frames stand in it. It is a claim, and has no verdict.

    Attributes:
        embedding: what it was read from.
        group: finite factors, continuous ones or those of pieces, or None where none was found.
        states: (F,) which of a finite product's states each frame shows; None where every frame is listed by itself.
        statics: (F, s) numbers that vary freely, and that no action changes.
        points: for each factor, where its points (n, k) lie in the embedding, if that has blocks already.
        irregular: the actions that the group leaves out, because they permute no states.
        departures: set if the group holds only with exceptions.
        otherwise: what is left to say if the judge does not accept those.
        doubts: what the log leaves open. The judge verifies nothing while there are any.
        limits: why a larger search was not made, which might have found more.
        merit: sorts the readings of one strategy's embeddings.
        is_settled: whether a later embedding of the same strategy is needless.
        is_final: whether no other strategy could do better.
        evidence: makes what the report shows of steps 1 and 2.
    """

    embedding: Embedding | None = None
    group: Product | LieProduct | Puzzle | None = None
    states: np.ndarray | None = None
    statics: np.ndarray | None = None
    points: list[np.ndarray] = field(default_factory=list)
    irregular: list[int] = field(default_factory=list)
    departures: Departures | None = None
    otherwise: "GroupAction | None" = None
    doubts: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)
    merit: tuple[float, ...] = ()
    is_settled: bool = False
    is_final: bool = False
    evidence: Callable[[], Evidence] = Evidence

    @property
    def is_partial(self) -> bool:
        """Whether it acts on the controlled part of the observations alone."""
        return isinstance(self.embedding, States | Latent) and self.embedding.is_partial

    @property
    def labels(self) -> np.ndarray:
        """(F, K + 1) each frame's point in each finite factor, and then its orbit."""
        assert isinstance(self.group, Product)
        return self.group.labels if self.states is None else self.group.labels[self.states]
