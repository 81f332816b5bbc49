"""The logged transitions that no group action gives."""

import math

import numpy as np
from matplotlib.figure import Figure

from symfactor.core.record import Contradiction
from symfactor.data.text import abridged
from symfactor.report.figures.canvas import CHARACTER, MUTED, PAGE_WIDTH, RULE, WRONG, Canvas, picture_size
from symfactor.report.figures.observations import draw_observations
from symfactor.report.scene import Scene

MOST_ROWS = 6
ARROW = 1.15


def draw_contradiction(scene: Scene, contradiction: Contradiction, width: float = PAGE_WIDTH) -> Figure:
    """Its rows side by side, as far as they fit in `width` inches."""
    sample = scene.sample
    edge_of = {row: edge for edge, row in enumerate(sample.rows.tolist())}
    edges = [edge_of[row] for row in contradiction.rows if row in edge_of][:MOST_ROWS]
    ends = np.stack([sample.sources[edges], sample.targets[edges]], axis=1)
    # A frame that stands twice is the point of most contradictions, and small differences are hard to see.
    frames = list(dict.fromkeys(ends.ravel().tolist()))
    letters = {frame: chr(ord("A") + place) for place, frame in enumerate(frames)}
    repeated = {frame for frame in frames if np.count_nonzero(ends == frame) > 1}

    size = picture_size(scene.painter.aspect, 0.3 if scene.painter.numbered else 0.85, 1.3)
    height = max(size.imag, 0.7)
    panel = complex(2 * size.real + ARROW + 0.3, height + 0.35)
    across = max(1, min(len(edges), int(width / panel.real)))
    canvas = Canvas(panel.real * across, max(0.1, panel.imag * math.ceil(len(edges) / across)))
    for place, (edge, pair) in enumerate(zip(edges, ends, strict=True)):
        middle = complex(panel.real * (place % across + 0.5), panel.imag * (place // across) + 0.05 + height / 2)
        for side, frame in zip((-1, 1), pair, strict=True):
            centre, twice = middle + side * (ARROW + size.real) / 2, frame in repeated
            draw_observations(
                canvas, scene, [centre], size, sample.frames[[frame]], WRONG if twice else RULE, exactly=True
            )
            canvas.text(centre + 1j * (size.imag / 2 + 0.13), letters[frame], colour=WRONG if twice else MUTED)
        if place % across:
            canvas.lines([middle - panel.real / 2 + size.imag * np.array([-0.55j, 0.7j])], RULE)
        canvas.arrows(np.array([middle - 0.38]), np.array([middle + 0.38]), MUTED)
        canvas.text(middle - 0.08j, scene.logged_action(edge, int(ARROW / CHARACTER)), va="bottom")
        canvas.text(middle + 0.17j, f"row {sample.rows[edge]}", colour=MUTED)
    return canvas.finish(contradiction.message, abridged(len(edges), len(contradiction.rows), "row"))
