"""What a model says of itself. The judge believes none of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from symfactor.algebra.decomposition import Partition
from symfactor.algebra.representation import smallest_gap
from symfactor.core.neighbours import nearest
from symfactor.structure import Coupling, Factor, Label, Variable, quoted


@dataclass(frozen=True, eq=False)
class Claims:
    """The decomposition as `Structure` will state it, and what else the checks must bear out.

    Attributes:
        points: the dimensions and the points (n, k) of each block on which latents take only those values.
        sorts_frames: frames with one latent differ by noise alone, and lie well apart from others.
        ignores_rest: what the decoder does not draw moves by itself, and no action affects it.
        states: the latents (n, d) of all states, if the group holds only with exceptions among those.
        rules: sentences, if local rules say where the group holds and what else happens.
        hidden_state: several of the `states` may show one frame. Or, if it `is_noisy`, one frame says too little.
        is_noisy: what the decoder leaves may be most of a frame, as long as the actions do not move it.
    """

    factors: list[Factor] = field(default_factory=list)
    identity_actions: list[Label] = field(default_factory=list)
    static_dims: list[int] = field(default_factory=list)
    couplings: list[Coupling] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    points: list[tuple[list[int], np.ndarray]] = field(default_factory=list)
    sorts_frames: bool = False
    ignores_rest: bool = False
    states: np.ndarray | None = None
    variables: list[Variable] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    hidden_state: bool = False
    is_noisy: bool = False

    @property
    def has_group(self) -> bool:
        return bool(self.factors or self.identity_actions or self.rules)

    @property
    def has_exceptions(self) -> bool:
        return self.states is not None

    @cached_property
    def gap(self) -> float:
        """The least distance between two states' latents."""
        distinct = [np.unique(points.round(9), axis=0) for _, points in self.points if points.size]
        return min((smallest_gap(points) for points in distinct if len(points) > 1), default=1.0)

    def nearest_points(self, latents: np.ndarray) -> np.ndarray:
        """(N, K) the point at which each of the latents (N, d) stands in each block."""
        return np.column_stack([nearest(latents[:, dims], points)[0] for dims, points in self.points if dims])


def identity_actions(labels: Sequence[Label], parts: Partition) -> list[Label]:
    """The labels that are in none of the parts."""
    return [labels[action] for action in sorted(set(range(len(labels))).difference(*parts))]


def ask_for_more(labels: Sequence[Label], actions: Sequence[int], fault: str) -> str:
    return f"Log more transitions of {quoted(labels[a] for a in sorted(set(actions)))}: the log {fault}."
