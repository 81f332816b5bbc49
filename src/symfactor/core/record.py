"""What a run keeps beside its model: how it was made, what was measured, and a few of the log's transitions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

EXAMPLES = 3
"""The rows that a message names."""


@dataclass(frozen=True)
class Check:
    """One measurement of the run against its limit. It passes at or below the limit."""

    name: str
    value: float
    limit: float

    @property
    def passed(self) -> bool:
        return self.value <= self.limit


@dataclass(frozen=True)
class Contradiction:
    """Rows of the log, counted from 0, that no group action gives; `message` says how."""

    message: str
    rows: list[int]


@dataclass(frozen=True)
class Evidence:
    """What a recipe saw on its way to the verdict.

    Attributes:
        route: how step 1 was solved, in a few words.
        distances: (m, m) between the actions: d_G, or the relative size of the brackets of continuous ones.
        entangled: (m, d₁, d₁) the matrices or generators before disentangling.
        entangled_basis: the latent that `entangled` acts on, in a few words.
        ignored: (…) the share of the variance of each value of an observation that the model ignores, if it does.
        tracked: (2, T, d) the latents along a stretch of a noisy log: from each frame alone, and from the filter.
    """

    route: str = ""
    checks: list[Check] = field(default_factory=list)
    contradictions: list[Contradiction] = field(default_factory=list)
    distances: np.ndarray | None = None
    entangled: np.ndarray | None = None
    entangled_basis: str = ""
    ignored: np.ndarray | None = None
    tracked: np.ndarray | None = None


@dataclass(frozen=True)
class Sample:
    """E of the log's transitions, the contradicting rows among them, so that a report needs no source.

    Attributes:
        frames: (F, …) in the log's dtype.
        sources, targets: (E,) positions in `frames`.
        actions: (E,) positions in the labels, or (E, n) displacements.
        rows: (E,) rows of the log.
        walks: (W, T) positions among the E transitions, each starting where the last ended; padded with -1.
    """

    frames: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    actions: np.ndarray
    rows: np.ndarray
    walks: np.ndarray


@dataclass(frozen=True)
class LoggedMoves:
    """The log's E distinct moves among n states, and how many rows hold each.

    A state is known by its very frame, or else by its latent, within the distance `reach`.

    Attributes:
        sources, actions, targets, counts: (E,).
        frames: (n, …) in the log's dtype.
        latents: (n, d).
    """

    sources: np.ndarray
    actions: np.ndarray
    targets: np.ndarray
    counts: np.ndarray
    frames: np.ndarray | None = None
    latents: np.ndarray | None = None
    reach: np.ndarray | None = None

    @property
    def size(self) -> int:
        return int(max(self.sources.max(), self.targets.max())) + 1

    @property
    def is_deterministic(self) -> bool:
        slots = self.sources.astype(np.int64) * (int(self.actions.max()) + 1) + self.actions
        return len(np.unique(slots)) == len(slots)


@dataclass(frozen=True)
class LegalActions:
    """What the log's action mask says of n states, each known by its latent.

    Attributes:
        latents: (n, d).
        allowed: (n, m).
    """

    latents: np.ndarray
    allowed: np.ndarray


@dataclass(frozen=True)
class Untried:
    """U moves that the log lacks, of a model that lists no states: the `frames` (U, …) and the `actions` (U,)."""

    frames: np.ndarray
    actions: np.ndarray


@dataclass(frozen=True)
class Record:
    """`config` holds the recipe, the seed and the settings; `source` what the command line read, if it did.

    `moves` are kept where plans cannot rest on the group: it did not pass, or the log avoids some of its moves.
    `observation_shape` is that of the newest frame, if the config names one.
    """

    config: dict[str, Any]
    versions: dict[str, str]
    transitions: int
    observation_shape: tuple[int, ...]
    evidence: Evidence
    sample: Sample
    moves: LoggedMoves | None = None
    legal: LegalActions | None = None
    untried: Untried | None = None
    source: dict[str, Any] | None = None
