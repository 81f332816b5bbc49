"""What the model keeps of an observation, and what it ignores."""

import numpy as np
from matplotlib.figure import Figure

from symfactor.data.text import abridged, shown
from symfactor.errors import InputError
from symfactor.report.figures.canvas import FACTOR_COLOURS, MUTED, PAGE_WIDTH, RULE, Canvas, picture_size
from symfactor.report.figures.observations import draw_observations
from symfactor.report.scene import Scene

MOST_COLUMNS, MOST_FRAMES = 40, 6
LABELS, BAR, LINE = 1.5, 2.4, 0.2
KEPT, IGNORED = FACTOR_COLOURS[0], FACTOR_COLOURS[1]


def draw_ignored(scene: Scene) -> Figure:
    if (shares := scene.model.record.evidence.ignored) is None:
        raise InputError("This model ignores nothing.")
    return _columns(scene, shares) if shares.ndim == 1 and not scene.has_rules else _pictures(scene)


def _columns(scene: Scene, shares: np.ndarray) -> Figure:
    names = scene.model.record.config.get("column_names") or [f"column {number}" for number in range(len(shares))]
    columns = np.sort(np.argsort(-shares, kind="stable")[:MOST_COLUMNS])
    canvas = Canvas(LABELS + BAR + 0.2, LINE * len(columns) + 0.45)
    canvas.key(complex(LABELS + BAR / 2, 0.15), [("kept", KEPT), ("ignored", IGNORED)])
    for place, column in enumerate(columns):
        corner, kept = complex(LABELS, 0.35 + LINE * place), BAR * (1 - shares[column])
        canvas.text(corner + complex(-0.08, 0.07), shown(names[column], 20), ha="right")
        for start, width, colour in ((0, kept, KEPT), (kept, BAR - kept, IGNORED)):
            canvas.box(corner + start, complex(width, 0.14), RULE, fill=True, facecolor=colour, linewidth=0)
    return canvas.finish("Each column's variance, kept and ignored.", abridged(len(columns), len(shares), "column"))


def _pictures(scene: Scene) -> Figure:
    size = picture_size(scene.painter.aspect, 1.1, 2.0)
    count = scene.affordable(min(MOST_FRAMES, int((PAGE_WIDTH - 0.8) / (size.real + 0.1))), 2)
    frames = scene.sample.frames[:: max(1, len(scene.sample.frames) // count)][:count]
    kept = scene.decode(scene.model.dynamics.controlled(scene.model.reader.encode(frames)))
    rows = {"logged": frames, "kept": kept, "ignored": frames - kept + frames.mean()}
    if scene.has_rules:
        del rows["ignored"]
    canvas = Canvas(0.8 + len(frames) * (size.real + 0.1), len(rows) * (size.imag + 0.1))
    for place, (name, values) in enumerate(rows.items()):
        height = (place + 0.5) * (size.imag + 0.1)
        canvas.text(complex(0.7, height), name, colour=MUTED, ha="right")
        draw_observations(
            canvas, scene, 0.8 + (np.arange(len(frames)) + 0.5) * (size.real + 0.1) + 1j * height, size, values
        )
    average = "The difference stands on a plain ground. What moves by itself is drawn as its average."
    return canvas.finish("Logged observations, and what the model keeps of each.", average * ("ignored" in rows))
