"""What a learner hands to the judge: a complete model with its claims. It has no verdict until it has been judged."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Protocol, final

import numpy as np

from symfactor.algebra.lattice import contexts
from symfactor.core.claims import Claims
from symfactor.core.codecs.codec import Codec
from symfactor.core.dynamics.base import Dynamics
from symfactor.core.judge.findings import Findings
from symfactor.core.judge.trial import HeldOut, Trial
from symfactor.core.record import Evidence
from symfactor.core.training_data import TrainingData


@dataclass(frozen=True, eq=False)
class Candidate(ABC):
    """`codec` maps observations in the user's units to the latent and back.

    Attributes:
        doubts: what the log leaves open. The judge verifies nothing while there are any.
        limits: why a larger search was not made. No other learner would do better.
        evidence: makes what the report shows of the way to this model.
        frame_states: (F,) the state of each training frame, if those were sorted into a table.
    """

    codec: Codec
    dynamics: Dynamics
    claims: Claims
    _: KW_ONLY
    doubts: Sequence[str] = ()
    limits: Sequence[str] = ()
    evidence: Callable[[], Evidence] = Evidence
    frame_states: np.ndarray | None = None

    @abstractmethod
    def check(self, findings: Findings, trial: Trial) -> None:
        """Add the checks of this kind's dynamics and claims. The judge runs its own whatever happens here."""

    def refitted(self, data: TrainingData, rows: HeldOut) -> "Candidate":
        """Once it has been chosen: with the same states, and any map of them drawn again from every row."""
        return self

    def partitions(self, latents: np.ndarray) -> list[np.ndarray]:
        """Ways (N,) to sort the states with these latents (N, d), by which a policy might avoid some action."""
        return list(contexts(self.claims.nearest_points(latents)))


@final
@dataclass(frozen=True, eq=False)
class BestEffort(Candidate):
    """A model for a log that gave no group, or none of all its actions. It can predict, and never passes."""

    def check(self, findings: Findings, trial: Trial) -> None:
        if findings.passed:
            findings.doubts.append("No group was found.")


class Learner(Protocol):
    @property
    def title(self) -> str:
        """What it tries, in a few words. No two learners of one fit share a title."""

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        """Models, each costlier than the last. It is asked for another only while they get closer to passing."""
