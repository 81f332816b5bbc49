"""What step 3 hands to the judge: a model and what it claims. It has no verdict until it has been judged."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from symfactor.algebra.representation import smallest_gap
from symfactor.discovery.action import Departures, GroupAction
from symfactor.dynamics import Dynamics
from symfactor.networks.codec import Codec
from symfactor.structure import Coupling, Factor, Label


@dataclass(frozen=True, eq=False)
class Claims:
    """The decomposition as `Structure` will state it, and for finite factors where their points lie.

    `points` holds the dimensions and the points (n, k) of each block on which latents take only those values.
    A group with `departures` lists the latents (n, d) of all its `states`.
    """

    factors: list[Factor] = field(default_factory=list)
    identity_actions: list[Label] = field(default_factory=list)
    static_dims: list[int] = field(default_factory=list)
    couplings: list[Coupling] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    points: list[tuple[list[int], np.ndarray]] = field(default_factory=list)
    departures: Departures | None = None
    states: np.ndarray | None = None

    @cached_property
    def gap(self) -> float:
        """The least distance between two states' latents."""
        distinct = [np.unique(points.round(9), axis=0) for _, points in self.points if points.size]
        return min((smallest_gap(points) for points in distinct if len(points) > 1), default=1.0)


@dataclass(frozen=True, eq=False)
class Candidate:
    """`codec` maps observations in the user's units to the latent and back. `action` is the group that it realises.

    With `sorts_frames`, it claims that frames with one latent differ by noise alone, and lie well apart from others.
    """

    codec: Codec
    dynamics: Dynamics
    claims: Claims
    action: GroupAction
    sorts_frames: bool = False
