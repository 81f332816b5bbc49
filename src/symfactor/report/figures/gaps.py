"""The moves and the states that a log lacks."""

import numpy as np
from matplotlib.figure import Figure

from symfactor.data.text import abridged, counted, listed, on_two_lines
from symfactor.errors import InputError
from symfactor.kinds.lattice.chart import Chart, Source
from symfactor.kinds.lattice.doubts import terminal_states
from symfactor.report.figures.canvas import CHARACTER, MUTED, Canvas, picture_size
from symfactor.report.figures.observations import draw_observations
from symfactor.report.scene import Scene

MOST_SHOWN, CARD = 18, 1.6


def untried(chart: Chart) -> np.ndarray:
    """(m, n) the moves that the log lacks, from the states that it visits and that end no episode."""
    return (chart.sources < Source.LOGGED) & (chart.visits > 0) & ~terminal_states(chart)


def draw_gaps(scene: Scene) -> list[Figure]:
    """A figure for each state that lacks a move, those that lack most first, and for each that was only deduced."""
    if not (chart := scene.table) or not ((lacks := untried(chart)).any() or (chart.visits == 0).any()):
        raise InputError("No move of a listed state is missing from the log.")
    is_unseen, counts = chart.visits == 0, lacks.sum(0)
    states = np.argsort(-counts, kind="stable")[: min(MOST_SHOWN, np.count_nonzero(counts))]
    states = np.append(states, np.flatnonzero(is_unseen)[: MOST_SHOWN // 3])
    left = int(np.count_nonzero(~is_unseen & ~terminal_states(chart)))
    caption = [
        f"The log lacks {lacks.sum():,} of the {left * len(lacks):,} moves from its {counted(left, 'state')}.",
        f"It never shows {is_unseen.sum():,} more that the model deduces." if is_unseen.any() else "",
        "Under each state are the actions that were never tried there.",
        "They may lead to states that the log never shows.",
        abridged(len(states), np.count_nonzero(counts) + is_unseen.sum(), "state"),
        scene.painter.exact_legend,
    ]
    figures, size = [], picture_size(scene.painter.aspect, 0.3 if scene.painter.numbered else 0.85, 1.3)
    for state, frame in zip(states, scene.observed(states), strict=True):
        canvas = Canvas(CARD, size.imag + 0.5)
        draw_observations(canvas, scene, [complex(CARD / 2, 0.05 + size.imag / 2)], size, frame[None], exactly=True)
        names = listed([scene.title(action, 12) for action in np.flatnonzero(lacks[:, state]).tolist()], 4)
        words = "never visited" if is_unseen[state] else on_two_lines(names, int(CARD / CHARACTER))
        canvas.text(complex(CARD / 2, size.imag + 0.12), words, colour=MUTED, va="top")
        figures.append(canvas.finish(*caption))
    return figures
