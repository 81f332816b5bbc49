"""Observations on a figure."""

from collections.abc import Sequence

import numpy as np

from symfactor.report.figures.canvas import CHARACTER, LABEL_SIZE, RULE, Canvas
from symfactor.report.scene import Scene


def draw_observations(
    canvas: Canvas,
    scene: Scene,
    centres: Sequence[complex] | np.ndarray,
    size: complex,
    values: np.ndarray,
    frame: str = RULE,
    *,
    exactly: bool = False,
) -> None:
    """The observations `values` (N, …), each round one of the `centres`: as pictures, or as the numbers they are.

    A short vector is written out too if it is wanted `exactly`, as bars hide a small change.
    """
    if not (scene.painter.numbered or (exactly and scene.painter.is_short)):
        for centre, picture in zip(centres, scene.painter.paint(values), strict=True):
            canvas.picture(centre, size, picture, frame)
        return
    values = scene.painter.numbers(values) if scene.painter.numbered else values
    for centre, row in zip(centres, values.reshape(len(values), -1).tolist(), strict=True):
        text = spelt(row[0]) if scene.painter.numbered else "\n".join(f"{value:z.4g}" for value in row)
        canvas.box(centre - size / 2, size, frame, fill=True, facecolor="white")
        room = 0.8 * LABEL_SIZE * size.real / (CHARACTER * len(text))
        canvas.text(centre, text, size=float(np.clip(room, LABEL_SIZE, 12)), zorder=5)


def spelt(value: float) -> str:
    """An observation that should be a whole number, though a poor model's prediction is not."""
    return f"{value:z.0f}" if abs(value) < 1e9 and abs(value - round(value)) < 0.05 else f"{value:z.3g}"
