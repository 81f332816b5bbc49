"""The moves and the states that a log lacks."""

import numpy as np
from matplotlib.figure import Figure

from symfactor.data.frames import digests_of, distinct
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
    frames, lacks, caption = _of_chart(scene, scene.table) if scene.table else _of_record(scene)
    if not len(frames):
        raise InputError("No move of a listed state is missing from the log.")
    caption += ["Under each state are the actions that were never tried there.", scene.painter.exact_legend]
    figures, size = [], picture_size(scene.painter.aspect, 0.3 if scene.painter.numbered else 0.85, 1.3)
    for frame, actions in zip(frames, lacks, strict=True):
        canvas = Canvas(CARD, size.imag + 0.5)
        draw_observations(canvas, scene, [complex(CARD / 2, 0.05 + size.imag / 2)], size, frame[None], exactly=True)
        names = listed([scene.title(action, 12) for action in np.flatnonzero(actions).tolist()], 4)
        words = on_two_lines(names, int(CARD / CHARACTER)) or "never visited"
        canvas.text(complex(CARD / 2, size.imag + 0.12), words, colour=MUTED, va="top")
        figures.append(canvas.finish(*caption))
    return figures


def _of_chart(scene: Scene, chart: Chart) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Frames (S, …), the actions (S, m) that each lacks, and a caption."""
    lacks, is_unseen = untried(chart), chart.visits == 0
    counts, left = lacks.sum(0), int(np.count_nonzero(~is_unseen & ~terminal_states(chart)))
    states = np.argsort(-counts, kind="stable")[: min(MOST_SHOWN, np.count_nonzero(counts))]
    states = np.append(states, np.flatnonzero(is_unseen)[: MOST_SHOWN // 3])
    caption = [
        f"The log lacks {lacks.sum():,} of the {left * len(lacks):,} moves from its {counted(left, 'state')}.",
        "They may lead to states that the log never shows.",
        f"It never shows {is_unseen.sum():,} more that the model deduces." if is_unseen.any() else "",
        abridged(len(states), np.count_nonzero(counts) + is_unseen.sum(), "state"),
    ]
    return scene.observed(states) if len(states) else states, lacks.T[states], caption


def _of_record(scene: Scene) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The same from the few that a verified group keeps."""
    if scene.has_rules or not (kept := scene.model.record.untried) or not len(kept.actions):
        return np.zeros(0), np.zeros(0), []
    firsts, states, _ = distinct(digests_of(kept.frames, kept.frames.dtype))
    lacks = np.zeros((len(firsts), len(scene.labels)), bool)
    lacks[states, kept.actions] = True
    caption = [f"The log lacks at least {counted(len(states), 'move')}, whose outcome the group foretells."]
    return kept.frames[firsts[:MOST_SHOWN]], lacks[:MOST_SHOWN], [*caption, abridged(MOST_SHOWN, len(firsts), "state")]
