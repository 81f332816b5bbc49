"""The states of a world with exceptions, and what each action really does in each."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from symfactor.algebra.product import Product
from symfactor.core.neighbours import nearest, same_latents

SELDOM_SLIPS = 0.8
"""An action that makes its own move this often is not mistaken for another."""
TIE = 0.15
"""An outcome must be this much likelier than the action's own to be predicted in its place."""


class Kind(IntEnum):
    """What an action does in a state, when it does not slip."""

    GROUP = 0
    """What its matrix says."""
    BLOCKED = 1
    JUMP = 2
    OTHER = 3
    """The action belongs to no group."""
    UNCHARTED = 4
    """Its matrix leads to a place that the log never showed."""


class Source(IntEnum):
    """How that is known."""

    ASSUMED = 0
    INFERRED = 1
    """From states that differ only in factors on which the action's walls do not depend."""
    LOGGED = 2


@dataclass(frozen=True, eq=False)
class Layout:
    """The place of each of n states in a `product`, whether that is a guess (n,), and the actions outside it."""

    product: Product
    other_actions: list[int]
    is_guessed: np.ndarray


@dataclass(frozen=True, eq=False)
class Chart:
    """n states and m actions.

    Attributes:
        latents: (n, d).
        coordinates: (n, K) whole numbers, as `Model.coordinates` gives them.
        layers: (n,) which copy of the coordinates a state lies in. No move of the group leaves a layer.
        visits: (n,) the rows that end or start there. A state without any was deduced from its neighbours' looks.
        is_guessed: (n,) whether the log leaves a state's coordinates in doubt.
        moves: (m, n) the state that each action leads to, when it does not slip. UNCHARTED ones stay.
        kinds, sources: (m, n) a `Kind` and a `Source`.
        rows: (m, n) a row of the log with that state and action, one that shows the move if any does; or -1.
        slips: (m, m + 1) the chance that an action has the outcome of each action, and last that nothing happens.
    """

    latents: np.ndarray
    coordinates: np.ndarray
    layers: np.ndarray
    visits: np.ndarray
    is_guessed: np.ndarray
    moves: np.ndarray
    kinds: np.ndarray
    sources: np.ndarray
    rows: np.ndarray
    slips: np.ndarray

    @cached_property
    def is_terminal(self) -> np.ndarray:
        """(n,) whether the log came to a state and never went on from it."""
        return (self.visits > 0) & (self.rows < 0).all(0)

    @cached_property
    def likeliest(self) -> np.ndarray:
        """(m, n) the likeliest outcomes, slips included."""
        outcomes, likeliest = np.vstack([self.moves, np.arange(len(self.latents))]), self.moves.copy()
        for action, chances in enumerate(self.slips):
            if chances[action] < (1 + TIE) / 2:
                possible = np.flatnonzero(chances)
                ends = outcomes[possible]
                shares = np.array([chances[possible] @ (ends == end) for end in ends])
                is_overruled = shares.max(0) > chances[possible] @ (ends == self.moves[action]) + TIE
                likeliest[action, is_overruled] = ends[shares.argmax(0), np.arange(ends.shape[1])][is_overruled]
        return likeliest

    def locate(self, latents: np.ndarray) -> np.ndarray:
        """(N,) the states of latents (N, d)."""
        return nearest(latents, self.latents)[0]

    def with_more_actions(self, matrices: np.ndarray) -> "Chart":
        """For predictions of actions that were never logged, whose matrices (m + k, d, d) follow the others'.

        A move to a place that is never entered stops, or slides to the nearest one if the logged moves mostly do.
        """
        states, count = np.arange(len(self.latents)), len(self.moves)
        entered = np.union1d(self.moves[self.moves != states], states[self.visits > 0])
        closest, gaps = np.swapaxes([nearest(self.latents @ own.T, self.latents[entered]) for own in matrices], 0, 1)
        ends, is_off = entered[closest.astype(np.int64)], gaps > 1e-6
        is_telling = (is_off & (ends != states))[:count] & (self.sources == Source.LOGGED)
        slides = 2 * (self.moves == ends[:count])[is_telling].sum() > is_telling.sum()
        moves = np.vstack([self.likeliest, np.where(is_off & (not slides), states, ends)[count:]])
        return replace(self, moves=moves, slips=np.eye(len(moves), len(moves) + 1))


def group_moves(latents: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """(m, n) which of the states (n, d) each of the matrices (m, d, d) takes each to, or UNKNOWN."""
    return np.array([same_latents(latents @ matrix.T, latents) for matrix in matrices])
