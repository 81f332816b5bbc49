"""Worlds small enough to list: every state, and a table of where each action leads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.data.transitions import Transitions
from symfactor.errors import InputError
from symfactor.structure import Label
from symfactor.worlds.base import SAMPLES, Log, Truth, World
from symfactor.worlds.components import Component
from symfactor.worlds.recording import Noise, Render, record


@dataclass(frozen=True)
class Edges:
    """N transitions, each (N,): the state before, the position of the action's label, and the state after."""

    sources: np.ndarray
    actions: np.ndarray
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: np.ndarray) -> "Edges":
        return Edges(self.sources[rows], self.actions[rows], self.targets[rows])


@dataclass(frozen=True, eq=False, repr=False)
class FiniteWorld(World):
    """S states and m actions.

    Attributes:
        labels: the m action labels, sorted.
        factors: (S, K) each state's true factors.
        table: (S, m) the state that each action leads to.
        frames: (S, …) each state's observation, without noise.
        logged: the transitions that the log holds, where that is not each one of the table once.
    """

    name: str
    labels: list[Label]
    factors: np.ndarray
    table: np.ndarray
    frames: np.ndarray
    logged: Edges | None = None
    noise: Noise | None = None
    flaw: str | None = None

    @cached_property
    def truth(self) -> Truth:
        from symfactor.worlds.oracle import decompose

        if self.flaw:
            raise InputError(f"{self.name} is no group action, so it has no decomposition.")
        return decompose(self.table, self.labels)

    @property
    def every_edge(self) -> Edges:
        """Each transition of the table once, state by state."""
        sources, actions = np.divmod(np.arange(self.table.size), len(self.labels))
        return Edges(sources, actions, self.table.ravel())

    @property
    def edges(self) -> Edges:
        """The transitions of the log, row by row."""
        return self.every_edge if self.logged is None else self.logged

    def after(self, state: int, labels: Sequence[Label]) -> int:
        """The state to which the actions lead."""
        for label in labels:
            state = self.table[state, self.labels.index(label)]
        return state

    def log(self) -> Log:
        edges = self.edges
        before, after = record(self.frames.__getitem__, edges.sources, edges.targets, self.noise)
        transitions = Transitions(before, np.array(self.labels)[edges.actions], after)
        return Log(transitions, self.factors[edges.sources], self.factors[edges.targets])

    def sample(self, count: int = SAMPLES, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        if count >= len(self.frames):
            return self.frames, self.factors
        states = np.random.default_rng(seed).choice(len(self.frames), count, replace=False)
        return self.frames[states], self.factors[states]


def product_world(name: str, components: Sequence[Component], render: Render) -> FiniteWorld:
    """The world whose state is one point of each component, the last changing fastest."""
    moves = moves_by_label(components)
    factors, table = product_table([component.size for component in components], moves.values())
    return FiniteWorld(name, list(moves), factors, table, render(factors))


def product_table(sizes: Sequence[int], moves: Iterable[tuple[int, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The points (S, K) of a grid, and the table (S, m) of moves that each map the values of one axis."""
    points = np.indices(sizes).reshape(len(sizes), -1)
    states, strides = np.arange(points.shape[1]), points.shape[1] // np.cumprod(sizes)
    columns = [states + (move[points[axis]] - points[axis]) * strides[axis] for axis, move in moves]
    return points.T, np.column_stack(columns)


def moves_by_label(components: Sequence[Component]) -> dict[str, tuple[int, np.ndarray]]:
    """For each label, in sorted order: the component that it moves, and its permutation."""
    moves = {label: (axis, move) for axis, part in enumerate(components) for label, move in part.moves.items()}
    if len(moves) != sum(len(part.moves) for part in components):
        raise InputError("Two components share an action label. Give each component its own name.")
    return dict(sorted(moves.items()))
