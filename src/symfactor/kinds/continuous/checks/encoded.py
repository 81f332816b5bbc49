"""The moves of a log in a model's latent, whole and block by block."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import expm

from symfactor.core.clock import check_time
from symfactor.core.displacements import typical_steps
from symfactor.core.judge.trial import Trial
from symfactor.data.frames import chunks
from symfactor.kinds.continuous.dynamics import LieDynamics, Stops
from symfactor.kinds.continuous.moves import Moves
from symfactor.structure import quoted


@dataclass(frozen=True)
class EncodedMoves:
    """The whole latents (E, d) before and after each move, a typical step's generators (n, d, d), and the stops."""

    moves: Moves
    before: np.ndarray
    after: np.ndarray
    generators: np.ndarray
    stops: Stops

    @staticmethod
    def of(trial: Trial, dynamics: LieDynamics) -> "EncodedMoves":
        graph, units = trial.graph, typical_steps(trial.rows.log.actions)
        before, actions, after = map(np.concatenate, zip(*trial.encoded_rows(trial.graph), strict=True))
        moves = Moves(graph.sources, graph.targets, (actions - dynamics.bias) / units, graph.rows)
        return EncodedMoves(moves, before, after, dynamics.matrices * units[:, None, None], dynamics.stops)


@dataclass(frozen=True)
class BlockMotion:
    """Latent dimensions that the generators (n, k, k) mix, with their values (E, k) before and after each move.

    `is_held` (E,) marks the moves that were not learnt from. `jitter` is the mean square that sensor noise adds.
    `bounds` (2, k) are the stops, or infinite.
    """

    dims: list[int]
    generators: np.ndarray
    moves: Moves
    before: np.ndarray
    after: np.ndarray
    is_held: np.ndarray
    jitter: float
    bounds: np.ndarray

    @property
    def columns(self) -> list[int]:
        return np.flatnonzero(self.generators.any((1, 2))).tolist()

    @property
    def name(self) -> str:
        return named(self.columns) if self.columns else "the static dimensions"

    @cached_property
    def matrices(self) -> np.ndarray:
        """(E, k, k)."""
        matrices = np.tensordot(self.moves.steps, self.generators, 1)
        for part in chunks(len(matrices), matrices.shape[1:]):
            check_time()
            matrices[part] = expm(matrices[part])
        return matrices

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.moved(slice(None), self.before)

    def moved(self, edges: np.ndarray | slice, latents: np.ndarray) -> np.ndarray:
        """Latents (N, k) after some of the moves."""
        return np.einsum("eij,ej->ei", self.matrices[edges], latents).clip(*self.bounds)


def named(columns: list[int]) -> str:
    return f"column{'s' * (len(columns) != 1)} {quoted(columns)}"
