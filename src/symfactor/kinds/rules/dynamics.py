"""The dynamics of local rules: the matrices move the agent's pose, and the rules say what really happens."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self, final

import numpy as np
from scipy.linalg import block_diag

from symfactor.algebra.coordinates import matching
from symfactor.core.codecs.codec import Codec
from symfactor.core.dynamics.base import Test
from symfactor.core.dynamics.labelled import LabelledDynamics
from symfactor.core.planning.graph import MOST_RISK
from symfactor.errors import InputError
from symfactor.kinds.rules.board import POSE, Board, SymbolCodec
from symfactor.kinds.rules.rules import Neighbourhoods, Rules
from symfactor.kinds.rules.search import Search
from symfactor.kinds.rules.things import Things
from symfactor.structure import Label, Structure


@final
@dataclass(frozen=True, kw_only=True)
class RuleDynamics(LabelledDynamics):
    """The `matrices` are of the pose's dimensions alone, since the group leaves the board as it is."""

    kind = "rules"
    solving_seconds = searching_seconds = 50.0

    near: Neighbourhoods
    rules: Rules
    things: Things
    guesses: bool = False

    @property
    def board(self) -> Board:
        return self.near.board

    @property
    def latent_dim(self) -> int:
        return self.board.latent_dim

    def states(self, latents: np.ndarray) -> np.ndarray:
        """(N, ·) without what moves by itself."""
        return self.near.controlled(self.board.decode(latents), self.rules.classes)

    def matrix(self, action: Any) -> np.ndarray:
        return block_diag(super().matrix(action), np.eye(self.latent_dim - self.matrices.shape[1]))

    def step(self, latents: np.ndarray, actions: np.ndarray) -> np.ndarray:
        poses, rest = np.hsplit(latents, [self.matrices.shape[1]])
        return np.hstack([super().step(poses, actions), rest])

    def follow(self, latents: np.ndarray, actions: np.ndarray) -> np.ndarray:
        states = self.states(latents)
        for step in actions:
            states = self.rules.step(self.near, states, step).states
        return self.board.encode(states)

    @property
    def ignores_part(self) -> bool:
        return self.rules.ignores_some

    @property
    def holds_in_new_states(self) -> bool:
        """Columns of codes share no rule between places, so their table is the better evidence."""
        return self.board.cells > 1

    def controlled(self, latents: np.ndarray) -> np.ndarray:
        return self.board.encode(self.states(latents))

    def doubts(self, latents: np.ndarray) -> np.ndarray:
        states = self.states(latents)
        doubts = np.column_stack([self.rules.apply(self.near, states, one).doubts for one in range(len(self.labels))])
        return doubts * (doubts > MOST_RISK)

    def allowed(self, latents: np.ndarray) -> np.ndarray:
        """An action of the group is blocked where it leaves the agent as it was."""
        states, allowed = self.states(latents), super().allowed(latents)
        for action in np.flatnonzero((self.matrices != np.eye(self.matrices.shape[1])).any((1, 2))).tolist():
            allowed[:, action] = (self.rules.apply(self.near, states, action).states != states)[:, :POSE].any(1)
        return allowed

    def coordinates(self, structure: Structure, latents: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        return self.things.coordinates(self.board, self.states(latents))

    def plan(self, structure: Structure, start: np.ndarray, goal: np.ndarray) -> list[Any]:
        wanted = self.states(goal[None])
        return self._search(start, lambda states: (states == wanted).all(1))

    def search(self, structure: Structure, start: np.ndarray, holds: Test, anchors: np.ndarray) -> list[Any]:
        return self._search(start, lambda states: holds(self.board.encode(states)))

    def route(
        self, structure: Structure, start: Sequence[float], goal: Sequence[float | None], anchors: np.ndarray
    ) -> list[Any]:
        if not len(self.things.layouts):
            raise InputError(
                "The coordinates do not say what else is on the grid. Give `route` the observation as its start."
            )
        states = self.things.states_at(self.board, np.array([start], np.int64))
        if not matching(self.things.coordinates(self.board, states), start)[0]:
            raise InputError(f"No state has the start's coordinates {list(start)}.")
        first = self.board.encode(states)[0]
        return self._search(first, lambda states: matching(self.things.coordinates(self.board, states), goal))

    def guessing(self) -> Self:
        return replace(self, guesses=True)

    def resized(self, codec: Codec, array: Sequence[int], shape: Sequence[int]) -> tuple[Codec, Self] | None:
        if not (isinstance(codec, SymbolCodec) and (resized := codec.resized(array, shape))):
            return None
        near, things = replace(self.near, board=resized.board), replace(self.things, layouts=self.things.layouts[:0])
        return resized, replace(self, near=near, things=things)

    def with_more_actions(self, labels: Sequence[Label], matrices: np.ndarray) -> Self:
        raise InputError(f"Unknown action {labels[-1]!r}. No rule says what this setting of the controls does.")

    def arrays(self) -> dict[str, np.ndarray]:
        board = {name: np.array(value) for name, value in asdict(self.board).items()}
        parts = {
            "board": board,
            "near": {"things": self.near.things},
            "rules": self.rules.arrays(),
            "things": asdict(self.things),
        }
        return {f"{part}.{name}": array for part, arrays in parts.items() for name, array in arrays.items()}

    @classmethod
    def restore(cls, labels: Sequence[Label], matrices: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Self:
        board = Board(*(arrays[f"board.{item.name}"].tolist() for item in fields(Board)))
        rules = Rules.restore({name.removeprefix("rules."): array for name, array in arrays.items()})
        things = Things(*(arrays[f"things.{item.name}"] for item in fields(Things)))
        return cls(labels, matrices, near=Neighbourhoods(board, arrays["near.things"]), rules=rules, things=things)

    def _search(self, start: np.ndarray, is_goal: Callable[[np.ndarray], np.ndarray]) -> list[Any]:
        return Search(self.rules, self.near, self.labels, guesses=self.guesses).run(
            self.states(start[None])[0], is_goal
        )
