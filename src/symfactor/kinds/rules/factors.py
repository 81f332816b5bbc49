"""The group of the agent's own moves: its matrices, and its factors as the structure lists them."""

from collections.abc import Sequence

import numpy as np

from symfactor.algebra.lattice import wrap
from symfactor.kinds.finite.grids import dial_turn
from symfactor.kinds.rules.agent import turned
from symfactor.kinds.rules.board import Board
from symfactor.structure import Factor, Label, Part

NAMES = ("x", "y", "heading")


def pose_matrices(board: Board, steps: np.ndarray) -> np.ndarray:
    """(m, p, p) on the pose's dimensions of the latent, for the actions' steps (m, 3)."""
    matrices = np.tile(np.eye(2 * len(board.periods)), (len(steps), 1, 1))
    for block, period in enumerate(board.periods):
        own = slice(2 * block, 2 * block + 2)
        if period:
            matrices[:, own, own] = np.moveaxis(dial_turn(steps[:, block], period, False), -1, 0).round(15)
        elif board.has_heading:
            matrices[:, 2 * block, -2:] = turned(steps[:, None, :2], np.arange(2))[..., block]
        else:
            matrices[:, 2 * block, 2 * block + 1] = steps[:, block]
    return matrices


def moved_blocks(board: Board, steps: np.ndarray) -> list[int]:
    """Which of x, y and the heading some action moves."""
    return [block for block in range(len(board.periods)) if board.has_heading or steps[:, block].any()]


def pose_factors(board: Board, steps: np.ndarray, labels: Sequence[Label]) -> list[Factor]:
    """A factor for each axis, unless a heading or a diagonal step joins them."""
    blocks = moved_blocks(board, steps)
    is_joined = board.has_heading or steps[:, :2].all(1).any()
    return [_factor(board, own, steps, labels) for own in ([blocks] if is_joined else [[block] for block in blocks])]


def _factor(board: Board, blocks: list[int], steps: np.ndarray, labels: Sequence[Label]) -> Factor:
    actions = np.flatnonzero(steps[:, blocks].any(1))
    own, periods, parts = steps[actions], np.array([board.periods[block] for block in blocks]), []
    for block, period in zip(blocks, periods.tolist(), strict=True):
        is_steered = board.has_heading and not period
        by_heading = turned(own[:, :2], np.arange(4)[:, None])[..., block].tolist() if is_steered else []
        group, dims, states = f"C{period}" if period else "Z", [2 * block, 2 * block + 1], period or board.sides[block]
        added = (own[:, block] % period if period else own[:, block]).tolist()
        parts.append(Part(NAMES[block], group, dims, states, added, by_heading))
    undoing = [np.flatnonzero(~wrap((step + own)[:, blocks], periods).any(1))[:1] for step in own]
    states = int(np.prod([part.states or 0 for part in parts]))
    return Factor(
        [labels[action] for action in actions.tolist()],
        [dim for part in parts for dim in part.dims],
        "ZxZ:C4" if board.has_heading else "x".join(part.group for part in parts),
        order=states if periods.all() else None,
        states=states,
        inverses=[[labels[actions[step]] for step in word] for word in undoing],
        parts=parts if len(parts) > 1 else [],
    )
