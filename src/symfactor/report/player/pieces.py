"""What assets/board.js needs to move and paint a world of pieces."""

from typing import Any

import numpy as np

from symfactor.report.board import Board


def board_data(board: Board) -> dict[str, Any]:
    """What the player needs to paint any state: the marks at the start, and the owners in runs of pixels."""
    sizes, runs = board.dynamics.sizes, []
    for channel in board.owners.reshape(-1, 3).T:
        starts = np.flatnonzero(np.diff(channel, prepend=-2))
        runs.append(np.column_stack([channel[starts], np.diff(starts, append=len(channel))]).ravel().tolist())
    return {"sizes": sizes.tolist(), "marks": (np.cumsum(sizes) - sizes + board.values).tolist(), "runs": runs}


def move_data(board: Board, position: int, units: np.ndarray) -> dict[str, Any]:
    """An action on the marks, and the entries of its matrix that are not 0, for latents in these `units` (d,)."""
    matrix = board.dynamics.matrices[position] * units / units[:, None]
    rows, columns = np.nonzero(np.abs(matrix) > 1e-12)
    entries = zip(rows.tolist(), columns.tolist(), matrix[rows, columns].tolist(), strict=True)
    return {"marks": board.dynamics.marks[position].tolist(), "entries": list(entries)}
