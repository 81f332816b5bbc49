"""A robot's cameras, scaled down and side by side."""

from collections.abc import Sequence

import numpy as np

from symfactor.data.rows import BLOCK_BYTES, LazyRows, Rows, row_bytes
from symfactor.data.stored import in_slabs

IMAGE_SIZE = 96
"""The longer side to which a robot's pictures are scaled down, unless the user gives another."""


def is_camera(rows: Rows) -> bool:
    """Whether an array holds pictures (N, H, W), (N, H, W, C) or (N, C, H, W)."""
    sides = sorted(rows.shape[1:])
    return (len(sides) == 2 and sides[0] >= 16) or (len(sides) == 3 and sides[0] <= 4 < sides[1])


def scaled_size(height: int, width: int, longest: int) -> tuple[int, int]:
    scale = min(1.0, longest / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def scaled_down(rows: Rows, longest: int) -> Rows:
    """Pictures whose longer side is at most `longest`, each pixel the mean of those that it covers."""
    axis = 2 if len(rows.shape) == 4 and rows.shape[1] <= 4 else 1
    sides = rows.shape[axis : axis + 2]
    if (size := scaled_size(sides[0], sides[1], longest)) == sides:
        return rows

    def decode(start: int, stop: int) -> np.ndarray:
        pixels = rows[start:stop]
        for along, (old, new) in enumerate(zip(sides, size, strict=True), axis):
            edges = np.arange(new + 1) * old // new
            counts = np.diff(edges).astype(np.float32).reshape(-1, *[1] * (pixels.ndim - along - 1))
            pixels = np.add.reduceat(pixels, edges[:-1], along, dtype=np.float32) / counts
        return pixels if rows.dtype.kind == "f" else pixels.round()

    shape = (*rows.shape[:axis], *size, *rows.shape[axis + 2 :])
    return in_slabs(shape, rows.dtype, max(1, BLOCK_BYTES // row_bytes(rows)), decode)


def can_stand_together(fields: Sequence[Rows]) -> bool:
    """Whether these are several cameras of one height, with channels last."""
    kinds = {(*rows.shape[:2], *rows.shape[3:], rows.dtype) for rows in fields}
    return len(fields) > 1 and len(kinds) == 1 and all(is_camera(rows) and rows.shape[1] > 4 for rows in fields)


class SideBySide(LazyRows):
    """Pictures (N, H, W, …) as one wider picture."""

    def __init__(self, cameras: Sequence[Rows]) -> None:
        count, height, _, *channels = cameras[0].shape
        super().__init__((count, height, sum(rows.shape[2] for rows in cameras), *channels), cameras[0].dtype)
        self._cameras = cameras

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([camera[rows] for camera in self._cameras], axis=2)
